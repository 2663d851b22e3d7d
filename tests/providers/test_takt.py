"""Joins TAKT's runs to the sessions of Claude Code and Codex, in other shapes than the recorded."""

import json
import os
import re
import shutil
from datetime import UTC, datetime

import pytest

from tests.support.cli import by_label, kinds, pick, snapshot
from tests.support.events import settle
from tests.support.truth import RECORDINGS, assert_exact, copy_of, true_agents
from treetop.api import epoch
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.reports.snapshot import snapshot_json
from treetop_plugins.providers.takt import Takt
from treetop_plugins.providers.takt.reader import RunReader

CLAUDE = "takt/claude"
TRUTH = true_agents(RECORDINGS / CLAUDE)
TOTALS = (325_511, 98_081)
# The steps `implement` and `fix` share this session, and `implement` starts a subagent.
DEVELOPER = "b3ceb887-17e9-41f5-b102-42a9e63fc204"
JUDGE_OF_PLAN = "265d07b4-7a53-4732-8c48-484644af8d3a"
DURING_FIX = "2026-12-26T07:45:25.500Z"
DAY_S = 86_400
TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")


@pytest.fixture
def logs(home):
    """The recording on the Claude provider, in the home folder."""
    return copy_of(CLAUDE, home)


def use_default_settings(logs):
    for path in list(logs.rglob("*-events*.jsonl")):
        path.unlink()


def run_folder(logs):
    return next(logs.glob("project/.takt/runs/*"))


def session_log(logs):
    return next(path for path in run_folder(logs).glob("logs/*") if "-events" not in path.name)


def transcript(logs, session_id):
    return next(logs.rglob(f"{session_id}.jsonl"))


def append(path, **record):
    with path.open("a") as file:
        file.write(json.dumps(record) + "\n")


def roots(seen):
    return [agent["label"] for agent in seen["agents"] if agent["parent"] is None]


def tokens(figures):
    return pick(figures, "input", "output")


def cut_at(logs, moment):
    """Leave the logs as they were at a moment of the run."""
    for path in list(logs.rglob("*.jsonl")):
        kept = []
        for line in path.read_text().splitlines(keepends=True):
            record = json.loads(line)
            if record.get("timestamp", record.get("endTime", "")) > moment:
                break
            kept.append(line)
        path.write_text("".join(kept))
    (run_folder(logs) / "meta.json").write_text('{"runSlug": "x", "status": "running"}')


def copy_as_another_run(source, target, seconds_later):
    """Copy a run with the same prompts, but with other ids and times."""

    def later(match):
        moment = datetime.fromtimestamp(epoch(match[0]) + seconds_later, UTC)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def renamed(text):
        text = re.sub(r"\b[0-9a-f]{4}([0-9a-f]{4}-[0-9a-f]{4}-)", r"ffff\1", text)
        text = re.sub(r"(msg|toolu|req)_", r"\1_other", text)
        return text.replace("a843d061", "ffffd061").replace("retry-limit", "retry-limit-2")

    for path in list(source.rglob("*.json*")):
        copy = target / renamed(str(path.relative_to(source)))
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(TIME.sub(later, renamed(path.read_text())))


def date_by_content(logs):
    for path in logs.rglob("*.json*"):
        times = [epoch(text) for text in TIME.findall(path.read_text())]
        written_at = max(times, default=0)
        os.utime(path, (written_at, written_at))


@pytest.mark.parametrize("has_events", [True, False], ids=["events", "default-settings"])
@pytest.mark.parametrize("flags", [[], ["--disable", "claude-code"]], ids=["all", "no-claude-code"])
@pytest.mark.parametrize("named", ["nothing", "home", "project", "run"])
def test_it_is_exact_wherever_the_reading_starts(logs, named, flags, has_events, monkeypatch):
    if not has_events:
        use_default_settings(logs)
    monkeypatch.chdir(logs / "project")
    paths = {"nothing": [], "home": [logs], "project": ["."], "run": [run_folder(logs)]}
    seen = snapshot(*paths[named], *flags, "--since", "all")
    assert_exact(seen, TRUTH)
    assert roots(seen) == ["review-loop"]
    assert not any(agent["state"] != "done" for agent in seen["agents"])


def test_provider_events_join_the_turns_whose_prompts_differ(logs):
    path = session_log(logs)
    path.write_text(path.read_text().replace("Neutral filler", "Another"))
    assert_exact(snapshot(logs), TRUTH)


@pytest.mark.parametrize("has_events", [True, False], ids=["events", "default-settings"])
def test_a_call_in_flight_is_on_the_step_that_runs(logs, has_events):
    if not has_events:
        use_default_settings(logs)
    cut_at(logs, DURING_FIX)
    monitor = Runtime(Config()).monitor([logs])
    monitor.clock = lambda: epoch(DURING_FIX)
    (run,) = monitor.read_once().trees
    in_a_call = [step.label for step in run.children if step.activity.doing == "model"]
    assert in_a_call == ["fix"]


def test_a_run_that_starts_later_is_followed_in_the_usual_places(logs, tmp_path, monkeypatch):
    use_default_settings(logs)
    monkeypatch.chdir(logs / "project")
    shutil.move(logs / "project/.takt", tmp_path / "later")
    monitor = Runtime(Config()).monitor()
    assert len(settle(monitor).trees) == 10
    shutil.move(tmp_path / "later", logs / "project/.takt")
    settle(monitor)
    seen = snapshot_json(monitor.read_once())
    assert_exact(seen, TRUTH)
    assert roots(seen) == ["review-loop"]


def test_usage_records_stand_in_for_a_missing_session_as_lower_bounds(logs):
    transcript(logs, JUDGE_OF_PLAN).unlink()
    seen = snapshot(logs)
    assert tokens(seen["totals"]) == TOTALS
    assert not by_label(seen)["plan"]["exact"]
    assert by_label(seen)["fix"]["exact"]


def test_the_plain_usage_file_stands_in_too(logs):
    next(logs.rglob("*.phase.jsonl")).unlink()
    transcript(logs, JUDGE_OF_PLAN).unlink()
    assert tokens(snapshot(logs)["totals"]) == TOTALS


def test_without_any_session_only_the_subagent_is_missing(logs):
    shutil.rmtree(logs / ".claude")
    totals = snapshot(logs)["totals"]
    assert tokens(totals) == (TOTALS[0] - 21_787, TOTALS[1] - 2_223)
    assert not totals["exact"]


def test_a_missing_session_without_a_usage_record_makes_its_step_inexact(logs):
    use_default_settings(logs)
    transcript(logs, JUDGE_OF_PLAN).unlink()
    steps = by_label(snapshot(logs))
    assert not steps["plan"]["exact"]
    assert steps["fix"]["exact"]


def test_a_subagent_without_a_sidecar_goes_to_the_step_that_ran_then(logs):
    next(logs.rglob("agent-*.meta.json")).unlink()
    assert_exact(snapshot(logs), TRUTH)


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        ("This session is being continued.", {"isCompactSummary": True}),
        ("<task-notification><task-id>a</task-id></task-notification>", {}),
    ],
    ids=["compaction", "notification"],
)
def test_claude_codes_own_messages_start_no_turn(logs, content, fields):
    use_default_settings(logs)
    path = transcript(logs, DEVELOPER)
    lines = path.read_text().splitlines()
    position = next(index for index, line in enumerate(lines) if "tool_result" in line)
    result = json.loads(lines[position])
    lines.insert(position + 1, json.dumps(result | fields | {"message": {"content": content}}))
    path.write_text("\n".join(lines) + "\n")
    assert_exact(snapshot(logs), TRUTH)


def test_a_turn_that_a_person_adds_later_is_not_the_runs(logs):
    line = {"sessionId": DEVELOPER, "timestamp": "2026-12-26T08:00:00Z"}
    usage = {"input_tokens": 7, "output_tokens": 3}
    answer = {"id": "m", "model": "claude-sonnet-4-6", "stop_reason": "end_turn", "usage": usage}
    append(transcript(logs, DEVELOPER), type="user", message={"content": "Why?"}, **line)
    append(transcript(logs, DEVELOPER), type="assistant", message=answer, **line)
    seen = snapshot(logs)
    (session,) = (agent for agent in seen["agents"] if agent["id"] == DEVELOPER)
    assert tokens(session) == (7, 3)
    assert tokens(seen["totals"]) == (TOTALS[0] + 7, TOTALS[1] + 3)


def test_a_killed_run_leaves_the_turns_of_a_later_run_of_its_task(logs, tmp_path):
    use_default_settings(logs)
    later = tmp_path / "later"
    copy_as_another_run(logs, later, seconds_later=60)
    cut_at(logs, DURING_FIX)
    shutil.copytree(later, logs, dirs_exist_ok=True)
    agents = {agent["id"]: agent for agent in snapshot(logs)["agents"]}
    fixes = [agents[name]["calls"] or 0 for name in sorted(agents) if name.endswith("/fix")]
    assert sorted(fixes) == [0, 2]


def test_two_runs_of_one_task_at_once_keep_their_own_turns(logs, tmp_path):
    use_default_settings(logs)
    other = tmp_path / "other"
    copy_as_another_run(logs, other, seconds_later=0.1)
    for folder in (logs, other):
        for path in folder.glob(".claude/**/*.jsonl"):
            path.write_text(path.read_text().replace("/home/dev/project", str(folder / "project")))
    seen = snapshot(logs, other)
    assert roots(seen) == ["review-loop", "review-loop"]
    outputs = [agent["output"] for agent in seen["agents"] if agent["label"] == "plan"]
    assert outputs == [3_841, 3_841]


def test_an_old_run_is_not_read_when_a_new_one_is(logs, tmp_path, monkeypatch):
    copy_as_another_run(logs, logs, seconds_later=-30 * DAY_S)
    date_by_content(logs)
    read_paths = set()
    read = RunReader.read

    def note_and_read(reader, path, line):
        read_paths.add(str(path))
        return read(reader, path, line)

    monkeypatch.setattr(RunReader, "read", note_and_read)
    monitor = Runtime(Config()).monitor([logs], since_s=DAY_S)
    monitor.clock = lambda: epoch(DURING_FIX) + 3600
    assert_exact(snapshot_json(monitor.read_once()), TRUTH)
    assert not [path for path in read_paths if "limit-2" in path or "/ffff" in path]


def test_a_run_in_the_window_gets_its_sessions_from_before_the_window(logs):
    date_by_content(logs)
    os.utime(next(logs.rglob("agent-*.meta.json")))
    monitor = Runtime(Config()).monitor([logs], since_s=60)
    monitor.clock = lambda: epoch(DURING_FIX) + 60
    assert_exact(snapshot_json(monitor.read_once()), TRUTH)


def test_no_session_is_opened_for_takt_where_there_is_no_run(logs, monkeypatch):
    shutil.rmtree(logs / "project")
    asked = []
    monkeypatch.setattr(Takt, "recognise", lambda provider, path: asked.append(path))
    assert tokens(snapshot(logs)["totals"]) == TOTALS
    assert asked == []


def test_a_broken_line_in_a_session_is_named_once(logs):
    with transcript(logs, DEVELOPER).open("a") as file:
        file.write('{"type": "user", \n')
    for flags in ([], ["--disable", "claude-code"]):
        assert len(snapshot(logs, *flags)["problems"]) == 1


@pytest.mark.parametrize(
    ("reason", "error"),
    [
        ("Workflow interrupted by user (SIGINT)", "cancelled"),
        ("user_interrupted", "cancelled"),
        ("Max steps reached", "iteration_limit"),
        ('Step "fix" failed: a secret', "step_error"),
        ("a secret", "aborted"),
    ],
)
def test_an_abort_names_its_kind_and_never_its_text(logs, reason, error):
    cut_at(logs, DURING_FIX)
    append(session_log(logs), type="workflow_abort", reason=reason, endTime=DURING_FIX)
    # Older versions give every run that did not complete this status.
    (run_folder(logs) / "meta.json").write_text('{"status": "aborted"}')
    (run,) = Runtime(Config()).monitor([logs]).read_once().trees
    failed = {agent.label: agent.event.error for agent in run.walk() if agent.state == "failed"}
    assert failed.keys() == {"review-loop", "fix"}
    assert failed["fix"] == error


@pytest.mark.parametrize(
    ("reason", "alerts"), [("user_interrupted", 0), ("Max steps reached", 1), ("Step failed", 1)]
)
def test_a_failure_raises_one_alert_and_a_stop_on_purpose_none(logs, reason, alerts):
    cut_at(logs, DURING_FIX)
    append(session_log(logs), type="workflow_abort", reason=reason, endTime=DURING_FIX)
    assert kinds(snapshot(logs)).count("failed") == alerts


def test_steps_that_do_different_jobs_are_told_apart_where_their_tags_are_equal(logs):
    for path in run_folder(logs).rglob("*.json*"):
        path.write_text(re.sub(r'"tags": ?\[[^]]*\]', '"tags":["work"]', path.read_text()))
    view = Runtime(Config()).monitor([logs]).read_once()
    roles = {agent.label: agent.event.role for agent in view.walk()}
    assert roles["implement"] == "step:implement"
    assert roles["fix"] == "step:fix"
    assert roles["arch-review"] == "persona:arch"


@pytest.mark.parametrize(
    ("case", "alerts"),
    [
        (CLAUDE, ["near_cap", "truncated"]),
        ("takt/cutoff", ["lost_response"]),
        ("takt/default", []),
        ("takt/review-luna", []),
        ("takt/review-sol", []),
        ("takt/review-sol-0.39", []),
    ],
)
def test_a_recording_raises_only_the_alerts_that_are_true(case, alerts, tmp_path):
    assert kinds(snapshot(copy_of(case, tmp_path / "logs"))) == alerts


def test_a_subagent_that_has_only_a_sidecar_yet_is_under_the_step_that_runs(logs):
    cut_at(logs, "2026-12-26T07:45:01.000Z")
    seen = snapshot(logs)
    assert roots(seen) == ["review-loop"]
    assert by_label(seen)["survey"]["parent"] == by_label(seen)["implement"]["id"]


def test_compressed_rollouts_are_joined_too(home):
    import zstandard

    logs = copy_of("takt/default", home)
    for path in list(logs.rglob("rollout-*")):
        path.with_name(f"{path.name}.zst").write_bytes(zstandard.compress(path.read_bytes()))
        path.unlink()
    assert_exact(snapshot(logs / "project"), true_agents(RECORDINGS / "takt/default"))


def test_a_subagent_of_codex_is_under_its_step_and_counts_once(home):
    logs = copy_of("takt/default", home)
    before = snapshot(logs / "project")
    parent = min(logs.rglob("rollout-*"))
    meta, *lines = parent.read_text().splitlines()
    meta = json.loads(meta)
    parent_id = meta["payload"]["id"]
    spawn = {"parent_thread_id": parent_id, "agent_nickname": "helper"}
    meta["payload"] |= {"id": "child", "session_id": parent_id}
    meta["payload"]["source"] = {"subagent": {"thread_spawn": spawn}}
    meta["timestamp"] = next(json.loads(line)["timestamp"] for line in lines if "user_mes" in line)
    parent.with_name("rollout-child.jsonl").write_text("\n".join([json.dumps(meta), *lines, ""]))

    seen = snapshot(logs / "project")
    (child,) = (agent for agent in seen["agents"] if agent["id"] == "child")
    assert child["parent"] == by_label(seen)["plan"]["id"]
    assert child["output"]
    assert seen["totals"]["output"] == before["totals"]["output"] + child["output"]
    assert seen["totals"] == snapshot(logs)["totals"]
