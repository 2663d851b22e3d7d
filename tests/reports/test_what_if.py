"""`treetop report --reprice` and `--verbosity`."""

import pytest

from tests.support.cli import as_json, run
from tests.support.events import LITE, SPARK, call, fan_out, write

LITE_AS_SPARK = ["--reprice", f"{LITE}={SPARK}"]


def totals(log, *flags):
    return as_json("report", log, *flags)["totals"]


@pytest.mark.parametrize(
    ("flags", "usd"), [(LITE_AS_SPARK, 0.7525), ([*LITE_AS_SPARK, "--verbosity", 2.2], 0.9055)]
)
def test_what_twenty_workers_would_cost_on_another_model(flags, usd, log):
    write(log, *fan_out(20))
    repriced = totals(log, *flags)
    assert repriced["actual_cost_usd"] == pytest.approx(0.225)
    assert repriced["cost_usd"] == pytest.approx(usd)
    assert f"${usd}" in run("report", log, *flags).stdout


def test_repricing_takes_the_new_models_cache_rate_and_cap(log):
    write(log, call(model=SPARK, cache_read=20_000, output=40_000), call(model=SPARK, cache_read=0))
    flags = ["--reprice", f"{SPARK}={LITE}", "--verbosity", 2]
    repriced = totals(log, *flags)
    # Millions of fresh, cached and output tokens, each times the new model's rate.
    assert repriced["cost_usd"] == pytest.approx(0.03 * 0.3 + 0.02 * 0.03 + 0.083 * 2.5)
    assert repriced["over_cap"] == 1
    assert "1 response would pass the cap" in run("report", log, *flags).stdout


def test_repricing_a_priority_call_as_its_own_model_changes_nothing(log, tmp_path):
    model = "gpt-5.6-terra"
    standard = totals(write(tmp_path / "standard.treetop.jsonl", call(model=model)))
    write(log, call(model=model, service_tier="priority"))
    repriced = totals(log, "--reprice", f"{model}={model}")
    assert repriced["cost_usd"] == repriced["actual_cost_usd"]
    assert repriced["cost_usd"] > standard["cost_usd"]


def test_with_a_swap_verbosity_scales_only_the_swapped_calls(log):
    write(log, call(model=LITE, output=100), call(model=SPARK, output=7))
    assert totals(log, *LITE_AS_SPARK, "--verbosity", 3)["output"] == 307


def test_verbosity_scales_the_outputs_part_of_a_logged_cost(log):
    # At list prices, the output is a third of what this call costs.
    write(log, call(input=25_000, output=1500, cost_usd=3.0))
    scaled = totals(log, "--verbosity", 2)
    assert scaled["cost_usd"] == pytest.approx(4.0)
    assert not scaled["exact"]


def test_a_model_with_no_price_cannot_be_the_target(log):
    result = run("report", write(log), "--reprice", "a=zzz", status=1)
    assert "No price is known for zzz" in result.stderr
