"""A quiet store is left alone until the kernel reports a write to it."""

import threading

import pytest

from tests.ingest.test_finding_stores import Calls, Program, following, new_store, outputs, spend
from tests.support.cli import eventually


@pytest.fixture
def polls(monkeypatch):
    """An event that each poll sets. The poller dozes once it may, and never wakes by itself."""
    polled = threading.Event()
    real_poll = Calls.poll
    monkeypatch.setattr(Calls, "poll", lambda self: polled.set() or real_poll(self))
    monkeypatch.setattr(Calls, "interval_s", 0.001)
    monkeypatch.setattr(Calls, "idle_interval_s", 3600)
    monkeypatch.setattr("treetop.ingest.poller_thread._DOZE_AFTER_S", 0)
    return polled


def has_stopped(polls):
    polls.clear()
    return not polls.wait(0.05)


def test_a_dozing_poller_wakes_for_a_write_and_for_stop(kernel, polls, tmp_path):
    threads_before = set(threading.enumerate())
    with new_store(tmp_path / "sessions.db") as store:
        spend(store, "acme", 5)
        monitor = following(Program("acme", tmp_path))
        eventually(lambda: outputs(monitor) == {"acme": 5})
        monitor.step()
        for _ in range(2):
            eventually(lambda: has_stopped(polls))
            store.execute("insert into acme values (10)")
            monitor.step()
        eventually(lambda: outputs(monitor) == {"acme": 25})
        monitor.stop()
        eventually(lambda: set(threading.enumerate()) <= threads_before)


def test_a_store_that_the_kernel_does_not_watch_is_polled_all_the_time(polling, polls, tmp_path):
    with new_store(tmp_path / "sessions.db") as store:
        spend(store, "acme", 5)
        monitor = following(Program("acme", tmp_path))
        eventually(lambda: outputs(monitor) == {"acme": 5})
        monitor.step()
        store.execute("insert into acme values (10)")
        eventually(lambda: outputs(monitor) == {"acme": 15})
        monitor.stop()
