"""Shapes of real Codex rollouts that the recordings lack."""

import json

import pytest

from tests.support.cli import kinds, pick, snapshot
from tests.support.events import T0, append
from tests.support.facts import read_facts
from tests.support.rollouts import RolloutFile, counts
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.reports.snapshot import snapshot_json
from treetop_plugins.providers.codex.reader import RolloutsReader

ESCALATED = {"cmd": "make", "sandbox_permissions": "require_escalated"}


@pytest.fixture
def root(tmp_path):
    return RolloutFile(tmp_path)


def read(*files):
    return read_facts(RolloutsReader(), *(file.path for file in files))


def spent(file):
    return pick(snapshot(file.path)["totals"], "input", "output", "exact")


def test_the_tier_changes_from_call_to_call(root):
    settings = [{"service_tier": "priority"}, {}, {"service_tier": "default"}]
    for number, thread_settings in enumerate(settings, start=1):
        root.event(number * 10, "thread_settings_applied", thread_settings=thread_settings)
        root.start(number * 10)
        root.answer(number * 10 + 2)
        root.count(number * 10 + 2, (100 * number, 10 * number), (100, 10))
    root.start(50)
    root.line(52, "token_usage_record", {"usage": counts(100, 10), "service_tier": "flex"})
    assert [call.service_tier for call in read(root).calls] == [
        "priority",
        "priority",
        None,
        "flex",
    ]


def test_responses_with_the_same_counter_for_an_id_count_apart(root):
    for at in (1, 10):
        root.start(at)
        root.line(at + 2, "token_usage_record", {"usage": counts(100, 10), "response_id": "resp_1"})
        root.event(at + 2, "task_complete")
    assert spent(root) == (200, 20, True)


def test_a_lost_connection_is_named_as_the_cause(root):
    root.start(1)
    root.event(
        3, "error", message="stream disconnected before completion", codex_error_info="other"
    )
    root.event(3, "task_complete")
    assert "failed on a lost connection" in snapshot(root.path)["alerts"][0]["message"]


def test_only_searches_are_billed(root):
    root.start(1)
    for action in ("search", "open_page", "find_in_page", "search"):
        root.item(2, "web_search_call", action={"type": action})
    root.item(2, "web_search_call", action=None)
    root.count(3, (100, 10), (100, 10))
    assert [call.usage.searches for call in read(root).calls] == [2]


def interrupt_a_tool(file, at):
    file.start(at)
    file.call(at + 2, "exec_command", cmd="make")
    file.output(at + 5, "aborted by user")
    file.event(at + 5, "turn_aborted")


def test_an_interrupted_call_is_unknown_until_a_later_total_includes_it(root):
    root.start(1)
    root.answer(2)
    root.count(2, (100, 10), (100, 10))
    interrupt_a_tool(root, 10)
    assert spent(root) == (100, 10, False)

    root.start(20)
    root.answer(22)
    root.count(22, (600, 60), (300, 30))
    assert spent(root) == (600, 60, True)
    assert [call.usage.input for call in read(root).calls] == [100, 200, 300]


def test_a_count_that_comes_late_goes_to_the_interrupted_call(root):
    interrupt_a_tool(root, 10)
    root.start(20)
    root.count(21, (200, 20), (200, 20))
    interrupted, in_flight = read(root).calls
    assert (interrupted.ended, interrupted.usage.input) == (T0 + 12, 200)
    assert in_flight.in_flight


def test_a_gap_with_no_lines_of_its_own_is_a_sum(root):
    root.start(1)
    root.count(2, (100, 10), (100, 10))
    root.count(9, (900, 90), (100, 10))
    assert spent(root)[:2] == (900, 90)
    assert snapshot(root.path)["totals"]["peak_output"] in (10, None)


def test_totals_that_jump_about_leave_no_gap(root):
    root.start(1)
    for at, total in enumerate([9000, 100, 9100], start=2):
        root.count(at, (total, total // 10), (100, 10))
    assert spent(root)[:2] == (300, 30)


def test_a_count_can_have_only_the_running_total(root):
    root.start(1)
    root.count(2, (100, 10))
    root.count(4, (350, 30))
    assert [call.usage.input for call in read(root).calls] == [100, 250]


@pytest.mark.parametrize(("last", "wanted"), [((100, 10), 300), (None, 200)])
def test_a_fork_never_counts_the_total_that_it_inherits(last, wanted, tmp_path):
    fork = RolloutFile(tmp_path, forked_from_id="source")
    interrupt_a_tool(fork, 10)
    fork.start(20)
    fork.answer(22)
    fork.count(22, (5100, 510), last)
    fork.count(24, (5300, 530))
    assert spent(fork) == (wanted, wanted // 10, False)


@pytest.mark.parametrize("has_items", [True, False])
def test_escape_during_a_response_makes_the_totals_lower_bounds(has_items, root):
    root.start(1)
    if has_items:
        root.item(3, "reasoning")
    root.item(9, "message", role="user", content=[{"text": "<turn_aborted>"}])
    root.event(9, "turn_aborted")
    facts = read(root)
    assert [call.stop for call in facts.calls] == ["cancelled"]
    assert facts.agents["root"].state == "waiting"
    assert spent(root)[2] is False


@pytest.mark.parametrize("parent", [None, "root"])
def test_the_guardian_is_housekeeping(parent, tmp_path):
    source = {"subagent": {"other": "guardian"}}
    guardian = RolloutFile(tmp_path, "g", source=source, parent_thread_id=parent)
    guardian.start(1)
    guardian.event(3, "task_complete")
    agent = read(guardian).agents["g"]
    assert (agent.label, agent.minor, agent.state) == ("guardian", True, "done")


def test_a_root_is_labelled_with_its_folder_and_latest_title(root, tmp_path):
    root.start(1)
    assert read(root).agents["root"].label == "api"
    root.event(2, "thread_name_updated", thread_name="Clean up")
    assert read(root).agents["root"].label == "api: Clean up"
    append(
        tmp_path / "session_index.jsonl",
        {"id": "root", "thread_name": "Clean up"},
        {"id": "root", "thread_name": "Clean the build folder"},
        {"id": "other", "thread_name": "Other"},
        b'{"id": "root", "thread_na',
    )
    assert read(root).agents["root"].label == "api: Clean the build folder"


def test_a_parent_gives_its_child_a_role_and_can_close_it(root, tmp_path):
    root.start(1)
    root.call(2, "spawn_agent", agent_type="explorer")
    root.output(3, json.dumps({"agent_id": "child"}))
    child = RolloutFile(tmp_path, "child", at=3, parent_thread_id="root")
    child.start(4)
    agent = read(child, root).agents["child"]
    assert (agent.tags, agent.state) == (("explorer",), "running")

    root.call(8, "close_agent", "close", id="child")
    root.output(9, "{}", "close")
    agent = read(child, root).agents["child"]
    assert (agent.state, agent.error) == ("failed", "cancelled")

    child.start(20)
    assert read(root, child).agents["child"].state == "running"


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ({"codex_error_info": {"http_connection_failed": {"http_status_code": 429}}}, "429"),
        ({"codex_error_info": "usage_limit_exceeded"}, "usage_limit_exceeded"),
        ({"message": "unexpected status 401 Unauthorized", "codex_error_info": "other"}, "401"),
        ({"message": "Incomplete response returned, reason: content_filter"}, "content_filter"),
        ({"message": "Something that quotes the prompt"}, "error"),
    ],
)
@pytest.mark.parametrize("is_logged_apart", [True, False])
def test_a_failed_turn_names_its_cause(error, cause, is_logged_apart, root):
    root.start(1)
    if is_logged_apart:
        root.event(5, "error", **error)
    root.event(5, "task_complete", error=None if is_logged_apart else error)
    agent = read(root).agents["root"]
    assert (agent.state, agent.error) == ("failed", cause)


@pytest.mark.parametrize(
    ("context", "name", "arguments", "waiting_for", "may_ask"),
    [
        ({}, "request_user_input", {}, "question", None),
        ({}, "request_permissions", {}, "permission", None),
        ({}, "exec_command", ESCALATED, "permission", True),
        ({}, "exec_command", {"cmd": "grep require_escalated"}, None, True),
        ({"approval_policy": {"granular": {}}}, "apply_patch", {}, None, True),
        ({"approval_policy": "never"}, "exec_command", ESCALATED, None, None),
        ({"approvals_reviewer": "auto_review"}, "exec_command", ESCALATED, None, None),
    ],
)
def test_which_tools_wait_for_the_user(context, name, arguments, waiting_for, may_ask, root):
    root.start(1, **{"approval_policy": "on-request"} | context)
    root.call(2, name, **arguments)
    (tool,) = read(root).tools
    assert (tool.waiting_for, tool.may_ask) == (waiting_for, may_ask)


@pytest.mark.parametrize(
    ("output", "span"),
    [
        ("Exit code: 0\nWall time: 4.0 seconds\nOutput:\nok", (T0 + 896, T0 + 900)),
        ('{"output":"ok","metadata":{"duration_seconds":4.0}}', (T0 + 896, T0 + 900)),
        ("Wall time: 898.0 seconds\naborted by user", None),
        ("exec command rejected by user", None),
    ],
)
def test_the_wait_for_an_approval_is_no_tool_time(output, span, root):
    root.start(1, approval_policy="on-request")
    root.call(2, "shell_command", **ESCALATED)
    root.output(900, output)
    (tool,) = read(root).tools
    assert tool.working_span == span


def test_a_patch_that_was_applied_is_no_prompt(root):
    root.start(1, approval_policy="on-request")
    root.call(2, "apply_patch")
    root.event(3, "patch_apply_end", call_id="call")
    assert [tool.ended for tool in read(root).tools] == [T0 + 3]


def test_which_tools_poll(root):
    root.start(1)
    root.call(2, "write_stdin", "empty", session_id=1, chars="")
    root.call(2, "write_stdin", "absent", session_id=1)
    root.call(2, "write_stdin", "typed", session_id=1, chars="y\n")
    root.call(2, "wait", "cell", cell_id="1")
    root.call(2, "exec_command", "pause", cmd="sleep 5 && cat build.log")
    script = 'await tools.write_stdin({session_id: 1, chars: ""})'
    root.item(2, "custom_tool_call", name="exec", call_id="script", input=script)
    assert [tool.polls for tool in read(root).tools] == [True, True, None, True, True, True]


def test_results_are_compared_without_their_times_and_ids(root):
    root.start(1)
    for at, text in enumerate(["red", "red", "red", "green"], start=2):
        root.call(at, "exec_command", f"call-{at}", cmd="pytest")
        root.output(
            at, f"Chunk ID: a{at}\nWall time: 0.{at} seconds\nOutput:\n{text}", f"call-{at}"
        )
    _, second, third, fourth = (tool.result_digest for tool in read(root).tools)
    assert second == third != fourth


def test_the_request_after_a_compaction_starts_when_that_ends(root):
    root.start(1)
    root.line(40, "compacted", {"message": ""})
    facts = read(root)
    assert facts.agents["root"].compacted_at == T0 + 40
    assert [call.started for call in facts.calls] == [T0 + 40]


@pytest.mark.parametrize("is_logged", [True, False])
def test_a_compaction_without_usage_makes_the_totals_lower_bounds(is_logged, root):
    root.start(1)
    if is_logged:
        root.answer(39)
        root.count(39, (100, 10), (100, 10))
    root.line(40, "compacted", {"message": ""})
    root.answer(42)
    root.count(42, (150, 20), (50, 10))
    root.event(42, "task_complete")
    assert spent(root)[2] is is_logged


def test_a_prompt_that_a_kill_left_open_is_gone_with_the_next_turn(root):
    root.start(1, approval_policy="on-request")
    root.call(2, "exec_command", **ESCALATED)
    assert kinds(snapshot(root.path)) == ["needs_you"]
    root.start(50)
    root.answer(52)
    root.count(52, (100, 10), (100, 10))
    root.event(52, "task_complete")
    assert kinds(snapshot(root.path)) == []


def test_a_root_whose_turn_is_over_waits_for_its_children(root, tmp_path):
    root.start(1)
    root.event(5, "task_complete")
    child = RolloutFile(tmp_path, "child", at=3, parent_thread_id="root")
    child.start(3)
    child.call(60, "exec_command", cmd="make")
    monitor = Runtime(Config()).monitor([tmp_path])
    monitor.clock = lambda: T0 + 200
    seen = snapshot_json(monitor.read_once())
    assert pick(seen["agents"][0], "state", "waiting_for") == ("waiting", "children")
    assert kinds(seen) == []
