"""The monitor and `treetop status` take unchanged trees from the history."""

import os
import time
from pathlib import Path

import pytest

from tests.support.cli import run, snapshot
from tests.support.events import T0, call, settle, write
from tests.support.transcripts import answer, claude, prompt, tool_result, tool_use
from treetop.api import Agent, Poller, Quota
from treetop.engine import monitor as monitor_module
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.engine.stored_trees import stored_trees
from treetop.engine.survey import survey
from treetop.history import source_files
from treetop.history.daily_spending import DailySpending
from treetop.ingest.log_file import LogFile
from treetop.model.forest import Forest
from treetop.reports.snapshot import snapshot_json

LISTING = tool_use("Bash", arguments={"command": "ls"})


@pytest.fixture(autouse=True)
def files_settle_at_once(monkeypatch):
    monkeypatch.setattr(source_files, "is_settled", lambda stamp, taken_at: True)


@pytest.fixture
def parsed(monkeypatch):
    """The names of the logs that get read."""
    names = []
    read = LogFile.read

    def noting_read(file, *arguments, **options):
        names.append(file.tail.path.name)
        return read(file, *arguments, **options)

    monkeypatch.setattr(LogFile, "read", noting_read)
    return names


@pytest.fixture
def follow(parsed):
    """Return a function that stores these logs as an hour old, and starts a monitor from that."""
    monitors = []

    def start(*logs):
        for log in logs:
            os.utime(log, (time.time() - 3600,) * 2)
        runtime = Runtime(Config())
        survey(runtime, DailySpending())
        parsed.clear()
        monitor = runtime.monitor()
        monitor.keeps_details = True
        monitor.intake.stored = stored_trees(runtime, is_named=False)
        monitors.append(monitor)
        settle(monitor)
        return monitor

    yield start
    for monitor in monitors:
        monitor.stop()


def test_the_calls_of_a_stored_tree_share_their_equal_values(home, follow, parsed):
    log = claude(home, prompt(), answer("m1", 900), prompt(2), answer("m2", 900, at=3))
    (tree,) = follow(log).view.trees
    first, second = (call.event for call in tree.calls)
    assert parsed == []
    assert first.model is second.model
    assert first.agent is second.agent
    assert first.usage.output is second.usage.output


def test_a_stored_tree_is_not_parsed_and_equals_a_plain_read(home, follow, parsed):
    log = claude(home, prompt(), LISTING, tool_result(2), answer("m2", at=3))
    monitor = follow(log)
    from_history = snapshot("--since", "all")
    assert parsed == []
    assert from_history == snapshot("--since", "all", "--no-history")
    assert snapshot_json(monitor.view)["agents"] == from_history["agents"]


def test_a_tree_with_an_open_tool_is_read_for_its_command(home, follow):
    monitor = follow(claude(home, prompt(), LISTING))
    assert monitor.view.trees[0].activity.summary == "ls"


def repeated_listing(times):
    records = [prompt()]
    for number in range(times):
        tool_id = f"t{number}"
        records.append(tool_use("Bash", number + 1, tool_id=tool_id, arguments={"command": "ls"}))
        records.append(tool_result(number + 1.5, tool_id=tool_id))
    return records


def test_the_commands_of_a_stored_tree_are_read_on_request(home, follow):
    monitor = follow(claude(home, *repeated_listing(2), answer("m2", at=9)))
    assert monitor.view.trees[0].tools[-1].summary is None
    monitor.request_details(monitor.view.trees[0])
    assert settle(monitor).trees[0].tools[-1].summary == "ls"


def test_a_loop_in_a_stored_tree_names_its_command(home, follow):
    monitor = follow(claude(home, *repeated_listing(8)))
    assert [alert.detail for alert in monitor.view.alerts if alert.kind == "loop"] == ["ls"]


def test_a_change_swaps_in_the_logs_with_no_view_between(home, follow, monkeypatch):
    root = claude(home, prompt(), answer("m1", stop="max_tokens"), answer("m2", at=2))
    children = [claude(home, prompt(), answer(name), agent=name) for name in "abc"]
    monitor = follow(root, *children)
    fired = []
    monitor.listeners.append(lambda alerts, history: fired.extend(alerts))
    before = monitor.view
    assert "truncated" in {alert.kind for alert in before.alerts}

    monkeypatch.setattr(monitor_module, "_SLICE_S", 0)
    claude(home, answer("a2", at=5), agent="a")
    views = []
    while monitor.step():
        views.append(monitor.view)
    assert len(views) > 3
    assert {view.totals().calls for view in views} <= {5, 6}
    assert monitor.view.totals().calls == 6
    assert fired == []


def test_a_deleted_file_of_a_stored_tree_keeps_its_figures(home, follow):
    child = claude(home, prompt(), answer("a1"), agent="a")
    monitor = follow(claude(home, prompt(), answer("m1")), child)
    child.unlink()
    claude(home, answer("m2", at=5))
    assert settle(monitor).totals().calls == 3


def test_a_stored_log_that_is_moved_or_rewritten_counts_once(follow):
    moved = write(Path("a.treetop.jsonl"), call("a"))
    rewritten = write(Path("b.treetop.jsonl"), call("b"), call("b"))
    monitor = follow(moved, rewritten)
    moved.rename("c.treetop.jsonl")
    assert settle(monitor).totals().calls == 3
    rewritten.write_bytes(write(Path("other"), call("b")).read_bytes())
    assert settle(monitor).totals().calls == 2


def test_status_builds_only_the_trees_that_are_not_at_rest(tmp_path, monkeypatch, configure):
    configure("[alerts]\nbudget_usd_per_day = 20")
    now = time.time()
    quota = Quota(provider="codex", name="5h", used=0.5, at=now)
    write(
        tmp_path / "ended.treetop.jsonl",
        call("ended", at=now - T0, took=0, cost_usd=2.0),
        Agent(id="ended", state="done", at=now, quotas=(quota,)),
    )
    asking = Agent(id="api", state="waiting", waiting_for="question", at=now)
    write(tmp_path / "asking.treetop.jsonl", asking)
    line = "1 needs you: api · $2.00 of $20.00 today · codex 5h 50%\n"
    assert run("status", tmp_path, "--no-history").output == line
    assert run("status", tmp_path).output == line

    applied = []
    apply = Forest.apply

    def noting_apply(forest, source, events, **options):
        applied.append(source)
        return apply(forest, source, events, **options)

    monkeypatch.setattr(Forest, "apply", noting_apply)
    assert run("status", tmp_path).output == line
    assert [source for source in applied if "ended" in source] == []


def test_status_counts_a_pollers_agents_once(monkeypatch):
    class Once(Poller):
        name = "once"
        has_told = False

        def poll(self):
            now = time.time()
            events = [Agent(id="a", state="running", at=now), call("a", now - T0, 0, cost_usd=2.0)]
            has_told, self.has_told = self.has_told, True
            return [] if has_told else events

    monkeypatch.setattr(Runtime, "providers", [Once()])
    assert run("status").output == "1 busy · $2.00 today\n"
