"""A log that is deleted still counts, and one that is only moved counts once."""

import os
import shutil
import time

import pytest
import zstandard

from tests.support.changing_logs import EVENTS, KINDS, ChangingLogs
from tests.support.events import T0
from tests.support.surveys import (
    assert_as_without_history,
    assert_same_trees,
    deleted_in,
    pretend_release,
    read,
    totals_in,
)
from tests.support.truth import CASES, copy_of
from treetop_plugins.providers.event_log import EventLogs


@pytest.fixture
def files(home):
    return ChangingLogs(home)


@pytest.mark.parametrize(
    "case", ["claude-code/resume", "codex/resume", "gemini-cli/resume", "takt/cutoff"]
)
def test_a_deleted_recording_outlives_an_upgrade(case, home, monkeypatch):
    copy_of(case, home)
    monkeypatch.chdir(home / "project" if (home / "project").exists() else home)
    before = read()
    for path in home.rglob("*.json*"):
        path.unlink()
    pretend_release(monkeypatch, 2)
    after = read()
    assert_same_trees(after, before)
    assert len(deleted_in(after)) == len(before.trees)


def test_a_deleted_log_gets_new_prices(files, configure):
    files.start_tree("claude")
    read()
    configure('prices."*" = { input = 1, output = 2 }')
    expected = read(history=False)
    files.delete(files.logs[0])
    assert_same_trees(read(), expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("is_elsewhere", [False, True], ids=["in place", "elsewhere"])
def test_a_deleted_log_comes_back(kind, is_elsewhere, files):
    files.start_tree(kind)
    read()
    files.delete(files.logs[0])
    assert deleted_in(read())
    files.restore(*files.deleted[0])
    if is_elsewhere:
        files.move(files.logs[0])
    assert totals_in(assert_as_without_history()).calls == 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_log_is_moved_and_goes_on(kind, files):
    files.start_tree(kind)
    read()
    files.move(files.logs[0])
    files.add_call(files.logs[0])
    assert assert_as_without_history().trees


def test_an_event_log_is_renamed_and_another_takes_its_name(files):
    files.start_tree("events")
    files.start_tree("events")
    first, second = (log.path for log in files.logs)
    read()
    first.rename(first.with_name("older.treetop.jsonl"))
    second.rename(first)
    assert totals_in(assert_as_without_history()).calls == 2


def test_an_event_log_is_copied_and_only_later_deleted(files):
    files.start_tree("events")
    files.copy(files.logs[0])
    read()
    files.delete(files.logs[0])
    assert totals_in(assert_as_without_history()).calls == 1
    files.delete(files.logs[0])
    assert totals_in(read()).calls == 1


def test_codex_archives_and_compresses_its_rollouts(home):
    copy_of("codex/fanout", home)
    before = totals_in(read())
    archived = home / ".codex/archived_sessions"
    archived.mkdir()
    for path in sorted(home.rglob("rollout-*.jsonl"))[:2]:
        path = path.rename(archived / path.name)
        assert totals_in(assert_as_without_history()) == before
        path.with_suffix(".jsonl.zst").write_bytes(zstandard.compress(path.read_bytes()))
        path.unlink()
        assert totals_in(assert_as_without_history()) == before


def test_a_release_names_its_trees_differently(files, monkeypatch):
    files.start_tree("events")
    read()
    pretend_release(monkeypatch, 2)
    monkeypatch.setattr(EventLogs, "tree", lambda self, path: path.name)
    assert_as_without_history()
    files.delete(files.logs[0])
    assert totals_in(read()).calls == 1


def test_an_event_log_gets_a_link_and_is_then_deleted(files):
    files.start_tree("events")
    read()
    path = files.logs[0].path
    path.with_name("latest.treetop.jsonl").symlink_to(path)
    assert_as_without_history()
    files.delete(files.logs[0])
    assert totals_in(read()).calls == 1


@pytest.mark.parametrize("case", [case for case in CASES if case.startswith("takt/")])
@pytest.mark.parametrize("is_moved", [False, True], ids=["first seen", "moved"])
def test_a_run_of_takt_is_found_after_its_sessions_are_deleted(case, is_moved, home, monkeypatch):
    copy_of(case, home)
    elsewhere = os.getcwd()
    project = home / "project"
    monkeypatch.chdir(project)
    expected = totals_in(read(history=is_moved))
    monkeypatch.chdir(elsewhere)
    read()
    for program in (".claude", ".codex"):
        shutil.rmtree(home / program, ignore_errors=True)
    monkeypatch.chdir(project.rename(home / "renamed"))
    assert totals_in(read()) == expected


def test_a_deleted_log_leaves_the_window(files):
    files.start_tree("claude")
    read()
    files.delete(files.logs[0])
    age_s = time.time() - (T0 + files.at)
    assert read(since_s=age_s + 3600).trees
    assert not read(since_s=age_s - 3600).trees


def test_a_log_that_has_moved_keeps_no_deleted_one_in_the_window(files):
    files.start_tree("claude")
    files.start_subagent(files.logs[0])
    read()
    files.delete(files.logs[0])
    files.move(files.logs[0])
    read()
    age_s = time.time() - (T0 + files.at)
    assert totals_in(read(since_s=age_s + 3600)).calls == 1


def test_a_disabled_plugins_deleted_logs_come_back_with_it(files, configure):
    files.start_tree("codex")
    read()
    files.delete(files.logs[0])
    configure('disable = ["codex"]')
    assert not read().trees
    configure("")
    assert deleted_in(read())


def test_a_named_path_shows_only_what_is_there(files, home):
    files.start_tree("claude")
    files.start_subagent(files.logs[0])
    read()
    for calls in (2, 1, 0):
        assert totals_in(assert_as_without_history(home / ".claude")).calls == calls
        if files.logs:
            files.delete(files.logs[-1])
    assert totals_in(read()).calls == 2


def test_a_named_path_never_counts_without_being_named(files, home, tmp_path):
    files.start_tree("events")
    elsewhere = shutil.move(home / EVENTS, tmp_path / "elsewhere")
    assert read(elsewhere).trees
    assert not read().trees
    shutil.rmtree(elsewhere)
    assert not read().trees
