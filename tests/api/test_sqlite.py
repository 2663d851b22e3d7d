"""The helper for SQLite stores."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from treetop.api import Agent, Problem
from treetop.api.sqlite import SqlitePoller, Store, StoreError, has_columns


class NotesPoller(SqlitePoller):
    """Gives an agent for each new note, and counts its reads."""

    name = "notes"
    tables = ("notes",)
    reads = 0

    def reset(self):
        self.last_id = 0

    def read(self):
        self.reads += 1
        for row in self.store.rows("select * from notes where id > ?", [self.last_id]):
            self.last_id = row["id"]
            if row["text"] == "broken":
                self.skip(f"note {row['id']}", ValueError("it is broken"))
            else:
                yield Agent(id=row["text"])


def connect(path):
    return closing(sqlite3.connect(path, timeout=0, isolation_level=None))


def add_note(writer, text):
    writer.execute("insert into notes (text) values (?)", [text])


def make_store(path, first_note="first", journal_mode="wal"):
    with connect(path) as writer:
        writer.execute(f"pragma journal_mode = {journal_mode}")
        writer.execute("create table notes (id integer primary key, text text)")
        writer.execute("create table secrets (value text)")
        writer.execute("create view disguised as select value from secrets")
        add_note(writer, first_note)
    return path


def poll(poller):
    """Return the ids of the events, and the text of the problems."""
    return [str(item) if isinstance(item, Problem) else item.id for item in poller.poll()]


@pytest.fixture
def path(tmp_path):
    return make_store(tmp_path / "odd name?#%.db")


@pytest.fixture
def writer(path):
    with connect(path) as connection:
        yield connection


@pytest.fixture
def store(path):
    with closing(Store(path, ["notes"])) as store:
        yield store


@pytest.fixture
def poller(path):
    with closing(NotesPoller(path)) as poller:
        yield poller


@pytest.mark.parametrize(
    "query",
    [
        "select value from secrets",
        "select count(*) from secrets",
        "select value from disguised",
        "select text from notes where text in (select value from secrets)",
        "delete from notes",
        "create table more (value)",
        "pragma locking_mode = exclusive",
        "attach ':memory:' as other",
    ],
)
def test_anything_but_reading_the_named_tables_is_refused(query, store, path):
    with pytest.raises(StoreError, match=r"prohibited|not authorized|readonly") as failure:
        store.rows(query)
    assert str(path) in str(failure.value)
    assert store.rows("select text from notes")[0]["text"] == "first"


def test_json_functions_can_be_used(store):
    query = "select text from notes where id in (select value from json_each(?))"
    assert store.rows(query, ["[1, 7]"])[0]["text"] == "first"


def test_text_that_is_not_utf8_does_not_fail_the_query(store, writer):
    writer.execute("update notes set text = cast(x'61ff' as text)")
    assert store.rows("select text from notes")[0]["text"] == "a\ufffd"


def test_columns_are_empty_for_a_missing_table(store):
    assert store.columns("notes") == {"id", "text"}
    assert store.columns("absent") == set()


def test_a_transaction_sees_one_moment_and_does_not_block_the_writer(store, writer):
    with store.transaction():
        assert len(store.rows("select id from notes")) == 1
        add_note(writer, "second")
        assert len(store.rows("select id from notes")) == 1
    assert len(store.rows("select id from notes")) == 2


def test_a_store_is_recognised_by_its_columns(path, tmp_path):
    assert has_columns(path, "notes", "id", "text")
    assert not has_columns(path, "notes", "id", "title")
    assert not has_columns(path, "absent")
    text_file = tmp_path / "text.db"
    text_file.write_text("not a database" * 100)
    assert not has_columns(text_file, "notes")
    assert not has_columns(tmp_path / "missing.db", "notes")
    assert not (tmp_path / "missing.db").exists()


def test_it_reads_only_after_a_write(poller, writer):
    assert poll(poller) == ["first"]
    assert poll(poller) == []
    assert poller.reads == 1
    add_note(writer, "second")
    assert poll(poller) == ["second"]


def test_an_unfinished_write_is_neither_read_nor_waited_for(poller, writer):
    writer.execute("begin immediate")
    add_note(writer, "second")
    assert poll(poller) == ["first"]
    writer.execute("commit")
    assert poll(poller) == ["second"]


@pytest.mark.parametrize("journal_mode", ["wal", "delete"])
def test_no_lock_is_held_while_events_wait_to_be_taken(journal_mode, tmp_path):
    path = make_store(tmp_path / "notes.db", journal_mode=journal_mode)
    with connect(path) as writer, closing(NotesPoller(path)) as poller:
        add_note(writer, "second")
        add_note(writer, "third")
        events = poller.poll()
        assert next(events).id == "first"
        add_note(writer, "fourth")
        is_blocked = writer.execute("pragma wal_checkpoint(truncate)").fetchone()[0]
        assert not is_blocked


def test_a_locked_store_is_named_and_read_once_it_is_free(tmp_path):
    path = make_store(tmp_path / "notes.db", journal_mode="delete")
    with connect(path) as writer, closing(NotesPoller(path)) as poller:
        writer.execute("begin exclusive")
        assert poll(poller) == [f"{path}: cannot be read for now: database is locked"]
        writer.execute("rollback")
        assert poll(poller) == ["first"]


def test_a_read_that_raised_is_tried_again_without_a_write(poller, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(poller, "read", lambda: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            poll(poller)
    assert poll(poller) == ["first"]


def test_a_skipped_row_stays_listed(poller, writer, path):
    add_note(writer, "broken")
    problem = f"{path}: skipped note 2: it is broken"
    assert poll(poller) == ["first", problem]
    assert poll(poller) == [problem]


def test_a_replaced_file_is_read_from_its_start(poller, path, tmp_path):
    assert poll(poller) == ["first"]
    make_store(tmp_path / "new.db", first_note="replacement").replace(path)
    assert poll(poller) == ["replacement"]


def test_a_file_that_is_overwritten_in_place_is_noticed(store, path, tmp_path):
    assert store.has_changed()
    other = make_store(tmp_path / "new.db", first_note="long " * 5000)
    shutil.copyfile(other, path)
    assert store.has_changed()
    assert store.rows("select text from notes")[0]["text"].startswith("long")


def test_a_deleted_file_is_no_problem_and_its_successor_is_read(poller, path, tmp_path):
    assert poll(poller) == ["first"]
    for file in tmp_path.glob("odd name*"):
        file.unlink()
    assert poll(poller) == []
    path.touch()
    assert poll(poller) == []
    make_store(path, first_note="successor")
    assert poll(poller) == ["successor"]


def test_a_new_wal_is_followed(poller, path, tmp_path):
    assert poll(poller) == ["first"]
    # A writer deletes these files as it ends, if it sees no reader's lock. Our lock is lost
    # whenever other code in this process opens and closes the store's file.
    for file in tmp_path.glob("*.db-*"):
        file.unlink()
    write = """
import os, sqlite3, sys
writer = sqlite3.connect(sys.argv[1], isolation_level=None)
writer.execute("insert into notes (text) values ('second')")
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", write, path], check=True)
    assert poll(poller) == ["second"]


def test_the_public_api_does_not_load_sqlite():
    check = "import sys, treetop.api; sys.exit('sqlite3' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
