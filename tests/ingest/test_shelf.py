"""Old logs are no longer followed one by one, and are still read whole when they are needed."""

import os
import shutil

import pytest

from tests.ingest.monitors import monitor_of, output
from tests.support.events import T0, settle
from tests.support.transcripts import answer, claude

pytestmark = pytest.mark.usefixtures("kernel")

LATER_S = 7200


def dated(path, at):
    os.utime(path, (T0 + at, T0 + at))
    return path


@pytest.fixture
def logs(home):
    root = claude(home, answer("m1", 5))
    child = claude(home, answer("m2", 70), agent="kid")
    return dated(root, 1), dated(child, 1)


@pytest.fixture(params=[10, LATER_S], ids=["read before", "never read"])
def monitor(request, logs):
    monitor = monitor_of(since_s=3600)
    for at in (request.param, LATER_S):
        monitor.clock = lambda at=at: T0 + at
        settle(monitor)
    assert monitor.view.trees == ()
    assert set(map(str, logs)).isdisjoint(monitor.sources.watched_paths())
    assert not monitor.sources._owners._path_by_id
    return monitor


@pytest.mark.parametrize("agent", [None, "kid", "new"])
def test_a_resumed_session_is_read_whole_and_followed_again(agent, monitor, home):
    dated(claude(home, answer("m3", 300, at=LATER_S), agent=agent), LATER_S)
    assert output(monitor) == 375
    assert monitor.sources.found["claude-code"] == (3 if agent == "new" else 2)
    dated(claude(home, answer("m4", 1000, at=LATER_S), agent="kid"), LATER_S + 1)
    assert output(monitor) == 1375


def test_a_session_that_a_probe_keeps_is_read_whole(monitor, logs):
    assert monitor.sources.keep({str(logs[0]): 0}, T0 + LATER_S)
    monitor.since_s = None
    assert output(monitor) == 75


def test_a_file_that_was_deleted_meanwhile_is_no_problem(monitor, logs, home):
    logs[1].unlink()
    dated(claude(home, answer("m3", 300, at=LATER_S)), LATER_S)
    assert (output(monitor), monitor.view.problems) == (305, ())


def test_a_tree_whose_files_are_all_deleted_is_forgotten(monitor, logs):
    assert len(monitor.sources._trees.shelf) == 1
    shutil.rmtree(logs[0].parent)
    monitor.clock = lambda: T0 + 2 * LATER_S
    settle(monitor)
    assert len(monitor.sources._trees.shelf) == 0
