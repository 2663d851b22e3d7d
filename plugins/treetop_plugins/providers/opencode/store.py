"""Read-only access to a store that OpenCode may be writing."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# The store also holds accounts and credentials. SQLite itself refuses us all but these.
_READABLE = {
    "event",
    "event_sequence",
    "message",
    "part",
    "session",
    "session_message",
    "session_v2",
    "sqlite_master",
}
_BUSY_TIMEOUT_S = 0.5


def _authorise(action: int, table: str | None, *_: str | None) -> int:
    return (
        sqlite3.SQLITE_DENY
        if action == sqlite3.SQLITE_READ and table not in _READABLE
        else sqlite3.SQLITE_OK
    )


class Store:
    def __init__(self, path: Path) -> None:
        self._path, self._wal = path, path.with_name(f"{path.name}-wal")
        self._connection: sqlite3.Connection | None = None
        self._seen: object = None
        self._inode = 0

    @contextmanager
    def if_changed(self) -> Iterator[sqlite3.Connection | None]:
        """A connection, or None if nothing has been written since the last one was used without an error."""
        status = self._path.stat()
        if status.st_ino != self._inode:
            self.close()
            self._inode = status.st_ino
        try:
            connection = self._connection = self._connection or self._open("mode=ro")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF not in (
                sqlite3.SQLITE_CANTOPEN,
                sqlite3.SQLITE_READONLY,
            ):
                raise
            yield from self._in_read_only_folder()
            return
        version = status.st_ino, connection.execute("pragma data_version").fetchone()
        yield connection if version != self._seen else None
        self._seen = version

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection = self._seen = None

    def _in_read_only_folder(self) -> Iterator[sqlite3.Connection | None]:
        """SQLite cannot make its shared index there, which also shows that no writer has the store open."""
        version = [self._path.stat().st_mtime_ns]
        with suppress(FileNotFoundError):
            version.append(self._wal.stat().st_mtime_ns)
        if version == self._seen:
            yield None
            return
        # Without locks and in exclusive mode, it reads a log that was left behind through an index in memory.
        connection = self._open(
            "mode=ro&vfs=unix-none" if len(version) > 1 else "immutable=1", private=True
        )
        try:
            yield connection
            self._seen = version
        finally:
            connection.close()

    def _open(self, options: str, *, private: bool = False) -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{self._path.as_uri()}?{options}",
            timeout=_BUSY_TIMEOUT_S,
            isolation_level=None,
            uri=True,
        )
        try:
            if private:
                connection.execute("pragma locking_mode = exclusive")
            connection.execute("select count(*) from sqlite_master").fetchall()
        except sqlite3.Error:
            connection.close()
            raise
        connection.set_authorizer(_authorise)
        connection.row_factory = sqlite3.Row
        return connection
