"""A plugin for the store of an imagined program, whose ids are unique only within one store."""

import json
import sqlite3
from contextlib import closing

from tests.support.events import T0
from tests.support.transcripts import SONNET
from treetop.api import Agent, Call, Poller, StoreProvider, Usage, hookimpl
from treetop.api.sqlite import SqlitePoller, has_columns

START = T0 - 60 * 86_400
SCHEMA = """
    pragma synchronous = off;
    create table if not exists threads (id text primary key, parent text, started real);
    create table if not exists responses (id integer primary key, thread text, ended, output);
"""
reads = []
"""The path of each store that has been read."""


def write(path, *statements):
    """Change a store, which is made if it is missing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as store:
        store.executescript(SCHEMA + ";".join(statements))


def thread(name, at, parent=None):
    started = "null" if at is None else START + at
    return f"insert into threads values ('{name}', nullif('{parent}', 'None'), {started})"


def response(name, at, output):
    """SQLite gives it the id of a deleted response, if that was the last one."""
    ended = "null" if at is None else START + at
    return f"insert into responses values (null, '{name}', {ended}, {output})"


def deletion(name):
    threads = f"select id from threads where '{name}' in (id, parent)"
    return (
        f"delete from responses where thread in ({threads});"
        f"delete from threads where id in ({threads})"
    )


def _call(name, agent, ended, output):
    usage = Usage(input=10, output=output)
    return Call(id=str(name), agent=agent, model=SONNET, ended=ended, stop="end", usage=usage)


class LoomPoller(SqlitePoller):
    name = "loom"
    tables = ("threads", "responses")

    def read(self):
        reads.append(self.store.path)
        for name, parent, started in self.store.rows("select * from threads"):
            yield Agent(id=name, parent=parent, started=started, state="done")
        for row in self.store.rows("select * from responses"):
            yield _call(*row)


class Loom(StoreProvider):
    name = "loom"
    patterns = ("loom*.db",)

    def __init__(self, context):
        self.folder = context.home / ".loom"

    def roots(self):
        return [self.folder]

    def recognise(self, path):
        return super().recognise(path) and has_columns(path, "responses", "thread")

    def poller(self, path, since):
        return LoomPoller(path)


class ExportPoller(Poller):
    """Reads a whole JSON file, and the name of its agent from a second file."""

    name = "loom-export"

    def __init__(self, path):
        self.path = path

    def poll(self):
        reads.append(self.path)
        agent = self.path.with_suffix(".name").read_text()
        return [_call(name, agent, *row) for name, row in json.loads(self.path.read_text()).items()]


class Export(Loom):
    name = "loom-export"
    patterns = ("export.json",)

    def recognise(self, path):
        return path.name == "export.json"

    def poller(self, path, since):
        return ExportPoller(path)


class Server(Poller):
    """A source with no file behind it."""

    name = "loom-server"
    outputs = ()

    def poll(self):
        return [_call(name, "served", START, output) for name, output in enumerate(self.outputs)]


@hookimpl
def treetop_providers(context):
    return [Loom(context), Export(context), Server()]
