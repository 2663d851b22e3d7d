"""Retries, waits for the user and ends of turns, as real Claude Code logs show them."""

import pytest

from tests.support.claude_trees import TEXT, progress, read, spawn
from tests.support.cli import snapshot
from tests.support.transcripts import (
    SESSION,
    answer,
    claude,
    prompt,
    stamp,
    system,
    tool_result,
    tool_use,
)


def api_error(at, attempt, wait_s, **error):
    return system("api_error", at, error=error, retryAttempt=attempt, retryInMs=wait_s * 1000)


def request(name, at):
    return {"type": "api-request", "id": name, "timestamp": stamp(at), "requestDigest": "d"}


def error_line(at, text, **fields):
    content = [{"type": "text", "text": text}]
    line = {"isApiErrorMessage": True, **fields}
    return answer("e", 0, at=at, model="<synthetic>", content=content, line=line)


# Retries


@pytest.mark.parametrize(
    "lines",
    [
        [api_error(2, 1, 2, status=529), api_error(6, 2, 4), answer("m", at=15)],
        [answer("m", at=15), api_error(2, 1, 2, status=529), api_error(6, 2, 4)],
        [request("r1", 0), request("r2", 4), request("r3", 10), answer("m", at=15)],
        [
            request("r1", 0),
            api_error(2, 1, 2, status=529),
            request("r2", 4),
            request("r3", 10),
            api_error(6, 2, 4),
            answer("m", at=15),
        ],
    ],
)
def test_each_failed_attempt_counts_once_and_back_off_is_no_latency(lines, home):
    claude(home, prompt(), *lines, agent="a1")
    own = read(home)["a1"].own
    assert (own.calls, own.failed_attempts, own.latencies_s) == (1, 2, (5,))


def test_retries_show_while_they_happen(home):
    claude(home, prompt(), api_error(2, 1, 2, status=529), api_error(6, 2, 4, cause={}))
    activity = read(home, now=8)[SESSION].activity
    assert (activity.failed_attempts, activity.error) == (2, "connection_error")


def test_attempts_still_count_when_the_user_interrupts_them(home):
    errors = [api_error(2, 1, 2, status=529), api_error(6, 2, 4, status=529)]
    claude(home, prompt(), *errors, prompt(7, "[Request interrupted by user]"))
    root = read(home)[SESSION]
    assert (root.state, root.own.failed_attempts) == ("waiting", 2)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (error_line(9, "No.", apiErrorStatus=429), "429"),
        (error_line(9, "API Error: 529 Overloaded", error="unknown"), "529"),
        (error_line(9, "API Error: Connection error.", error="unknown"), "connection_error"),
        (error_line(9, "Prompt is too long", apiErrorStatus=400), "prompt_too_long"),
        (error_line(9, "It may violate our Usage Policy.", error="invalid_request"), "refusal"),
    ],
)
def test_giving_up_names_its_cause_and_outlasts_the_end_of_the_turn(line, cause, home):
    claude(home, prompt(), request("r1", 0), request("r2", 4), line, system("turn_duration", 9))
    root = read(home)[SESSION]
    assert (root.state, root.activity.error, root.own.failed_attempts) == ("failed", cause, 2)


@pytest.mark.parametrize("blocks", [[], [answer("m", 3, stop=None, content=TEXT)]])
def test_an_error_line_alone_tells_of_the_cap(blocks, home):
    text = "API Error: Claude's response exceeded the 32000 output token maximum."
    claude(home, prompt(), *blocks, error_line(400, text), agent="a1")
    own = read(home)["a1"].own
    assert (own.calls, own.truncated, own.output, own.failed_attempts) == (1, 1, 32_000, 0)
    assert "output" in own.estimated


def test_a_typed_compact_command_starts_no_turn(home):
    claude(home, prompt(), answer("m"), prompt(20, "/compact"), system("compact_boundary", 80))
    assert read(home, now=5000)[SESSION].state == "waiting"


def test_a_refusal_counts_its_tokens_and_fails(home):
    claude(home, prompt(), answer("m", 40, stop="refusal"), error_line(2, "Refused."), agent="a1")
    agent = read(home)["a1"]
    assert (agent.state, agent.activity.error, agent.own.output) == ("failed", "refusal", 40)


def test_the_tier_and_the_region_belong_to_each_call(home):
    fast = answer("m1", speed="fast", inference_geo="us")
    claude(home, prompt(), fast, prompt(2), answer("m2", at=3, inference_geo="not_available"))
    calls = [call.event for call in read(home)[SESSION].calls]
    assert [(call.service_tier, call.region) for call in calls] == [("fast", "us"), (None, None)]


def test_a_declined_attempt_and_its_fallback_each_have_their_model(home):
    iterations = [
        {"type": "message", "model": "claude-opus-5", "input_tokens": 10, "output_tokens": 30},
        {"type": "fallback_message", "model": "claude-opus-4-6", "output_tokens": 100},
    ]
    claude(home, prompt(), answer("m", model="claude-opus-5", iterations=iterations))
    outputs = {call.event.model: call.output for call in read(home)[SESSION].calls}
    assert outputs == {"claude-opus-5": 30, "claude-opus-4-6": 100}


# Waiting for the user


@pytest.mark.parametrize(
    ("settings", "tool", "path", "waiting_for"),
    [
        ({}, "Edit", "/app/a.py", "permission"),
        ({"permissionMode": "bypassPermissions"}, "Edit", "/app/a.py", None),
        ({"permissionMode": "default", "entrypoint": "sdk-cli"}, "Read", "/app/a.py", None),
        ({"permissionMode": "acceptEdits"}, "Edit", "/app/a.py", None),
        ({"permissionMode": "acceptEdits"}, "Edit", "/etc/hosts", "permission"),
        ({"permissionMode": "bypassPermissions"}, "AskUserQuestion", None, "question"),
        ({"permissionMode": "plan"}, "ExitPlanMode", None, "permission"),
    ],
)
def test_the_sessions_mode_tells_what_a_subagents_open_tool_waits_for(
    settings, tool, path, waiting_for, home
):
    claude(home, prompt(cwd="/app", **settings), answer("m"))
    claude(home, prompt(2), tool_use(tool, 3, arguments={"file_path": path}), agent="a1")
    assert read(home)["a1"].activity.waiting_for == waiting_for


def test_an_edit_behind_a_long_command_is_no_prompt(home):
    edit = tool_use("Edit", tool_id="t2", message_id="m-t1")
    claude(home, prompt(), tool_use("Bash"), edit)
    assert read(home, now=60)[SESSION].activity.waiting_for is None


@pytest.mark.parametrize(
    "start",
    [
        {"type": "call-started", "timestamp": stamp(50), "toolUseId": "t1"},
        progress(52, type="bash_progress", elapsedTimeSeconds=2),
    ],
)
def test_a_prompt_ends_when_the_command_starts_and_is_no_tool_time(start, home):
    claude(home, prompt(), tool_use("Bash"), progress(1, hookEvent="PermissionRequest"))
    assert read(home, now=5)[SESSION].activity.waiting_for == "permission"
    claude(home, start)
    assert read(home, now=55)[SESSION].state == "running"
    claude(home, tool_result(60))
    assert read(home)[SESSION].own.tool_s == 10


def test_a_rejected_command_took_no_tool_time(home):
    rejection = tool_result(90, text="The user doesn't want to proceed.", is_error=True)
    claude(home, prompt(), tool_use("Bash"), rejection)
    assert read(home)[SESSION].own.tool_s == 0


@pytest.mark.parametrize(
    ("tool", "command", "is_loop"),
    [("BashOutput", "", False), ("Bash", "sleep 30; tail log", False), ("Bash", "make", True)],
)
def test_polling_is_no_loop(tool, command, is_loop, home):
    claude(home, prompt())
    for number in range(1, 12):
        call = tool_use(tool, number * 2, tool_id=f"t{number}", arguments={"command": command})
        claude(home, call, tool_result(number * 2 + 1, tool_id=f"t{number}"))
    assert ("loop" in [alert["kind"] for alert in snapshot(home)["alerts"]]) == is_loop


# The end of a turn


@pytest.mark.parametrize(
    ("lines", "state"),
    [
        ([prompt(5, "Unknown skill: tidy")], "waiting"),
        ([prompt(5, "<local-command-caveat>"), prompt(5, "Anything at all")], "waiting"),
        ([system("local_command", 5), prompt(5, "## Context", isMeta=True)], "waiting"),
        ([prompt(5, "<command-message>tidy"), prompt(5, "Tidy up.", isMeta=True)], "running"),
        ([prompt(5, "<local-command-stdout>"), prompt(8)], "running"),
        ([prompt(5), system("stop_hook_summary", 6)], "waiting"),
        ([prompt(5, isMeta=True), system("stop_hook_summary", 6, hookErrors=["No"])], "running"),
        ([prompt(5), system("turn_duration", 2)], "running"),
    ],
)
def test_only_a_line_that_the_model_must_answer_starts_a_call(lines, state, home):
    claude(home, prompt(), answer("m"), *lines)
    assert read(home, now=10)[SESSION].state == state


def test_a_text_with_no_stop_reason_does_not_end_a_subagent_that_is_awaited(home):
    call, result = spawn("a1", 1, "completed")
    claude(home, prompt(), call)
    claude(home, prompt(1), answer("m", at=2, stop=None, content=TEXT), agent="a1")
    assert read(home, now=10)["a1"].state == "running"
    claude(home, result)
    assert read(home, now=10)["a1"].state == "done"
