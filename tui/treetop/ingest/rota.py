"""Notices changes to many files at a cost that does not grow with their number.

It polls, since file-system events do not cross NFS and need a watch for each folder.
"""

import os
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

_HOT_S = 600.0
_MAX_HOT = 512


class Stamp(NamedTuple):
    modified_ns: int
    size: int
    inode: int
    device: int

    @property
    def modified_at(self) -> float:
        return self.modified_ns / 1e9


def stamp_of(path: str) -> Stamp | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return Stamp(status.st_mtime_ns, status.st_size, status.st_ino, status.st_dev)


class Rota:
    """Checks recently changed paths on every round, and a fixed number of the others in turn."""

    def __init__(self, cold_per_round: int) -> None:
        self.stamps: dict[str, Stamp | None] = {}
        self._cold_per_round = cold_per_round
        self._turns: deque[str] = deque()
        self._hot: dict[str, float] = {}

    def watch(self, path: str, stamp: Stamp | None, now: float) -> None:
        if path not in self.stamps:
            self._turns.append(path)
        self.stamps[path] = stamp
        if stamp is not None and stamp.modified_at > now - _HOT_S:
            self.heat(path, min(stamp.modified_at, now))

    def unwatch(self, path: str) -> None:
        self.stamps.pop(path, None)
        self._hot.pop(path, None)

    def heat(self, path: str, at: float) -> None:
        if path in self.stamps:
            self._hot[path] = at

    def changes(self, now: float) -> Iterator[tuple[str, Stamp | None]]:
        """The paths that changed, with their new stamps; None if they are gone."""
        if len(self._hot) > _MAX_HOT:
            self._hot = dict(sorted(self._hot.items(), key=lambda item: item[1])[-_MAX_HOT:])
        due = list(self._hot)
        for _ in range(min(self._cold_per_round, len(self._turns))):
            path = self._turns.popleft()
            if path in self.stamps:
                self._turns.append(path)
                if path not in self._hot:
                    due.append(path)
                elif self._hot[path] < now - _HOT_S:
                    del self._hot[path]
        for path in due:
            if path in self.stamps and (stamp := stamp_of(path)) != self.stamps[path]:
                self.stamps[path], self._hot[path] = stamp, now
                yield path, stamp
