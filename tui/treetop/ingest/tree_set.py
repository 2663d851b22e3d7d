"""Keeps every tree of logs, and decides which of them to read next."""

import math
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import chain

from treetop.api import LogProvider, Problem
from treetop.ingest.batch import Batch
from treetop.ingest.log_tree import LogTree, source_name
from treetop.ingest.shelf import Shelf
from treetop.ingest.stat_poller import Stamp

_FLUSH_EVERY_S = 10.0


class TreeSet:
    """Owns the log trees, and knows which have something to read and which have problems.

    A tree that was last written more than `since_s` ago stays closed until it changes or is kept.
    Only the reader thread calls it.
    """

    def __init__(self, since_s: float | None) -> None:
        self.shelf = Shelf()
        self._since_s = since_s
        self._by_source: dict[str, LogTree] = {}
        self._by_path: dict[str, tuple[LogTree, ...]] = {}
        self._pending: dict[LogTree, None] = {}
        self._problems_by_tree: dict[LogTree, list[Problem]] = {}
        self._all_problems: tuple[Problem, ...] | None = ()
        self._trees_with_deleted_files: dict[LogTree, None] = {}
        self._sources_to_withdraw: list[str] = []
        self._readers_of_other_files: set[LogTree] = set()
        self._kept: set[LogTree] = set()
        self._skipped: set[LogTree] = set()
        self._flushed_at = 0.0

    def has_file(self, path: str) -> bool:
        return path in self._by_path

    def tree_of(self, source: str) -> LogTree | None:
        return self._by_source.get(source)

    def deleted_files(self, existing_paths: Container[str]) -> dict[str, str]:
        """Returns the source of each file that has been deleted since it was found."""
        return {
            path: tree.source
            for tree in self._trees_with_deleted_files
            for path in tree.paths
            if path not in existing_paths
        }

    def is_open(self, source: str) -> bool:
        return source in self._by_source and self._by_source[source].is_open

    def is_recent(self, stamp: Stamp, now: float) -> bool:
        """Whether a file was written within the window, so that it opens its tree."""
        return self._since_s is None or stamp.modified_at >= now - self._since_s

    def add_file(
        self, provider: LogProvider, key: str, path: str, stamp: Stamp, now: float
    ) -> bool:
        """Puts a file into the provider's tree with that key. Returns whether it is new there."""
        tree = self._by_source.get(source_name(provider, key))
        if tree is None:
            tree = LogTree(provider, key)
            self._by_source[tree.source] = tree
        self.shelf.take_down(tree)
        is_new = path not in tree.paths
        if is_new:
            tree.paths[path] = None
            tree.size += stamp.size
        trees = self._by_path.get(path, ())
        if tree not in trees:
            self._by_path[path] = (*trees, tree)
        self._mark_unread(tree, path, stamp, now)
        return is_new

    def file_changed(self, path: str, stamp: Stamp, now: float) -> None:
        for tree in self._by_path.get(path, ()):
            self._mark_unread(tree, path, stamp, now)

    def flush_if_due(self, now: float) -> None:
        """Gives the readers that open other files a turn to notice a change in those."""
        if abs(now - self._flushed_at) < _FLUSH_EVERY_S:
            return
        self._flushed_at = now
        for tree in self._readers_of_other_files:
            # Reading any file of a tree ends with a flush, even if it has no new line.
            tree.unread[next(iter(tree.paths))] = None
            self._pending[tree] = None

    def file_deleted(self, path: str) -> None:
        for tree in self._by_path.get(path, ()):
            self._trees_with_deleted_files[tree] = None

    def withdraw_if_moved(self, old_path: str, new_path: str) -> None:
        """Withdraws a file's events if it is about to be read again under a new name.

        That both paths have had one inode does not prove a move: a deleted file's is soon reused.
        """
        for tree in self._by_path.get(old_path, ()):
            if tree.was_moved(old_path, new_path):
                self._sources_to_withdraw.append(tree.source)
                tree.close()  # Its lines are not lost, although their path is gone.
                self.reread(tree.source)

    def reread(self, source: str) -> None:
        """Reads the tree of that source again from its start, if there is one."""
        tree = self._by_source.get(source)
        if tree is not None:
            self.shelf.take_down(tree)
            tree.restart()
            self._pending[tree] = None

    def keep(self, paths: Iterable[str], now: float) -> bool:
        """Keeps the trees of these files open, and no others. Returns whether it opened any."""
        self._kept = {tree for path in paths for tree in self._by_path.get(path, ())}
        cutoff = -math.inf if self._since_s is None else now - self._since_s
        closed = (tree for tree in self._kept if not tree.is_open)
        unread = [tree for tree in closed if tree.modified_at < cutoff or tree in self._skipped]
        self._skipped.difference_update(unread)
        for tree in unread:
            self.reread(tree.source)
        return bool(unread)

    def rewind(self, sources: Container[str]) -> None:
        """Has these sources read from their start, and closes the others until `keep` asks."""
        self._pending = {}
        for tree in self._by_source.values():
            tree.close()
            if tree.source in sources:
                self.reread(tree.source)
            else:
                self._skipped.add(tree)

    def pending(self) -> list[LogTree]:
        """The trees that have something to read, the most recently written first."""
        return sorted(self._pending, key=lambda tree: -tree.modified_at)

    def withdrawals(self) -> Iterator[Batch]:
        while self._sources_to_withdraw:
            source = self._sources_to_withdraw.pop()
            yield Batch(source=source, provider="", written_at=0, restart=True)

    def batches(self, *, to_the_end: bool) -> Iterator[Batch]:
        """Reads the pending trees. The caller may stop after any batch, and ask again later."""
        for tree in self.pending():
            try:
                yield from tree.batches(to_the_end=to_the_end)
            finally:
                self._update_problems(tree)
            del self._pending[tree]
            if tree.reads_other_files:
                self._readers_of_other_files.add(tree)

    def problems(self) -> tuple[Problem, ...]:
        """Returns the same tuple for as long as the problems stay the same."""
        if self._all_problems is None:
            self._all_problems = tuple(chain.from_iterable(self._problems_by_tree.values()))
        return self._all_problems

    def close_before(self, cutoff: float, existing_paths: Container[str]) -> None:
        """Closes the trees last written before `cutoff`, and forgets their deleted files."""
        for tree in self._by_source.values():
            if tree.is_open and tree.modified_at < cutoff and tree not in self._kept:
                tree.close()
                self._readers_of_other_files.discard(tree)
                self._update_problems(tree)
        for tree in list(self._trees_with_deleted_files):
            if not tree.is_open:
                self._forget_deleted_files(tree, existing_paths)

    def shelve_before(self, cutoff: float, can_shelve: Callable[[str], bool]) -> list[str]:
        """Shelves the closed trees last written before `cutoff`, and returns their paths."""
        for tree in self.shelf.sweep():
            del self._by_source[tree.source]
        paths: list[str] = []
        for tree in self._by_source.values():
            if not tree.paths or tree.is_open or tree.modified_at >= cutoff or tree in self._kept:
                continue
            if all(can_shelve(path) and self._by_path.get(path) == (tree,) for path in tree.paths):
                paths += tree.paths
                self.shelf.put(tree)
        for path in paths:
            del self._by_path[path]
        return paths

    def _mark_unread(self, tree: LogTree, path: str, stamp: Stamp, now: float) -> None:
        tree.modified_at = max(tree.modified_at, stamp.modified_at)
        if tree.is_stored:
            tree.restart()
        elif not tree.is_open:
            if self._since_s is not None and tree.modified_at < now - self._since_s:
                return
            tree.restart()
        tree.unread[path] = None
        self._pending[tree] = None

    def _update_problems(self, tree: LogTree) -> None:
        problems = tree.problems()
        if problems == self._problems_by_tree.get(tree, []):
            return
        self._all_problems = None
        if problems:
            self._problems_by_tree[tree] = problems
        else:
            del self._problems_by_tree[tree]

    def _forget_deleted_files(self, tree: LogTree, existing_paths: Container[str]) -> None:
        del self._trees_with_deleted_files[tree]
        for path in list(tree.paths):
            if path not in existing_paths:
                del tree.paths[path]
                self._by_path.pop(path, None)
        if not tree.paths:
            self._by_source.pop(tree.source, None)
