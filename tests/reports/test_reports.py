import csv
import io

import pytest

from tests.support.cli import as_json, pick, run, snapshot
from tests.support.events import LITE, SPARK, T0, call, fan_out, write
from tests.support.truth import recording
from treetop.api import Agent, Tool, format_usd
from treetop.reports.groups import KEYS

REPRICE = "--reprice", f"{LITE}={SPARK}"


def groups(*arguments):
    return {group["key"]: group for group in as_json("report", *arguments)["groups"]}


@pytest.mark.parametrize(
    ("flags", "usd"), [((), 0.225), (REPRICE, 0.7525), ((*REPRICE, "--verbosity", 2.2), 0.9055)]
)
def test_what_twenty_workers_would_cost_on_another_model(flags, usd, log):
    assert as_json("report", write(log, *fan_out()), *flags)["totals"]["cost_usd"] == pytest.approx(
        usd
    )
    assert not flags or f"${usd}" in run("report", log, *flags).stdout


def test_repricing_takes_the_new_models_cache_terms_and_cap(log):
    write(log, call(model=SPARK, cache_read=20_000, output=40_000), call(model=SPARK, cache_read=0))
    flags = "--reprice", f"{SPARK}={LITE}", "--verbosity", 2
    totals = as_json("report", log, *flags)["totals"]
    assert pick(totals, "cost_usd", "over_cap") == (
        pytest.approx(0.03 * 0.3 + 0.02 * 0.03 + 0.083 * 2.5),
        1,
    )
    assert "1 response would pass the cap" in run("report", log, *flags).stdout


def test_a_model_with_no_price_cannot_be_the_target(log):
    assert (
        "No price is known for zzz"
        in run("report", write(log), "--reprice", "a=zzz", status=1).stderr
    )


@pytest.mark.parametrize("key", [*(key for key in KEYS if key != "tag"), "model,effort"])
def test_the_groups_add_up_to_the_snapshot(key):
    logs = recording("codex/fanout"), recording("claude-code/fanout")
    totals = snapshot(*logs)["totals"]
    for name in ("calls", "tool_calls", "input", "output", "cost_usd"):
        assert sum(group[name] for group in groups(*logs, "--by", key).values()) == pytest.approx(
            totals[name]
        )


def test_roles_and_several_keys(log):
    write(log, *fan_out(3, effort="low"), call("root", model=SPARK, effort="high"))
    assert {key: group["calls"] for key, group in groups(log, "--by", "role").items()} == {
        "orchestrator": 1,
        "worker": 3,
    }
    assert list(groups(log, "--by", "model,effort")) == [f"{SPARK},high", f"{LITE},low"]


def test_an_agent_with_two_tags_counts_once_in_the_total(log):
    report = as_json("report", write(log, Agent(id="w", tags=("a", "b")), call()), "--by", "tag")
    assert ([group["calls"] for group in report["groups"]], report["totals"]["calls"]) == (
        [1, 1],
        1,
    )


def test_the_cost_is_split_by_cause(log):
    counts = {
        "input": 100_000,
        "cache_read": 60_000,
        "cache_write": 30_000,
        "output": 3000,
        "reasoning": 1000,
    }
    totals = as_json("report", write(log, call(model="claude-sonnet-4-6", searches=2, **counts)))[
        "totals"
    ]
    split = {
        "fresh_input": 0.03,
        "cache_read": 0.018,
        "cache_write": 0.1125,
        "reasoning": 0.015,
        "answer": 0.03,
    }
    assert totals["cost_split_usd"] == pytest.approx(
        split | {"search": 0.02, "unsplit": 0, "request": 0}
    )
    assert totals["cache_saved_usd"] == pytest.approx(0.27 - 0.018 - 0.1125)


def test_by_model_shows_requested_against_served(log):
    assert (
        f"Requested {SPARK}, served {LITE}: 1 call."
        in run("report", write(log, call(requested_model=SPARK))).stdout
    )


def test_labels_stay_text_in_a_spreadsheet(log):
    write(log, Agent(id="w", label='=HYPERLINK("x", "y")'), call(input=10, output=1))
    (row,) = csv.DictReader(io.StringIO(run("report", log, "--by", "label", "--csv").stdout))
    assert pick(row, "label", "cost_usd", "reasoning") == (
        '\'=HYPERLINK("x", "y")',
        "0.0000055",
        "",
    )


@pytest.mark.parametrize(
    ("usd", "text"), [(0.0007, "$0.0007"), (0.011, "$0.011"), (1.27, "$1.27"), (1e-6, "<$.0001")]
)
def test_fractions_of_a_cent_stay_legible(usd, text):
    assert format_usd(usd) == text


def test_rewards():
    totals = as_json("report", recording("verifiers/eval"), "--optimal-tools", 2)["totals"]
    assert pick(totals, "successes", "rollouts") == (5, 9)
    assert totals["cost_per_success_usd"] == pytest.approx(totals["cost_usd"] / 5)
    assert totals["tool_calls_over_optimal"] == pytest.approx(23 / 9 / 2)
    assert (
        as_json("report", recording("verifiers/eval"), "--success-at", 99)["totals"][
            "cost_per_success_usd"
        ]
        is None
    )


def test_comparing_two_takt_runs():
    runs = recording("takt/review-sol"), recording("takt/review-luna")
    sol, luna = as_json("compare", *runs)["sets"]
    assert (sol["iterations"]["mean"], luna["iterations"]["mean"]) == (5, 7)
    assert luna["tags"]["review"]["cost_usd"]["change"] == pytest.approx(-0.81, abs=0.01)
    assert "tag review" in run("compare", *runs).stdout


def test_comparing_folders_of_runs_gives_mean_and_range(tmp_path):
    for folder, width in (("a/1", 10), ("a/2", 30), ("b/1", 10)):
        write(tmp_path / f"{folder}.treetop.jsonl", *fan_out(width))
    first, second = as_json("compare", tmp_path / "a", tmp_path / "b")["sets"]
    assert first["cost_usd"] == pytest.approx(
        {"mean": 0.225, "min": 0.1125, "max": 0.3375, "change": 0}
    )
    assert second["cost_usd"]["change"] == pytest.approx(-0.5)


def test_the_timeline_has_phases_fan_outs_and_the_critical_path(log):
    later = [
        e
        for name, took in (("x", 5), ("y", 9))
        for e in (Agent(id=name, parent="root"), call(name, 20, took))
    ]
    tool = Tool(id="t", agent="w2", started=T0 + 2, ended=T0 + 4)
    write(log, *fan_out(3, first_token=T0 + 1, odd={"took": 10}), tool, *later)
    (tree,) = as_json("timeline", log)["trees"]
    assert tree["critical_path"] == ["root", "w1", "y"]
    assert [pick(each, "width", "wall_s", "waited_for") for each in tree["fan_outs"]] == [
        (3, 10, "w1"),
        (2, 9, "y"),
    ]
    assert pick(tree["fan_outs"][0], "usd_per_hour", "usd_per_year") == pytest.approx(
        (12.15, 12.15 * 8760)
    )
    assert [stretch["phase"] for stretch in tree["lanes"][2]["stretches"]] == [
        "first_token",
        "generating",
        "tool",
    ]
    assert "waited for w1" in run("timeline", log).stdout
