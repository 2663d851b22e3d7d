"""The history's SQLite file: its transactions, and the ways in which it fails.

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
from treetop.history.file_format import Damaged, Unusable, created_ns, format_of, upgrade
from treetop.history.folder import HistoryFolder
from treetop.history.schema import FORMAT_VERSION

# After a failure, transactions fail at once for this long, so that a lock is waited for only once.
_RETRY_AFTER_S = 60.0
_DAMAGE_CODES = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
# These have no code of their own. SQLite gives the last two if a name in the schema is damaged.
_DAMAGE_MESSAGES = ("Could not decode to UTF-8", "no such table", "no such column")
NOT_READ = "This answer comes from the logs alone, so deleted logs may be missing from it"
_NOT_SAVED = "What was read is not saved, so later answers may miss it once its logs are deleted"


class HistoryUnavailable(Exception):
    """The history cannot be read or written. The cause has been reported already."""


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
        history_folder: HistoryFolder,
        report_problem: Callable[[Problem], None],
        *,
        may_set_aside: bool = True,
    ) -> None:
        self.path = history_folder.database
        self._folder = history_folder
        self._report_problem = report_problem
        self._may_set_aside = may_set_aside
        self._reported: set[str] = set()
        self._turn = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._created_ns: int | None = None
        self._is_closed = False
        self._reads_resume_at = 0.0
        self._writes_resume_at = 0.0

    def open(self, *, create: bool) -> bool:
        """Check the file and bring it to this format. Return whether it can be read."""
        try:
            try:
                return self._prepare(create)
            except Damaged:
                return self._prepare_after_damage(create)
        except (sqlite3.Error, OSError, Damaged, Unusable) as error:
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
                raise Damaged(str(error)) from error
            self._give_up_on_damage(str(error))
            raise HistoryUnavailable(str(error)) from error

    def check(self) -> None:
        """Have SQLite check every page and index. Raises `HistoryUnavailable`."""
        with self.reading() as connection:
            if connection.execute("pragma integrity_check(1)").fetchone() != ("ok",):
                raise Damaged("it fails SQLite's integrity check")

    def close(self) -> None:
        """Wait for a running transaction, and refuse further ones."""
        with self._turn:
            self._is_closed = True

    def _prepare(self, create: bool) -> bool:
        if create:
            self._folder.create()
        elif not self.path.exists():
            return False
        self._folder.make_private()
        with self._folder.locked(exclusive=False), self._connect() as connection:
            return self._bring_to_format(connection, create)

    def _prepare_after_damage(self, create: bool) -> bool:
        with self._folder.locked(exclusive=True):
            # Look again, since another treetop may have put a sound file here in the meantime.
            try:
                if self.path.exists():
                    with self._connect() as connection:
                        self._bring_to_format(connection, create=False)
            except Damaged as damage:
                self._set_aside(str(damage))
        return self._prepare(create)

    def _bring_to_format(self, connection: sqlite3.Connection, create: bool) -> bool:
        """Upgrade the file if need be. Return False if it is empty and is to stay so."""
        connection.execute("begin")
        version = format_of(connection)
        if version == 0 and not create:
            return False
        if version != FORMAT_VERSION:
            connection.rollback()
            connection.execute("begin immediate")
            upgrade(connection)
        self._created_ns = created_ns(connection)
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
                raise Damaged(str(error)) from error
            raise
        except UnicodeDecodeError as error:
            # SQLite's own message can quote damaged bytes, which Python then fails to decode.
            raise Damaged("it holds text that is not UTF-8") from error

    @contextmanager
    def _transaction(self, *, writes: bool) -> Iterator[sqlite3.Connection]:
        with self._turn:
            if self._connection is not None:
                yield self._connection
                return
            if self._is_closed or self._has_just_failed(writes):
                raise HistoryUnavailable("it has just failed, or has been closed")
            with self._reporting_failures(writes), self._begin(writes) as connection:
                self._connection = connection
                try:
                    with self.decoding():
                        yield connection
                finally:
                    self._connection = None
                connection.commit()

    def _has_just_failed(self, writes: bool) -> bool:
        """A failure to read also stops the writes, but a failure to write stops only those."""
        now = time.monotonic()
        if now < self._reads_resume_at:
            return True
        return writes and now < self._writes_resume_at

    @contextmanager
    def _begin(self, writes: bool) -> Iterator[sqlite3.Connection]:
        with self._folder.locked(exclusive=False):
            if not self.path.exists():
                raise Unusable("it was deleted or set aside while this treetop ran")
            with self._connect() as connection:
                connection.execute("begin immediate" if writes else "begin")
                if not self._is_the_opened_file(connection):
                    raise Unusable("it was replaced while this treetop ran")
                yield connection

    def _is_the_opened_file(self, connection: sqlite3.Connection) -> bool:
        if format_of(connection) != FORMAT_VERSION:
            return False
        return created_ns(connection) == self._created_ns

    @contextmanager
    def _reporting_failures(self, writes: bool) -> Iterator[None]:
        try:
            yield
        except Damaged as damage:
            self._give_up_on_damage(str(damage))
            raise HistoryUnavailable(str(damage)) from damage
        except (sqlite3.Error, OSError, Unusable) as error:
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
        if self._is_closed:
            return
        self.close()
        try:
            with self._folder.locked(exclusive=True):
                if self._has_been_replaced():
                    self._report(f"the history was damaged ({cause}). {NOT_READ}")
                else:
                    self._set_aside(cause)
        except Unusable as error:
            self._report(f"the history cannot be used: {error}. {NOT_READ}")
        except (sqlite3.Error, OSError) as error:
            self._report(
                f"the history is damaged ({cause}), and cannot be set aside: {_cause(error)}. "
                f"{NOT_READ}"
            )

    def _has_been_replaced(self) -> bool:
        if not self.path.exists():
            return True
        with suppress(Damaged), self._connect() as connection:
            return not self._is_the_opened_file(connection)
        return False

    def _set_aside(self, cause: str) -> None:
        if not self._may_set_aside:
            raise Unusable(f"it is damaged ({cause})")
        try:
            target = self._folder.set_aside()
        except OSError as error:
            message = f"it is damaged ({cause}), and cannot be set aside: {_cause(error)}"
            raise Unusable(message) from error
        self._report(
            f"the history was damaged ({cause}), and has been set aside as {target.name}. "
            "A new one starts from the logs, so deleted logs may be missing from answers"
        )

    def _report(self, message: str) -> None:
        if message not in self._reported:
            self._reported.add(message)
            self._report_problem(Problem(message, str(self.path)))


def _is_damage(error: sqlite3.DatabaseError) -> bool:
    code = getattr(error, "sqlite_errorname", "")
    return code.startswith(_DAMAGE_CODES) or str(error).startswith(_DAMAGE_MESSAGES)


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return str(error)
