"""`treetop explain` as a user runs it, and its comparison with earlier runs."""

import pytest

from tests.support.cli import ROOT, as_json, run
from tests.support.events import T0, call, write
from treetop.api import Agent
from treetop.reports.lines import local_time

DAY_S = 86_400


def runs(log, outputs, **last_agent):
    """Write one run a day of the project `shop`. Each costs $15 per million tokens of output."""
    for day, output in enumerate(outputs):
        fields = {"project": "shop"} | (last_agent if day == len(outputs) - 1 else {})
        agent = Agent(id=f"run{day}", state="done", at=T0 + day * DAY_S + 5, **fields)
        spent = call(agent.id, day * DAY_S, model="claude-sonnet-4-5", input=0, output=output)
        write(log, agent, spent)
    return log


def date(day):
    return local_time(T0 + day * DAY_S, "%F")


@pytest.mark.parametrize("flags", [(), ("--from", date(3))])
def test_the_latest_run_is_compared_with_the_earlier_ones(log, flags):
    (found,) = as_json("explain", runs(log, [1000, 2000, 3000, 10_000]), *flags)["findings"]
    assert (found["kind"], found["agent"], found["basis"]) == ("change", "run3", "estimated")
    assert found["usd"] == pytest.approx(0.15 - 0.03)
    assert "5.0 times the median of 3 earlier runs of shop" in found["message"]
    assert found["message"].endswith(found["next_step"])


def test_the_runs_of_a_period_are_compared_with_those_before_it(log):
    runs(log, [2000, 2000, 2000, 6000, 6000, 6000])
    (found,) = as_json("explain", log, "--from", date(3))["findings"]
    assert (found["agent"], found["usd"]) == (None, pytest.approx(3 * (0.09 - 0.03)))


def test_a_run_within_the_usual_spread_is_only_a_note(log):
    result = as_json("explain", runs(log, [1000, 2000, 20_000, 10_000]))
    assert result["findings"] == []
    assert "3 earlier runs of shop" in result["notes"][0]


@pytest.mark.parametrize("difference", [{"project": "blog"}, {"provider": "another"}])
def test_only_alike_runs_are_compared(log, difference):
    runs(log, [1000, 2000, 3000, 10_000], **difference)
    result = as_json("explain", log, "--from", date(3))
    assert (result["findings"], result["notes"]) == ([], [])


def test_it_says_when_nothing_stands_out_and_when_nothing_was_found(log):
    runs(log, [1000])
    assert "Nothing stands out." in run("explain", log).stdout
    assert "Widen it" in run("explain", log, "--from", date(5)).stdout


def test_recorded_runs_are_ranked_within_their_total_and_fit_80_columns():
    recordings = ROOT / "tests" / "recordings"
    result = as_json("explain", recordings)
    amounts = [found["usd"] for found in result["findings"]]
    total_usd = as_json("report", recordings)["totals"]["cost_usd"]
    assert len(amounts) > 3
    assert amounts == sorted(amounts, key=lambda usd: usd or 0, reverse=True)
    assert amounts[0] <= result["totals"]["cost_usd"] == pytest.approx(total_usd)
    assert max(map(len, run("explain", recordings).stdout.splitlines())) <= 80


def test_a_label_stays_text_in_markdown_and_on_a_terminal(log):
    write(log, Agent(id="w", label="<img src=x> [a](b)\n# \x1b[2J"), call(stop="length"))
    text = run("explain", log, "--markdown").stdout
    assert r"\<img src=x\> \[a\](b) #" in text
    assert "| 1. Truncated work |" in text
    assert "\x1b" not in text + run("explain", log).stdout


def test_two_formats_are_refused():
    assert "Choose" in run("explain", "--json", "--markdown", status=2).stderr


@pytest.mark.parametrize(("basis", "mark"), [("lower_bound", "≥"), ("estimated", "~")])
def test_a_compared_cost_keeps_its_mark(log, basis, mark):
    runs(log, [1000, 2000, 3000, 10_000])
    for day in (0, 3):
        counts = {"input": 0, "output": 1000, "basis": basis}
        write(log, call(f"run{day}", day * DAY_S + 3, model="claude-sonnet-4-5", **counts))
    (found,) = as_json("explain", log)["findings"]
    assert f"cost {mark}$0.1" in found["message"]
    assert f"of shop ({mark}$0.030;" in found["message"]
