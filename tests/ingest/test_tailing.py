"""Following logs as they grow, move and age, with the kernel's help and by polling."""

import os
import shutil
import time
from pathlib import Path
from tempfile import mkdtemp

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.ingest.monitors import monitor_of, output
from tests.support.events import append, call, settle, write
from tests.support.transcripts import answer, claude
from treetop.api import Agent
from treetop.reports.snapshot import snapshot_json

pytestmark = pytest.mark.usefixtures("either_watcher")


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


def test_a_file_that_moves_counts_once_when_a_new_one_takes_its_name(log, tmp_path):
    write(log, call(output=5))
    monitor = monitor_of(tmp_path)
    assert output(monitor) == 5
    write(log, call(output=20))
    log.rename(tmp_path / "moved.treetop.jsonl")
    write(log, call(output=100))
    assert output(monitor) == 125


def test_a_file_that_moves_over_another_counts_once(log, tmp_path):
    write(log, call(output=5))
    other = write(tmp_path / "other.treetop.jsonl", call(output=20))
    monitor = monitor_of(tmp_path)
    assert output(monitor) == 25
    other.replace(log)
    assert output(monitor) == 20


@pytest.mark.parametrize("renamed", ["logs", "logs/run"])
def test_logs_are_followed_into_a_renamed_folder(renamed, tmp_path):
    write(tmp_path / "logs/run/a.treetop.jsonl", call(output=5))
    monitor = monitor_of(tmp_path)
    assert output(monitor) == 5
    (tmp_path / renamed).rename(tmp_path / "new")
    assert output(monitor) == 5
    write(next(tmp_path.rglob("a.treetop.jsonl")), call(output=20))
    write(tmp_path / "logs/run/b.treetop.jsonl", call(output=100))
    assert output(monitor) == 125


def test_a_usual_place_is_followed_after_a_folder_above_it_was_swapped(home):
    claude(home, answer("m1", 5))
    monitor = monitor_of()
    assert output(monitor) == 5
    (home / ".claude").rename(home / "backup")
    claude(home, answer("m2", 20), session="22222222-2222-4222-8222-222222222222")
    assert output(monitor) == 25


def test_a_folder_that_is_deleted_and_made_again_between_two_steps_is_followed(tmp_path):
    write(tmp_path / "logs/a.treetop.jsonl", call(output=5))
    monitor = monitor_of(tmp_path)
    assert output(monitor) == 5
    shutil.rmtree(tmp_path / "logs")
    new = write(tmp_path / "logs/b.treetop.jsonl", call(output=20))
    assert output(monitor) == 25
    write(new, call(output=100))
    assert output(monitor) == 125


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_a_link_to_a_log_in_another_folder_is_followed(link, log, tmp_path):
    write(log, call(output=5))
    (tmp_path / "watched").mkdir()
    link(tmp_path / "watched/link.treetop.jsonl", log)
    monitor = monitor_of(tmp_path / "watched")
    assert output(monitor) == 5
    write(log, call(output=20))
    assert output(monitor) == 25


def _log_bytes(folder, name):
    """A parent, a child, a call that is revised, text outside ASCII and a broken line."""
    path = write(
        folder / name,
        Agent(id="root", label="한국어", state="done"),
        Agent(id="kid", label="kid", parent="root", state="done"),
        call("kid", id="revised", output=1),
        call("root", id="plain", at=5, output=20, cache_read=100),
    )
    append(path, b"broken\n", b"\n")
    data = write(path, call("kid", id="revised", output=300, stop="length")).read_bytes()
    path.unlink()
    return data


def _figures(view):
    snapshot = snapshot_json(view)
    agents = sorted((each["label"], each["calls"], each["output"]) for each in snapshot["agents"])
    return snapshot["totals"], agents, sorted(map(str, view.problems))


_CHUNKS = st.tuples(st.sampled_from(["a", "deep/er/b"]), st.integers(1, 400), st.booleans())


@given(st.lists(_CHUNKS, max_size=20))
def test_any_chunking_of_appends_gives_the_figures_of_one_read(tmp_path, chunks):
    folder = Path(mkdtemp(dir=tmp_path))
    data = _log_bytes(folder, "sample")
    unwritten = {"a": data, "deep/er/b": data}
    monitor = monitor_of(folder)
    monitor.step()
    for name, size, steps in [*chunks, ("a", len(data), False), ("deep/er/b", len(data), True)]:
        if unwritten[name]:
            append(folder / f"{name}.treetop.jsonl", unwritten[name][:size])
            unwritten[name] = unwritten[name][size:]
        if steps:
            monitor.step()
    in_chunks = settle(monitor)
    monitor.stop()
    assert in_chunks.totals().output == 640
    assert _figures(in_chunks) == _figures(monitor_of(folder).read_once())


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
    monitor.clock = lambda: now + 4001
    assert output(monitor) == 15


def test_a_tree_that_leaves_the_window_is_pruned_from_memory(log):
    now = time.time()
    monitor = monitor_of(write(log, call(started=now - 1, ended=now)), since_s=3600)
    assert len(settle(monitor).trees) == 1
    assert monitor.sources.is_open(f"event-log:{log}")
    monitor.clock = lambda: now + 4000
    settle(monitor)
    monitor.since_s = None  # This shows all that the forest still holds.
    assert settle(monitor).trees == ()
    assert not monitor.sources.is_open(f"event-log:{log}")


def test_the_window_goes_by_last_activity_and_not_by_start(log):
    now = time.time()
    times = [("long", -9000), ("over", -8000), ("new", -20), ("long", -10)]
    write(log, *(call(agent, started=now + at - 1, ended=now + at) for agent, at in times))
    view = monitor_of(log, since_s=3600).read_once()
    assert [tree.id for tree in view.trees] == ["long", "new"]


def test_history_rings_no_bell(log):
    monitor = monitor_of(write(log, call("old", stop="length")))
    heard = []
    monitor.listeners.append(
        lambda alerts, history: heard.extend((alert.agent, history) for alert in alerts)
    )
    settle(monitor)
    append(log, {"type": "call", "id": "c", "agent": "new", "stop": "length"})
    settle(monitor)
    assert heard == [("old", True), ("new", False)]
