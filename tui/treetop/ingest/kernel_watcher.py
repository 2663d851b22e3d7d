"""Learns of changes in folders from Linux's inotify. Import it only on Linux."""

import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from inotify_simple import INotify, flags

from treetop.ingest.mounts import Mounts

logger = logging.getLogger(__name__)

_MADE_OR_DELETED = flags.CREATE | flags.DELETE
_ENTRY_EVENTS = _MADE_OR_DELETED | flags.MOVED_FROM | flags.MOVED_TO | flags.MOVE_SELF
_WRITE_EVENTS = flags.MODIFY | flags.ATTRIB
_WATCH_OPTIONS = flags.ONLYDIR | flags.MASK_ADD | flags.EXCL_UNLINK
_WATCH_LIMIT_FILE = Path("/proc/sys/fs/inotify/max_user_watches")


class Notices(NamedTuple):
    """What the kernel has reported since it was last asked."""

    written: list[str]
    """Files that were written to, or whose permissions or times were set."""
    entries: list[str]
    """Files and folders that were made, deleted or renamed."""
    displaced: list[str]
    """Folders, each with a final slash, below which anything may have changed unreported."""


class KernelWatcher:
    """Owns an inotify instance and its watches, one for each folder.

    Making one raises OSError if the user has no instance left. Only the reader thread calls it.
    """

    def __init__(self) -> None:
        self._watch_limit = int(_WATCH_LIMIT_FILE.read_text())
        self._mounts = Mounts()
        self._inotify = INotify()
        self._watch_by_folder: dict[str, int] = {}
        # Links can give one folder several paths, which then share its watch.
        self._folders_by_watch: dict[int, tuple[str, ...]] = {}
        self._wants_writes: set[str] = set()

    def fileno(self) -> int:
        """The descriptor that becomes readable when there are notices."""
        return int(self._inotify.fileno())

    def close(self) -> None:
        self._inotify.close()

    def watch(self, folder: str, *, share: float, writes: bool = False) -> bool:
        """Watches a folder's entries, and with `writes` also the writes to its files.

        Returns False if the folder has to be polled instead. All the user's programs draw on one
        limit of watches, so none is added once this process holds `share` of it.
        """
        if folder in self._watch_by_folder:
            if not writes or folder in self._wants_writes:
                return True
        elif len(self._watch_by_folder) >= share * self._watch_limit:
            return False
        if writes:
            self._wants_writes.add(folder)
        try:
            if not self._mounts.is_local(os.stat(folder).st_dev):
                return False
            self._add_watch(folder)
        except OSError:
            logger.debug("The kernel cannot watch %s.", folder, exc_info=True)
            return False
        return True

    def forget(self, folder: str) -> None:
        self._wants_writes.discard(folder)
        self._remove_watch(folder)

    def read(self) -> Notices:
        """Returns at once. Folders that have gone or are displaced lose their watches."""
        notices = Notices([], [], [])
        for watch, mask, _, name in self._inotify.read(timeout=0):
            if mask & flags.Q_OVERFLOW:
                return self._start_over()
            for folder in self._folders_by_watch.get(watch, ()):
                path = os.path.join(folder, name) if name else folder
                if mask & _WRITE_EVENTS:
                    notices.written.append(path)
                else:
                    self._note_entry(path, mask, notices)
        return notices

    def _note_entry(self, path: str, mask: int, notices: Notices) -> None:
        notices.entries.append(path)
        if path not in self._watch_by_folder:
            return
        if mask & flags.IGNORED or (mask & flags.ISDIR and mask & _MADE_OR_DELETED):
            # A folder is empty when it is made or deleted, so nothing below it is affected.
            if not mask & flags.CREATE:
                self._remove_watch(path)
            return
        # The folder was renamed, or a link to it changed. Its watches would report false paths.
        prefix = os.path.join(path, "")
        notices.displaced.append(prefix)
        for folder in list(self._watch_by_folder):
            if folder == path or folder.startswith(prefix):
                self._remove_watch(folder)

    def _start_over(self) -> Notices:
        logger.warning("The kernel's queue of changes overflowed, so every path is checked again.")
        # The watches stay in the kernel, to be taken up again: removing each would queue an
        # event, and that could overflow the queue once more.
        self._watch_by_folder = {}
        self._folders_by_watch = {}
        return Notices([], [], displaced=["/"])

    def _add_watch(self, folder: str) -> None:
        mask = _ENTRY_EVENTS | _WATCH_OPTIONS
        if folder in self._wants_writes:
            mask |= _WRITE_EVENTS
        watch = self._inotify.add_watch(folder, mask)
        if self._watch_by_folder.get(folder) != watch:
            self._remove_watch(folder)
            self._watch_by_folder[folder] = watch
            self._folders_by_watch[watch] = (*self._folders_by_watch.get(watch, ()), folder)

    def _remove_watch(self, folder: str) -> None:
        watch = self._watch_by_folder.pop(folder, None)
        if watch is None:
            return
        others = tuple(path for path in self._folders_by_watch.pop(watch) if path != folder)
        if others:
            self._folders_by_watch[watch] = others
            return
        with suppress(OSError):  # The kernel removes the watch of a deleted folder by itself.
            self._inotify.rm_watch(watch)
