"""The history's SQLite file: its format version, its transactions and the ways in which it fails.

The file uses SQLite's rollback journal. Unlike a write-ahead log, that needs no shared memory, so
it works on NFS and in a folder that cannot be written. Each transaction has its own connection, so
between transactions nothing is open: the process may fork, and another may delete the history.
"""

import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

import msgspec

from treetop.api import Problem
from treetop.history import folder
from treetop.history.folder import HistoryFolder
from treetop.history.schema import FORMAT_VERSION, SCHEMA

APPLICATION_ID = int.from_bytes(b"TTOP")
MIGRATIONS: dict[int, Callable[[sqlite3.Connection], None]] = {}
"""For each older format, the step that turns it into the next. All steps share one transaction."""

# After a failure, transactions fail at once for this long, so that a lock is waited for only once.
_RETRY_AFTER_S = 60.0
_DAMAGE_CODES = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
# These have no code of their own. SQLite gives the last two if a name in the schema is damaged.
_DAMAGE_MESSAGES = ("Could not decode to UTF-8", "no such table", "no such column")
NOT_READ = "This answer comes from the logs alone, so deleted logs may be missing from it"
_NOT_SAVED = "What was read is not saved, so later answers may miss it once its logs are deleted"


class HistoryUnavailable(Exception):
    """The history cannot be read or written. The cause has been reported already."""


class _Damaged(Exception):
    """The file's content is not what treetop wrote."""


class _Unusable(Exception):
    """The file is sound, but this process must leave it alone."""


def open_history(
    state_dir: Path, report_problem: Callable[[Problem], None], *, create: bool = True
) -> "HistoryFile | None":
    """Open the history, or report why it cannot be used and return None.

    Without `create`, a history that does not exist yet gives None and no problem.
    """
    history = HistoryFile(HistoryFolder(state_dir), report_problem)
    return history if history.open(create=create) else None


class HistoryFile:
    """Gives transactions on the history, and turns each failure into one reported problem.

    It owns the memory of which file was opened and of what has failed. Any thread may call it, and
    their transactions take turns. A transaction inside another is part of the outer one. Keep them
    short: a writer waits for all readers, and other treetops give up after a few seconds.
    """

    def __init__(
        self,
        files: HistoryFolder,
        report_problem: Callable[[Problem], None],
        *,
        may_set_aside: bool = True,
    ) -> None:
        self.path = files.database
        self._files = files
        self._report_problem = report_problem
        self._may_set_aside = may_set_aside
        self._reported: set[str] = set()
        self._turn = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._created_ns: int | None = None
        self._reads_resume_at = 0.0
        self._writes_resume_at = 0.0

    def open(self, *, create: bool) -> bool:
        """Check the file and bring it to this format. Return whether it can be read."""
        try:
            try:
                return self._prepare(create)
            except _Damaged:
                return self._prepare_after_damage(create)
        except (sqlite3.Error, OSError, _Damaged, _Unusable) as error:
            self._report(f"the history cannot be used: {_cause(error)}. {NOT_READ}")
            return False

    def reading(self) -> AbstractContextManager[sqlite3.Connection]:
        """Give a connection that sees one moment of the history. Raises `HistoryUnavailable`."""
        return self._transaction(writes=False)

    def writing(self) -> AbstractContextManager[sqlite3.Connection]:
        """Give a connection whose changes are all kept, or none. Raises `HistoryUnavailable`.

        After a failure to write, as on a full disk, `reading` may still work.
        """
        return self._transaction(writes=True)

    @contextmanager
    def decoding(self) -> Iterator[None]:
        """Wrap the decoding of stored bytes. Damage sets the file aside, as in a transaction."""
        try:
            yield
        except (zlib.error, msgspec.DecodeError) as error:
            if self._connection is not None:
                raise _Damaged(str(error)) from error
            self._give_up_on_damage(str(error))
            raise HistoryUnavailable(str(error)) from error

    def check(self) -> None:
        """Have SQLite check every page and index. Raises `HistoryUnavailable`."""
        with self.reading() as connection:
            if connection.execute("pragma integrity_check(1)").fetchone() != ("ok",):
                raise _Damaged("it fails SQLite's integrity check")

    def close(self) -> None:
        """Wait for a running transaction, and refuse further ones."""
        with self._turn:
            self._reads_resume_at = float("inf")

    def _prepare(self, create: bool) -> bool:
        if create:
            self._files.create()
        elif not self.path.exists():
            return False
        self._files.make_private()
        with self._files.locked(exclusive=False), self._connect() as connection:
            return self._bring_to_format(connection, create)

    def _prepare_after_damage(self, create: bool) -> bool:
        with self._files.locked(exclusive=True):
            # Look again, since another treetop may have put a sound file here in the meantime.
            try:
                if self.path.exists():
                    with self._connect() as connection:
                        self._bring_to_format(connection, create=False)
            except _Damaged as damage:
                self._set_aside(str(damage))
        return self._prepare(create)

    def _bring_to_format(self, connection: sqlite3.Connection, create: bool) -> bool:
        connection.execute("begin")
        version = _format_of(connection)
        if version == 0 and not create:
            return False
        if version != FORMAT_VERSION:
            connection.rollback()
            connection.execute("begin immediate")
            _upgrade(connection)
        self._created_ns = _created_ns(connection)
        connection.commit()
        return True

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        """Connect to the file, which must exist. Closing undoes what has not been committed."""
        try:
            connection = sqlite3.connect(
                f"{self.path.as_uri()}?mode=rw",
                uri=True,
                timeout=folder.LOCK_TIMEOUT_S,
                isolation_level=None,
            )
            with closing(connection):
                yield connection
        except sqlite3.DatabaseError as error:
            if _is_damage(error):
                raise _Damaged(str(error)) from error
            raise
        except UnicodeDecodeError as error:
            # SQLite's own message can quote damaged bytes, which Python then fails to decode.
            raise _Damaged("it holds text that is not UTF-8") from error

    @contextmanager
    def _transaction(self, *, writes: bool) -> Iterator[sqlite3.Connection]:
        with self._turn:
            if self._connection is not None:
                yield self._connection
                return
            now = time.monotonic()
            if now < self._reads_resume_at or (writes and now < self._writes_resume_at):
                raise HistoryUnavailable("it has just failed, or has been closed")
            with self._reporting_failures(writes), self._begin(writes) as connection:
                self._connection = connection
                try:
                    with self.decoding():
                        yield connection
                finally:
                    self._connection = None
                connection.commit()

    @contextmanager
    def _begin(self, writes: bool) -> Iterator[sqlite3.Connection]:
        with self._files.locked(exclusive=False):
            if not self.path.exists():
                raise _Unusable("it was deleted or set aside while this treetop ran")
            with self._connect() as connection:
                connection.execute("begin immediate" if writes else "begin")
                if not self._is_the_opened_file(connection):
                    raise _Unusable("it was replaced while this treetop ran")
                yield connection

    def _is_the_opened_file(self, connection: sqlite3.Connection) -> bool:
        if _format_of(connection) != FORMAT_VERSION:
            return False
        return _created_ns(connection) == self._created_ns

    @contextmanager
    def _reporting_failures(self, writes: bool) -> Iterator[None]:
        try:
            yield
        except _Damaged as damage:
            self._give_up_on_damage(str(damage))
            raise HistoryUnavailable(str(damage)) from damage
        except (sqlite3.Error, OSError, _Unusable) as error:
            resume_at = time.monotonic() + _RETRY_AFTER_S
            if writes:
                self._writes_resume_at = resume_at
                self._report(f"the history cannot be written: {_cause(error)}. {_NOT_SAVED}")
            else:
                self._reads_resume_at = resume_at
                self._report(f"the history cannot be read: {_cause(error)}. {NOT_READ}")
            raise HistoryUnavailable(_cause(error)) from error

    def _give_up_on_damage(self, cause: str) -> None:
        """Set the file aside, unless another treetop has done so. The next run starts anew."""
        if self._reads_resume_at == float("inf"):
            return
        self.close()
        try:
            with self._files.locked(exclusive=True):
                if self._has_been_replaced():
                    self._report(f"the history was damaged ({cause}). {NOT_READ}")
                else:
                    self._set_aside(cause)
        except _Unusable as error:
            self._report(f"the history cannot be used: {error}. {NOT_READ}")
        except (sqlite3.Error, OSError) as error:
            self._report(
                f"the history is damaged ({cause}), and cannot be set aside: {_cause(error)}. "
                f"{NOT_READ}"
            )

    def _has_been_replaced(self) -> bool:
        if not self.path.exists():
            return True
        with suppress(_Damaged), self._connect() as connection:
            return not self._is_the_opened_file(connection)
        return False

    def _set_aside(self, cause: str) -> None:
        if not self._may_set_aside:
            raise _Unusable(f"it is damaged ({cause})")
        try:
            target = self._files.set_aside()
        except OSError as error:
            message = f"it is damaged ({cause}), and cannot be set aside: {_cause(error)}"
            raise _Unusable(message) from error
        self._report(
            f"the history was damaged ({cause}), and has been set aside as {target.name}. "
            "A new one starts from the logs, so deleted logs may be missing from answers"
        )

    def _report(self, message: str) -> None:
        if message not in self._reported:
            self._reported.add(message)
            self._report_problem(Problem(message, str(self.path)))


def _format_of(connection: sqlite3.Connection) -> int:
    """Return the file's format version, which is 0 for an empty file."""
    (application,) = connection.execute("pragma application_id").fetchone()
    (version,) = connection.execute("pragma user_version").fetchone()
    if application == APPLICATION_ID and version > FORMAT_VERSION:
        raise _Unusable(
            f"a newer treetop wrote it in format {version}, and this one reads format "
            f"{FORMAT_VERSION}. It is left as it is"
        )
    if application == APPLICATION_ID and version > 0:
        return int(version)
    if connection.execute("select 1 from sqlite_master").fetchone():
        raise _Damaged("it is not marked as treetop's")
    return 0


def _upgrade(connection: sqlite3.Connection) -> None:
    """Create or migrate the tables. Another treetop may have done so while this one waited."""
    version = _format_of(connection)
    if version == 0:
        for statement in SCHEMA:
            connection.execute(statement)
        connection.execute("create table created (at_ns integer not null)")
        connection.execute("insert into created values (?)", [time.time_ns()])
        connection.execute(f"pragma application_id = {APPLICATION_ID}")
    else:
        for older in range(version, FORMAT_VERSION):
            try:
                MIGRATIONS[older](connection)
            except sqlite3.OperationalError as error:
                # A fault in a step must not pass for damage, and have a sound file set aside.
                raise _Unusable(f"it cannot be upgraded from format {older}: {error}") from error
    connection.execute(f"pragma user_version = {FORMAT_VERSION}")


def _created_ns(connection: sqlite3.Connection) -> int:
    """Return what tells this history from one that replaces it. Inode numbers are used again."""
    row = connection.execute("select at_ns from created").fetchone()
    if row is None:
        raise _Damaged("it does not say when it was created")
    return int(row[0])


def _is_damage(error: sqlite3.DatabaseError) -> bool:
    code = getattr(error, "sqlite_errorname", "")
    return code.startswith(_DAMAGE_CODES) or str(error).startswith(_DAMAGE_MESSAGES)


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return str(error)
