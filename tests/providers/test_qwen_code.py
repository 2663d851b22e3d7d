"""The traps and states of Qwen Code's logs, and how they are told from Claude Code's."""

import json
import shutil

import pytest

from tests.support.cli import snapshot
from tests.support.events import T0, append
from tests.support.facts import read_facts
from tests.support.transcripts import stamp
from tests.support.truth import copy_of, recording
from treetop.api import Usage
from treetop_plugins.providers.lookalikes import may_be_qwen_transcript
from treetop_plugins.providers.qwen_code.reader import SessionReader

MODEL = "qwen3-coder-plus"


def line(kind, at, **fields):
    return {"uuid": f"{kind}{at}", "sessionId": "s", "timestamp": stamp(at), "type": kind} | fields


def message(kind, at, *parts, **fields):
    return line(kind, at, message={"parts": list(parts)}, **fields)


def event(name, at, **fields):
    payload = {"uiEvent": {"event.name": f"qwen-code.{name}"} | fields}
    return line("system", at, subtype="ui_telemetry", systemPayload=payload)


def response(at, output=30, **fields):
    counts = {"input_token_count": 100, "output_token_count": output}
    return event("api_response", at, model=MODEL, duration_ms=1000, **counts, **fields)


def calls(name, **arguments):
    return {"functionCall": {"id": name, "name": name, "args": arguments}}


@pytest.fixture(params=["root first", "root last"])
def read(tmp_path, request):
    """Append lines to the root's file or to the subagent `a`'s, and read the whole session."""

    def append_and_read(*lines, subagent=False, status=None):
        if subagent:
            append(tmp_path / "agent-a.jsonl", *(each | {"agentId": "a"} for each in lines))
        else:
            append(tmp_path / "s.jsonl", *lines)
        if status is not None:
            sidecar = {"agentId": "a", "parentSessionId": "s", "status": status}
            sidecar["persistedCliFlags"] = {"model": "qwen3.6-plus"}
            (tmp_path / "agent-a.meta.json").write_text(json.dumps(sidecar))
        paths = sorted(tmp_path.glob("*.json*"), reverse=request.param == "root first")
        return read_facts(SessionReader(), *paths)

    return append_and_read


@pytest.mark.parametrize(("total", "output"), [(130, 30), (150, 50)])
def test_thoughts_are_added_only_if_the_total_counts_them_apart(total, output, read):
    (call,) = read(response(2, thoughts_token_count=20, total_token_count=total)).calls
    assert call.usage == Usage(input=100, output=output, reasoning=20)


def test_responses_with_one_made_up_id_both_count(read):
    assert len(read(response(2, response_id="1"), response(4, response_id="1")).calls) == 2


def test_a_turn_goes_from_a_call_in_flight_through_a_tool_to_the_prompt(read):
    assert read(message("user", 0)).calls[0].in_flight
    facts = read(response(2), message("assistant", 2, calls("run_shell_command", command="make")))
    assert [call.in_flight for call in facts.calls] == [False]
    assert (facts.tools[0].summary, facts.tools[0].may_ask) == ("make", True)
    result = {"functionResponse": {"id": "run_shell_command", "response": {"error": "No."}}}
    facts = read(message("tool_result", 5, result), response(7), message("assistant", 7))
    assert (facts.tools[0].failed, facts.agents["s"].state) == (True, "waiting")


def test_a_tool_ends_at_its_event_and_not_with_its_batch(read):
    read(message("assistant", 2, calls("read_file"), calls("agent")), subagent=True)
    facts = read(event("tool_call", 3, call_id="read_file", prompt_id="s#a#1", success=True))
    assert {tool.name: tool.ended for tool in facts.tools} == {"read_file": T0 + 3, "agent": None}


def test_a_question_waits_for_the_user(read):
    (tool,) = read(message("assistant", 2, calls("ask_user_question"))).tools
    assert tool.waiting_for == "question"


def test_a_subagent_asks_again_after_a_response_that_its_file_lacks(read):
    read(message("user", 0), subagent=True, status="running")
    cut_off, retry = sorted(read(response(5, subagent_id="a")).calls, key=lambda c: c.started)
    assert (cut_off.agent, cut_off.model, cut_off.stop) == ("s/a", MODEL, None)
    assert (cut_off.requested_model, cut_off.default_cap) == ("qwen3.6-plus", 64_000)
    assert (retry.in_flight, retry.started) == (True, T0 + 5)


def test_a_root_goes_on_after_a_response_that_filled_the_cap(read):
    facts = read(message("user", 0), response(5, 32_768), message("assistant", 5, model=MODEL))
    assert facts.agents["s"].state == "running"


@pytest.mark.parametrize(
    ("status", "state", "error"),
    [
        ("running", "running", None),
        ("completed", "done", None),
        ("failed", "failed", "400"),
        ("cancelled", "failed", "cancelled"),
    ],
)
def test_the_sidecar_tells_how_a_subagent_ended(status, state, error, read):
    read(message("user", 0), subagent=True, status=status)
    agent = read(event("api_error", 2, subagent_id="a", status_code=400)).agents["s/a"]
    assert (agent.state, agent.error) == (state, error)


@pytest.mark.parametrize(
    ("status", "attempts", "state"), [(400, 1, "failed"), (429, 6, "running"), (503, 7, "failed")]
)
def test_a_root_fails_once_the_program_gives_up(status, attempts, state, read):
    errors = [event("api_error", at + 1, status_code=status) for at in range(attempts)]
    facts = read(message("user", 0), *errors)
    assert [call.error for call in facts.calls] == [str(status)] * attempts
    assert facts.agents["s"].state == state


def test_an_agent_of_the_programs_own_is_housekeeping_under_the_root(read):
    kind = "managed-auto-memory-extractor"
    agent = read(response(2, subagent_id="m", subagent_type=kind)).agents["s/m"]
    assert (agent.parent, agent.label, agent.minor, agent.state) == ("s", kind, True, "done")


def test_a_compression_is_a_call_on_the_side(read):
    payload = {"info": {"originalTokenCount": 9000, "newTokenCount": 900}}
    compression = line("system", 3, subtype="chat_compression", systemPayload=payload)
    facts = read(response(2, prompt_id="compress-1"), compression)
    assert [(call.usage.output, call.context_tokens) for call in facts.calls] == [(30, 0)]
    assert facts.agents["s"].compacted_tokens == 900


def test_a_fork_has_its_own_title_and_none_of_the_copied_calls(read):
    copied = response(2, subagent_id="a") | {"forkedFrom": {"sessionId": "source"}}
    title = line("system", 9, subtype="custom_title", systemPayload={"customTitle": "Tax"})
    facts = read(copied, title | {"cwd": "/srv/shop", "gitBranch": "fix"})
    (root,) = facts.agents.values()
    assert (root.label, root.branch, root.state, facts.calls) == ("shop: Tax", "fix", "waiting", [])


@pytest.mark.parametrize("variable", ["QWEN_HOME", "QWEN_RUNTIME_DIR"])
def test_its_variables_move_the_home(variable, tmp_path, monkeypatch):
    copy_of("qwen-code/fanout", tmp_path / "moved")
    monkeypatch.setenv(variable, str(tmp_path / "moved/.qwen"))
    assert snapshot("--since", "all")["totals"]["calls"] == 13


@pytest.mark.parametrize("pattern", ["chats/*.jsonl", "subagents/*"])
def test_naming_either_part_of_a_session_brings_in_the_other(pattern):
    (path,) = recording("qwen-code/fanout").glob(f".qwen/projects/*/{pattern}")
    totals = snapshot(path)["totals"]
    assert (totals["calls"], totals["tool_calls"]) == (13, 11)


@pytest.mark.parametrize("program", ["qwen-code", "claude-code", "gemini-cli"])
def test_no_provider_takes_the_files_of_a_disabled_one(program):
    found = snapshot(recording(f"{program}/fanout"), "--disable", program)
    assert found["agents"] == []


def test_a_copy_in_a_folder_named_like_claude_codes_is_still_qwens(tmp_path):
    (chats,) = recording("qwen-code/fanout").glob(".qwen/projects/*/chats")
    shutil.copytree(chats, tmp_path / "projects/copies")
    assert {agent["provider"] for agent in snapshot(tmp_path)["agents"]} == {"qwen-code"}


def test_half_a_first_line_is_left_undecided():
    assert may_be_qwen_transcript(b'{"uuid":"u","parentUuid":null,"sessionId":"s"')
    assert not may_be_qwen_transcript(b'{"parentUuid":null,"isSidechain":false')
