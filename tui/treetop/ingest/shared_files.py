"""Gives a provider's shared files to each of its trees whose time they overlap."""

from collections import defaultdict
from math import inf
from pathlib import Path

from treetop.api import LogProvider
from treetop.ingest.log_tree import source_name
from treetop.ingest.stat_poller import Stamp
from treetop.ingest.tree_set import TreeSet


class _Group:
    """The files that have one `tree` key, and the time that they cover together."""

    def __init__(self) -> None:
        self.stamps: dict[str, Stamp] = {}
        self.start = inf
        self.end = -inf

    def widen(self, period: tuple[float, float] | None) -> None:
        if period is not None:
            self.start = min(self.start, period[0])
            self.end = max(self.end, period[1])

    def overlaps(self, other: "_Group") -> bool:
        return self.start <= other.end and other.start <= self.end


class SharedFiles:
    """Owns the periods of one provider's trees and shared files, and matches them.

    A shared file is not even opened until there is a tree that could need it, because most of
    them are the ordinary sessions of another program. Only the reader thread calls it.
    """

    def __init__(self, provider: LogProvider, trees: TreeSet) -> None:
        self._provider = provider
        self._trees = trees
        self._own: defaultdict[str, _Group] = defaultdict(_Group)
        self._shared: defaultdict[str, _Group] = defaultdict(_Group)
        self._key_by_own_path: dict[str, str] = {}
        self._shared_paths: set[str] = set()
        self._changed: dict[str, Stamp] = {}
        self._postponed: dict[str, Stamp] = {}
        self._needed_from = inf
        """The earliest start of a tree that has been opened. Older files are postponed."""

    def add_own_file(self, path: str, key: str, stamp: Stamp) -> None:
        self._key_by_own_path[path] = key
        self._changed[path] = stamp

    def add_shared_file(self, path: str, stamp: Stamp) -> None:
        self._shared_paths.add(path)
        self._changed[path] = stamp

    def file_changed(self, path: str, stamp: Stamp) -> None:
        if path in self._shared_paths or path in self._key_by_own_path:
            self._postponed.pop(path, None)
            self._changed[path] = stamp

    def file_deleted(self, path: str) -> None:
        self._key_by_own_path.pop(path, None)
        self._shared_paths.discard(path)
        self._changed.pop(path, None)
        self._postponed.pop(path, None)

    def next_changed(self) -> tuple[str, Stamp] | None:
        """Takes the next file that `match` has to look at, if the provider has any tree."""
        if self._changed and self._key_by_own_path:
            return self._changed.popitem()
        return None

    def match(self, path: str, stamp: Stamp, now: float) -> None:
        """Gives trees the files that they need after this one's change. It calls the provider."""
        if path in self._key_by_own_path:
            self._match_own_file(path, now)
        elif stamp.modified_at >= self._needed_from or self._trees.is_recent(stamp, now):
            self._match_shared_file(path, stamp, now)
        else:
            self._postponed[path] = stamp

    def _match_own_file(self, path: str, now: float) -> None:
        key = self._key_by_own_path[path]
        tree = self._own[key]
        tree.widen(self._provider.period(Path(path)))
        self._lend(key, [group for group in self._shared.values() if group.overlaps(tree)], now)

    def _match_shared_file(self, path: str, stamp: Stamp, now: float) -> None:
        file = Path(path)
        if not self._provider.recognise(file):
            return
        group = self._shared[self._provider.tree(file)]
        group.stamps[path] = stamp
        group.widen(self._provider.period(file))
        for key, tree in self._own.items():
            if tree.overlaps(group):
                self._lend(key, [group], now)

    def _lend(self, key: str, groups: list[_Group], now: float) -> None:
        tree = self._own[key]
        for group in groups:
            for path, stamp in group.stamps.items():
                if path in self._shared_paths and tree.stamps.get(path) != stamp:
                    tree.stamps[path] = stamp
                    self._trees.add_file(self._provider, key, path, stamp, now)
        source = source_name(self._provider, key)
        if tree.start < self._needed_from and self._trees.is_open(source):
            self._needed_from = tree.start
            self._changed |= self._postponed
            self._postponed = {}
