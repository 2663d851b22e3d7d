"""Notices changes to many paths by polling, at a cost that does not grow with their number."""

import os
from collections import deque

from msgspec import Struct

# A path counts as hot for this long after it changed.
_HOT_S = 600.0

FileId = tuple[int, int]
"""A device and an inode. A file system may give them to a new file once the old one is deleted."""


class Stamp(Struct, frozen=True, gc=False):
    """The parts of a path's status that show a change."""

    modified_ns: int
    size: int
    inode: int
    device: int

    @property
    def modified_at(self) -> float:
        return self.modified_ns / 1e9

    @property
    def file_id(self) -> FileId:
        return self.device, self.inode


def stamp_of(path: str) -> Stamp | None:
    """Returns None if the path does not exist or cannot be reached."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return Stamp(status.st_mtime_ns, status.st_size, status.st_ino, status.st_dev)


def is_same_file(path: str, stamp: Stamp) -> bool:
    """Whether `path` leads to the file or folder that `stamp` was taken of."""
    current = stamp_of(path)
    return current is not None and current.file_id == stamp.file_id


class StatPoller:
    """Holds the last stamp of each path, and compares some of them with the disk in each round.

    A round checks every hot path, which is one that changed recently, and a fixed number of the
    cold ones in turn. Only the reader thread calls it.
    """

    def __init__(self, cold_per_round: int, max_hot: int) -> None:
        self.stamps: dict[str, Stamp | None] = {}
        self._cold_per_round = cold_per_round
        self._max_hot = max_hot
        self._turns: deque[str] = deque()
        """The paths that the current sweep has still to reach."""
        self._hot_since: dict[str, float] = {}

    def watch(self, path: str, stamp: Stamp | None, now: float) -> None:
        """Adds a path, or replaces its stamp."""
        self.stamps[path] = stamp
        if stamp is not None and stamp.modified_at > now - _HOT_S:
            self.mark_hot(path, min(stamp.modified_at, now))

    def unwatch(self, path: str) -> None:
        self.stamps.pop(path, None)
        self._hot_since.pop(path, None)

    def mark_hot(self, path: str, at: float) -> None:
        """Has a watched path checked in every round, as if it had changed at that time."""
        if path in self.stamps:
            self._hot_since[path] = at

    def changes(self, now: float) -> dict[str, Stamp | None]:
        """Runs one round. Returns the new stamp of each path that changed, None if it is gone."""
        self._limit_hot_paths()
        changed = {}
        for path in [*self._hot_since, *self._next_cold_paths(now)]:
            stamp = stamp_of(path)
            if stamp != self.stamps[path]:
                self.stamps[path] = stamp
                self._hot_since[path] = now
                changed[path] = stamp
        return changed

    def _limit_hot_paths(self) -> None:
        if len(self._hot_since) > self._max_hot:
            oldest_first = sorted(self._hot_since.items(), key=lambda item: item[1])
            self._hot_since = dict(oldest_first[-self._max_hot :])

    def _next_cold_paths(self, now: float) -> list[str]:
        """Takes the paths whose turn it is. A hot one among them may cool down instead."""
        if len(self.stamps) <= self._cold_per_round:
            self._turns.clear()
        if not self._turns:
            self._turns.extend(self.stamps)
        cold = []
        for _ in range(min(self._cold_per_round, len(self._turns))):
            path = self._turns.popleft()
            if path in self._hot_since:
                if self._hot_since[path] < now - _HOT_S:
                    del self._hot_since[path]
            elif path in self.stamps:
                cold.append(path)
        return cold
