"""What the live monitor has read is saved to the history, and outlasts the logs."""

import math
import os
import shutil
import time
from pathlib import Path

import pytest

from tests.support.cli import eventually, run, snapshot
from tests.support.events import T0, call, settle, write
from tests.support.transcripts import answer, claude, prompt, tool_use
from treetop.cli.sources import SourceOptions
from treetop.cli.spending import live_monitor
from treetop.engine.config import Config
from treetop.engine.past_process import PastProcess
from treetop.engine.past_spending import read_past
from treetop.engine.runtime import Runtime
from treetop.engine.spending import SpendingTracker
from treetop.engine.survey import survey, survey_of_view
from treetop.history.daily_spending import DailySpending
from treetop.history.folder import HistoryFolder
from treetop.ui.state import UiState

LOG = Path("a.treetop.jsonl")


@pytest.fixture
def follow(monkeypatch):
    """Return a function that starts a live monitor, which has no second process."""
    monkeypatch.setattr(PastProcess, "refresh", lambda *_: None)
    monitors = []

    def start(*paths, **settings):
        sources = SourceOptions(Runtime(Config(**settings)), "all", (), False, None, "treetop")
        monitor = live_monitor(sources, paths)
        monitor.keeps_details = True
        monitors.append(monitor)
        settle(monitor)
        return monitor

    yield start
    for monitor in monitors:
        monitor.stop()


def surveyed():
    """Return each tree's number of calls, and whether it has deleted logs."""
    result = survey(Runtime(Config()), DailySpending())
    assert result.problems == ()
    calls = [view.total.calls for view in result.load(result.trees)]
    return list(zip(calls, (tree.is_deleted for tree in result.trees), strict=True))


def database():
    return HistoryFolder(Runtime(Config()).state_dir).database


def test_what_was_read_is_saved_at_the_end_without_commands(home, follow):
    log = claude(home, prompt(), answer("m1"))
    monitor = follow()
    claude(home, answer("m2", at=2), tool_use("Bash", 3, arguments={"command": "secret"}))
    calls = settle(monitor).totals().calls
    monitor.stop()
    log.unlink()
    assert surveyed() == [(calls, True)]
    result = survey(Runtime(Config()), DailySpending())
    assert [tool.summary for tool in result.load(result.trees)[0].tools] == [None]


def test_a_log_that_is_deleted_under_the_monitor_is_saved_at_once_and_marked(follow):
    write(LOG, call("a"), call("a"))
    write("b.treetop.jsonl", call("b", at=5))
    monitor = follow()
    state = UiState(Runtime(Config()), monitor)
    state.pull()
    LOG.unlink()
    settle(monitor)
    assert state.pull()
    assert state.context.deleted_trees == {"a"}
    assert [each.is_deleted for each in survey_of_view(state.view, DailySpending()).trees] == [
        True,
        False,
    ]
    eventually(lambda: surveyed() == [(2, True), (1, False)])


def test_a_log_that_grows_after_the_monitor_has_ended_is_read_again(follow):
    write(LOG, call("a"))
    follow().stop()
    write(LOG, call("a"))
    assert snapshot("--since", "all") == snapshot("--since", "all", "--no-history")
    assert surveyed() == [(2, False)]


@pytest.mark.parametrize(
    "move", [os.rename, lambda old, new: shutil.copy(old, new) and os.remove(old)]
)
def test_a_log_that_is_moved_after_it_was_saved_counts_once(follow, move):
    write(LOG, call("a"))
    monitor = follow()
    monitor.intake.recorder.save_now().join()
    move(LOG, "b.treetop.jsonl")
    settle(monitor)
    monitor.stop()
    assert surveyed() == [(1, False)]


def test_a_file_that_was_deleted_before_the_start_stays_in_its_tree(home, follow):
    root = claude(home, prompt(), answer("m1"))
    child = claude(home, prompt(), answer("a1"), agent="a")
    assert surveyed() == [(2, False)]
    child.unlink()
    monitor = follow()
    claude(home, answer("m2", at=5))
    settle(monitor)
    monitor.stop()
    root.unlink()
    assert surveyed() == [(3, True)]


def test_a_later_reading_is_not_replaced(follow):
    write(LOG, call("a"))
    os.utime(LOG, (time.time() - 60,) * 2)
    monitor = follow()
    write(LOG, call("a"))
    assert surveyed() == [(2, False)]
    LOG.unlink()
    monitor.stop()
    assert surveyed() == [(2, True)]


def test_nothing_is_saved_with_the_history_off_or_for_a_path(follow):
    write(LOG, call("a"))
    follow(history=False).stop()
    follow(str(LOG)).stop()
    run("status", "--no-history")
    assert not database().exists()


def test_a_damaged_history_does_not_stop_the_monitor(follow):
    write(LOG, call("a"))
    os.utime(LOG, (time.time() - 3600,) * 2)
    database().parent.mkdir(parents=True)
    database().write_bytes(b"not a database" * 100)
    monitor = follow()
    assert monitor.view.totals().calls == 1
    assert ["damaged" in problem.message for problem in monitor.view.problems] == [True]
    monitor.stop()
    LOG.unlink()
    assert surveyed() == [(1, True)]


def test_today_has_the_latest_calls_of_a_deleted_tree_once(home):
    class Source:
        problem = None

        def refresh(self, cut):
            pass

    write(LOG, call("a", at=-900, cost_usd=1.0), call("a", cost_usd=2.0))
    write("b.treetop.jsonl", call("b", cost_usd=4.0))
    surveyed()
    in_view = Runtime(Config()).monitor().read_once().trees
    LOG.unlink()
    Source.past = read_past(Runtime(Config()), -math.inf, T0 - 600, T0, is_last=True)
    for trees in (in_view, tuple(tree for tree in in_view if tree.id == "b")):
        assert SpendingTracker(Source(), None).update(trees, T0 + 5).today.usd == 7
