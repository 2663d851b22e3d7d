"""What was spent stays on screen when its log is rotated or deleted."""

import gzip
import shutil

import pytest
from msgspec import structs

from tests.ingest.monitors import monitor_of, output
from tests.support.events import call, write
from tests.support.transcripts import answer, claude
from treetop.ingest import stat_poller, watcher

pytestmark = pytest.mark.usefixtures("either_watcher")


def rename(log, suffix):
    log.rename(f"{log}{suffix}")


def copy_and_truncate(log, suffix):
    shutil.copyfile(log, f"{log}{suffix}")
    log.write_bytes(b"")


@pytest.mark.parametrize("rotate", [rename, copy_and_truncate])
@pytest.mark.parametrize("suffix", [".1", "-20261202", ".2026-12-02_09", ".old"])
@pytest.mark.parametrize("steps_between", [False, True])
def test_rotation_keeps_what_was_read_and_what_was_still_unread(rotate, suffix, steps_between, log):
    monitor = monitor_of(write(log, call(output=1)).parent)
    assert output(monitor) == 1
    write(log, call(output=20))
    rotate(log, suffix)
    if steps_between:
        assert output(monitor) >= 1
    write(log, call(output=300))
    assert output(monitor) == 321
    write(log, call(output=4000))
    assert output(monitor) == 4321
    assert len(monitor.view.trees) == 1
    assert monitor.view.problems == ()


def test_lines_that_go_to_the_old_file_until_the_writer_reopens_count(log):
    monitor = monitor_of(write(log, call(output=1)))
    assert output(monitor) == 1
    rotated = log.rename(f"{log}.1")
    log.touch()
    assert output(monitor) == 1
    write(rotated, call(output=20))
    write(log, call(output=300))
    assert output(monitor) == 321


def test_a_log_that_is_rotated_twice_between_two_steps_loses_nothing(log):
    monitor = monitor_of(write(log, call(output=1)))
    assert output(monitor) == 1
    rename(log, "-1")
    write(log, call(output=20))
    rename(log, "-2")
    write(log, call(output=300))
    assert output(monitor) == 321


def test_a_rotated_copy_that_is_compressed_at_once_keeps_its_figures(log):
    monitor = monitor_of(write(log, call(output=1)))
    assert output(monitor) == 1
    log.with_name(f"{log.name}.1.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()
    write(log, call(output=20))
    assert output(monitor) == 21


def test_an_editor_s_backup_is_no_rotation(log):
    monitor = monitor_of(write(log, call(output=1)))
    assert output(monitor) == 1
    rename(log, ".bak")
    write(log, call(output=20))
    assert output(monitor) == 20


def test_a_new_log_with_a_deleted_one_s_inode_is_not_taken_for_a_move(log, tmp_path, monkeypatch):
    real_stamp_of = stat_poller.stamp_of

    def stamp_with_one_inode_for_all_logs(path):
        stamp = real_stamp_of(path)
        return structs.replace(stamp, inode=1) if stamp and path.endswith(".jsonl") else stamp

    for module in (stat_poller, watcher):
        monkeypatch.setattr(module, "stamp_of", stamp_with_one_inode_for_all_logs)
    monitor = monitor_of(write(log, call(output=1)).parent)
    assert output(monitor) == 1
    log.unlink()
    write(tmp_path / "next.treetop.jsonl", call(output=2))
    assert output(monitor) == 3


def test_a_deleted_log_s_figures_outlast_a_rewrite_of_another_file_in_its_tree(home):
    claude(home, answer("m1", 1))
    claude(home, answer("m2", 20), agent="kid")
    monitor = monitor_of(home)
    assert output(monitor) == 21
    next(home.rglob("agent-kid.jsonl")).unlink()
    (parent,) = home.rglob("*.jsonl")
    shutil.copyfile(parent, home / "copy")
    (home / "copy").replace(parent)
    claude(home, answer("m3", 300))
    assert output(monitor) == 321
