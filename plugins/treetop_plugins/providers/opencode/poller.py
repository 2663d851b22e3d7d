"""Finds the sessions of a store that have changed."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from treetop.api import Event, Poller, Problem
from treetop_plugins.providers.opencode.session import Session
from treetop_plugins.providers.opencode.store import Store

_WANTED = (
    "id",
    "parent_id",
    "title",
    "agent",
    "directory",
    "version",
    "time_created",
    "time_updated",
)
_LISTED_FAULTS = 5

Row = dict[str, object]


class StorePoller(Poller):
    name = "opencode"
    global_ids = True
    interval_s = 0.1
    timeout_s = 60.0

    def __init__(self, path: Path, since: float | None) -> None:
        self._path, self._store, self._since_ms = path, Store(path), (since or 0) * 1000
        self._sessions: dict[str, Session] = {}
        self._faults: dict[str, Problem] = {}

    def poll(self) -> Iterator[Event | Problem]:
        try:
            with self._store.if_changed() as connection:
                if connection is not None:
                    yield from self._read(connection)
        except FileNotFoundError:
            self._store.close()
        except sqlite3.Error as error:
            self._store.close()
            yield Problem(f"cannot be read for now: {error}", str(self._path))
        yield from self._faults.values()

    def close(self) -> None:
        self._store.close()

    def _read(self, connection: sqlite3.Connection) -> Iterator[Event]:
        tables = {
            name
            for (name,) in connection.execute("select name from sqlite_master where type = 'table'")
        }
        if not tables:
            return  # OpenCode has only just made the file
        # Version 2 copies the old rows into its own tables, so only one generation may be read.
        if (
            "session_v2" in tables
            and not connection.execute("select 1 from session_message limit 1").fetchall()
        ):
            tables.remove("session_v2")
        table = "session_v2" if "session_v2" in tables else "session"
        present = {
            column[0] for column in connection.execute(f"select * from {table} limit 0").description
        }
        columns = ", ".join(name for name in _WANTED if name in present)
        rows: dict[str, Row] = {
            row["id"]: dict(row) for row in connection.execute(f"select {columns} from {table}")
        }
        query = "select aggregate_id, seq from event_sequence"
        sequences = (
            dict(map(tuple, connection.execute(query))) if "event_sequence" in tables else {}
        )
        for row in self._recent(rows):
            name = str(row["id"])
            session = self._sessions.get(name) or self._sessions.setdefault(
                name, Session(row, self._skip)
            )
            stamp = row, sequences.get(name)
            if stamp != session.stamp or (name not in sequences and session.is_unfinished):
                session.row = row
                session.read(connection, tables)
                session.stamp = stamp
                yield from session.events()

    def _recent(self, rows: dict[str, Row]) -> list[Row]:
        """The sessions of the trees that are in the window, the latest first."""
        updated = {name: float(str(row.get("time_updated") or 0)) for name, row in rows.items()}
        roots = {name: _root(name, rows) for name in rows}
        active = {roots[name] for name in rows if updated[name] >= self._since_ms}
        return [
            rows[name]
            for name in sorted(rows, key=lambda name: -updated[name])
            if roots[name] in active
        ]

    def _skip(self, what: str, error: Exception) -> None:
        if len(self._faults) < _LISTED_FAULTS:
            self._faults[what] = Problem(f"skipped {what}: {error}", str(self._path))


def _root(name: str, rows: dict[str, Row]) -> str:
    seen = {name}
    while (parent := rows[name].get("parent_id")) in rows and parent not in seen:
        name = str(parent)
        seen.add(name)
    return name
