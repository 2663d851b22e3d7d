"""Shapes of real Gemini CLI sessions that the recordings lack."""

import json

import pytest

from tests.support.cli import pick
from tests.support.events import T0, append, settle
from tests.support.facts import read_facts
from tests.support.transcripts import stamp
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.reports.snapshot import agent_json
from treetop_plugins.providers.gemini_cli.reader import SessionReader


def message(at, kind, content="", **fields):
    return {"id": f"{kind}{at}", "type": kind, "timestamp": stamp(at), "content": content} | fields


def response(at, content="Done.", **fields):
    return message(at, "gemini", content, tokens={"input": 100, "output": 7}, **fields)


def tool_call(name, status="scheduled", at=4, **fields):
    return {"id": f"id-{name}", "name": name, "status": status, "timestamp": stamp(at)} | fields


@pytest.fixture
def read(tmp_path):
    """Append records to a session in which the user asked at 1 s, and read it all."""
    path = tmp_path / "shop/chats/session-1.jsonl"
    append(path, {"sessionId": "s", "startTime": stamp(0)}, message(1, "user", "Go."))

    def append_and_read(*records):
        append(path, *records)
        return read_facts(SessionReader(), *sorted(tmp_path.rglob("*.jsonl")))

    return append_and_read


def test_a_rewritten_document_ends_the_call_that_was_in_flight(tmp_path):
    path = tmp_path / "shop/chats/session-1.json"
    path.parent.mkdir(parents=True)
    header = {"sessionId": "s", "projectHash": "h", "startTime": stamp(0)}
    question = {"id": "u", "type": "user", "timestamp": stamp(1), "content": "go"}
    answer = {"id": "g", "type": "gemini", "timestamp": stamp(4), "tokens": {"output": 7}}
    path.write_text(json.dumps(header | {"messages": [question]}))
    monitor = Runtime(Config()).monitor([tmp_path])
    monitor.clock = lambda: T0 + 10
    (root,) = settle(monitor).trees
    assert pick(agent_json(root), "label", "state", "in_flight") == ("shop", "running", 1)

    path.write_text(json.dumps(header | {"messages": [question, answer]}))
    (root,) = settle(monitor).trees
    assert pick(agent_json(root), "state", "in_flight", "calls", "output") == ("waiting", 0, 1, 7)


@pytest.mark.parametrize(
    "records",
    [
        [message(6, "info", "Request cancelled.")],
        [response(4), message(6, "info", "Request cancelled."), message(6.005, "user", "More.")],
        [response(4), message(6, "user", "I ran the following shell command:\nls")],
        [response(4), message(6, "error", "Unknown command: /nope")],
        [response(4, toolCalls=[tool_call("replace", "cancelled", 9)]), message(9.01, "user")],
        [message(2, "info", "A potential loop was detected. The request has been halted.")],
    ],
)
def test_nothing_is_in_flight_when_it_is_the_turn_of_the_user(records, read):
    facts = read(*records)
    assert facts.agents["s"].state == "waiting"
    assert not any(call.in_flight for call in facts.calls)


def test_an_api_error_fails_the_session_until_it_goes_on(read):
    agent = read(message(3, "error", '[API Error: {"error":{"code":429}}]')).agents["s"]
    assert (agent.state, agent.error) == ("failed", "429")
    assert read(message(9, "user", "Again."), response(12)).agents["s"].state == "waiting"


@pytest.mark.parametrize("notice_at", [3.99, 4.01])
@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Response stopped due to safety reasons.", ("end", "SAFETY", "failed")),
        ("Response truncated due to token limits.", ("length", None, "waiting")),
    ],
)
def test_a_notice_gives_the_finish_reason(notice_at, text, wanted, read):
    records = [response(4), message(notice_at, "info", text)]
    facts = read(*(records if notice_at > 4 else reversed(records)))
    (call,) = facts.calls
    assert (call.stop, call.failure, facts.agents["s"].state) == wanted


def test_a_response_without_text_is_running_tools_that_are_logged_later(read):
    facts = read(response(4, ""))
    assert facts.agents["s"].state == "running"
    assert [(tool.name, tool.may_ask) for tool in facts.tools] == [(None, True)]
    facts = read(response(4, "", toolCalls=[tool_call("glob", "success", 9)]))
    assert [tool.name for tool in facts.tools] == ["glob"]


@pytest.mark.parametrize(
    ("names", "wanted"),
    [
        (["ask_user"], ("question", None, None)),
        (["replace"], (None, True, True)),
        (["replace", "run_shell_command"], (None, True, None)),
    ],
)
def test_which_tools_wait_for_the_user(names, wanted, read):
    tool = read(response(4, toolCalls=[tool_call(name) for name in names])).tools[0]
    assert (tool.waiting_for, tool.may_ask, tool.quick) == wanted


def test_a_compression_and_a_title_are_noted(read):
    summary = message(9, "user", "<scratchpad>")
    thanks = message(9, "gemini", "Got it. Thanks for the additional context!")
    update = {"$set": {"messages": [summary, thanks], "summary": "Count the pears"}}
    agent = read(response(4), update).agents["s"]
    assert (agent.compacted_at, agent.label) == (T0 + 9, "shop: Count the pears")


@pytest.mark.parametrize(("reason", "error"), [("TIMEOUT", "timeout"), ("ABORTED", "cancelled")])
def test_a_parent_gives_its_subagent_a_role_and_a_cause_of_failure(reason, error, read, tmp_path):
    header = {"sessionId": "child", "startTime": stamp(4), "kind": "subagent"}
    append(tmp_path / "shop/chats/s/child.jsonl", header, message(5, "user", "Look."))
    display = {"state": "error", "terminateReason": reason}
    spawn = tool_call("invoke_agent", "success", 9, agentId="child", resultDisplay=display)
    spawn["args"] = {"agent_name": "scout"}
    agent = read(response(4, toolCalls=[spawn])).agents["child"]
    assert (agent.tags, agent.state, agent.error) == (("scout",), "failed", error)


def test_an_open_tool_shows_its_command_and_the_session_its_project(read):
    shell = tool_call("run_shell_command", args={"command": "make test", "description": "Test."})
    facts = read(response(4, toolCalls=[shell]))
    assert [tool.summary for tool in facts.tools] == ["make test"]
    assert facts.agents["s"].project == "shop"
