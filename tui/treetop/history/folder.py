"""The history's files in the state folder: where they are, and how they are moved or deleted.

Nothing here opens the database, so it also works on a file that is damaged or has a newer format.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from treetop.history.locks import wait_for_lock

LOCK_TIMEOUT_S = 5.0
# SQLite keeps these beside a database. treetop makes only the first, but other tools make the rest.
_COMPANIONS = ("-journal", "-wal", "-shm")


class HistoryFolder:
    """Owns the names of the history's files. It holds no other state, so any thread may call it."""

    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir.absolute()
        self.database = self._folder / "history.sqlite"

    def exists(self) -> bool:
        """Return whether there is a database that this user can reach."""
        return os.path.exists(self.database)

    def create(self) -> None:
        """Make the folder and an empty database if they are missing."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite would let everyone read a file that it creates. Its journal takes this file's mode.
        with suppress(FileExistsError):
            self.database.touch(mode=0o600, exist_ok=False)

    def make_private(self) -> None:
        """Take all rights from other users, as far as the disk allows."""
        for path in (self._folder, *_with_companions(self.database)):
            with suppress(OSError):
                mode = path.stat().st_mode
                if mode & 0o077:
                    path.chmod(mode & 0o7700)

    @contextmanager
    def locked(self, *, exclusive: bool) -> Iterator[None]:
        """Lock the folder, so that the database is not moved while anyone has it open.

        SQLite finds a journal by its name, so a connection to a moved database could destroy the
        journal of the one that took its place. Raises TimeoutError if others keep the lock.
        """
        kind = fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH
        descriptor = os.open(self._folder, os.O_RDONLY)
        try:
            wait_for_lock(descriptor, kind, LOCK_TIMEOUT_S)
            try:
                yield
            finally:
                # Closing is not enough, since a forked worker may share the descriptor.
                fcntl.flock(descriptor, fcntl.LOCK_UN)
        finally:
            os.close(descriptor)

    def set_aside(self) -> Path:
        """Move the database to an unused name, and return that. Hold the exclusive lock."""
        names = (self._folder / f"history.damaged-{number}.sqlite" for number in count(1))
        target = next(name for name in names if _is_unused(name))
        for old, new in zip(_with_companions(self.database), _with_companions(target), strict=True):
            with suppress(FileNotFoundError):
                old.rename(new)
        return target

    def set_aside_databases(self) -> list[Path]:
        """Return the damaged databases that have been set aside."""
        return sorted(self._folder.glob("history.damaged-*.sqlite"))

    def size(self) -> int | None:
        """Return the bytes that the database takes up, or None if none of its files is there."""
        sizes = []
        for path in _with_companions(self.database):
            # Another treetop's journal can vanish at any moment.
            with suppress(FileNotFoundError, NotADirectoryError):
                sizes.append(path.stat().st_size)
        return sum(sizes) if sizes else None

    def delete(self) -> None:
        """Delete the database, once no treetop is in the middle of a transaction."""
        with self.locked(exclusive=True):
            for path in _with_companions(self.database):
                path.unlink(missing_ok=True)


def _with_companions(database: Path) -> list[Path]:
    return [database, *(database.with_name(database.name + suffix) for suffix in _COMPANIONS)]


def _is_unused(database: Path) -> bool:
    return not any(path.exists() for path in _with_companions(database))
