"""Tells from Codex's lock files which threads are over, although their end was not watched.

A process locks `thread-writer-locks/<id>.lock` while it has a thread loaded, and deletes the file
afterwards. A process that is killed leaves the file behind, unlocked.
"""

import os
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from treetop.api import decoder

LOCK_FOLDER = "thread-writer-locks"
# A terminal leaves a file here for each thread that it opens. Only versions that take locks do so.
_OPENED_FOLDER = "tui-thread-reference-capabilities"
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


class _Identity(Struct, rename="camel"):
    """What tells the daemon from another process with its pid."""

    boot_id: str | None = None


class _DaemonFile(Struct, rename="camel"):
    """The contents of `daemon.pid`."""

    process_identity: _Identity


_decode_daemon_file = decoder(_DaemonFile)


class Locks:
    """Remembers which lock files of one Codex home are abandoned. One probe calls it."""

    def __init__(self, codex_home: Path) -> None:
        self.folder = codex_home / LOCK_FOLDER
        self._home = codex_home
        self._abandoned: set[tuple[str, float]] = set()

    def names(self) -> frozenset[str]:
        """Return the names of the lock files, which change when a thread is loaded or unloaded."""
        return _names_in(self.folder)

    def ended(self, thread_ids: set[str]) -> set[str]:
        """Return those of the threads that no process has loaded, in any pid namespace."""
        if not thread_ids or not self._are_of_this_boot():
            return set()
        names = self.names()
        with_file = {each for each in thread_ids if f"{each}.lock" in names}
        closed = (thread_ids - with_file) & _names_in(self._home / _OPENED_FOLDER)
        return closed | {each for each in with_file if self._is_abandoned(each)}

    def _are_of_this_boot(self) -> bool:
        """Whether the daemon ran on this machine. The locks of another do not show here."""
        try:
            daemon = _decode_daemon_file((self._home / "app-server-daemon/daemon.pid").read_bytes())
            return daemon.process_identity.boot_id == _BOOT_ID.read_text().strip()
        except (OSError, ValueError):
            return False

    def _is_abandoned(self, thread_id: str) -> bool:
        """Try the lock, since the daemon's pid means nothing in another pid namespace.

        That leaves a holder alone. A free lock is held for an instant, and only once.
        """
        import fcntl

        with suppress(OSError), (self.folder / f"{thread_id}.lock").open("rb") as file:
            version = (thread_id, os.fstat(file.fileno()).st_mtime)
            if version not in self._abandoned:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                self._abandoned.add(version)
            return True
        return False


def _names_in(folder: Path) -> frozenset[str]:
    try:
        return frozenset(os.listdir(folder))
    except OSError:
        return frozenset()
