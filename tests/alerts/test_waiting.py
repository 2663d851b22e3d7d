"""Waiting for a person, and a machine that sleeps, are no faults of an agent."""

import time

import pytest

from tests.support.events import T0, Model, call, flying, settle, write
from treetop.api import Agent, Call, Tool
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime

RUNNING = Agent(id="w", state="running", at=T0)


def open_tool(name, **fields):
    return Tool(id=name, agent="w", name=name, started=T0, **fields)


def test_only_the_silent_child_is_stalled_and_not_the_parent_that_waits():
    model = Model(
        Agent(id="root", state="running", at=T0),
        Tool(id="t", agent="root", started=T0, waits=True),
        Agent(id="w", parent="root", state="running", at=T0),
    )
    assert model.alerts(599) == []
    assert model.alerts(601) == [("stalled", "w")]
    assert model.add(call(at=700)).alerts(703) == []


def test_a_tool_that_waits_is_no_stall():
    assert Model(RUNNING, open_tool("ask", waits=True)).alerts(10_000) == []


def test_a_question_needs_the_user_until_it_is_answered():
    model = Model(RUNNING, open_tool("ask", waits=True, waiting_for="question"))
    alert = model.alert(10_000)
    assert (alert.kind, alert.severity, alert.basis) == ("needs_you", "info", "reported")
    assert model.agent("w", 10_000).state == "waiting"
    assert model.add(Tool(id="ask", ended=T0 + 10_001), call(at=10_001)).alerts(10_004) == []


def test_a_quick_tool_that_stays_open_is_a_permission_prompt():
    model = Model(RUNNING, open_tool("Edit", may_ask=True, quick=True))
    assert model.alerts(9) == []
    assert model.alert(11).message == "w seems to wait for your permission for Edit."
    assert model.agent("w", 10_000).activity.waiting_for == "permission"
    assert [alert.kind for alert in model.fired] == ["needs_you"]


def test_a_command_that_stays_open_is_told_calmly_as_one_of_two_things():
    queued = open_tool("Edit", may_ask=True, quick=True)
    model = Model(RUNNING, open_tool("Shell", may_ask=True), queued)
    assert model.alerts(599) == []
    alert = model.alert(601)
    assert (alert.kind, alert.severity) == ("open_tool", "info")
    assert "Shell open since 09:00. That is a long command or a permission prompt" in alert.message


@pytest.mark.parametrize("fields", [{"quick": True}, {"may_ask": True, "running_since": T0}])
def test_a_tool_that_cannot_be_a_prompt_stalls(fields):
    assert Model(RUNNING, open_tool("Edit", **fields)).alerts(601) == [("stalled", "w")]


@pytest.mark.parametrize(
    ("fields", "tool_s"),
    [
        ({}, 1500),
        ({"quick": True, "may_ask": True}, 0),
        ({"may_ask": True, "running_since": T0 + 1490}, 10),
        ({"waits": True, "waiting_for": "question"}, 0),
    ],
)
def test_the_wait_for_a_person_is_no_tool_time(fields, tool_s):
    assert Model(open_tool("t", ended=T0 + 1500, **fields)).totals().tool_s == tool_s


def test_a_tool_that_ran_while_an_earlier_one_awaited_approval_counts():
    approved = open_tool("a", running_since=T0 + 100, ended=T0 + 110)
    assert Model(approved, open_tool("b", ended=T0 + 50)).totals().tool_s == 60


def test_a_parent_that_waits_for_background_children_has_not_ended():
    model = Model(
        Agent(id="lead", parent="root", state="waiting", waiting_for="children", at=T0),
        Agent(id="w", parent="lead"),
        call(at=5),
        call(at=30),
    )
    assert model.alerts() == []
    assert model.agent("lead").activity.waiting_for == "children"


@pytest.mark.parametrize(
    ("fields", "latency_s"),
    [
        ({"took": 720, "output": 124_000}, 720),
        ({"took": 720, "output": 300}, None),
        ({"took": 43_000, "output": 9000}, None),
        ({"took": 1800, "output": 3000, "model": "on-my-laptop"}, 1800),
        ({"took": 1800, "output": 300, "service_tier": "flex"}, 1800),
    ],
)
def test_a_gap_that_the_output_cannot_explain_is_no_latency(fields, latency_s):
    totals = Model(call(**fields)).view(50_000).totals()
    assert totals.latency_p50_s == latency_s
    assert totals.model_s == (latency_s or 0)
    assert totals.output == fields["output"]


def test_a_call_that_spans_a_sleep_teaches_no_speed():
    model = Model(call(took=43_000, output=9000), flying(at=43_000))
    (flight,) = model.agent("w", 43_001).flights
    assert flight.tokens_per_s == 343.6


def test_after_a_sleep_there_is_no_projection_and_the_silence_begins_again():
    model = Model(flying())
    model.view(5)
    model.forest.note_wake(T0 + 170)
    assert model.alerts(170) == []
    assert model.alerts(769) == []
    assert model.alerts(771) == [("stalled", "w")]


def test_the_monitor_takes_a_jump_of_the_clock_for_a_sleep(log, monkeypatch):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    write(log, Call(id="c", agent="w", started=now - 1))
    monitor = Runtime(Config()).monitor([log])
    while settle(monitor).loading is not None:
        time.sleep(0.01)  # The probes have their first look in another thread.
    now += 7200
    view = settle(monitor)
    monitor.stop()
    assert view.alerts == ()
    assert view.trees[0].state == "running"
