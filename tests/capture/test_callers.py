"""Which agent the recorder gives each call to."""

import pytest

from tests.support.exchanges import exchange
from tests.support.wire import Wire
from treetop.api import Agent


@pytest.mark.parametrize(
    ("headers", "agent", "parent"),
    [
        ({"x-treetop-agent": "w%C3%B6rker", "x-treetop-parent": "lead"}, "wörker", "lead"),
        ({"x-claude-code-session-id": "s", "x-claude-code-agent-id": "a"}, "a", "s"),
        (
            {
                "x-claude-code-session-id": "s",
                "x-claude-code-agent-id": "b",
                "x-claude-code-parent-agent-id": "a",
            },
            "b",
            "a",
        ),
        ({"session-id": "s", "thread-id": "t", "x-codex-parent-thread-id": "s"}, "t", "s"),
        ({"x-session-id": "ses_2", "x-parent-session-id": "ses_1"}, "ses_2", "ses_1"),
    ],
)
def test_headers_name_the_agent_and_its_parent(headers, agent, parent):
    wire = Wire().call(exchange("chat"), request_headers=headers)
    assert wire.model.agent(agent).parent == parent


def answer_to_tool(tool_id, output):
    made = exchange("chat", output=output, reasoning=0)
    made.request["messages"] += [{"role": "assistant"}, {"role": "tool", "tool_call_id": tool_id}]
    return made


def test_without_headers_calls_are_grouped_by_conversation_even_if_two_open_alike():
    wire = Wire()
    wire.call(exchange("chat", tool=True, id="a", output=100))
    wire.call(exchange("chat", tool=True, id="b", output=200))
    wire.call(exchange("chat", prompt="other", output=400))
    wire.call(answer_to_tool("call_b", output=2))
    wire.call(answer_to_tool("call_a", output=1))

    (tree,) = wire.model.view().trees
    assert [child.own.output for child in tree.children] == [101, 202, 400]


def test_a_caller_that_never_comes_back_from_a_tool_is_no_stall():
    wire = Wire().call(exchange("chat", tool=True))
    wire.after(400)
    assert wire.after(4000).alerts == ()


@pytest.mark.parametrize(
    ("parent", "script", "state"),
    [
        ("", {}, "waiting"),
        ("lead", {}, "done"),
        ("lead", {"tool": True}, "running"),
        ("lead", {"cut": True}, "waiting"),
    ],
)
def test_the_state_after_a_response(parent, script, state):
    headers = {"x-treetop-agent": "worker", "x-treetop-parent": parent}
    wire = Wire().call(exchange("chat", **script), request_headers=headers)

    agents = [event for event in wire.events if isinstance(event, Agent)]
    assert [agent.state for agent in agents] == ["running", state]
    # The wire cannot tell when a session began, and must not contradict the session's own log.
    assert [agent.started for agent in agents] == [None, None]


def test_a_tool_runs_until_its_callers_next_request():
    wire = Wire().call(exchange("chat", tool=True))
    wire.after(7)
    wire.call(answer_to_tool("call_1", output=1))

    assert wire.model.totals().tool_s == 7
