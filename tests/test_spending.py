"""Today's and this month's spending across all trees, and the budgets on it."""

import json
import math
import os
import time

import pytest
from msgspec import structs

from tests.support.cli import eventually, run, snapshot, spawned
from tests.support.events import T0, Model, call, flying, write
from tests.support.transcripts import answer, claude
from treetop.api import Agent, AlertSettings, Problem, Spent, Usage, View
from treetop.engine.config import Config
from treetop.engine.past_spending import read_in_stages, read_past
from treetop.engine.runtime import Runtime
from treetop.engine.spending import SpendingTracker, Totals
from treetop.history.days import start_of_day
from treetop.history.questions import Period
from treetop_plugins.alerts.diagnosis.budget import OverBudget

HOUR_S = 3600
DAY_S = 86_400
CUT = T0 - 600


class FakeSource:
    """Hands out a past that the test sets, and notes the requests for a newer one."""

    def __init__(self, past=None):
        self.past = past
        self.problem = None
        self.cuts = []

    def refresh(self, cut):
        self.cuts.append(cut)


def past_of(*events, start=-math.inf, is_last=True):
    """Survey these events, from a log in the current folder, up to the cut."""
    write("past.treetop.jsonl", *events)
    return read_past(Runtime(Config()), start, CUT, T0, is_last=is_last)


def trees_of(*events):
    """Read the same log as `past_of` does, but with only these events in it."""
    os.remove("past.treetop.jsonl")
    write("past.treetop.jsonl", *events)
    return Runtime(Config(history=False)).monitor().read_once().trees


def dollars(totals):
    return tuple(spent and f"{spent.mark}{spent.usd:g}" for spent in totals)


def test_calls_count_once_on_their_own_day_whether_in_view_or_not():
    in_view = [call("a", at=-HOUR_S, cost_usd=1.0), call("a", cost_usd=2.0)]
    past = past_of(
        call("last month", at=-3 * DAY_S, cost_usd=100.0),
        call("yesterday", at=-DAY_S, cost_usd=10.0),
        call("this morning", at=-8 * HOUR_S, cost_usd=4.0),
        *in_view,
    )
    tracker = SpendingTracker(FakeSource(past), HOUR_S)
    trees = trees_of(*in_view)
    assert dollars(tracker.update(trees, T0 + 5)) == ("7", "17")
    assert dollars(tracker.update(trees, T0 + DAY_S)) == ("0", "17")
    assert dollars(tracker.update(trees, T0 + 31 * DAY_S)) == ("0", "0")


def test_a_call_that_was_in_flight_at_the_cut_counts_once():
    begun = flying(at=-700, id="long", usage=Usage(input=10, output=1), cost_usd=1.0)
    tracker = SpendingTracker(FakeSource(past_of(begun)), HOUR_S)
    trees = trees_of(call(at=-700, took=700, id="long", cost_usd=3.0))
    assert dollars(tracker.update(trees, T0 + 5)) == ("3", "3")


def test_a_tree_that_leaves_the_window_and_comes_back_counts_once_throughout():
    tracker = SpendingTracker(FakeSource(past_of(Agent(id="w", at=T0))), HOUR_S)
    trees = trees_of(call(cost_usd=2.0))
    for shown, after_s in [(trees, 5), ((), 2 * HOUR_S), (trees, 3 * HOUR_S)]:
        assert dollars(tracker.update(shown, T0 + after_s, final=True)) == ("2", "2")


def test_a_sum_is_unknown_until_the_past_covers_it_and_a_lower_bound_if_it_never_will():
    source = FakeSource()
    tracker = SpendingTracker(source, HOUR_S)
    trees = Model(call(cost_usd=2.0)).view().trees
    assert tracker.update(trees, T0 + 5) == Totals(None, None)
    source.past = past_of(Agent(id="w", at=T0), start=start_of_day(T0), is_last=False)
    assert dollars(tracker.update(trees, T0 + 5)) == ("2", None)
    source.past = structs.replace(source.past, is_last=True)
    assert dollars(tracker.update(trees, T0 + 5)) == ("2", "≥2")


def test_after_a_failed_survey_the_trees_in_view_give_a_lower_bound():
    source = FakeSource()
    source.problem = Problem("could not be added up")
    tracker = SpendingTracker(source, HOUR_S)
    assert dollars(tracker.update(Model(call(cost_usd=2.0)).view().trees, T0 + 5)) == ("≥2", "≥2")
    assert tracker.problems() == (source.problem,)


def test_a_host_counts_as_far_back_as_the_window_reaches():
    past = past_of(call(at=-HOUR_S, cost_usd=1.0))
    model = Model(Agent(id="far", host="build1"), call("far", at=-HOUR_S, cost_usd=2.0))
    tracker = SpendingTracker(FakeSource(past), 12 * HOUR_S, ["build1"])
    assert dollars(tracker.update(model.view().trees, T0)) == ("3", "≥3")


def test_the_survey_is_repeated_only_if_something_was_logged_after_its_cut():
    source = FakeSource(past_of(Agent(id="w", at=T0)))
    tracker = SpendingTracker(source, 6 * HOUR_S)
    tracker.update(Model(call(at=-HOUR_S)).view().trees, T0)
    assert source.cuts == []
    tracker.update(Model(call()).view().trees, T0 + 700)
    assert source.cuts == [T0 + 100]


@pytest.mark.parametrize(
    ("config", "starts"),
    [
        (Config(), [T0 - 9 * HOUR_S, -math.inf]),
        (Config(history=False), [T0 - 9 * HOUR_S]),
        (
            Config(history=False, alerts=AlertSettings(budget_usd_per_month=5)),
            [T0 - 9 * HOUR_S, T0 - 33 * HOUR_S],
        ),
    ],
)
def test_today_is_surveyed_first(config, starts):
    stages = read_in_stages(Runtime(config), CUT, T0, is_first=True)
    assert [past.start for past in stages] == starts


def test_a_budget_is_one_alert_for_each_day_or_month():
    rule = OverBudget(AlertSettings(budget_usd_per_day=5, budget_usd_per_month=50))

    def keys(now, today, month):
        view = View(now=now, spent_today=today, spent_this_month=month)
        return [alert.cause for alert in rule.check_all(view)]

    assert keys(T0, None, None) == []
    assert keys(T0, Spent(5), Spent(50, is_lower_bound=True)) == []
    assert keys(T0, Spent(6), Spent(51)) == ["2026-12-02", "2026-12"]
    assert keys(T0 + DAY_S, Spent(7), Spent(58)) == ["2026-12-03", "2026-12"]


@pytest.fixture
def spent_before_the_window(home, monkeypatch):
    """Log $1.50 an hour ago, in a time zone in which it is about noon."""
    monkeypatch.setenv("TZ", f"XXX{time.gmtime().tm_hour - 12:+d}")
    time.tzset()
    at = time.time() - HOUR_S
    assert at in Period(start_of_day(time.time()))
    path = claude(home, answer("m1", 100_000, at=at - T0, input_tokens=0))
    os.utime(path, (at, at))


def test_snapshot_fails_on_a_budget_that_trees_outside_the_window_used_up(
    spent_before_the_window, configure
):
    assert snapshot("--since", "5m")["spent_today"] is None
    configure("[alerts]\nbudget_usd_per_day = 1")
    result = run("snapshot", "--json", "--since", "5m", "--fail-on", "budget", status=3)
    printed = json.loads(result.stdout)
    assert printed["agents"] == []
    assert printed["spent_today"] == {"usd": 1.5, "is_lower_bound": False, "is_estimate": False}
    assert "$1.50 today, over the budget of $1.00" in printed["alerts"][0]["message"]


def test_watch_gets_the_past_from_its_child(spent_before_the_window, configure):
    configure("[alerts]\nbudget_usd_per_month = 1")
    with spawned("watch", "--since", "5m", "--fail-on", "budget") as watch:
        eventually(lambda: watch.poll() is not None)
        assert watch.returncode == 3
        assert watch.stdout.read().count("$1.50 this month") == 1
