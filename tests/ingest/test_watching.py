"""The kernel's reports of changes, what happens without them, and what a change costs."""

import errno
import math
import os
import sys
import threading
from pathlib import Path

import pytest

from tests.ingest.monitors import monitor_of, output
from tests.support.cli import eventually
from tests.support.events import append, call, settle, write
from treetop.api import Poller
from treetop.engine import pacing
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime


@pytest.fixture
def usual_place():
    folder = Runtime(Config()).state_dir / "events"
    folder.mkdir(parents=True)
    return folder


@pytest.fixture
def listed(monkeypatch):
    """The folders that get listed."""
    folders = []
    real_scandir = os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: folders.append(path) or real_scandir(path))
    return folders


def refuse_with(number):
    def refuse(*arguments):
        raise OSError(number, os.strerror(number))

    return refuse


def assert_follows(monitor, folder):
    write(folder / "new/a.treetop.jsonl", call(output=1))
    assert output(monitor) == 1
    write(folder / "new/a.treetop.jsonl", call(output=20))
    assert output(monitor) == 21
    assert monitor.view.problems == ()


def test_nothing_is_polled_on_a_local_disk_although_most_places_do_not_exist(kernel, usual_place):
    monitor = monitor_of()
    settle(monitor)
    assert_follows(monitor, usual_place)
    assert not monitor.sources.needs_polling


@pytest.mark.parametrize(
    ("call_that_fails", "number"), [("__init__", errno.EMFILE), ("add_watch", errno.ENOSPC)]
)
def test_it_polls_when_instances_or_watches_run_out(
    call_that_fails, number, kernel, tmp_path, monkeypatch
):
    monkeypatch.setattr(f"inotify_simple.INotify.{call_that_fails}", refuse_with(number))
    monitor = monitor_of(tmp_path)
    settle(monitor)
    assert_follows(monitor, tmp_path)
    assert monitor.sources.needs_polling


def test_it_leaves_half_of_the_watches_to_other_programs(kernel, tmp_path, monkeypatch):
    limit = append(tmp_path / "limit", b"40\n")
    monkeypatch.setattr("treetop.ingest.kernel_watcher._WATCH_LIMIT_FILE", limit)
    for number in range(25):
        (tmp_path / str(number)).mkdir()
    monitor = monitor_of(tmp_path)
    settle(monitor)
    descriptor = monitor.sources._watcher.descriptor
    assert Path(f"/proc/self/fdinfo/{descriptor}").read_text().count("inotify wd") == 20
    assert_follows(monitor, tmp_path)


@pytest.mark.parametrize("kind", ["nfs4", "cifs", "fuse.sshfs", "9p"])
def test_it_polls_a_network_file_system(kind, kernel, tmp_path, monkeypatch):
    device = tmp_path.stat().st_dev
    line = f"36 35 {os.major(device)}:{os.minor(device)} / /mnt rw shared:1 - {kind} host:/ rw\n"
    table = append(tmp_path / "mountinfo", line.encode())
    monkeypatch.setattr("treetop.ingest.mounts.MOUNT_TABLE", table)
    monkeypatch.setattr("inotify_simple.INotify.read", lambda self, timeout: [])
    monitor = monitor_of(tmp_path)
    settle(monitor)
    assert_follows(monitor, tmp_path)


def test_the_safety_net_finds_what_the_kernel_misses(kernel, tmp_path, monkeypatch):
    monkeypatch.setattr("inotify_simple.INotify.read", lambda self, timeout: [])
    os.utime(tmp_path, (0, 0))
    monitor = monitor_of(tmp_path)
    settle(monitor)
    write(tmp_path / "a.treetop.jsonl", call(output=1))
    assert output(monitor) == 0
    monkeypatch.setattr("treetop.ingest.watcher.SAFETY_NET_S", 0)
    assert output(monitor) == 1


def test_nothing_is_lost_when_the_kernel_s_queue_overflows(kernel, log, tmp_path, caplog):
    queue_length = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if queue_length > 100_000:
        pytest.skip("the queue is too long to fill")
    noise = [append(tmp_path / name) for name in "xy"]
    monitor = monitor_of(write(log, call(output=1)).parent)
    assert output(monitor) == 1
    for number in range(queue_length + 1):
        os.utime(noise[number % 2])  # The kernel merges only equal events in a row.
    write(log, call(output=20))
    write(tmp_path / "new/b.treetop.jsonl", call(output=300))
    assert output(monitor) == 321
    assert "overflowed" in caplog.text
    write(log, call(output=4000))
    assert output(monitor) == 4321
    assert not monitor.sources.needs_polling


def test_a_one_shot_read_sets_up_no_watches(kernel, log, monkeypatch):
    monkeypatch.setattr("treetop.ingest.kernel_watcher.KernelWatcher", None)
    assert monitor_of(write(log, call(output=5))).read_once().totals().output == 5


class Inbox(Poller):
    name = "inbox"
    interval_s = 0.01

    def __init__(self):
        self.events = []
        self.closed = threading.Event()

    def poll(self):
        while self.events:
            yield self.events.pop()

    def close(self):
        self.closed.set()


def test_a_sleeping_reader_wakes_for_a_file_a_poller_and_stop(kernel, log, monkeypatch):
    monkeypatch.setattr(pacing, "longest_sleep", lambda *arguments, polls: 3600)
    inbox = Inbox()
    monitor = Runtime(Config()).monitor([log.parent], pollers=[(inbox, None)])
    threads_before = set(threading.enumerate())
    monitor.start()
    eventually(lambda: monitor.view.loading is None)
    write(log, call(output=1))
    eventually(lambda: monitor.view.totals().output == 1)
    inbox.events.append(call(output=20))
    eventually(lambda: monitor.view.totals().output == 21)
    monitor.stop()
    eventually(lambda: set(threading.enumerate()) <= threads_before)
    assert inbox.closed.is_set()


@pytest.mark.parametrize(
    ("state", "polls", "sleep_s"),
    [("done", False, pacing.SAFETY_NET_S), ("running", False, 1), ("done", True, 0.2)],
)
def test_a_quiet_reader_sleeps_as_long_as_the_clock_allows(state, polls, sleep_s, log):
    view = monitor_of(append(log, {"type": "agent", "id": "w", "state": state})).read_once()
    assert pacing.longest_sleep(view, last_news_at=-math.inf, polls=polls) == sleep_s


def test_a_poller_that_is_added_after_stop_is_closed_and_never_polled():
    inbox = Inbox()
    inbox.events.append(call())
    monitor = monitor_of()
    monitor.stop()
    monitor.sources._pollers.add(inbox, None)
    monitor.step()
    eventually(inbox.closed.is_set)
    assert len(inbox.events) == 1


@pytest.mark.usefixtures("either_watcher")
def test_a_huge_current_folder_delays_no_usual_place(usual_place, listed):
    for number in range(1500):
        Path(f"{number // 50}/{number}").mkdir(parents=True)
    write(Path("0/0/near.treetop.jsonl"), call(output=300))
    write(usual_place / "old.treetop.jsonl", call(output=1))
    monitor = monitor_of()
    assert monitor.step()
    assert len(listed) < 600
    assert monitor.view.totals().output == 1
    assert monitor.view.loading is not None
    assert output(monitor) == 301
    write(usual_place / "new.treetop.jsonl", call(output=20))
    monitor.step()
    assert monitor.view.totals().output == 321


@pytest.mark.usefixtures("either_watcher")
def test_a_large_busy_folder_is_not_listed_for_each_new_file(listed, monkeypatch):
    monkeypatch.setattr("treetop.ingest.discovery._RELISTED_ENTRIES_PER_S", 1e-3)
    busy = Path("frames").absolute()
    for number in range(1100):
        append(busy / f"{number}.png")
    monitor = monitor_of()
    for number in range(10):
        monitor.step()
        append(busy / f"new{number}.png")
    assert listed.count(str(busy)) == 1


@pytest.mark.usefixtures("either_watcher")
def test_a_new_log_in_a_large_folder_is_found(tmp_path):
    for number in range(1100):
        append(tmp_path / f"{number}.png")
    monitor = monitor_of(tmp_path)
    settle(monitor)
    write(tmp_path / "a.treetop.jsonl", call(output=5))
    eventually(lambda: output(monitor) == 5)


def lines_run_for_an_append(folder, trees):
    """Counts the lines of the reading code that one appended call runs, among that many trees."""
    for number in range(trees):
        log = write(folder / f"{number}.treetop.jsonl", call(f"w{number}", stop="length"))
        append(log, b"broken\n")
    monitor = monitor_of(folder, since_s=1e9)
    assert len(settle(monitor).problems) == trees
    write(log, call("more"))
    lines = []

    def trace(frame, event, argument):
        if frame.f_globals["__name__"].startswith(("treetop.ingest", "treetop.engine")):
            lines.append(frame.f_lineno)
            return trace
        return None

    tracer_before = sys.gettrace()
    sys.settrace(trace)
    try:
        monitor.step()
    finally:
        sys.settrace(tracer_before)
    assert monitor.view.totals().calls == trees + 1
    return len(lines)


def test_an_append_costs_the_same_among_many_trees_alerts_and_problems(kernel, tmp_path):
    among_few = lines_run_for_an_append(tmp_path / "few", trees=10)
    among_many = lines_run_for_an_append(tmp_path / "many", trees=400)
    assert among_many < among_few + 200
