"""Subagents, teams, ids and labels, as real Claude Code logs show them."""

import pytest

from tests.support.claude_trees import OTHER, REAL_ID, progress, read, spawn
from tests.support.cli import pick, snapshot
from tests.support.events import T0, append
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


def notification(child, status):
    return (
        f"<task-notification>\n<task-id>{child}</task-id>\n"
        f"<status>{status}</status>\n</task-notification>"
    )


# Subagents


@pytest.mark.parametrize(
    ("status", "state", "error"),
    [
        ("completed", "done", None),
        ("failed", "failed", "task_failed"),
        ("killed", "failed", "cancelled"),
    ],
)
@pytest.mark.parametrize("place", ["user", "queue-operation", "attachment"])
def test_a_notification_ends_a_child_wherever_it_is_logged(place, status, state, error, home):
    text = notification("a1", status) + notification("shell-job", "failed")
    fields = {
        "user": {"message": {"content": text}},
        "queue-operation": {"content": text},
        "attachment": {"attachment": {"type": "queued_command", "prompt": text}},
    }
    claude(home, prompt(), *spawn("a1", 1), {"type": place, "timestamp": stamp(30)} | fields[place])
    claude(home, prompt(2), agent="a1")
    agents = read(home)
    assert list(agents) == [SESSION, "a1"]
    assert (agents["a1"].state, agents["a1"].activity.error) == (state, error)


def test_a_child_that_gets_a_new_task_runs_again(home):
    claude(home, prompt(), *spawn("a1", 1), prompt(9, notification("a1", "completed")))
    claude(home, prompt(2), answer("m", at=8), prompt(30), agent="a1")
    assert read(home, now=35)["a1"].state == "running"


def test_a_parent_waits_for_each_of_its_background_children(home):
    first_turn = [prompt(), *spawn("a2", 1), *spawn("a3", 3), answer("m1", at=5)]
    woken = [prompt(11, notification("a2", "completed")), answer("m2", at=12)]
    claude(home, *first_turn, *woken, agent="a1")
    claude(home, prompt(2), answer("m3", at=10), agent="a2")
    claude(home, prompt(4), agent="a3")
    assert read(home, now=20)["a1"].activity.waiting_for == "children"
    claude(home, answer("m4", at=21), agent="a3")
    assert read(home, now=30)["a1"].state == "done"


@pytest.mark.parametrize("own_lines", [0, 3, 6])
def test_calls_in_progress_lines_count_once_however_much_of_the_childs_file_there_is(
    own_lines, home
):
    lines = [
        prompt(2),
        tool_use("Grep", 3, tool_id="c1", message_id=REAL_ID),
        tool_result(4, tool_id="c1"),
        tool_use("Grep", 5, tool_id="c2"),
        tool_result(6, tool_id="c2"),
        answer("last", at=7),
    ]
    call, result = spawn("a1", 7, "completed")
    copies = [progress(7, type="agent_progress", agentId="a1", message=line) for line in lines[:5]]
    claude(home, prompt(), call, *copies, result)
    claude(home, *lines[:own_lines], agent="a1")
    child = read(home)["a1"]
    is_whole = own_lines == len(lines)
    assert (child.state, child.label, child.event.tags) == ("done", "Survey", ("Explore",))
    assert (child.own.calls, child.own.tool_calls) == (3 if is_whole else 2, 2)
    assert ("output" in child.own.incomplete) != is_whole


def test_a_child_with_no_lines_at_all_is_done_and_its_cost_unknown(home):
    claude(home, prompt(), *spawn("a1", 1, "completed"))
    child = read(home)["a1"]
    assert (child.state, child.own.calls, child.own.cost_usd) == ("done", None, None)


@pytest.mark.parametrize("is_logged", [False, True])
def test_a_compaction_makes_the_cost_a_lower_bound_unless_its_agent_has_a_log(is_logged, home):
    claude(home, prompt(), answer("m1"), system("compact_boundary", 90))
    if is_logged:
        claude(home, prompt(10), answer("m2", at=89), agent="acompact-df1b42")
    root = read(home)[SESSION]
    assert ("cost_usd" in root.total.incomplete) != is_logged
    assert [child.label for child in root.children] == (["compaction"] if is_logged else [])


def test_a_prompt_suggestion_that_is_dropped_does_not_stall(home):
    claude(home, prompt(), agent="aprompt_suggestion-1a2b3c")
    assert read(home)["aprompt_suggestion-1a2b3c"].state == "done"


# Ids, labels and files


@pytest.mark.parametrize("message_id", ["relay", REAL_ID])
def test_a_gateway_can_repeat_the_ids_of_responses_and_tools(message_id, home):
    claude(home, prompt())
    for number in (1, 2, 3):
        call = tool_use("Grep", number * 2, message_id=message_id, input_tokens=number * 100)
        claude(home, call, call, tool_result(number * 2 + 1))
    own = read(home)[SESSION].own
    assert (own.calls, own.tool_calls, own.input) == (3, 3, 600)


@pytest.mark.parametrize("message_id", ["msg_1", "msg_000000000000000000000001"])
def test_two_sessions_can_have_the_same_numbered_ids(message_id, home):
    claude(home, prompt(), answer(message_id, 100))
    claude(home, prompt(50), answer(message_id, 7, at=51, input_tokens=99), session=OTHER)
    assert pick(snapshot(home)["totals"], "calls", "output") == (2, 107)


def test_a_label_has_the_folder_and_the_best_title(home):
    claude(home, prompt(cwd="/src/api"), answer("m"))
    titles = [
        ({"type": "summary", "summary": "One"}, "api: One"),
        ({"type": "ai-title", "aiTitle": "Two"}, "api: Two"),
        ({"type": "custom-title", "customTitle": "Three"}, "api: Three"),
        ({"type": "ai-title", "aiTitle": "Four"}, "api: Three"),
    ]
    for line, label in titles:
        claude(home, line)
        assert read(home)[SESSION].label == label


def test_a_teammate_hangs_under_the_lead_that_last_created_its_team(home):
    earlier_lead = "33333333-3333-4333-8333-333333333333"
    for session, at in ((earlier_lead, 0), (SESSION, 100)):
        create = tool_use("TeamCreate", at + 1, arguments={"team_name": "crew"})
        claude(home, prompt(at), create, tool_result(at + 2, teamName="crew"), session=session)
    claude(home, prompt(105, teamName="crew", agentName="picker"), session=OTHER)
    agents = {agent["id"]: agent for agent in snapshot(home)["agents"]}
    assert pick(agents[OTHER], "parent", "label") == (SESSION, "picker")
    assert agents[SESSION]["parent"] is None


def test_the_desktop_apps_sessions_are_found(home):
    claude(
        home / "Library/Application Support/Claude/local-agent-mode-sessions/a/b/local_c",
        answer("m"),
    )
    assert snapshot("--since", "all")["totals"]["calls"] == 1


@pytest.mark.parametrize(
    "name", [f"chats/{SESSION}.jsonl", f"subagents/{SESSION}/agent-scout.jsonl"]
)
def test_qwen_codes_files_are_left_alone(name, home):
    line = prompt(parentUuid=None) | {"message": {"role": "user", "parts": [{"text": "go"}]}}
    append(home / ".qwen/projects/-srv-app" / name, line)
    assert "claude-code" not in [agent["provider"] for agent in snapshot(home)["agents"]]


@pytest.mark.parametrize(("tool_at", "state"), [(20, "failed"), (90, "waiting")])
def test_an_exit_cancels_the_subagents_that_wrote_nothing_after_it(tool_at, state, home):
    exit_line = {"type": "cost-state", "startTime": T0 * 1000, "totalDuration": 60_000}
    claude(home, prompt(), *spawn("a1", 1), answer("m", at=3), exit_line)
    claude(home, prompt(2), tool_use("Write", tool_at), agent="a1")
    subagent = read(home)["a1"]
    assert subagent.state == state
    assert subagent.activity.error == ("cancelled" if state == "failed" else None)
