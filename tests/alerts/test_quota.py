"""Plan quotas: which report counts, and the alert that they raise."""

import pytest

from tests.support.events import T0, Model, call
from treetop.api import Agent, Alert, AlertRule, AlertSettings, Presence, Quota, format_time
from treetop.reports.metrics import Metrics
from treetop.reports.snapshot import snapshot_json
from treetop.testing import run_rule

RESET_S = 3000


def report(agent, used, at=0, *, name="5h", reset_s=RESET_S, **fields):
    resets_at = None if reset_s is None else T0 + reset_s
    quota = Quota(provider="codex", name=name, used=used, at=T0 + at, resets_at=resets_at)
    return Agent(id=agent, quotas=(quota,), **fields)


def uses(view):
    return [(host, quota.name, quota.used) for host, quota in view.quotas]


def test_the_latest_report_counts_whichever_is_read_first():
    events = [report("a", 0.5, at=20), report("b", 0.4, at=10), report("b", 0.1, name="7d")]
    for order in (events, events[::-1]):
        assert uses(Model(*order).view()) == [(None, "5h", 0.5), (None, "7d", 0.1)]


def test_each_host_has_its_own_quotas():
    model = Model(report("far", 0.2, host="build1"), report("near", 0.7))
    assert uses(model.view()) == [(None, "5h", 0.7), ("build1", "5h", 0.2)]


def test_quotas_are_the_same_tuple_until_one_changes():
    model = Model(report("a", 0.5))
    before = model.view().quotas
    assert model.add(report("b", 0.5), call("a")).view().quotas is before


def test_a_quota_outlives_its_session():
    model = Model(report("a", 0.6, name="7d", reset_s=500_000), call("a"))
    model.view(10_000)
    model.forest.forget_before(T0 + 5000)
    view = model.view(10_001)
    assert not view.trees
    assert uses(view) == [(None, "7d", 0.6)]


def test_a_quota_survives_when_the_wires_agent_gives_way():
    model = Model(report("session", 0.1), call("session", id="c"))
    guess = report("guess", 0.3, at=5, provisional=True, origin="wire")
    view = model.add(guess, call("guess", id="c", origin="wire"), source="wire").view()
    assert [tree.id for tree in view.trees] == ["session"]
    assert uses(view) == [(None, "5h", 0.3)]


def test_a_report_from_the_future_does_not_outrank_later_ones():
    model = Model(report("a", 0.9, at=10**6))
    model.view()
    assert uses(model.add(report("b", 0.2, at=50)).view()) == [(None, "5h", 0.2)]


def test_the_snapshot_gives_no_use_after_the_reset():
    model = Model(report("a", 0.5))
    limit = {"provider": "codex", "name": "5h", "resets_at": T0 + RESET_S, "host": None}
    assert snapshot_json(model.view())["quotas"] == [{**limit, "used": 0.5}]
    assert snapshot_json(model.view(RESET_S))["quotas"] == [{**limit, "used": None}]


def test_many_sessions_raise_one_alert_that_goes_at_the_reset():
    model = Model(report("a", 0.91), report("b", 0.93, at=5), report("b", 0.89, name="7d"))
    reset = format_time(T0 + RESET_S, T0)
    assert model.alert().message == f"The quota codex 5h is 93% used. It resets at {reset}."
    assert model.alerts(RESET_S) == []


def test_the_alert_fires_once_for_each_window():
    model = Model(report("a", 0.91))
    model.view()
    model.add(report("b", 1.0, at=60, reset_s=RESET_S + 2)).view()
    assert len(model.fired) == 1
    model.add(report("a", 0.95, at=9000, reset_s=20_000)).view(9000)
    assert len(model.fired) == 2


def test_an_alert_with_no_reset_does_not_stay_for_ever():
    model = Model(report("a", 0.95, reset_s=None))
    assert "not known" in model.alert().message
    assert model.alerts(4000) == []


def test_the_threshold_is_a_setting():
    assert Model(report("a", 0.6), alerts=AlertSettings(quota=0.5)).alert().kind == "quota"


def test_a_rule_can_look_at_all_trees():
    def count_trees(view):
        yield Alert(kind="many", agent="", message=f"{len(view.trees)} trees")

    (alert,) = run_rule(AlertRule.for_all("many", count_trees), [call("a"), call("b")])
    assert alert.message == "2 trees"
    with pytest.raises((AssertionError, ZeroDivisionError)):
        run_rule(AlertRule.for_all("broken", lambda view: 1 / 0), [call("a")])


def test_an_alert_gets_the_pid_even_if_that_is_found_later():
    model = Model(Agent(id="a", state="failed", error="500", at=T0))
    assert model.alert().pid is None
    model.add(Agent(id="a", presence=Presence(pid=4321, alive=True)), source="probe")
    assert model.alert().pid == 4321
    assert len(model.fired) == 1


def gauges(view, prefix):
    samples = [
        each for family in Metrics(lambda: view, [], None).collect() for each in family.samples
    ]
    return {
        (each.name, *each.labels.values()): each.value
        for each in samples
        if each.name.startswith(prefix)
    }


def test_the_gauges_of_a_quota_are_absent_after_its_reset():
    model = Model(report("a", 0.5))
    assert gauges(model.view(), "treetop_quota") == {
        ("treetop_quota_used_ratio", "local", "codex", "5h"): 0.5,
        ("treetop_quota_reset_timestamp_seconds", "local", "codex", "5h"): T0 + RESET_S,
    }
    assert gauges(model.view(RESET_S), "treetop_quota") == {}


def test_a_gauge_counts_the_sessions_that_need_the_user():
    asking = Agent(id="a", state="waiting", waiting_for="question", at=T0)
    finished = Agent(id="b", state="waiting", waiting_for="prompt", at=T0)
    assert gauges(Model(asking, finished).view(), "treetop_sessions") == {
        ("treetop_sessions_needing_user", "permission"): 0,
        ("treetop_sessions_needing_user", "question"): 1,
    }
