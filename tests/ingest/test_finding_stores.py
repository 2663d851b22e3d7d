"""Stores that appear late, start empty, or have the same name as another program's."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.cli import eventually
from tests.support.events import settle
from treetop.api import Call, StoreProvider, Usage
from treetop.api.sqlite import SqlitePoller, has_columns
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime


class Calls(SqlitePoller):
    def __init__(self, path, name):
        self.name = name
        self.tables = (name,)
        super().__init__(path)

    def read(self):
        for row in self.store.rows(f"select rowid, output from {self.name}"):
            yield Call(id=str(row[0]), agent=self.name, ended=1.0, usage=Usage(output=row[1]))


class Program(StoreProvider):
    """Its store is a `sessions.db` that has a table with the program's name."""

    patterns = ("sessions.db",)

    def __init__(self, name, root):
        self.name = name
        self.root = root
        self.offers = 0

    def roots(self):
        return [self.root]

    def recognise(self, path):
        self.offers += 1
        return has_columns(path, self.name, "output")

    def poller(self, path, since):
        return Calls(path, self.name)


def following(*providers, paths=()):
    runtime = Runtime(Config(), points=())
    runtime.providers = list(providers)
    return runtime.monitor(paths)


def new_store(path):
    """Open a store in WAL mode. Until it is closed, its own file does not change again."""
    path.parent.mkdir(parents=True, exist_ok=True)
    store = sqlite3.connect(path, isolation_level=None)
    store.execute("pragma journal_mode = wal")
    store.execute("pragma synchronous = off")
    return closing(store)


def spend(store, name, output):
    store.execute(f"create table {name} (output)")
    store.execute(f"insert into {name} values (?)", [output])


def outputs(monitor):
    return {agent.provider: agent.own.output for agent in settle(monitor).walk()}


@pytest.mark.parametrize("root", ["share/loom", "share/loom/sessions.db"])
def test_a_store_is_found_although_it_comes_late_and_fills_only_its_wal(root, either_watcher, home):
    loom = Program("loom", home / root)
    monitor = following(loom)
    with closing(monitor.sources):
        assert outputs(monitor) == {}
        with new_store(home / "share/loom/sessions.db") as store:
            eventually(lambda: not outputs(monitor) and loom.offers)
            spend(store, "loom", 7)
            eventually(lambda: outputs(monitor) == {"loom": 7}, patience_s=10)


def test_a_refused_store_is_offered_once_more_and_then_left_alone(kernel, home, monkeypatch):
    monkeypatch.setattr("treetop.ingest.refused_stores.SETTLES_S", 0.2)
    loom = Program("loom", home)
    monitor = following(loom)
    with closing(monitor.sources), new_store(home / "sessions.db") as store:
        spend(store, "other", 1)
        eventually(lambda: not outputs(monitor) and not monitor.sources.needs_polling)
        offers = loom.offers
        assert outputs(monitor) == {}
        assert loom.offers == offers > 0


@pytest.mark.parametrize("place", ["roots", "path", "current folder"])
def test_two_programs_with_one_file_name_each_get_their_own_store(place, home, monkeypatch):
    for name, output in (("loom", 7), ("reel", 30)):
        with new_store(home / name / "sessions.db") as store:
            spend(store, name, output)
    if place == "current folder":
        monkeypatch.chdir(home)
    providers = [Program(name, home / name) for name in ("loom", "reel")]
    monitor = following(*providers, paths=[home] if place == "path" else ())
    view = monitor.read_once()
    assert {agent.provider: agent.own.output for agent in view.walk()} == {"loom": 7, "reel": 30}
    assert monitor.sources.found == {"loom": 1, "reel": 1}
    assert view.problems == ()
