"""Looks into the SQLite files of a sample, and changes copies of them as their program would."""

import os
import re
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from treetop.api import head

# SQLite keeps these beside a database, and even a read-only connection can create them.
SIDE_FILE_SUFFIXES = ("-wal", "-shm", "-journal")
# A new database already has rows in tables with such names.
_SCHEMA_TABLE = re.compile("version|migration|schema|meta", re.IGNORECASE)
_LOCK_TIMEOUT_S = 2.0


def is_sqlite(path: Path) -> bool:
    """Return whether the file is a SQLite database."""
    return head(path).startswith(b"SQLite format 3\0")


def content_of(path: Path) -> bytes:
    """Return a file's bytes. For a database, they include the changes in its write-ahead log."""
    if not is_sqlite(path):
        return path.read_bytes()
    with _checkpointed_copy(path) as copy:
        return copy.read_bytes()


def rows_in(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each row of a database with the name of its table, without touching the file."""
    with _checkpointed_copy(path) as copy, closing(sqlite3.connect(copy)) as connection:
        connection.row_factory = sqlite3.Row
        connection.text_factory = lambda data: data.decode(errors="replace")
        for table in _ordinary_tables(connection):
            # A table can need a function or a collation that only its own program has.
            with suppress(sqlite3.Error):
                for row in connection.execute(f"select * from {_quoted(table)}"):
                    yield table, dict(row)


@contextmanager
def emptied(path: Path) -> Iterator[Callable[[], object]]:
    """Make a store look new, and yield a function that writes its content back.

    A database keeps its tables and loses their rows. Any other file loses all its bytes. For a
    database, both steps can raise sqlite3.Error.
    """
    if not is_sqlite(path):
        data = path.read_bytes()
        path.write_bytes(b"")
        _backdate(path)
        yield lambda: path.write_bytes(data)
        return
    with closing(sqlite3.connect(":memory:")) as saved:
        with closing(sqlite3.connect(path)) as connection:
            connection.backup(saved)
            for table in _ordinary_tables(connection):
                if not _SCHEMA_TABLE.search(table):
                    connection.execute(f"delete from {_quoted(table)}")
            connection.commit()
        _backdate(path)
        yield lambda: _restore(saved, path)


def _backdate(path: Path) -> None:
    """Make the next write change the file's time, even for a poller that compares seconds."""
    a_minute_earlier = path.stat().st_mtime - 60
    os.utime(path, (a_minute_earlier, a_minute_earlier))


def _restore(saved: sqlite3.Connection, path: Path) -> None:
    """Write through SQLite, so that connections which are already open see an ordinary commit."""

    def give_up_if_locked(status: int, remaining: int, total: int) -> None:
        # Otherwise, `backup` would wait for the lock for ever.
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise TimeoutError(f"{path} is locked")

    with closing(sqlite3.connect(path, timeout=_LOCK_TIMEOUT_S)) as connection:
        saved.backup(connection, progress=give_up_if_locked)


@contextmanager
def _checkpointed_copy(path: Path) -> Iterator[Path]:
    """Yield a temporary copy of a database, with its write-ahead log merged into it."""
    with TemporaryDirectory() as scratch:
        copy = Path(scratch, "copy")
        shutil.copyfile(path, copy)
        if Path(f"{path}-wal").exists():
            shutil.copyfile(f"{path}-wal", f"{copy}-wal")
            with closing(sqlite3.connect(copy)) as connection:
                connection.execute("pragma wal_checkpoint")
        yield copy


def _ordinary_tables(connection: sqlite3.Connection) -> list[str]:
    """Return the tables that are not views, search indexes or SQLite's own."""
    return [
        name
        for _, name, kind, *_ in connection.execute("pragma main.table_list")
        if kind == "table" and not name.startswith("sqlite_")
    ]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
