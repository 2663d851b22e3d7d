"""What a probe knows of a session corrects its log, and children inherit their surroundings."""

import pytest

from tests.support.events import SPARK, T0, Model, call, flying
from treetop.api import Agent, ContextUse, Presence, Tool, Workplace

RUNNING = Agent(id="w", state="running", at=T0)
BASH = Tool(id="t", agent="w", name="Bash", started=T0, may_ask=True, summary="make test")


def probed(model, name="w", after_s=None, **fields):
    since = None if after_s is None else T0 + after_s
    presence = Presence(pid=42, since=since, **{"alive": True} | fields)
    return model.add(Agent(id=name, presence=presence), source="probe")


def session_with_two_subagents():
    return Model(
        Agent(id="root", state="running", at=T0),
        Tool(id="spawn", agent="root", name="Agent", started=T0, waits=True),
        Agent(id="tests", parent="root", state="running", at=T0),
        Tool(id="a", agent="tests", name="Bash", started=T0, may_ask=True),
        Agent(id="writer", parent="root", state="running", at=T0),
        Tool(id="b", agent="writer", name="Write", started=T0, may_ask=True, quick=True),
    )


def test_a_status_tells_a_prompt_from_a_long_command():
    model = probed(Model(RUNNING, BASH), status="permission", after_s=1)
    alert = model.alert(5000)
    assert (alert.kind, alert.basis, alert.detail) == ("needs_you", "reported", "make test")

    probed(model, status="busy", after_s=5001)
    assert model.alerts(20_000) == []
    activity = model.agent("w", 20_000).activity
    assert (activity.doing, activity.since, activity.summary) == ("tool", T0 + 5001, "make test")


def test_a_prompt_in_a_subagent_counts_once():
    model = probed(session_with_two_subagents(), "root", status="permission", after_s=1)
    root = model.agent("root", 5000)
    assert (root.needing_user, root.busy) == (1, 1)
    expected = "root waits for your permission, probably for Write in writer."
    assert model.alert(5000).message == expected


def test_the_time_at_a_prompt_is_no_silence():
    model = probed(Model(RUNNING), status="busy", after_s=5000)
    assert model.alerts(5100) == []
    assert "Its process still runs" in model.alert(5700).message


@pytest.mark.parametrize(("idle_after_s", "doing"), [(11, "idle"), (-5, "model")])
def test_an_idle_status_ends_only_a_request_that_came_before_it(idle_after_s, doing):
    model = probed(Model(RUNNING, flying(at=1)), status="prompt", after_s=idle_after_s)
    assert model.agent("w", 20).activity.doing == doing


def test_an_idle_status_does_not_hide_a_failure():
    model = Model(Agent(id="w", state="failed", error="429", at=T0))
    assert probed(model, status="prompt", after_s=1).alerts() == [("failed", "w")]


def test_an_open_session_without_a_log_awaits_a_prompt():
    model = probed(Model(Agent(id="w", started=T0)))
    assert model.agent("w").activity.waiting_for == "prompt"


@pytest.mark.parametrize(
    ("events", "status", "state"),
    [
        ([RUNNING, BASH], None, "failed"),
        ([RUNNING, flying()], "busy", "failed"),
        ([RUNNING, BASH], "permission", "failed"),
        ([RUNNING, flying()], "prompt", "done"),
        ([Agent(id="w", state="waiting", at=T0)], None, "done"),
        ([Agent(id="w", state="done", at=T0)], "busy", "done"),
    ],
)
def test_a_dead_session_has_failed_only_if_it_was_in_a_turn(events, status, state):
    model = probed(Model(*events), alive=False, status=status, after_s=3)
    agent = model.agent("w", 4)
    assert (agent.state, agent.activity.waiting_for, agent.flights) == (state, None, ())
    assert [kind for kind, _ in model.alerts(4)] == (["failed"] if state == "failed" else [])


def test_subagents_die_with_their_session_under_one_alert():
    model = session_with_two_subagents()
    assert model.agent("root", 1).busy == 2
    probed(model, "root", alive=False)
    assert [(agent.state, agent.pid) for agent in model.view(2).walk()] == [("failed", 42)] * 3
    assert model.alerts(2) == [("failed", "root")]


def test_children_inherit_a_workplace_that_is_logged_late_or_changes():
    model = Model(Agent(id="w", parent="mid"), Agent(id="mid", parent="root"))
    assert model.agent("w").workplace == Workplace()
    model.add(Agent(id="root", cwd="C:\\src\\api\\", branch="main"))
    assert model.agent("w").workplace == Workplace("C:\\src\\api\\", "api", "main")
    model.add(Agent(id="root", branch="fix"), Agent(id="mid", cwd="/src/api/tree"))
    assert model.agent("w").workplace == Workplace("/src/api/tree", "api", "fix")


def test_the_context_follows_a_compaction():
    model = Model(call(input=150_000, output=300, window=200_000), flying(at=5))
    assert model.agent("w").context == ContextUse(150_300, 200_000)
    model.add(Agent(id="w", compacted_at=T0 + 10))
    assert model.agent("w").context == ContextUse(None, 200_000)
    model.add(Agent(id="w", compacted_tokens=3000, context_window=400_000))
    assert model.agent("w").context == ContextUse(3000, 400_000)
    model.add(call(at=20, input=4000, output=100))
    assert model.agent("w").context.tokens == 4100


def test_a_side_call_is_not_the_context_but_a_change_of_model_is():
    model = Model(call(input=150_000, output=0), call(at=5, input=400, output=0, model=SPARK))
    assert model.agent("w").context.tokens == 150_000
    model.add(call(at=10, input=151_000, output=0, model=SPARK))
    assert model.agent("w").context.tokens == 151_000
