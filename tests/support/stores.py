"""Rewinds and damages the SQLite stores of a recording, whatever their schemas."""

import re
import sqlite3
from contextlib import closing, suppress
from datetime import UTC, datetime
from math import inf
from typing import NamedTuple

from tests.support.fuzz import absurd_value, spoiled
from treetop.ingest.poller_thread import PollerThread
from treetop.testing._databases import is_sqlite

_SCHEMA_TABLE = re.compile("version|migration|schema|meta|^sqlite_")
_CREATION_COLUMN = re.compile("created|started|timestamp")
_UPDATE_COLUMN = re.compile("updated")
_EPOCH_MS = re.compile(r"\b1\d{12}\b")
# SQLite lets any column hold a value of any type.
_ODD_VALUES = (None, -1, 0, 2**62, 1e300, inf, "", "x", b"x")


class Write(NamedTuple):
    """One statement that a program ran on its store."""

    at: float
    statement: str
    values: list


class InlinePoller(PollerThread):
    """Stands in for a poller's thread, and polls once in each step of the monitor."""

    def start(self):
        pass

    def join(self, timeout_s):
        self.poller.close()

    def batches(self):
        if not self._stopped.is_set():
            has_failed = not self._poll()
            self._waiting_since = None
            self._has_polled_history |= has_failed or self.poller.caught_up
        return super().batches()


def stores_in(folder):
    return [path for path in sorted(folder.rglob("*")) if path.is_file() and is_sqlite(path)]


def rewind(path):
    """Empty a store, and return the writes that fill it again, in the order of their times.

    A row with a time of its last update is written twice, when it was made and at that time. A
    table without any times, such as one of counters, is filled last.
    """
    writes = []
    with closing(_connect(path)) as store:
        for table in _data_tables(store):
            rows = _rows(store, table)
            times = [_created_at(row) for row in rows]
            at = next(filter(None, times), inf)
            for row, created_at in zip(rows, times, strict=True):
                # A table's rows arrive in the order of their ids, whatever their times.
                at = max(at, created_at or at)
                writes += _writes_of(table, row, at)
            store.execute(f'delete from "{table}"')
        store.commit()
    return sorted(writes, key=lambda write: write.at)


def commit(path, writes):
    with closing(_connect(path)) as store:
        for write in writes:
            store.execute(write.statement, write.values)
        store.commit()


def damage_store(path, random, share):
    """Damage that share of the JSON values, and put odd values into that share of the rows."""
    with closing(_connect(path)) as store:
        for table in _data_tables(store):
            keys = store.execute(
                "select name from pragma_table_info(?) where pk", [table]
            ).fetchall()
            rows = _rows(store, table)
            ids = [row["id"] for row in rows if "id" in row]
            for row in rows:
                row_id = row.pop("rowid")
                for column, value in _damaged_columns(row, random, share, ids).items():
                    if (column,) in keys:
                        continue
                    with suppress(sqlite3.IntegrityError, OverflowError):
                        update = f'update "{table}" set "{column}" = ? where rowid = ?'
                        store.execute(update, (value, row_id))
        store.commit()


def _damaged_columns(row, random, share, ids):
    changes = {}
    if random.random() < share:
        column = random.choice(list(row))
        changes[column] = random.choice(_ODD_VALUES)
    if random.random() < share:
        column = random.choice(list(row))
        changes[column] = absurd_value(column, row[column], random, ids)
    for column, value in row.items():
        if isinstance(value, str) and value.startswith(("{", "[")) and random.random() < share:
            changes[column] = spoiled(value.encode(), random)
        elif isinstance(value, bytes) and random.random() < share:
            changes[column] = spoiled(value, random)
    return changes


def _connect(path):
    """Open a copy without its triggers, which would write some of the recorded rows again."""
    store = sqlite3.connect(path)
    store.execute("pragma synchronous = off")
    # OpenClaw's schema calls this function, which SQLite has only from 3.43.
    store.create_function("octet_length", 1, lambda value: len(value or ""), deterministic=True)
    for (name,) in store.execute("select name from sqlite_master where type='trigger'").fetchall():
        store.execute(f'drop trigger "{name}"')
    return store


def _data_tables(store):
    return sorted(
        name
        for _, name, kind, _, is_without_rowid, _ in store.execute("pragma main.table_list")
        if kind == "table" and not is_without_rowid and not _SCHEMA_TABLE.search(name)
    )


def _rows(store, table):
    cursor = store.execute(f'select rowid, * from "{table}" order by rowid')
    columns = ["rowid", *(column[0] for column in cursor.description[1:])]
    return [dict(zip(columns, values, strict=True)) for values in cursor.fetchall()]


def _writes_of(table, row, at):
    created = _column_like(_CREATION_COLUMN, row)
    updated = _column_like(_UPDATE_COLUMN, row)
    first = row | {updated: row[created]} if created and updated else row
    columns = ", ".join(f'"{column}"' for column in row)
    insert = f'insert into "{table}" ({columns}) values ({", ".join("?" * len(row))})'
    writes = [Write(at, insert, list(first.values()))]
    if first != row:
        update = f'update "{table}" set "{updated}" = ? where rowid = ?'
        writes.append(Write(max(at, _seconds(row[updated])), update, [row[updated], row["rowid"]]))
    return writes


def _created_at(row):
    """When a row was made, going by its columns or else by the latest time in its text."""
    column = _column_like(_CREATION_COLUMN, row)
    if column:
        return _seconds(row[column])
    times_ms = _EPOCH_MS.findall(str(list(row.values())))
    return int(max(times_ms)) / 1000 if times_ms else None


def _column_like(pattern, row):
    """The first column with such a name that holds a time."""
    return next((name for name in row if pattern.search(name) and _seconds(row[name])), None)


def _seconds(value):
    """Read epoch seconds, epoch milliseconds or an ISO date. Anything else gives None."""
    if isinstance(value, int | float):
        return value / 1000 if value > 1e11 else value
    with suppress(TypeError, ValueError):
        moment = datetime.fromisoformat(value)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None
