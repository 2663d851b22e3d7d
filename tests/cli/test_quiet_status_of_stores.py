"""While a store stays as it is, `treetop status` does not open it."""

import sqlite3
import time
from contextlib import closing

import pytest

from tests.support.cli import run
from treetop.api import Agent, Call, StoreProvider, Usage
from treetop.api.sqlite import SqlitePoller, has_columns
from treetop.engine.runtime import Runtime
from treetop.history import source_files
from treetop.ingest.ownership import FileOwners


class Costs(SqlitePoller):
    name = "loom"
    tables = ("costs",)

    def read(self):
        for number, at, usd in self.store.rows("select rowid, at, usd from costs"):
            usage = Usage(input=1, output=1)
            yield Call(id=str(number), agent="a", started=at, ended=at, usage=usage, cost_usd=usd)
            yield Agent(id="a", state="done", at=at)


class Loom(StoreProvider):
    name = "loom"
    patterns = ("loom.db",)

    def recognise(self, path):
        return has_columns(path, "costs", "usd")

    def poller(self, path, since):
        return Costs(path)


@pytest.fixture
def store(monkeypatch):
    """A store that its program holds open, so that only its write-ahead log changes."""
    monkeypatch.setattr(source_files, "is_settled", lambda stamp, taken_at: True)
    monkeypatch.setattr(Runtime, "providers", [Loom()])
    with closing(sqlite3.connect("loom.db", isolation_level=None)) as connection:
        connection.execute("pragma journal_mode = wal")
        yield connection


def spend(store, usd):
    store.execute("create table if not exists costs (at, usd)")
    store.execute("insert into costs values (?, ?)", [time.time() - 1, usd])


def settled_status(monkeypatch):
    """Run the command until it needs no search, and return the one line that all runs print."""
    lines = {run("status").output for _ in range(2)}
    with monkeypatch.context() as patch:
        patch.delattr(FileOwners, "offer")
        lines.add(run("status").output)
    (line,) = lines
    return line.strip()


def test_each_write_is_noticed(store, monkeypatch):
    spend(store, 2.0)
    assert settled_status(monkeypatch) == "$2.00 today"
    spend(store, 1.0)
    assert settled_status(monkeypatch) == "$3.00 today"


def test_a_store_that_was_still_empty_is_noticed(store, monkeypatch):
    assert [run("status").output for _ in range(3)] == ["idle\n"] * 3
    spend(store, 2.0)
    assert settled_status(monkeypatch) == "$2.00 today"
