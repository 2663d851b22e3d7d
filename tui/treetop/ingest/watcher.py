"""Reports which files and folders have changed, through the kernel where it can and by polling."""

import logging
import os
import stat
import sys
import time
from pathlib import PurePath
from typing import TYPE_CHECKING

from msgspec import Struct, field

from treetop.ingest.stat_poller import Stamp, StatPoller, stamp_of

if TYPE_CHECKING:
    from treetop.ingest.kernel_watcher import KernelWatcher, Notices

logger = logging.getLogger(__name__)

SAFETY_NET_S = 10.0
"""How often some of the kernel's paths are polled too. It misses writes through mmap, for one."""
# File systems date folders coarsely, so one that changed this recently may change again unseen.
_COARSE_TIME_S = 2.0
# The shares of the user's limit of watches beyond which folders are polled instead.
_WATCH_SHARE = 0.5
_NEARBY_WATCH_SHARE = 0.25
_PARENTS_TO_PRIORITISE = 4
# So many of the most recently changed paths are checked in every round.
_MAX_HOT_POLLED = 512
_MAX_HOT_IN_SAFETY_NET = 32


class Changes(Struct):
    """What has changed since the watcher was last asked."""

    files: dict[str, Stamp | None] = field(default_factory=dict)
    """Watched files with their new stamps, or None for those that are gone."""
    folders: list[str] = field(default_factory=list)
    """Watched folders that have to be listed again, and may be gone."""
    entries: list[str] = field(default_factory=list)
    """Paths that may be new in a watched folder. They spare listing the whole folder."""
    places: list[str] = field(default_factory=list)
    """Watched places that may have appeared or been replaced."""
    written: list[str] = field(default_factory=list)
    """Files in which the kernel has seen a write, including those that are not watched."""


class _PathGroup:
    """The watched paths of one kind, split into those that are polled and the kernel's.

    Each group has its own turns, so that a great many paths of one kind do not delay another kind.
    """

    def __init__(self, cold_per_round: int) -> None:
        self.polled = StatPoller(cold_per_round, _MAX_HOT_POLLED)
        self._notified = StatPoller(cold_per_round, _MAX_HOT_IN_SAFETY_NET)

    def __contains__(self, path: object) -> bool:
        return path in self._notified.stamps or path in self.polled.stamps

    def is_notified(self, path: str) -> bool:
        return path in self._notified.stamps

    def paths(self) -> list[str]:
        return [*self._notified.stamps, *self.polled.stamps]

    def add(self, path: str, stamp: Stamp | None, now: float, *, is_notified: bool) -> None:
        if is_notified:
            self.polled.unwatch(path)
            self._notified.watch(path, stamp, now)
        else:
            self._notified.unwatch(path)
            self.polled.watch(path, stamp, now)

    def remove(self, path: str) -> None:
        self.polled.unwatch(path)
        self._notified.unwatch(path)

    def stamp(self, path: str) -> Stamp | None:
        return self._notified.stamps.get(path) or self.polled.stamps.get(path)

    def refresh(self, path: str, now: float) -> None:
        """Takes a new stamp, so that the safety net does not repeat what the kernel reported."""
        if path in self._notified.stamps:
            self._notified.watch(path, stamp_of(path), now)

    def notified_below(self, prefixes: tuple[str, ...]) -> list[str]:
        return [path for path in self._notified.stamps if (path + "/").startswith(prefixes)]

    def poll(self, now: float, *, safety_net: bool) -> dict[str, Stamp | None]:
        changed = self.polled.changes(now)
        if safety_net:
            changed |= self._notified.changes(now)
        return changed

    def poll_everything_from_now_on(self, now: float) -> None:
        for path, stamp in list(self._notified.stamps.items()):
            self.add(path, stamp, now, is_notified=False)


class Watcher:
    """Keeps the paths that are watched, and chooses between the kernel and polling for each.

    A place is a path that need not exist, a folder is one that is searched, and a file is one that
    a provider may read. Until `use_kernel` is called, every path is polled.
    Only the reader thread calls it.
    """

    def __init__(self) -> None:
        self.files = _PathGroup(cold_per_round=80)
        self._folders = _PathGroup(cold_per_round=30)
        self._nearby_folders = _PathGroup(cold_per_round=30)
        self._places = _PathGroup(cold_per_round=30)
        self._groups = (self.files, self._folders, self._nearby_folders, self._places)
        self._places_at_or_below: dict[str, set[str]] = {}
        self._unsettled_folders: set[str] = set()
        self._kernel: KernelWatcher | None = None
        self._safety_net_at = time.monotonic()

    @property
    def is_polling(self) -> bool:
        """Whether some path can change without the descriptor becoming readable."""
        return any(group.polled.stamps for group in self._groups)

    @property
    def descriptor(self) -> int | None:
        """The descriptor that becomes readable when the kernel has something to report."""
        return None if self._kernel is None else self._kernel.fileno()

    def paths(self) -> list[str]:
        """Returns every place, folder and file that is watched."""
        return [path for group in self._groups for path in group.paths()]

    def use_kernel(self) -> None:
        """Has the kernel watch the paths that are added from here on, if it can."""
        if sys.platform != "linux":
            return
        from treetop.ingest.kernel_watcher import KernelWatcher

        try:
            self._kernel = KernelWatcher()
        except OSError:
            logger.warning("The kernel cannot report changes, so files are polled.", exc_info=True)

    def release_kernel(self) -> None:
        if self._kernel is not None:
            self._kernel.close()
            self._kernel = None
            for group in self._groups:
                group.poll_everything_from_now_on(time.time())

    def watch_place(self, path: str, now: float) -> None:
        """Watches for a path to appear or be replaced.

        The kernel watches every folder above a place, since any of them may come or go.
        """
        is_notified = False
        if self._kernel is not None:
            parents = [str(parent) for parent in reversed(PurePath(path).parents)]
            for each in (*parents, path):
                self._places_at_or_below.setdefault(each, set()).add(path)
            for parent in parents:
                if not os.path.isdir(parent):
                    break
                is_notified = self._kernel.watch(parent, share=_WATCH_SHARE)
        self._places.add(path, stamp_of(path), now, is_notified=is_notified)

    def watch_folder(self, path: str, stamp: Stamp, now: float, *, nearby: bool) -> None:
        """Watches a folder's entries.

        Call it before listing the folder, so that no new entry falls between the two.
        """
        is_notified = False
        if self._kernel is not None:
            share = _NEARBY_WATCH_SHARE if nearby else _WATCH_SHARE
            # A folder that may not be listed is not worth waking for. The safety net checks it.
            is_notified = self._kernel.watch(path, share=share) or not os.access(path, os.R_OK)
        if nearby:
            self._nearby_folders.add(path, stamp, now, is_notified=is_notified)
        else:
            self._nearby_folders.remove(path)
            self._folders.add(path, stamp, now, is_notified=is_notified)
        if not is_notified and abs(now - stamp.modified_at) < _COARSE_TIME_S:
            self._unsettled_folders.add(path)

    def forget_folder(self, path: str) -> None:
        self._folders.remove(path)
        self._nearby_folders.remove(path)
        if self._kernel is not None:
            self._kernel.forget(path)

    def watch_file(self, path: str, now: float) -> Stamp | None:
        """Watches a file until it is gone. Returns its stamp, or None if it is gone already."""
        is_notified = (
            self._kernel is not None
            and _has_one_name(path)
            and self._kernel.watch(os.path.dirname(path), share=_WATCH_SHARE, writes=True)
        )
        stamp = stamp_of(path)
        if stamp is None:
            self.files.remove(path)
        else:
            self.files.add(path, stamp, now, is_notified=is_notified)
        return stamp

    def changes(self, now: float) -> Changes:
        changes = Changes(folders=list(self._unsettled_folders))
        self._unsettled_folders = set()
        if self._kernel is not None:
            self._take_notices(self._kernel.read(), changes, now)
        self._poll(changes, now)
        for path in dict.fromkeys(changes.places):
            self.watch_place(path, now)
        return changes

    def _take_notices(self, notices: "Notices", changes: Changes, now: float) -> None:
        changes.written = list(dict.fromkeys(notices.written))
        for path in dict.fromkeys(notices.entries + changes.written):
            if path in self.files:
                changes.files[path] = self.watch_file(path, now)
        # A shelved file is watched only through its folder, so a write has it found again.
        changes.entries += [path for path in changes.written if path not in self.files]
        for path in dict.fromkeys(notices.entries):
            changes.entries.append(path)
            changes.places += self._places_at_or_below.get(path, ())
            if path in self._folders or path in self._nearby_folders:
                changes.folders.append(path)
        for folder in set(map(os.path.dirname, notices.entries)):
            self._folders.refresh(folder, now)
            self._nearby_folders.refresh(folder, now)
        if notices.displaced:
            self._check_all_below(tuple(notices.displaced), changes, now)

    def _check_all_below(self, prefixes: tuple[str, ...], changes: Changes, now: float) -> None:
        for path in self.files.notified_below(prefixes):
            before = self.files.stamp(path)
            stamp = self.watch_file(path, now)
            if stamp != before:
                changes.files[path] = stamp
        changes.folders += self._folders.notified_below(prefixes)
        changes.folders += self._nearby_folders.notified_below(prefixes)
        changes.places += self._places.notified_below(prefixes)

    def _poll(self, changes: Changes, now: float) -> None:
        safety_net = time.monotonic() - self._safety_net_at >= SAFETY_NET_S
        if safety_net:
            self._safety_net_at = time.monotonic()
        changes.folders += self._folders.poll(now, safety_net=safety_net)
        changes.folders += self._nearby_folders.poll(now, safety_net=safety_net)
        changes.places += self._places.poll(now, safety_net=safety_net)
        for path, stamp in self.files.poll(now, safety_net=safety_net).items():
            changes.files[path] = stamp
            if stamp is None:
                self.files.remove(path)
            else:
                self._prioritise_parents(path, now)

    def _prioritise_parents(self, path: str, now: float) -> None:
        """Has the polled folders above a file checked in every round.

        New logs tend to appear beside one that is growing, or beside the folders above it.
        """
        for _ in range(_PARENTS_TO_PRIORITISE):
            path = os.path.dirname(path)
            self._folders.polled.mark_hot(path, now)
            self._nearby_folders.polled.mark_hot(path, now)


def _has_one_name(path: str) -> bool:
    """False for a link, since the kernel reports a write only under the name that was used."""
    try:
        status = os.lstat(path)
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_nlink == 1
