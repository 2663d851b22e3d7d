"""AgentTracker gives an agent's state, its calls in flight and its tools, each when it changes."""

import pytest

from tests.support.cli import ROOT
from tests.support.docs import code_block
from treetop.api import Agent, AgentTracker, Call, Tool, Usage


@pytest.fixture
def tracker():
    return AgentTracker("a")


def calls(events):
    return [event for event in events if isinstance(event, Call)]


def withdrawn(events):
    return [event.id for event in events if event.withdrawn]


def test_the_example_in_the_manual_prints_what_it_says(capsys):
    page = ROOT / "docs/agent-tracker.md"
    exec(code_block(page, "class ChatReader"), {})
    assert capsys.readouterr().out.strip() == code_block(page, "running chat@10").strip()


def test_only_changes_are_given(tracker):
    tracker.prompted(10)
    assert tracker.events() == [
        Agent(id="a", state="running", at=10, started=10),
        Call(id="a@10", agent="a", started=10),
    ]
    assert tracker.events() == []
    tracker.agent.label = "lead"
    assert tracker.events() == [Agent(id="a", label="lead", state="running", at=10, started=10)]


def test_a_stand_in_that_was_never_given_leaves_no_trace(tracker):
    tracker.prompted(10, requested_model="guess")
    tracker.responded(Call(id="r", ended=14))
    assert calls(tracker.events()) == [Call(id="r", agent="a", started=10, ended=14)]


def test_a_response_takes_over_the_stand_in(tracker):
    tracker.prompted(10)
    tracker.events()
    tracker.responded(Call(id="r", ended=14, aliases=("vendor",)))
    assert calls(tracker.events()) == [
        Call(id="r", agent="a", started=10, ended=14, aliases=("a@10", "vendor"))
    ]


def test_a_guess_about_the_stand_in_does_not_outlive_it(tracker):
    tracker.prompted(10, requested_model="guess")
    tracker.events()
    tracker.responded(Call(id="r", ended=14, model="other"))
    assert calls(tracker.events()) == [
        Call(id="a@10", withdrawn=True),
        Call(id="a@10", agent="a", model="other", started=10, ended=14),
        Call(id="r", agent="a", model="other", started=10, ended=14, aliases=("a@10",)),
    ]


def test_a_stand_in_never_takes_the_name_of_a_finished_call(tracker):
    tracker.prompted(10)
    tracker.events()
    tracker.responded(Call(id="r", ended=10))
    tracker.prompted(10)
    response, stand_in = calls(tracker.events())
    assert stand_in.id not in response.aliases


def test_a_response_older_than_the_prompt_gets_no_start(tracker):
    tracker.prompted(10)
    tracker.responded(Call(id="r", ended=9))
    assert calls(tracker.events())[0].started is None


@pytest.mark.parametrize(
    ("method", "root_state", "child_state"),
    [
        ("turn_ended", "waiting", "done"),
        ("interrupted", "waiting", "failed"),
        ("failed", "failed", "failed"),
        ("exited", "done", "done"),
    ],
)
def test_each_end_of_a_turn_withdraws_the_stand_in(method, root_state, child_state):
    for parent, state in [(None, root_state), ("p", child_state)]:
        tracker = AgentTracker("a", parent)
        tracker.prompted(10)
        tracker.events()
        getattr(tracker, method)(12)
        error = "cancelled" if (method, state) == ("interrupted", "failed") else None
        assert tracker.events() == [
            Call(id="a@10", withdrawn=True),
            Agent(id="a", parent=parent, state=state, at=12, started=10, error=error),
        ]


def test_an_exit_does_not_hide_a_failure(tracker):
    tracker.failed(10)
    tracker.exited(11)
    assert tracker.agent.state == "failed"


def test_a_pause_keeps_the_request_in_flight(tracker):
    tracker.requested(Call(id="q", started=10))
    tracker.paused(11)
    assert tracker.agent.state == "waiting"
    assert [call.id for call in tracker.in_flight()] == ["q"]


def test_the_model_is_asked_once_every_tool_has_its_result(tracker):
    tracker.tool_started(Tool(id="t1", started=10))
    tracker.tool_started(Tool(id="t2", started=10))
    tracker.tool_ended("t1", 11, failed=True)
    tracker.prompted(11)
    assert tracker.events()[1:] == [
        Tool(id="t1", agent="a", started=10, ended=11, failed=True),
        Tool(id="t2", agent="a", started=10),
    ]
    tracker.tool_ended("t2", 12)
    tracker.prompted(12)
    assert calls(tracker.events()) == [Call(id="a@12", agent="a", started=12)]
    assert tracker.tool_ended("t2", 13) is None


@pytest.mark.parametrize("at", [None, 12])
def test_closed_tools_end_only_if_the_time_is_known(tracker, at):
    tracker.tool_started(Tool(id="t", started=10))
    tracker.close_tools(at)
    assert tracker.open_tools == {}
    assert tracker.events()[-1].ended == at


def test_requests_fly_side_by_side_and_pass_on_what_only_they_know(tracker):
    tracker.requested(Call(id="q1", started=10, cap=500, retries=2, requested_model="m"))
    tracker.requested(Call(id="q2", started=11))
    tracker.requested(Call(id="q3", started=12))
    tracker.events()
    tracker.responded(Call(id="r", ended=14), request_id="q1")
    tracker.drop_in_flight("q3")
    withdrawal, response = calls(tracker.events())
    assert withdrawal == Call(id="q3", withdrawn=True)
    assert (response.aliases, response.started) == (("q1",), 10)
    assert (response.cap, response.retries, response.requested_model) == (500, 2, "m")
    assert list(tracker.requests) == ["q2"]


def test_a_request_that_keeps_its_id_is_neither_aliased_nor_withdrawn(tracker):
    tracker.requested(Call(id="q", started=10))
    tracker.events()
    tracker.responded(Call(id="q", ended=14))
    assert calls(tracker.events()) == [Call(id="q", agent="a", started=10, ended=14)]


def test_a_failed_request_is_a_call_with_an_error(tracker):
    tracker.prompted(10)
    tracker.events()
    tracker.request_failed(12, "429")
    tracker.request_failed(13, "500")
    assert calls(tracker.events()) == [
        Call(id="a@10", agent="a", started=10, ended=12, stop="error", error="429"),
        Call(id="a@13", agent="a", ended=13, stop="error", error="500"),
    ]


def test_a_call_that_is_revised_is_given_once_as_it_stands(tracker):
    call = Call(id="r", ended=14)
    tracker.responded(call)
    call.usage = Usage(output=5)
    tracker.record(call)
    assert calls(tracker.events()) == [Call(id="r", agent="a", ended=14, usage=Usage(output=5))]


def test_an_outcome_from_another_log_can_be_set_and_taken_back(tracker):
    tracker.prompted(10)
    running = tracker.events()
    tracker.outcome = "failed"
    withdrawal, agent = tracker.events()
    assert (withdrawal.id, agent.state) == ("a@10", "failed")
    tracker.outcome = None
    assert tracker.events() == running


def test_a_log_that_is_read_again_gives_only_the_difference(tracker):
    tracker.prompted(10)
    tracker.events()
    tracker.restart()
    tracker.prompted(10)
    assert tracker.events() == []
    tracker.restart()
    tracker.prompted(9)
    assert withdrawn(tracker.events()) == ["a@10"]


def test_the_latest_of_several_files_tells_the_state(tracker):
    resumed = AgentTracker("a")
    tracker.prompted(10)
    AgentTracker.events_of([tracker])
    tracker.record(Call(id="old", ended=5))
    resumed.turn_ended(20)
    assert AgentTracker.events_of([resumed, tracker]) == [
        Agent(id="a", withdrawn=True),
        Call(id="a@10", withdrawn=True),
        Call(id="old", agent="a", ended=5),
        Agent(id="a", state="waiting", at=20, started=20),
    ]
    assert AgentTracker.events_of([resumed, tracker]) == []


def test_an_outcome_dates_the_end_of_the_agent():
    tracker = AgentTracker("child", "parent")
    tracker.prompted(10)
    tracker.outcome = "failed"
    tracker.outcome_at = 25
    (agent,) = tracker.events()
    assert (agent.state, agent.at, agent.started) == ("failed", 25, 10)
