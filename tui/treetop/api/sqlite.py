"""Read-only access to the SQLite store of a program that may be writing it.

Import this module inside `StoreProvider.poller` or `recognise`, so that `sqlite3` is loaded only
when there is a store to read.
"""

import json
import sqlite3
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from treetop.api._events import Event, Problem
from treetop.api._providers import Poller
from treetop.api._sweeps import SweepSchedule

__all__ = [
    "SqlitePoller",
    "Store",
    "StoreError",
    "SweepSchedule",
    "has_columns",
    "where_in",
    "whole_trees",
]

_Row = TypeVar("_Row", bound=msgspec.Struct)

_BUSY_TIMEOUT_S = 0.5
_LISTED_SKIPS = 5
# SQLite treats its schema and its two JSON functions that return rows as tables.
_ALWAYS_READABLE = frozenset({"sqlite_master", "json_each", "json_tree"})
# These are the errors of a WAL store in a folder where its `-shm` file cannot be made.
_CANNOT_SHARE = ("SQLITE_CANTOPEN", "SQLITE_READONLY")


class StoreError(Exception):
    """A store could not be opened, or a query failed. The message names the file."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        """The store's file."""
        self.reason = reason
        """What went wrong, without the file's name."""

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


class _Stamp(NamedTuple):
    """What the file system says of a file."""

    inode: int
    size: int
    modified_ns: int


def _stamp(path: Path) -> _Stamp | None:
    """Return the file's stamp, or None if there is no such file."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return _Stamp(status.st_ino, status.st_size, status.st_mtime_ns)


class _Connection:
    """One read-only connection, with the state of the files that it was opened on."""

    def __init__(self, path: Path, tables: frozenset[str]) -> None:
        self._path = path
        self._wal_path = path.with_name(f"{path.name}-wal")
        self._tables = tables
        self._main_stamp = _stamp(path)
        self._sees_writers = True
        try:
            self.sqlite = self._open("mode=ro")
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith(_CANNOT_SHARE):
                raise
            self.sqlite = self._open_in_read_only_folder()
            self._sees_writers = False
        # Opening the store can create its WAL, so this stamp is taken last.
        self._wal_stamp = _stamp(self._wal_path)

    def is_outdated(self) -> bool:
        """Return whether the files have changed in a way that this connection may not see."""
        if _stamp(self._path) != self._main_stamp:
            return True
        wal = _stamp(self._wal_path)
        if self._sees_writers and wal is not None and self._wal_stamp is not None:
            return wal.inode != self._wal_stamp.inode
        return wal != self._wal_stamp

    def _open_in_read_only_folder(self) -> sqlite3.Connection:
        """Open without locks. This is safe, since a writer would have made the `-shm` file."""
        if not self._wal_path.exists():
            return self._open("mode=ro&immutable=1")
        # In exclusive mode, SQLite reads a WAL that was left behind through an index in memory.
        return self._open("mode=ro&vfs=unix-none", locking_mode="exclusive")

    def _open(self, options: str, locking_mode: str = "normal") -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{self._path.as_uri()}?{options}",
            uri=True,
            timeout=_BUSY_TIMEOUT_S,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            connection.execute(f"pragma locking_mode = {locking_mode}")
            # SQLite does not touch the file until the first query.
            connection.execute("select count(*) from sqlite_master").fetchall()
        except sqlite3.Error:
            connection.close()
            raise
        connection.set_authorizer(self._authorize)
        connection.row_factory = sqlite3.Row
        connection.text_factory = lambda data: data.decode(errors="replace")
        return connection

    def _authorize(self, action: int, name: str | None, *_: str | None) -> int:
        """Refuse other tables, other files, and pragmas, some of which take locks."""
        if action == sqlite3.SQLITE_READ:
            is_allowed = name in self._tables or name in _ALWAYS_READABLE
        elif action == sqlite3.SQLITE_PRAGMA:
            is_allowed = name == "data_version"
        else:
            is_allowed = action != sqlite3.SQLITE_ATTACH
        return sqlite3.SQLITE_OK if is_allowed else sqlite3.SQLITE_DENY


class Store:
    """A SQLite file of which only the named tables can be read, and nothing can be written.

    It owns one connection, which it opens on first use and again after a failure. One thread may
    use it at a time. Every method but `close` raises `StoreError` when SQLite fails.
    """

    def __init__(self, path: Path, tables: Iterable[str]) -> None:
        self.path = path.absolute()
        """The store's file."""
        self._tables = frozenset(tables)
        self._connection: _Connection | None = None
        self._data_version: int | None = None

    def has_changed(self) -> bool:
        """Return whether anything may have been written since the last call.

        It is true on the first call and after a failure. It reads no table.
        """
        with self._naming_failures():
            if self._connection is not None and self._connection.is_outdated():
                self.close()
        previous = self._data_version
        self._data_version = int(self.rows("pragma data_version")[0][0])
        return self._data_version != previous

    def rows(self, query: str, parameters: Sequence[object] = ()) -> list[sqlite3.Row]:
        """Run a query and return all its rows, so that no lock outlasts the call."""
        with self._naming_failures():
            return self._execute(query, parameters).fetchall()

    def columns(self, table: str) -> set[str]:
        """Return the names of a table's columns, or an empty set if there is no such table."""
        if not self.rows("select 1 from sqlite_master where name = ?", [table]):
            return set()
        with self._naming_failures():
            cursor = self._execute(f'select * from "{table}" limit 0')
        return {column[0] for column in cursor.description}

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make the queries in the block see one moment of the store.

        Keep the block short and do not yield in it: the writer cannot reuse its WAL meanwhile.
        """
        self.rows("begin")
        try:
            yield
        finally:
            if self._connection is not None:
                self._connection.sqlite.rollback()

    def close(self) -> None:
        """Let go of the connection. The next query opens a new one."""
        if self._connection is not None:
            self._connection.sqlite.close()
        self._connection = None
        self._data_version = None

    def _execute(self, query: str, parameters: Sequence[object] = ()) -> sqlite3.Cursor:
        if self._connection is None:
            # SQLite keeps the WAL beside the target of a link.
            self._connection = _Connection(self.path.resolve(), self._tables)
        return self._connection.sqlite.execute(query, parameters)

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            self.close()
            raise StoreError(self.path, str(error)) from error


def has_columns(path: Path, table: str, *columns: str) -> bool:
    """Return whether the file is a store that has this table, with all these columns.

    It is meant for `recognise`, so a file that cannot be read gives False.
    """
    with closing(Store(path, [table])) as store:
        try:
            present = store.columns(table)
        except StoreError:
            return False
    return bool(present) and present.issuperset(columns)


def where_in(column: str, values: Iterable[str | int]) -> tuple[str, list[str]]:
    """Return a `where` clause and its parameters, for the rows whose column has one of the values.

    The values go in as one JSON array, because SQLite limits the number of parameters.
    """
    return f"where {column} in (select value from json_each(?))", [json.dumps(list(values))]


def whole_trees(parents: Mapping[str, str | None], session_ids: Iterable[str]) -> set[str]:
    """Return the sessions that are in the same trees as these. `parents` has every session.

    A poller that leaves out old sessions needs this, because it must give a tree whole or not
    at all.
    """
    roots = {session_id: _root_of(session_id, parents) for session_id in parents}
    wanted = {roots[session_id] for session_id in session_ids if session_id in roots}
    return {session_id for session_id, root in roots.items() if root in wanted}


def _root_of(session_id: str, parents: Mapping[str, str | None]) -> str:
    """Return the topmost ancestor, which may have been deleted. A cycle gives its least member."""
    path = [session_id]
    while parent := parents.get(path[-1]):
        if parent in path:
            return min(path[path.index(parent) :])
        path.append(parent)
    return path[-1]


class SqlitePoller(Poller):
    """A poller that calls `read` whenever its store has changed, and lists its failures.

    It owns the store and the list of skipped rows. Only the poller's thread calls it.
    """

    tables: tuple[str, ...]
    """The tables that `read` may query."""
    interval_s = 0.1
    """The pause between two checks for a change."""
    idle_interval_s = 10.0
    """The longest pause while the store is quiet, where the kernel can report the next write.

    Lower it if `has_changed` also looks at other files.
    """
    timeout_s = 60.0
    """How long a read may give nothing before it is named as hanging."""

    def __init__(self, path: Path) -> None:
        self.store = Store(path, self.tables)
        """The `Store` to query."""
        self._inode: int | None = None
        self._read_is_due = False
        self._skipped: dict[str, Problem] = {}

    @abstractmethod
    def read(self) -> Iterable[Event]:
        """Query `self.store`, and give events for what is new. Repeats do no harm.

        A read that fails is tried again at the next poll.
        """

    def reset(self) -> None:
        """Set up cursors. It is called before the first read, and when the file is replaced."""

    def has_changed(self) -> bool:
        """Return whether to call `read`. Extend it if there are other reasons than a write."""
        return self.store.has_changed()

    def select(
        self,
        row_type: type[_Row],
        table: str,
        clause: str = "",
        parameters: Sequence[object] = (),
    ) -> list[_Row]:
        """Return rows of a table as msgspec Structs, whose fields name the columns to read.

        `clause` is the rest of the query, such as `where id > ? order by id`. A field has its
        default if the value is null, or if this version of the program lacks the column. A missing
        table has no rows. A row that does not fit is skipped, and listed under its first field.
        """
        present = self.store.columns(table)
        names = [name for name in row_type.__struct_encode_fields__ if name in present]
        if not names:
            return []
        columns = ", ".join(f'"{name}"' for name in names)
        rows = []
        for row in self.store.rows(f'select {columns} from "{table}" {clause}', parameters):
            values = {
                name: value for name, value in zip(names, row, strict=True) if value is not None
            }
            try:
                rows.append(msgspec.convert(values, row_type, strict=False))
            except msgspec.ValidationError as error:
                self.skip(f"{table} {row[0]}", error)
        return rows

    def skip(self, what: str, error: Exception) -> None:
        """List a broken row, such as `message 12`, under problems. The first five are listed."""
        if len(self._skipped) < _LISTED_SKIPS:
            self._skipped[what] = Problem(f"skipped {what}: {error}", str(self.store.path))

    @contextmanager
    def skipping(self, what: str) -> Iterator[None]:
        """Leave the block and call `skip` if the row that it reads turns out to be broken.

        That is a ValueError, or the RecursionError of JSON that is nested too deeply.
        """
        try:
            yield
        except (ValueError, RecursionError) as error:
            self.skip(what, error)

    def poll(self) -> Iterator[Event | Problem]:
        """Give the events of `read` if the store has changed, and a problem for each failure."""
        try:
            yield from self._read_if_changed()
        except StoreError as error:
            yield Problem(f"cannot be read for now: {error.reason}", str(error.path))
        yield from self._skipped.values()

    def close(self) -> None:
        """Close the store."""
        self.store.close()

    def _read_if_changed(self) -> Iterator[Event]:
        stamp = _stamp(self.store.path)
        if stamp is None or stamp.size == 0:
            # The file was deleted, or its program has only just made it. What was read stays.
            self.store.close()
            self._inode = None
            return
        if stamp.inode != self._inode:
            self.store.close()
            self._skipped = {}
            self.reset()
            self._inode = stamp.inode
        if self.has_changed():
            self._read_is_due = True
        if self._read_is_due:
            yield from self.read()
            self._read_is_due = False
