"""What the history does with stores: OpenCode's, and those of another author's plugin."""

import json
import os
import shutil
import sqlite3
import time
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import loom
from tests.support.loom import deletion, response, thread, write
from tests.support.truth import copy_of
from treetop.api import Agent, Call, Tool, sqlite
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.engine.survey import survey
from treetop.history.archive import Archive, Outdated
from treetop.history.overview import overview_of
from treetop.history.questions import Question
from treetop.history.store_trees import split_into_trees
from treetop.ingest.entry_points import EntryPoint
from treetop_plugins.providers.opencode.poller import OpenCodePoller

POINTS = [
    EntryPoint("loom", "tests.support.loom"),
    EntryPoint("opencode", "treetop_plugins.providers.opencode"),
]
# A file that has only just changed is read again, which would hide faults.
STILL_AFTER_S = 0.025
DAY = 86_400


class Outputs(Question):
    key = "outputs"
    answer_type = list[int]

    def answer(self, tree, period, now):
        return sorted(call.output or 0 for agent in tree.walk() for call in agent.calls)


def ask(*paths, history=True, since_s=None):
    if history:
        time.sleep(STILL_AFTER_S)
    return survey(Runtime(Config(history=history), POINTS), Outputs(), paths, since_s=since_s)


def deleted(*paths, since_s=None):
    """Return the outputs of the deleted trees. All the rest must equal a plain read."""
    answered = ask(*paths, since_s=since_s)
    plain = ask(*paths, history=False, since_s=since_s)
    present = [tree for tree in answered.trees if not tree.is_deleted]
    assert sorted(map(_facts, present)) == sorted(map(_facts, plain.trees))
    assert answered.problems == plain.problems
    return sorted(tree.answer for tree in answered.trees if tree.is_deleted)


def _facts(tree):
    """A deleted tree keeps its id, so that a later one with that id shows its scope."""
    return tree.tree_id.rpartition("::")[2], tree.started, tree.last_active, tree.answer


def is_read(*paths, since_s=None):
    loom.reads.clear()
    ask(*paths, since_s=since_s)
    return bool(loom.reads)


@pytest.fixture
def store(home):
    """A store with two trees, which the history has seen."""
    path = home / ".loom/loom.db"
    write(path, thread("a", 1), thread("a1", 2, "a"), response("a", 3, 1), response("a1", 4, 2))
    write(path, thread("b", 5), response("b", 6, 3), response("b", 7, 4))
    ask()
    return path


@pytest.fixture
def opencode(home, tmp_path):
    path = home / ".local/share/opencode/opencode.db"
    path.parent.mkdir(parents=True)
    shutil.copy(next(copy_of("opencode/fanout", tmp_path / "logs").rglob("opencode.db")), path)
    return path


def test_an_unchanged_store_is_not_read_again(store):
    assert not is_read()
    assert deleted() == []


def test_opencode_is_read_once_although_a_reader_leaves_files(opencode, monkeypatch):
    with closing(sqlite3.connect(opencode)) as writer:
        writer.execute("pragma journal_mode = wal")
    first = ask()
    plain = ask(history=False)
    assert opencode.with_name("opencode.db-shm").exists()
    monkeypatch.delattr(OpenCodePoller, "read")
    again = ask()
    assert first.trees == again.trees == plain.trees != []
    assert again.problems == ()
    assert [tree.total for tree in again.load(again.trees)] == [
        tree.total for tree in plain.load(plain.trees)
    ]


def test_opencode_sessions_count_once_through_deletion_and_migration(opencode):
    outputs = sorted(tree.answer for tree in ask().trees)
    backup = opencode.read_bytes()
    with closing(sqlite3.connect(opencode)) as writer, writer:
        writer.execute("delete from session")
    assert deleted() == outputs
    assert deleted(opencode) == []
    opencode.with_name("opencode-beta.db").write_bytes(backup)
    assert deleted() == []
    opencode.with_name("opencode-beta.db").unlink()
    assert deleted() == outputs


def test_a_write_that_is_only_in_the_wal_is_seen(store):
    with closing(sqlite3.connect(store, isolation_level=None)) as writer:
        writer.execute("pragma journal_mode = wal")
        writer.execute(response("b", 8, 5))
        os.utime(f"{store}-wal", (loom.START, loom.START))
        assert is_read()
        assert not is_read()
        writer.execute(response("b", 9, 6))
        assert ask().trees[1].answer == [3, 4, 5, 6]


def test_a_deleted_session_keeps_its_calls_when_its_ids_are_used_again(store):
    write(store, deletion("b"), thread("b", 8), response("b", 9, 5))
    assert deleted() == [[3, 4]]
    assert not is_read()
    assert deleted() == [[3, 4]]


def test_the_overview_counts_a_session_that_its_store_has_lost(store):
    write(store, deletion("b"))
    ask()
    total = overview_of(Runtime(Config(), POINTS).state_dir, pytest.fail).contents.total
    assert (total.trees, total.deleted) == (2, 1)


def test_trees_stay_together_only_through_parents_calls_and_aliases():
    first = [Agent(id="b", parent="a"), Call(id="c", agent="b"), Call(id="c", withdrawn=True)]
    sharing = [Tool(id="c", agent="x"), Tool(id="c", agent="y")]
    aliased = [Call(id="d", agent="p", aliases=("e",)), Call(id="e", agent="q")]
    trees = split_into_trees([*first, *sharing, *aliased, Agent(id="a")])
    assert trees == {"a": [*first, Agent(id="a")], "x": sharing, "p": aliased}


def test_calls_withdrawn_from_a_tree_that_exists_are_gone(store):
    write(store, "delete from responses where thread = 'b'", deletion("a1"))
    assert deleted() == []


def test_a_tree_that_gets_a_parent_is_not_deleted(store):
    write(store, "update threads set parent = 'a' where id = 'b'")
    assert deleted() == []


def test_a_copy_stands_in_for_a_deleted_store(store):
    copy = shutil.copy(store, store.with_name("loom2.db"))
    assert deleted() == []
    store.unlink()
    assert deleted() == []
    copy.unlink()
    assert deleted() == [[1, 2], [3, 4]]


def test_a_backup_near_the_current_folder_only_hides_a_deleted_session(
    store, monkeypatch, tmp_path
):
    shutil.copy(store, "loom.db")
    store.unlink()
    assert deleted() == []
    monkeypatch.chdir(tmp_path)
    assert deleted() == [[1, 2], [3, 4]]


def test_a_locked_store_is_a_problem_and_loses_nothing(store, monkeypatch):
    monkeypatch.setattr(sqlite, "_BUSY_TIMEOUT_S", 0)
    write(store, deletion("a"))
    assert deleted() == [[1, 2]]
    with closing(sqlite3.connect(store)) as writer:
        writer.execute("begin exclusive")
        answered = ask()
    assert [(tree.answer, tree.is_deleted) for tree in answered.trees] == [([1, 2], True)]
    assert [(each.where, "locked" in each.message) for each in answered.problems] == [
        (str(store), True)
    ]
    assert deleted() == [[1, 2]]


def test_a_damaged_store_is_not_taken_for_deleted_sessions(opencode):
    outputs = sorted(tree.answer for tree in ask().trees)
    opencode.write_bytes(b"damaged" * 1000)
    assert "cannot be read" in ask().problems[0].message
    assert deleted() == []
    opencode.unlink()
    assert deleted() == outputs


def test_a_reading_that_fails_half_way_replaces_nothing(store):
    write(store, "alter table responses add column surprise")
    assert "failed" in ask().problems[0].message
    assert deleted() == []
    store.unlink()
    assert deleted() == [[1, 2], [3, 4]]


def test_a_named_store_is_cached_and_shows_only_what_is_there(tmp_path):
    path = tmp_path / "loom.db"
    write(path, thread("a", 1), response("a", 2, 1), thread("b", 3), response("b", 4, 2))
    assert is_read(path)
    assert not is_read(path)
    write(path, deletion("a"))
    assert deleted(path) == []
    path.unlink()
    assert ask().trees == []


def test_a_narrow_window_neither_deletes_nor_hides_older_sessions(opencode):
    everything = ask().trees
    os.utime(opencode)
    assert ask(since_s=0.001).trees == []
    assert ask().trees == everything


def test_a_deleted_session_counts_only_in_its_window(store):
    write(store, deletion("a"))
    age_s = time.time() - loom.START
    assert deleted(since_s=age_s - DAY) == []
    assert deleted(since_s=age_s + DAY) == [[1, 2]]


def test_a_tree_without_times_has_the_time_of_reading(store):
    write(store, thread("c", None), response("c", None, 5))
    ask()
    assert not is_read()
    before = time.time()
    assert ask().trees[-1].last_active > before


def test_a_whole_file_is_read_again_when_a_file_beside_it_changes(home):
    path = home / ".loom/export.json"
    path.parent.mkdir()
    path.write_text(json.dumps({"c1": [loom.START, 7]}))
    path.with_suffix(".name").write_text("first")
    assert is_read()
    assert not is_read()
    path.with_suffix(".name").write_text("other")
    assert "other" in [tree.tree_id for tree in ask().trees]


def test_a_poller_without_a_file_is_always_read(store, monkeypatch):
    for outputs in ([8], [8, 9], []):
        monkeypatch.setattr(loom.Server, "outputs", outputs)
        assert deleted() == []


def test_a_skipped_store_is_read_after_all_if_the_history_fails(store, monkeypatch):
    def fail(archive, after_row=0):
        if archive.file is not None:
            raise Outdated
        return iter(())

    monkeypatch.setattr(Archive, "ids", fail)
    assert [tree.answer for tree in ask().trees] == [[1, 2], [3, 4]]


class ChangingStore:
    """A store with each change that can befall it. `name` is a session, and `at` a new time."""

    def __init__(self, path):
        self.path = path
        write(path, thread("a", -2), response("a", -1, 100))
        self.backup = path.read_bytes()

    def respond(self, name, at):
        start = thread(name, at).replace("insert", "insert or ignore")
        write(self.path, start, response(name, at, at + 1))

    def withdraw(self, name, at):
        write(self.path, "delete from responses where id = (select max(id) from responses)")

    def delete(self, name, at):
        write(self.path, deletion(name))

    def move(self, name, at):
        write(self.path)
        self.path = self.path.rename(self.path.with_name(f"loom{at}.db"))

    def remove(self, name, at):
        self.path.unlink(missing_ok=True)

    def back_up(self, name, at):
        write(self.path)
        self.backup = self.path.read_bytes()

    def restore(self, name, at):
        self.path.write_bytes(self.backup)

    def damage_briefly(self, name, at):
        write(self.path)
        content = self.path.read_bytes()
        self.path.write_bytes(b"damaged" * 100)
        ask()
        self.path.write_bytes(content)


CHANGES = [name for name in vars(ChangingStore) if not name.startswith("_")]


@settings(max_examples=settings.default.max_examples // 6)
@given(st.lists(st.tuples(st.sampled_from(CHANGES), st.sampled_from("ab")), min_size=3, max_size=8))
def test_each_answer_is_a_plain_read_plus_what_was_deleted(new_folder, monkeypatch, changes):
    home = new_folder("home")
    monkeypatch.setenv("HOME", str(home))
    store = ChangingStore(home / ".loom/loom.db")
    # Ids are used again, so a session goes by its start.
    seen = {tree.started: tree.answer for tree in ask().trees}
    for at, (change, name) in enumerate(changes):
        getattr(store, change)(name, at)
        present = {tree.started: tree.answer for tree in ask(history=False).trees}
        seen |= present
        assert deleted() == sorted(seen[start] for start in seen.keys() - present.keys())
