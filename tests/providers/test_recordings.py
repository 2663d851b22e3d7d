"""Holds every provider against logs of the real programs, whose true figures are known."""

import json
import os
import time

import pytest

from tests.support.cli import by_label, kinds, pick, run, snapshot
from tests.support.truth import (
    CASES,
    RECORDINGS,
    assert_exact,
    copy_of,
    has_logs,
    provider_of,
    recording,
    true_agents,
)
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.reports.snapshot import snapshot_json
from treetop.testing import check_provider


@pytest.mark.parametrize("case", CASES)
def test_every_figure_is_exact(case, tmp_path):
    assert_exact(snapshot(copy_of(case, tmp_path)), true_agents(RECORDINGS / case))


@pytest.mark.parametrize("case", CASES)
def test_it_is_found_without_a_path(case, home, monkeypatch):
    copy_of(case, home)
    if (home / "project").exists():
        monkeypatch.chdir(home / "project")
    assert_exact(snapshot("--since", "all"), true_agents(RECORDINGS / case))


@pytest.mark.parametrize("case", CASES)
def test_its_provider_conforms_under_any_chunking_order_and_damage(case):
    provider = next(each for each in Runtime(Config()).providers if each.name == provider_of(case))
    wanted = true_agents(RECORDINGS / case)
    check_provider(
        provider,
        recording(case),
        expected={key: sum(a[key] or 0 for a in wanted) for key in ("input", "output")},
    )


@pytest.mark.parametrize("case", CASES)
def test_its_event_log_gives_the_same_snapshot(case, tmp_path, log):
    logs = copy_of(case, tmp_path / "logs")
    log.write_text(run("events", logs).stdout)
    assert snapshot(log) == snapshot(logs)


@pytest.mark.parametrize("case", [case for case in CASES if has_logs(case)])
def test_a_killed_run_does_not_look_busy_for_ever(case, tmp_path):
    for path in copy_of(case, tmp_path).rglob("*.jsonl"):
        lines = path.read_bytes().splitlines(keepends=True)
        path.write_bytes(b"".join(lines[: len(lines) * 2 // 3 + 1]))
    monitor = Runtime(Config()).monitor([tmp_path])
    monitor.clock = lambda: max(time.time(), 1.8e9) + 86_400
    states = {agent["state"] for agent in snapshot_json(monitor.read_once())["agents"]}
    assert states
    assert "running" not in states


@pytest.mark.parametrize(
    "case",
    [case for case in CASES if case.endswith(("fanout", "eval", "default")) and has_logs(case)],
)
def test_a_bom_crlf_blank_lines_and_unknown_records_change_nothing(case, tmp_path):
    for path in copy_of(case, tmp_path).rglob("*.jsonl"):
        first, *rest = path.read_bytes().splitlines()
        has_one_shape = "usage-events" in path.name or "traces" in path.name
        if b'"type"' in first and not has_one_shape:
            rest.insert(0, b'{"type":"from-the-future","payload":7,"message":[1]}')
        path.write_bytes(b"\xef\xbb\xbf" + b"\r\n\r\n".join([first, *rest]))
    assert_exact(snapshot(tmp_path), true_agents(RECORDINGS / case))


@pytest.mark.parametrize(
    ("case", "flags", "alerts"),
    [
        ("claude-code/fanout", [], ["model_mismatch", "truncated"]),
        ("claude-code/fanout", ["--cap", 65536], ["model_mismatch", "near_cap", "truncated"]),
        ("gemini-cli/fanout", [], ["near_cap", "truncated"]),
        ("codex/fanout", [], ["near_cap", "truncated"]),
        ("codex/legacy", [], ["lost_response"]),
        ("muse-code/fanout", [], ["model_mismatch", "near_cap", "odd_one_out"]),
        ("opencode/quirks", [], ["failed", "truncated"]),
        ("takt/review-sol", ["--cap", 65536], []),
        ("takt/review-luna", ["--cap", 65536], ["near_cap"]),
        ("verifiers/eval", [], ["failed", "loop", "near_cap", "truncated"]),
    ],
)
def test_alerts(case, flags, alerts, tmp_path):
    assert kinds(snapshot(copy_of(case, tmp_path), *flags)) == alerts


def test_claude_codes_cost_is_near_its_own_figure_and_marked():
    totals = snapshot(recording("claude-code/fanout"))["totals"]
    assert totals["cost_usd"] == pytest.approx(1.79, rel=0.05)
    assert not totals["exact"]


def test_a_child_that_was_cut_off_has_failed_whatever_its_parent_says():
    assert pick(by_label(snapshot(recording("codex/fanout")))["capped"], "state", "truncated") == (
        "failed",
        1,
    )


def test_muse_keeps_reminders_under_one_row_and_names_the_odd_worker():
    seen = snapshot(recording("muse-code/fanout"))
    agents = by_label(seen)
    assert agents["goal-reminder"]["parent"] == agents["reminders"]["id"]
    (odd,) = (alert for alert in seen["alerts"] if alert["kind"] == "odd_one_out")
    assert odd["agent"] == agents["docs-checker"]["id"]
    assert "its ids look like OpenAI's; its siblings' look like Meta's" in odd["message"]


def test_takt_without_rollouts_takes_its_usage_records_and_holds_none_against_the_cap():
    whole = snapshot(recording("takt/review-sol"))["totals"]
    alone = snapshot(recording("takt/review-sol") / "project", "--cap", 65536)
    assert pick(alone["totals"], "input", "output") == pick(whole, "input", "output")
    assert pick(alone["totals"], "peak_output", "exact") == (None, False)
    assert alone["alerts"] == []


def test_takt_with_neither_rollouts_nor_records_is_unknown_and_not_zero():
    totals = snapshot(recording("takt/default") / "project")["totals"]
    assert pick(totals, "input", "cost_usd", "exact") == (None, None, False)


def test_a_codex_thread_that_is_archived_and_compressed_counts_once(tmp_path):
    import zstandard

    logs = copy_of("codex/fanout", tmp_path)
    (logs / ".codex/archived_sessions").mkdir()
    for path in list(logs.rglob("rollout-*"))[:3]:
        (logs / ".codex/archived_sessions" / f"{path.name}.zst").write_bytes(
            zstandard.compress(path.read_bytes())
        )
        path.unlink()
    assert_exact(snapshot(logs), true_agents(RECORDINGS / "codex/fanout"))


def test_verifiers_shows_the_rollouts_that_are_not_saved_yet(tmp_path):
    logs = copy_of("verifiers/eval", tmp_path)
    next(logs.rglob("traces.jsonl")).write_text("")
    progress = next(logs.rglob("eval.log"))
    progress.write_text(progress.read_text().partition("rollout done")[0])
    os.utime(progress)
    running = [
        agent
        for agent in snapshot(logs)["agents"]
        if agent["parent"] and agent["state"] == "running"
    ]
    assert len(running) == progress.read_text().count("rollout start")
    assert not any(agent["exact"] for agent in running)


def test_doctor_names_a_file_whose_records_all_fail(home):
    path = home / ".codex/sessions/rollout-1.jsonl"
    path.parent.mkdir(parents=True)
    path.write_text((json.dumps({"type": 7}) + "\n") * 9)
    assert "rollout-1.jsonl:1: none of its 9 lines could be read" in run("doctor").stdout
