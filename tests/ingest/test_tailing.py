import os
import shutil
import time

import pytest

from tests.support.events import append, call, settle, write
from tests.support.transcripts import answer, claude
from treetop.api import Agent
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime


def monitor_of(*paths, since_s=None):
    return Runtime(Config()).monitor(paths, since_s)


def output(monitor):
    return settle(monitor).totals().output


def test_a_root_that_does_not_exist_yet_is_followed_also_after_it_was_deleted(home):
    monitor = monitor_of()
    assert settle(monitor).trees == ()
    claude(home, answer("m1", 5))
    assert output(monitor) == 5
    shutil.rmtree(home / ".claude")
    assert (output(monitor), monitor.view.problems) == (5, ())
    claude(home, answer("m2", 7), agent="new", session="22222222-2222-4222-8222-222222222222")
    assert output(monitor) == 12


def test_new_files_and_folders_are_found(tmp_path):
    monitor = monitor_of(tmp_path)
    settle(monitor)
    write(tmp_path / "a/b/c/run.treetop.jsonl", call(output=5))
    assert output(monitor) == 5


@pytest.mark.parametrize("how", ["truncate", "same size", "longer", "replace"])
def test_a_file_that_is_rewritten_is_read_anew(how, log, tmp_path):
    monitor = monitor_of(write(log, call(id="old1", output=100), call(id="old2", output=100)))
    assert output(monitor) == 200
    count = {"truncate": 1, "longer": 3}.get(how, 2)
    new = write(tmp_path / "new", *(call(id=f"new{n}", output=300) for n in range(count)))
    if how == "replace":
        new.replace(log)
    else:
        log.write_bytes(new.read_bytes())
        os.utime(log, (0, time.time() + 1))
    assert output(monitor) == 300 * count
    write(log, call(output=1))
    assert output(monitor) == 300 * count + 1


def test_a_file_that_moves_or_has_two_names_counts_once(log, tmp_path):
    write(log, call(output=5))
    (tmp_path / "link.treetop.jsonl").symlink_to(log)
    monitor = monitor_of(tmp_path, log)
    assert output(monitor) == 5
    log.rename(tmp_path / "moved.treetop.jsonl")
    assert output(monitor) == 5


def test_two_logs_with_the_same_ids_stay_apart(tmp_path):
    for name in "ab":
        write(tmp_path / f"{name}.treetop.jsonl", call("w1", id="c1"))
    view = settle(monitor_of(tmp_path))
    assert (len({tree.id for tree in view.trees}), view.totals().calls) == (2, 2)


def test_recent_trees_load_first_behind_a_progress_figure(tmp_path, monkeypatch):
    monkeypatch.setattr("treetop.engine.monitor._SLICE_S", 0)
    for age, name in enumerate(("b-new", "c-older", "a-oldest")):
        os.utime(
            write(tmp_path / f"{name}.treetop.jsonl", call(name)), (0, time.time() - 100 * age)
        )
    monitor = monitor_of(tmp_path)
    monitor.step()
    assert [tree.id for tree in monitor.view.trees] == ["b-new"]
    assert 0 < monitor.view.loading < 1
    assert (len(settle(monitor).trees), monitor.view.loading) == (3, None)


def test_a_tree_leaves_the_window_whole_and_comes_back_whole(log):
    now = time.time()

    def at(offset_s, agent):
        return call(agent, started=now + offset_s - 1, ended=now + offset_s, output=5)

    monitor = monitor_of(
        write(log, Agent(id="kid", parent="root"), at(-9000, "kid"), at(0, "root")), since_s=3600
    )
    assert output(monitor) == 10
    monitor.clock = lambda: now + 4000
    assert settle(monitor).trees == ()
    os.utime(write(log, at(4000, "root")), (0, now + 4000))
    monitor.since_s = 3600
    monitor.clock = lambda: now + 4001
    assert output(monitor) == 15


def test_history_rings_no_bell(log):
    monitor, heard = monitor_of(write(log, call("old", stop="length"))), []
    monitor.listeners.append(
        lambda alerts, history: heard.extend((alert.agent, history) for alert in alerts)
    )
    settle(monitor)
    append(log, {"type": "call", "id": "c", "agent": "new", "stop": "length"})
    settle(monitor)
    assert heard == [("old", True), ("new", False)]
