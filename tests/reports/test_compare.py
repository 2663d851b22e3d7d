"""`treetop compare`."""

import pytest

from tests.support.cli import as_json, run
from tests.support.events import call, fan_out, write
from tests.support.truth import recording
from treetop.api import Agent


def test_two_takt_runs_are_compared_overall_and_by_tag():
    runs = [recording("takt/review-sol"), recording("takt/review-luna")]
    sol, luna = as_json("compare", *runs)["sets"]
    assert sol["iterations"]["mean"] == 5
    assert luna["iterations"]["mean"] == 7
    assert luna["tags"]["review"]["cost_usd"]["change"] == pytest.approx(-0.81, abs=0.01)
    assert "tag review" in run("compare", *runs).stdout


def test_a_folder_of_runs_gives_their_mean_and_range(tmp_path):
    write(tmp_path / "a/1.treetop.jsonl", *fan_out(10))
    write(tmp_path / "a/2.treetop.jsonl", *fan_out(30))
    write(tmp_path / "b/1.treetop.jsonl", *fan_out(10))
    first, second = as_json("compare", tmp_path / "a", tmp_path / "b")["sets"]
    assert first["cost_usd"] == pytest.approx(
        {"mean": 0.225, "min": 0.1125, "max": 0.3375, "change": 0}
    )
    assert second["cost_usd"]["change"] == pytest.approx(-0.5)


def test_a_tags_cost_is_marked_by_its_own_calls(log):
    write(
        log,
        call("root", basis="estimated"),
        Agent(id="w", parent="root", tags=("exact",)),
        call("w"),
    )
    lines = run("compare", log, log).stdout.splitlines()
    overall, tagged = [line.split()[1] for line in lines if line.startswith("cost")]
    assert overall.startswith("~$")
    assert tagged.startswith("$")


@pytest.mark.parametrize(
    ("counts", "shown"),
    [([(None, 500)], "≥500"), ([(500, None)], "≥500"), ([(100, 200), (None, 200)], "≥500")],
)
def test_tokens_are_a_lower_bound_if_input_or_output_is_missing(log, counts, shown):
    write(log, *(call(input=tokens_in, output=tokens_out) for tokens_in, tokens_out in counts))
    lines = run("compare", log, log).stdout.splitlines()
    assert [line.split()[1] for line in lines if line.startswith("tokens")] == [shown]
