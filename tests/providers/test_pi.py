"""Shapes of pi's sessions that the recordings lack."""

import os
from pathlib import Path

import pytest

from tests.support import folder_probes
from tests.support.events import T0, append
from tests.support.facts import read_facts
from tests.support.pi_entries import (
    USAGE,
    ZEROS,
    entry,
    failure,
    header,
    response,
    result,
    tool_call,
    user,
)
from treetop import testing
from treetop.api import Usage
from treetop_plugins.providers.pi import Pi, treetop_probes
from treetop_plugins.providers.pi.reader import TreeReader

ROOT = "2026-01-01T00-00-00-000Z_root"
SPAWN = response(2, tool_call("subagent", {"agent": "scout", "task": "Look."}))


@pytest.fixture
def read(tmp_path):
    """Append entries to a session in which the user asked at 1 s, and read its whole tree."""
    path = append(tmp_path / f"{ROOT}.jsonl", header(), user(1))

    def append_and_read(*entries):
        append(path, *entries)
        return read_facts(TreeReader(), *sorted(tmp_path.rglob("*.jsonl")))

    return append_and_read


def trees_in(folder):
    view = testing.read(Pi(testing.make_context(folder)), folder)
    assert not view.problems
    return {tree.id: tree for tree in view.trees}


def by_label(facts):
    return {agent.label: agent for agent in facts.agents.values()}


def embedded(name, *entries, **fields):
    return {"agent": name, "messages": [each["message"] for each in entries]} | fields


def returned(at, *results, **fields):
    return result(at, "subagent", details={"results": results}, **fields)


def test_a_turn_from_its_prompt_to_its_end(read):
    (call,) = read().calls
    assert (call.in_flight, call.started) == (True, T0 + 1)

    facts = read(response(2, tool_call("bash", {"command": "make"})))
    assert [(tool.summary, tool.ended) for tool in facts.tools] == [("make", None)]
    assert facts.agents["root"].state == "running"

    facts = read(result(3, "bash"), response(4), entry(5, "session_info", name="Tax"))
    root = facts.agents["root"]
    assert (root.state, root.label, root.cwd) == ("waiting", "shop: Tax", "/home/dev/shop")
    assert [(call.started - T0, call.stop) for call in facts.calls] == [(1.5, "tool"), (3.5, "end")]


def test_the_input_includes_the_cache_and_absent_reasoning_is_unknown(read):
    (call,) = read(response(2, responseModel="other", usage=USAGE | {"cacheWrite1h": 2})).calls
    assert call.usage == Usage(input=123, cache_read=20, cache_write=3, cache_write_1h=2, output=7)
    assert (call.model, call.requested_model) == ("other", "asked")


@pytest.mark.parametrize(("is_reported", "cost"), [(True, 0.5), (False, None)])
def test_only_a_cost_from_the_provider_is_taken(read, is_reported, cost):
    usage = USAGE | {"cost": {"total": 0.5, "totalFromProvider": is_reported}}
    assert read(response(2, usage=usage)).calls[0].cost_usd == cost


def test_zeros_in_an_answer_are_unknown_counts(read):
    assert read(response(2, usage=ZEROS)).calls[0].usage == Usage()


def test_ids_that_a_local_server_repeats_lose_no_call_or_tool(read):
    steps = [response(at, tool_call("read"), responseId="chatcmpl-7") for at in (2, 4)]
    facts = read(steps[0], result(3, "read"), steps[1])
    assert (len(facts.calls), len(facts.tools)) == (2, 2)


@pytest.mark.parametrize(
    ("texts", "state", "error"),
    [
        (["429: secret"], "running", "429"),
        (["Connection error."], "running", "error"),
        (["503 secret"] * 4, "failed", "503"),
        (["401: secret"], "failed", "401"),
    ],
)
def test_a_failed_attempt_is_final_only_if_pi_does_not_try_again(read, texts, state, error):
    facts = read(*(failure(2 + number, text) for number, text in enumerate(texts)))
    assert facts.agents["root"].state == state
    assert [(call.error, call.usage) for call in facts.calls] == [(error, None)] * len(texts)


def test_an_interrupt_ends_the_turn_and_runs_no_tool(read):
    facts = read(response(2, tool_call("bash"), stopReason="aborted", usage=ZEROS))
    assert facts.agents["root"].state == "waiting"
    assert ([call.stop for call in facts.calls], facts.tools) == (["cancelled"], [])


def test_spend_outside_the_conversation_counts_and_leaves_the_context_alone(read):
    facts = read(
        response(2, tool_call("search")),
        result(3, "search", usage=USAGE),
        response(4),
        entry(5, "compaction", usage=USAGE),
        entry(6, "branch_summary", usage=USAGE),
        entry(7, "usage", model="warmer", usage=USAGE),
    )
    on_the_side = [call.requested_model for call in facts.calls if call.context_tokens == 0]
    assert on_the_side == [None, "asked", "asked", "warmer"]
    root = facts.agents["root"]
    assert (root.state, root.compacted_at, root.partial) == ("waiting", T0 + 5, None)


def test_a_compaction_without_usage_makes_the_figures_lower_bounds(read):
    assert read(response(2), entry(3, "compaction")).agents["root"].partial


def test_an_unknown_entry_can_have_any_shape(read):
    assert len(read(entry(2, "novel", message="text", usage=3), response(3)).calls) == 1


def test_a_fork_is_a_root_that_counts_only_its_own_calls(tmp_path):
    history = [user(1), SPAWN, returned(5, embedded("scout", response(4))), response(6)]
    source = append(tmp_path / f"{ROOT}.jsonl", header(), *history)
    fork = header(10, "fork", parentSession=str(source))
    append(tmp_path / "2026-01-01T00-00-10-000Z_fork.jsonl", fork, *history, user(11), response(12))
    calls = {name: tree.total.calls for name, tree in trees_in(tmp_path).items()}
    assert calls == {"root": 3, "fork": 1}
    source.unlink()
    assert trees_in(tmp_path)["fork"].total.calls == 1


def test_embedded_subagents_are_named_at_once_and_nest(read):
    announced = by_label(read(SPAWN))["scout"]
    assert (announced.parent, announced.partial) == ("root", True)

    inner = returned(5, embedded("deep", response(4, stopReason="length"), status="completed"))
    scout = embedded("scout", response(3, tool_call("subagent")), inner, response(6), usage=USAGE)
    facts = read(returned(7, scout, embedded("idle", status="aborted"), usage=USAGE), response(8))
    agents = by_label(facts)
    assert agents["deep"].parent == agents["scout"].id == announced.id
    assert {label: (agent.state, agent.error) for label, agent in agents.items()} == {
        "shop": ("waiting", None),
        "scout": ("done", None),
        "deep": ("failed", "max_output_tokens"),
        "idle": ("failed", "cancelled"),
    }
    assert len(facts.calls) == 5
    assert not any(agent.partial for agent in agents.values())


def test_the_usage_of_embedded_subagents_is_lost_after_a_kill(read):
    scout = by_label(read(SPAWN, user(60), response(61)))["scout"]
    assert (scout.state, scout.partial) == ("failed", True)


@pytest.mark.parametrize("kept", [{}, {"sessionFile": "/gone/session.jsonl"}, {"messages": 3}])
def test_a_subagent_without_a_log_makes_the_figures_lower_bounds(read, kept):
    facts = read(SPAWN, returned(5, {"agent": "scout", "usage": USAGE} | kept), response(6))
    assert (len(facts.calls), facts.agents["root"].partial) == (2, True)


def test_a_subagent_with_a_file_replaces_its_announcement_and_ends_by_its_result(read, tmp_path):
    name = entry(3, "session_info", name="subagent-code-scout-756e0fef-1")
    append(tmp_path / ROOT / "a/run-0/session.jsonl", header(3, "child"), name, user(4))
    facts = read(SPAWN)
    assert set(facts.agents) == {"root", "child"}
    assert (facts.agents["child"].label, facts.agents["child"].state) == ("code-scout", "running")

    outcome = {"exitCode": 1, "sessionFile": f"/elsewhere/{ROOT}/a/run-0/session.jsonl"}
    facts = read(returned(5, outcome), response(6))
    assert (facts.agents["child"].state, facts.agents["root"].partial) == ("failed", None)


@pytest.mark.parametrize("root_name", [ROOT, "mine"])
def test_subagents_with_files_nest(tmp_path, root_name):
    root = append(tmp_path / f"{root_name}.jsonl", header(), user(1), response(2))
    child = tmp_path / root_name / "a/run-0/session.jsonl"
    append(child, header(3, "child", parentSession=str(root)), response(4))
    deep = child.with_suffix("") / "b/run-0/session.jsonl"
    append(deep, header(5, "deep", parentSession=str(child)), response(6))
    lineage = [(each.id, each.parent) for each in trees_in(tmp_path)["root"].walk()]
    assert lineage == [("root", None), ("child", "root"), ("deep", "child")]


def test_it_takes_the_sessions_of_oh_my_pi_and_not_those_of_openclaw(tmp_path):
    append(tmp_path / "a.jsonl", {"type": "title", "title": "Tax"}, header(0, "omp"), response(2))
    append(tmp_path / "agents/main/sessions/b.jsonl", header(0, "openclaw"), response(3))
    assert list(trees_in(tmp_path)) == ["omp"]


@pytest.mark.parametrize(
    ("env", "folder"),
    [
        ({}, ".pi/agent/sessions"),
        ({"PI_CODING_AGENT_DIR": "~/other"}, "other/sessions"),
        ({"PI_CODING_AGENT_DIR": "/a", "PI_CODING_AGENT_SESSION_DIR": "/b"}, "/b"),
    ],
)
def test_its_variables_move_its_folder(tmp_path, env, folder):
    assert Pi(testing.make_context(tmp_path, env=env)).roots()[0] == tmp_path / Path(folder)


def test_the_probe_exists_only_with_pi_and_sees_a_session_end(tmp_path):
    context = testing.make_context(tmp_path)
    assert treetop_probes(context) == []
    log = append(tmp_path / ".pi/agent/sessions/--nowhere-shop--/s.jsonl", header())
    os.utime(log, (150, 150))
    (probe,) = treetop_probes(context)
    process = folder_probes.Process(7, command="pi")
    desk = folder_probes.Desk(probe, [process], [folder_probes.session("s")])
    assert (desk.pids(), desk.kept) == ({"s": 7}, [log])
    desk.running = []
    assert desk.look()["s"].alive is False
