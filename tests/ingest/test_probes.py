"""Probes run beside the reader, and what they find is merged with the logs."""

import os
import subprocess
import threading
import time
from pathlib import Path

import pytest

from tests.support.events import call, settle, write
from treetop.api import Agent, Call, Poller, Presence, Probe, StoreProvider
from treetop.api._event_log import header_line
from treetop.engine import probing
from treetop.engine.config import Config
from treetop.engine.replay import Replay, read_event_log
from treetop.engine.runtime import Runtime
from treetop.ingest import probe_thread, probe_triggers

HOUR_S = 3600
ALIVE = Presence(alive=True, status="prompt")


class Says(Probe):
    """Gives what a function of the desk returns, and keeps the desks that it was given."""

    name = "acme"

    def __init__(self, answer):
        self.answer = answer
        self.desks = []

    def look(self, desk):
        self.desks.append(desk)
        return self.answer(desk)


def all_alive(desk):
    return [Agent(id=tree.event.id, presence=ALIVE) for tree in desk.trees]


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(probe_thread, "_LONGEST_PAUSE_S", 0.005)
    monkeypatch.setattr(probe_thread, "_POLL_EVERY_S", 0.01)


@pytest.fixture
def monitor_with():
    """Return a function that builds a monitor with only these probes, and a window of an hour."""
    monitors = []

    def build(*probes, paths=(), providers=()):
        runtime = Runtime(Config())
        runtime.probes = list(probes)
        runtime.providers = [*runtime.providers, *providers]
        monitors.append(runtime.monitor(paths, since_s=HOUR_S))
        return monitors[-1]

    yield build
    for monitor in monitors:
        monitor.stop()


@pytest.fixture
def sleeper():
    with subprocess.Popen(["sleep", "60"]) as process:
        yield process
        process.kill()


def session_log(name="s", *, age_s=0.0, provider="acme", **fields):
    """Write a session with 7 output tokens into the current folder, with ids that are global."""
    at = time.time() - age_s
    path = Path(f"{name}.treetop.jsonl").absolute()
    path.write_bytes(header_line(global_ids=True))
    agent = Agent(id=name, provider=provider, state="waiting", at=at, **fields)
    write(path, agent, call(name, started=at - 1, ended=at, output=7))
    os.utime(path, (at, at))
    return path


def step_until(monitor, condition):
    deadline = time.monotonic() + 30
    while not condition(settle(monitor)):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return monitor.view


def ids(view):
    return [tree.id for tree in view.trees]


def test_a_probe_sees_only_its_providers_trees_on_this_machine(monitor_with):
    session_log("mine")
    session_log("other", provider="zeta")
    session_log("remote", host="far")
    view = monitor_with(Says(all_alive)).read_once()
    assert {tree.id: tree.alive for tree in view.trees} == {
        "mine": True,
        "other": None,
        "remote": None,
    }


@pytest.mark.parametrize(("alive", "rows"), [(True, ["new"]), (False, []), (None, [])])
def test_only_a_living_session_gets_a_row_of_its_own(monitor_with, alive, rows):
    probe = Says(lambda desk: [Agent(id="new", presence=Presence(alive=alive))])
    assert ids(monitor_with(probe).read_once()) == rows


def test_no_row_is_added_when_a_path_is_named(monitor_with):
    log = session_log()
    probe = Says(lambda desk: [*all_alive(desk), Agent(id="new", presence=ALIVE)])
    (tree,) = monitor_with(probe, paths=[log]).read_once().trees
    assert (tree.id, tree.alive) == ("s", True)
    assert probe.desks[0].paths == (log,)


def test_a_probe_is_not_shown_its_own_row_until_a_log_names_it(monitor_with):
    probe = Says(lambda desk: [Agent(id="s", presence=ALIVE)])
    monitor = monitor_with(probe)
    assert ids(settle(monitor)) == ["s"]
    session_log()
    step_until(monitor, lambda view: probe.desks[-1].trees)
    assert {tree.total.output for desk in probe.desks for tree in desk.trees} == {7}


def test_a_probe_does_not_make_a_tree_look_active(monitor_with):
    session_log(age_s=600)
    probe = Says(lambda desk: [Agent(id="s", at=desk.now, started=desk.now, presence=ALIVE)])
    view = monitor_with(probe).read_once()
    assert view.trees[0].alive
    assert view.trees[0].last_active <= view.now - 600


def keeper(log):
    def answer(desk):
        desk.keep(log)
        return [Agent(id="s", presence=ALIVE)]

    return Says(answer)


def test_a_command_reads_an_old_log_that_is_kept(monitor_with):
    session_log("forgotten", age_s=7 * HOUR_S)
    (tree,) = monitor_with(keeper(session_log(age_s=7 * HOUR_S))).read_once().trees
    assert tree.total.output == 7


def test_an_old_session_that_is_alive_shows_whole_and_is_never_pruned(monitor_with):
    log = session_log(age_s=7 * HOUR_S)
    monitor = monitor_with(keeper(log))
    outputs = set()
    for hours in range(4):
        monitor.clock = lambda hours=hours: time.time() + hours * HOUR_S
        monitor.step()
        outputs.update(tree.total.output for tree in monitor.view.trees)
    assert outputs == {7}
    assert ids(monitor.view) == ["s"]


@pytest.mark.parametrize(("gone_for_s", "rows"), [(5, ["s"]), (2 * HOUR_S, [])])
def test_an_old_session_stays_in_the_window_after_its_end(monitor_with, gone_for_s, rows):
    def answer(desk):
        desk.keep(log)
        return [Agent(id="s", presence=Presence(alive=False, since=desk.now - gone_for_s))]

    log = session_log(age_s=7 * HOUR_S)
    assert ids(monitor_with(Says(answer)).read_once()) == rows


def test_a_pruned_session_is_read_again_when_it_comes_alive(monitor_with, tmp_path):
    def answer(desk):
        desk.watch(tmp_path)
        return [Agent(id=path.name, presence=ALIVE) for path in tmp_path.iterdir()]

    os.utime(session_log(age_s=7 * HOUR_S))
    monitor = monitor_with(Says(answer))
    assert ids(settle(monitor)) == []
    (tmp_path / "s").touch()
    assert step_until(monitor, ids).totals().output == 7


class OldSessions(Poller):
    name = "acme"

    def __init__(self, since):
        self.since = since

    def poll(self):
        for hours in (7, 70):
            at = time.time() - hours * HOUR_S
            if at >= self.since:
                yield Call(id=f"c{hours}", agent=f"s{hours}", started=at, ended=at, stop="end")


class OldStore(StoreProvider):
    name = "acme"
    patterns = ("acme.db",)

    def poller(self, path, since):
        return OldSessions(since)


def test_a_kept_store_is_read_from_the_time_that_is_asked_for(monitor_with):
    def answer(desk):
        desk.keep(Path("acme.db"), since=time.time() - 8 * HOUR_S)
        return all_alive(desk)

    Path("acme.db").write_text("rows")
    assert ids(monitor_with(Says(answer), providers=[OldStore()]).read_once()) == ["s7"]


def test_loading_ends_only_after_the_first_look(monitor_with, monkeypatch):
    monkeypatch.setattr("treetop.engine.monitor._AWAIT_FIRST_LOOK_S", 0)
    session_log()
    may_answer = threading.Event()
    monitor = monitor_with(Says(lambda desk: may_answer.wait() and all_alive(desk)))
    assert settle(monitor).loading is not None
    may_answer.set()
    assert step_until(monitor, lambda view: view.loading is None).trees[0].alive


@pytest.mark.parametrize("has_kernel", [True, False])
def test_a_look_follows_each_change_in_a_watched_folder(
    monitor_with, monkeypatch, tmp_path, has_kernel
):
    def answer(desk):
        desk.watch(folder)
        texts = [path.read_text() for path in folder.glob("*")]
        return [Agent(id=text, presence=ALIVE) for text in texts if text]

    monkeypatch.setattr(probe_thread, "_SCAN_EVERY_S", 0.01)
    if not has_kernel:
        monkeypatch.setattr(probe_triggers.FolderChanges, "_watch_with_kernel", lambda *_: False)
    folder = tmp_path / "sessions"
    monitor = monitor_with(Says(answer))
    settle(monitor)
    for _ in range(2):
        folder.mkdir()
        for text in ("first", "second"):
            (folder / "file").write_text(text)
            step_until(monitor, lambda view, text=text: ids(view) == [text])
        (folder / "file").unlink()
        folder.rmdir()
        step_until(monitor, lambda view: not view.trees)


@pytest.mark.parametrize("has_kernel", [True, False])
def test_a_look_follows_the_end_of_a_named_process(monitor_with, monkeypatch, sleeper, has_kernel):
    def answer(desk):
        return [Agent(id="s", presence=Presence(pid=sleeper.pid, alive=sleeper.poll() is None))]

    if not has_kernel:
        monkeypatch.delattr(os, "pidfd_open", raising=False)
    session_log()
    monitor = monitor_with(Says(answer))
    assert settle(monitor).trees[0].alive
    sleeper.kill()
    step_until(monitor, lambda view: view.trees[0].alive is False)


def test_a_look_follows_a_new_process_that_takes_its_name_late(monitor_with, monkeypatch, tmp_path):
    def answer(desk):
        return [Agent(id=str(each.pid), presence=ALIVE) for each in desk.processes("acme-late")]

    monkeypatch.setattr(probe_thread, "_SCAN_EVERY_S", 0.01)
    program = tmp_path / "acme-late"
    program.write_text("#!/bin/sh\nread line\n")
    program.chmod(0o755)
    with subprocess.Popen(["sh", "-c", 'read go; exec "$0"', program], stdin=subprocess.PIPE) as sh:
        monitor = monitor_with(Says(answer))
        assert ids(settle(monitor)) == []
        os.write(sh.stdin.fileno(), b"\n")
        step_until(monitor, lambda view: ids(view) == [str(sh.pid)])
    step_until(monitor, lambda view: not view.trees)


def test_a_change_in_another_providers_tree_causes_no_look(monitor_with):
    quiet = Says(lambda desk: [])
    busy = Says(all_alive)
    busy.name = "zeta"
    monitor = monitor_with(quiet, busy)
    settle(monitor)
    session_log(provider="zeta")
    step_until(monitor, lambda view: view.trees and view.trees[0].alive)
    assert len(quiet.desks) == 1


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda desk: 1 / 0, "failed: ZeroDivisionError"),
        (lambda desk: ["text"], "gave an invalid event"),
        (lambda desk: [call()], "gave an event that is not an `Agent`"),
    ],
)
def test_a_faulty_probe_is_named_and_the_others_work(monitor_with, answer, message):
    session_log()
    view = monitor_with(Says(answer), Says(all_alive)).read_once()
    (problem,) = view.problems
    assert problem.where == "probe acme"
    assert problem.message.startswith(message)
    assert view.trees[0].alive


def test_a_hanging_probe_holds_up_no_other_and_may_recover(monitor_with, monkeypatch):
    monkeypatch.setattr(probing, "HANG_S", 0.2)
    monkeypatch.setattr(probe_thread, "_SCAN_EVERY_S", 0.01)
    session_log()
    may_answer = threading.Event()
    stuck = Says(lambda desk: may_answer.wait() and [Agent(id="late", presence=ALIVE)])
    monitor = monitor_with(stuck, Says(all_alive))
    view = step_until(monitor, lambda view: view.loading is None and view.trees[0].alive)
    assert "has not answered" in view.problems[0].message
    may_answer.set()
    step_until(monitor, lambda view: "late" in ids(view) and not view.problems)


class Pretender(Poller):
    name = "pretender"

    def poll(self):
        yield Agent(id="polled", state="running", presence=Presence(pid=1, alive=True))


def test_only_probes_and_hosts_can_give_a_presence():
    log = session_log()
    with log.open("a") as file:
        file.write('{"type":"agent","id":"s","presence":{"pid":1,"alive":true}}\n')
    runtime = Runtime(Config())
    view = runtime.monitor([log], pollers=[(Pretender(), None), (Pretender(), "far")]).read_once()
    assert {(tree.label, tree.host): tree.pid for tree in view.trees} == {
        ("s", None): None,
        ("polled", None): None,
        ("polled", "far"): 1,
    }
    replay = Replay(lambda: read_event_log(log), start=time.time() + 1)
    assert [tree.pid for tree in runtime.replay_monitor(replay).read_once().trees] == [None]


def test_a_title_is_read_often_enough_to_show_a_change_within_a_second(monitor_with):
    def asks_tmux(desk):
        desk.requests.has_asked_tmux = True
        return []

    monitor = monitor_with(Says(asks_tmux))
    settle(monitor)
    thread = monitor._probing._thread
    slot = monitor._probing._probes[0].slot
    assert thread._interval_s(slot) == 0.5


def test_the_reader_returns_soon_for_the_rules_that_a_finding_postpones(monitor_with, monkeypatch):
    """The rules of a wide parent wait for the next second, and no log is written to wake them."""
    children = [Agent(id=f"w{n}", parent="s", state="done", at=time.time()) for n in range(40)]
    write(session_log(), *children)
    probe = Says(all_alive)
    monitor = monitor_with(probe)
    step_until(monitor, lambda view: view.loading is None)
    monitor.intake.last_batch_at -= HOUR_S
    monitor._trees_changed_at -= HOUR_S
    sleeps_s = []
    monkeypatch.setattr(monitor.sources, "wait", sleeps_s.append)
    monkeypatch.setattr(type(monitor.sources), "needs_polling", False)
    monitor.sleep()

    probe.answer = lambda desk: [Agent(id="s", presence=Presence(alive=True, status="permission"))]
    monitor._probing.look_again()
    step_until(monitor, lambda view: view.trees[0].needing_user)
    monitor.sleep()
    while_quiet_s, after_finding_s = sleeps_s
    assert after_finding_s <= 1 < while_quiet_s
