"""The traps and states of Kimi Code's logs."""

import json

import pytest

from tests.support.cli import snapshot
from tests.support.events import T0, append
from tests.support.facts import read_facts
from tests.support.truth import copy_of
from treetop.api import Usage
from treetop_plugins.providers.kimi_code.reader import SessionReader

TOKENS = {"inputOther": 10, "inputCacheRead": 200, "inputCacheCreation": 3000, "output": 7}


def line(kind_of_line, at, **fields):
    return {"type": kind_of_line, "time": (T0 + at) * 1000} | fields


def loop(kind, at, **fields):
    return line("context.append_loop_event", at, event={"type": kind} | fields)


def request(at, kind="loop"):
    return line("llm.request", at, kind=kind, model="kimi-k2.6", maxTokens=4000)


def usage(at, tokens=TOKENS, scope="turn"):
    return line("usage.record", at, model="alias", usage=tokens, usageScope=scope)


def turn(at, finish="end_turn"):
    return [
        line("turn.prompt", at),
        request(at + 1),
        usage(at + 3),
        loop("step.end", at + 4, finishReason=finish, usage=TOKENS, llmFirstTokenLatencyMs=500),
        line("turn.ended", at + 4, reason="completed"),
    ]


@pytest.fixture
def read(tmp_path):
    """Append lines to an agent's file in the session `s`, and read the whole session."""

    def append_and_read(*lines, agent="main", state=None):
        append(tmp_path / f"s/agents/{agent}/wire.jsonl", *lines)
        if state is not None:
            (tmp_path / "s/state.json").write_text(json.dumps(state))
        return read_facts(SessionReader(), *sorted(tmp_path.rglob("*.json*")))

    return append_and_read


def test_a_call_counts_once_with_the_requested_model_and_its_cap(read):
    repeat = line("agent.message.appended", 2, kind="event", message={"meta": {"usage": TOKENS}})
    facts = read(*turn(0), repeat)
    (call,) = facts.calls
    assert call.usage == Usage(input=3210, cache_read=200, cache_write=3000, output=7)
    assert (call.requested_model, call.model, call.cap) == ("kimi-k2.6", None, 4000)
    assert (call.started, call.first_token, call.ended) == (T0 + 1, T0 + 1.5, T0 + 3)
    assert (call.stop, facts.agents["s"].state) == ("end", "waiting")


def test_a_response_without_counts_is_unknown(read):
    (call,) = read(line("turn.prompt", 0), request(1), usage(2, dict.fromkeys(TOKENS, 0))).calls
    assert call.usage == Usage()


def test_a_failed_attempt_has_its_status_and_is_retried(read):
    facts = read(
        line("turn.prompt", 0),
        request(1),
        loop("step.end", 2, finishReason="error"),
        line("turn.step.retrying", 2, statusCode=429, errorMessage="secret"),
        request(3),
    )
    failed, retry = facts.calls
    assert (failed.stop, failed.error, failed.usage) == ("error", "429", None)
    assert retry.in_flight


@pytest.mark.parametrize(
    ("ending", "state", "error", "stop"),
    [
        ({"reason": "failed", "error": {"details": {"statusCode": 400}}}, "failed", "400", "error"),
        ({"reason": "cancelled"}, "waiting", None, "cancelled"),
    ],
)
def test_a_turn_that_ends_without_a_response(ending, state, error, stop, read):
    facts = read(line("turn.prompt", 0), request(1), line("turn.ended", 2, **ending))
    assert (facts.agents["s"].state, facts.agents["s"].error) == (state, error)
    assert [call.stop for call in facts.calls] == [stop]


def test_a_resume_ends_the_request_that_a_kill_left(read):
    facts = read(line("turn.prompt", 0), request(1), *turn(100))
    assert [call.stop for call in facts.calls] == ["cancelled", "end"]


def test_a_compaction_between_turns_is_a_call_on_the_side(read):
    facts = read(
        *turn(0),
        request(10, "compaction"),
        usage(12, scope="session"),
        line("context.apply_compaction", 12, tokensAfter=900, summaryOutputTokens=50),
    )
    assert [(call.usage.output, call.context_tokens) for call in facts.calls] == [(7, None), (7, 0)]
    assert (facts.agents["s"].state, facts.agents["s"].compacted_tokens) == ("waiting", 900)


def test_a_fork_counts_only_what_follows_its_last_marker(read):
    read(*turn(0), line("forked", 20), agent="agent-0")
    facts = read(*turn(0), line("forked", 10), *turn(11), line("forked", 20), *turn(30))
    assert [call.started for call in facts.calls] == [T0 + 31]
    assert [(agent.id, agent.started) for agent in facts.agents.values()] == [("s", T0 + 20)]


@pytest.mark.parametrize(("kind", "need"), [("approval", "permission"), ("question", "question")])
def test_an_interaction_needs_the_user_until_it_is_resolved(kind, need, read):
    facts = read(
        *turn(0)[:3],
        loop("tool.call", 3, toolCallId="t", name="Bash", args={"command": "make"}),
        line("interaction.request", 3, id="i", kind=kind, toolCallId="t"),
    )
    assert (facts.agents["s"].waiting_for, facts.tools[0].summary) == (need, "make")
    facts = read(line("interaction.resolved", 60, id="i"))
    assert (facts.agents["s"].state, facts.tools[0].running_since) == ("running", T0 + 60)


def test_a_subagent_that_was_cut_off_has_failed_until_it_is_resumed(read):
    labels = {"parentAgentId": "agent-0", "profileName": "plan"}
    read(*turn(1, "max_tokens"), agent="agent-1", state={"agents": {"agent-1": {"labels": labels}}})
    facts = read(
        line("turn.prompt", 0),
        line("subagent.spawned", 1, subagentId="agent-1", description="Plan it"),
        line("subagent.failed", 6, subagentId="agent-1", error="secret"),
        agent="agent-0",
    )
    child = facts.agents["s/agent-1"]
    assert (child.parent, child.label, child.error) == ("s/agent-0", "plan: Plan it", "max_tokens")
    assert read(*turn(10), agent="agent-1").agents["s/agent-1"].state == "done"


@pytest.mark.parametrize(("kind", "label"), [("generated", "shop: Tax"), ("replaceable", "shop")])
def test_a_title_is_shown_unless_it_is_the_prompt(kind, label, read):
    state = {"workDir": "/srv/shop", "title": "Tax", "titleKind": kind}
    assert read(*turn(0), state=state).agents["s"].label == label


def test_its_variable_moves_the_home(tmp_path, monkeypatch):
    copy_of("kimi-code/fanout", tmp_path / "moved")
    monkeypatch.setenv("KIMI_CODE_HOME", str(tmp_path / "moved/.kimi-code"))
    assert snapshot("--since", "all")["totals"]["calls"] == 12
