"""`check_provider` catches the faults of a poller that reads a database, and passes sound ones."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from treetop.api import Agent, Call, Poller, StoreProvider, Usage
from treetop.testing import check_provider

SESSIONS = """
    create table schema_version (number integer);
    create table sessions (id text, parent_id text, began real, ended real, tokens integer);
    insert into schema_version values (3);
    insert into sessions values ('lead', null, 100, 200, 10), ('scout', 'lead', 120, 150, 5);
"""
TOTALS = {"agents": 2, "output": 15}


def execute(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


class Sound(Poller):
    name = "sessions"
    interval_s = 0.01

    def __init__(self, path):
        self.path = path

    def rows(self):
        with closing(sqlite3.connect(f"file:{self.path}?mode=ro", uri=True)) as connection:
            return connection.execute("select * from sessions").fetchall()

    def poll(self):
        for name, parent, began, ended, tokens in self.rows():
            yield Agent(id=name, parent=parent)
            yield Call(id=name, agent=name, started=began, ended=ended, usage=Usage(output=tokens))


class KeepsACursorAndAConnection(Sound):
    """This one is sound too, although it does not ask for read-only access."""

    def __init__(self, path):
        self.connection = sqlite3.connect(path, check_same_thread=False)
        (self.version,) = self.connection.execute("select number from schema_version").fetchone()
        self.rows_read = 0

    def rows(self):
        query = "select * from sessions where rowid > ?"
        rows = self.connection.execute(query, [self.rows_read]).fetchall()
        self.rows_read += len(rows)
        return rows

    def close(self):
        self.connection.close()


class WatchesTheFileTime(Sound):
    """This one is sound too: it reads only when the file's time has changed."""

    modified_s = None

    def rows(self):
        modified_s = int(self.path.stat().st_mtime)
        if modified_s == self.modified_s:
            return []
        self.modified_s = modified_s
        return super().rows()


class DropsParents(Sound):
    def rows(self):
        return [(name, None, *rest) for name, _, *rest in super().rows()]


class ReadsOnce(Sound):
    timeout_s = 2.0
    has_read = False

    def rows(self):
        if self.has_read:
            return []
        self.has_read = True
        return super().rows()


class AddsAnIndex(Sound):
    def rows(self):
        execute(self.path, "create index if not exists by_parent on sessions (parent_id)")
        return super().rows()


class HoldsALock(KeepsACursorAndAConnection):
    def rows(self):
        if not self.connection.in_transaction:
            self.connection.execute("begin")
        return super().rows()


class Stores(StoreProvider):
    name = "sessions"
    patterns = ("sessions.db",)

    def __init__(self, poller_class):
        self.poller_class = poller_class

    def poller(self, path, since):
        return self.poller_class(path)


@pytest.fixture
def store(tmp_path):
    path = tmp_path / "sessions.db"
    execute(path, SESSIONS)
    return path


@pytest.mark.parametrize("journal_mode", ["delete", "wal"])
@pytest.mark.parametrize("poller_class", [Sound, KeepsACursorAndAConnection, WatchesTheFileTime])
def test_a_sound_provider_passes_and_its_sample_is_left_alone(poller_class, journal_mode, store):
    execute(store, f"pragma journal_mode = {journal_mode}")
    before = store.read_bytes()
    check_provider(Stores(poller_class), store, expected=TOTALS)
    assert store.read_bytes() == before


def test_merging_a_leftover_write_ahead_log_is_not_a_write(tmp_path):
    with closing(sqlite3.connect(tmp_path / "live.db")) as connection:
        connection.executescript("pragma journal_mode = wal;" + SESSIONS)
        sample = tmp_path / "sample"
        sample.mkdir()
        shutil.copy(tmp_path / "live.db", sample / "sessions.db")
        shutil.copy(tmp_path / "live.db-wal", sample / "sessions.db-wal")
    check_provider(Stores(KeepsACursorAndAConnection), sample, expected=TOTALS)


@pytest.mark.parametrize("journal_mode", ["delete", "wal"])
@pytest.mark.parametrize(
    ("poller_class", "advice"),
    [
        (DropsParents, r"`sessions.parent_id` in .*sessions.db puts scout under lead"),
        (ReadsOnce, "reads only once: sessions.db grew"),
        (AddsAnIndex, "wrote to .*sessions.db.* read-only"),
    ],
)
def test_a_fault_is_named_with_advice_and_the_file(poller_class, advice, journal_mode, store):
    execute(store, f"pragma journal_mode = {journal_mode}")
    before = store.read_bytes()
    with pytest.raises(AssertionError, match=advice) as failure:
        check_provider(Stores(poller_class), store, expected=TOTALS)
    assert str(store) in str(failure.value)
    assert store.read_bytes() == before


def test_a_poller_that_locks_out_the_writer_is_caught(store):
    with pytest.raises(AssertionError, match=r"keeps sessions\.db locked"):
        check_provider(Stores(HoldsALock), store)


@pytest.mark.parametrize(
    ("poller_class", "advice"), [(DropsParents, "puts scout under lead"), (AddsAnIndex, "wrote to")]
)
def test_a_plain_poller_is_checked_against_the_file_that_it_reads(poller_class, advice, store):
    check_provider(Sound(store), store)
    with pytest.raises(AssertionError, match=advice):
        check_provider(poller_class(store), store)


def test_a_session_that_continues_an_earlier_one_needs_no_parent(store):
    execute(store, "update sessions set began = 300, ended = 400 where id = 'scout'")
    check_provider(Stores(DropsParents), store, expected=TOTALS)


def test_a_test_can_say_that_linked_sessions_are_separate_trees(store):
    check_provider(Stores(DropsParents), store, expected={"roots": 2})


def test_another_programs_store_of_the_same_name_is_named(store):
    other = store.parent / "other" / "sessions.db"
    other.parent.mkdir()
    execute(other, "create table tasks (id text)")
    with pytest.raises(AssertionError, match="turn it down in `recognise`") as failure:
        check_provider(Stores(Sound), store.parent)
    assert str(failure.value).startswith(f"{other} was not read cleanly")


def test_a_store_need_not_be_a_database(tmp_path):
    class Document(Sound):
        def rows(self):
            return json.loads(self.path.read_bytes())

    class DocumentReadOnce(ReadsOnce, Document):
        pass

    path = tmp_path / "sessions.db"
    path.write_text(json.dumps([["lead", None, 100, 200, 10]]))
    check_provider(Stores(Document), path, expected={"output": 10})
    with pytest.raises(AssertionError, match="reads only once"):
        check_provider(Stores(DocumentReadOnce), path)
