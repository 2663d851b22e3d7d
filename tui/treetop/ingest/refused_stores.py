"""Tells when a SQLite store that no provider recognised is worth offering again."""

import math
import os
import time

from treetop.ingest.stat_poller import Stamp, stamp_of

_SQLITE_HEADER = b"SQLite format 3\0"
# A commit shows only once its pages have reached the disk, which can be long after their write.
SETTLES_S = 2.0


class RefusedStores:
    """Keeps the state of each refused store's write-ahead log, as it was before the last offer.

    A new store gets its tables in that log, while its own file may not change for hours. The log
    needs no watch, since it lies beside a file that has one. Only the reader thread calls it.
    """

    def __init__(self) -> None:
        self._wal_stamps: dict[str, Stamp | None] = {}
        self._retry_at: dict[str, float] = {}

    @property
    def has_retries(self) -> bool:
        """Whether a store will become due without any further write."""
        return bool(self._retry_at)

    def add(self, path: str, stamp: Stamp) -> None:
        """Notes a file that was just refused. Any file but a SQLite database is ignored."""
        try:
            with open(path, "rb") as file:
                if file.read(len(_SQLITE_HEADER)) != _SQLITE_HEADER:
                    return
        except OSError:
            return
        wal = _wal_stamp(path)
        self._wal_stamps[path] = wal
        written_at = max(stamp.modified_at, wal.modified_at if wal else 0.0)
        if abs(time.time() - written_at) < SETTLES_S:
            self._retry_at[path] = time.monotonic() + SETTLES_S

    def discard(self, path: str) -> None:
        self._wal_stamps.pop(path, None)
        self._retry_at.pop(path, None)

    def wal_paths(self) -> list[str]:
        return [_wal_path(path) for path in self._wal_stamps]

    def due(self) -> list[str]:
        """Returns the stores whose logs have changed, or whose last write has had time to show."""
        now = time.monotonic()
        return [
            path
            for path, wal in self._wal_stamps.items()
            if now >= self._retry_at.get(path, math.inf) or _wal_stamp(path) != wal
        ]


def _wal_path(path: str) -> str:
    """SQLite keeps the log beside the target of a link."""
    return f"{os.path.realpath(path)}-wal"


def _wal_stamp(path: str) -> Stamp | None:
    """An empty log counts as none, because any reader can leave one behind."""
    stamp = stamp_of(_wal_path(path))
    return stamp if stamp is not None and stamp.size else None
