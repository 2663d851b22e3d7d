"""Notices what calls for a probe's next look: a change in a folder, or the end of a process."""

import logging
import os
import select
import sys
from collections.abc import Collection
from typing import TYPE_CHECKING

from treetop.ingest.process_table import running_process
from treetop.ingest.stat_poller import Stamp, stamp_of

if TYPE_CHECKING:
    from treetop.ingest.kernel_watcher import KernelWatcher

logger = logging.getLogger(__name__)

_WATCH_SHARE = 0.5
_Listing = dict[str, Stamp | None]


class FolderChanges:
    """Owns the watches on the probes' folders. Only one probe thread calls it.

    A folder that is missing, or that the kernel cannot watch, is listed each time instead.
    """

    def __init__(self) -> None:
        self._kernel: KernelWatcher | None = None
        self._can_use_kernel = sys.platform == "linux"
        self._notified: set[str] = set()
        self._listings: dict[str, _Listing | None] = {}
        """What each polled folder last held, or None if it was missing."""

    @property
    def descriptors(self) -> list[int]:
        return [] if self._kernel is None else [self._kernel.fileno()]

    @property
    def is_polling(self) -> bool:
        """Whether a folder that exists can change without a descriptor becoming readable."""
        return any(listing is not None for listing in self._listings.values())

    def follow(self, folders: set[str]) -> set[str]:
        """Watches these folders and no others. Returns those that may have changed unseen."""
        followed = self._notified | self._listings.keys()
        for folder in followed - folders:
            self._remove(folder)
        for folder in folders - followed:
            self._add(folder)
        return folders - followed

    def take_changed(self) -> set[str]:
        changed = {folder for folder, old in self._listings.items() if _listing(folder) != old}
        changed |= self._take_notices()
        # A folder may itself have come, gone or been replaced.
        for folder in changed:
            self._add(folder)
        return changed

    def close(self) -> None:
        if self._kernel is not None:
            self._kernel.close()

    def _take_notices(self) -> set[str]:
        if self._kernel is None:
            return set()
        notices = self._kernel.read()
        if notices.displaced:
            return set(self._notified)
        paths = {*notices.written, *notices.entries}
        return self._notified & {*paths, *map(os.path.dirname, paths)}

    def _add(self, folder: str) -> None:
        if os.path.isdir(folder) and self._watch_with_kernel(folder):
            self._listings.pop(folder, None)
            self._notified.add(folder)
        else:
            self._remove(folder)
            self._listings[folder] = _listing(folder)

    def _remove(self, folder: str) -> None:
        self._listings.pop(folder, None)
        self._notified.discard(folder)
        if self._kernel is not None:
            self._kernel.forget(folder)

    def _watch_with_kernel(self, folder: str) -> bool:
        if self._kernel is None and self._can_use_kernel:
            from treetop.ingest.kernel_watcher import KernelWatcher

            try:
                self._kernel = KernelWatcher()
            except OSError:
                logger.warning("The probes' folders have to be polled.", exc_info=True)
                self._can_use_kernel = False
        if self._kernel is None:
            return False
        return self._kernel.watch(folder, share=_WATCH_SHARE, writes=True)


def _listing(folder: str) -> _Listing | None:
    try:
        return {name: stamp_of(os.path.join(folder, name)) for name in os.listdir(folder)}
    except OSError:
        return None


class ProcessEnds:
    """Owns a descriptor for each process that is followed. Only one probe thread calls it.

    Where the kernel gives none, the process is polled. Each end is reported once.
    """

    def __init__(self) -> None:
        self._followed: set[int] = set()
        self._descriptor_by_pid: dict[int, int] = {}
        self._polled: set[int] = set()

    @property
    def descriptors(self) -> Collection[int]:
        return self._descriptor_by_pid.values()

    @property
    def is_polling(self) -> bool:
        return bool(self._polled)

    def follow(self, pids: set[int]) -> None:
        """Follows these processes and no others."""
        for pid in self._followed - pids:
            self._release(pid)
        for pid in pids - self._followed:
            descriptor = _open_descriptor(pid)
            if descriptor is None:
                self._polled.add(pid)
            else:
                self._descriptor_by_pid[pid] = descriptor
        self._followed = pids

    def take_ended(self) -> set[int]:
        poll = select.poll()
        for descriptor in self.descriptors:
            poll.register(descriptor, select.POLLIN)
        ready = {descriptor for descriptor, _ in poll.poll(0)}
        ended = {pid for pid, descriptor in self._descriptor_by_pid.items() if descriptor in ready}
        ended |= {pid for pid in self._polled if running_process(pid) is None}
        for pid in ended:
            self._release(pid)
        return ended

    def close(self) -> None:
        self.follow(set())

    def _release(self, pid: int) -> None:
        self._polled.discard(pid)
        if pid in self._descriptor_by_pid:
            os.close(self._descriptor_by_pid.pop(pid))


def _open_descriptor(pid: int) -> int | None:
    if not hasattr(os, "pidfd_open"):
        return None
    try:
        return os.pidfd_open(pid)
    except (OSError, OverflowError):  # The process has ended, or the kernel is too old.
        return None
