"""What the last message of an OpenCode session says about waits, failures and compaction."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.facts import facts_in
from tests.support.truth import copy_of
from treetop_plugins.providers.opencode.poller import OpenCodePoller

AT = 1_900_000_000_000
COMPLETED = {"time": {"created": AT, "completed": AT + 900}}
REFUSAL = "The user rejected permission to use this specific tool call."


@pytest.fixture
def after(tmp_path):
    """Add a message with one part to a root, and return the root and the message's events."""
    store = next(copy_of("opencode/fanout", tmp_path).rglob("opencode.db"))

    def add_and_read(part, **fields):
        message = {"role": "assistant", "time": {"created": AT}} | fields
        with closing(sqlite3.connect(store, isolation_level=None)) as writer:
            (root,) = writer.execute("select id from session where parent_id is null").fetchone()
            writer.execute("update session set title = 'Tidy up', directory = '/src/api'")
            writer.execute("update session set project_id = 'p'")
            writer.execute("create table project as select 'p' as id, '/src/shop' as worktree")
            row = (root, AT, AT)
            writer.execute(
                "insert into message values ('m', ?, ?, ?, ?)", (*row, json.dumps(message))
            )
            writer.execute(
                "insert into part values ('p', 'm', ?, ?, ?, ?)", (*row, json.dumps(part))
            )
        with closing(OpenCodePoller(store, None)) as poller:
            facts = facts_in(poller.poll())
        events = [event for event in facts.calls + facts.tools if event.id.startswith("m/")]
        return facts.agents[root], events

    return add_and_read


def tool_part(name, status, **state):
    return {"type": "tool", "tool": name, "state": {"status": status} | state}


def finish_part(reason):
    return {"type": "step-finish", "reason": reason, "tokens": {"input": 5, "output": 7}}


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("question", ("question", None, None)),
        ("edit", (None, True, True)),
        ("bash", (None, True, None)),
    ],
)
def test_which_tools_wait_for_the_user(name, wanted, after):
    _, (tool,) = after(tool_part(name, "running"))
    assert (tool.waiting_for, tool.may_ask, tool.quick) == wanted


def test_a_refused_permission_ends_the_turn(after):
    root, _ = after(tool_part("bash", "error", error=REFUSAL), finish="tool-calls", **COMPLETED)
    assert (root.label, root.state) == ("api: Tidy up", "waiting")


def test_a_filtered_response_fails_the_session_and_keeps_its_tokens(after):
    root, (call,) = after(finish_part("content-filter"), finish="content-filter", **COMPLETED)
    assert (root.state, root.error, call.usage.output) == ("failed", "content_filter", 7)


def test_an_aborted_response_has_unknown_usage(after):
    root, (call,) = after({"type": "step-start"}, error={"name": "MessageAbortedError"})
    assert (root.state, call.stop, call.usage.output) == ("waiting", "cancelled", None)


def test_a_summary_is_a_compaction(after):
    root, _ = after(finish_part("stop"), finish="stop", summary=True, **COMPLETED)
    assert root.compacted_at == (AT + 900) / 1000


@pytest.mark.parametrize(
    ("metadata", "running_since"),
    [({}, None), ({"output": ""}, AT / 1000), ({"output": "ok"}, AT / 1000 - 5)],
)
def test_a_command_runs_once_it_has_an_output(metadata, running_since, after):
    state = {"input": {"command": "make"}, "metadata": metadata, "time": {"start": AT - 5000}}
    root, (tool,) = after(tool_part("bash", "running", **state))
    assert (tool.summary, tool.running_since) == ("make", running_since)
    assert root.project == "shop"


def test_a_command_polls_wherever_its_sleep_stands(after):
    _, (tool,) = after(tool_part("bash", "running", input={"command": "cd api && sleep 5"}))
    assert tool.polls
