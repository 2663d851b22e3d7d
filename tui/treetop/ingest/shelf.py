"""Keeps the names of old trees' files in little memory, until one of the trees is needed again."""

import os
import zlib
from collections import Counter
from itertools import islice

from treetop.ingest.log_tree import LogTree

_CHECKS_PER_SWEEP = 50


class Shelf:
    """Owns the paths of the trees that are shelved, which nothing else then remembers.

    Following a file takes about a kilobyte, and its name here a few dozen bytes. When a tree is
    taken down, its files are found again like new ones. Only the reader thread calls it.
    """

    def __init__(self) -> None:
        self.taken_down: Counter[str] = Counter()
        """How many files of each provider have been taken down, and so are found twice."""
        self._packed_paths: dict[LogTree, bytes] = {}
        self._paths_to_find: list[str] = []

    def __len__(self) -> int:
        return len(self._packed_paths)

    def put(self, tree: LogTree) -> None:
        """Moves the paths out of a closed tree."""
        self._packed_paths[tree] = zlib.compress(os.fsencode("\0".join(tree.paths)))
        tree.paths = {}
        tree.size = 0

    def take_down(self, tree: LogTree) -> None:
        """Has a tree's files found again, if it is shelved."""
        if tree in self._packed_paths:
            paths = _unpack(self._packed_paths.pop(tree))
            self.taken_down[tree.provider.name] += len(paths)
            self._paths_to_find += paths

    def take_paths_to_find(self) -> list[str]:
        """Returns the paths of the trees that have been taken down since the last call."""
        paths = self._paths_to_find
        self._paths_to_find = []
        return paths

    def sweep(self) -> list[LogTree]:
        """Checks a few trees in turn, and drops and returns those whose files are all deleted."""
        deleted = []
        for tree in list(islice(self._packed_paths, _CHECKS_PER_SWEEP)):
            packed = self._packed_paths.pop(tree)
            if any(map(os.path.exists, _unpack(packed))):
                self._packed_paths[tree] = packed  # It goes to the end of the queue.
            else:
                deleted.append(tree)
        return deleted


def _unpack(packed: bytes) -> list[str]:
    return os.fsdecode(zlib.decompress(packed)).split("\0")
