"""Tells which of a monitor's trees have lost a log since they were read."""

from collections.abc import Sequence

from treetop.api import AgentView
from treetop.ingest.sources import Sources
from treetop.model.forest import Forest


class Deletions:
    """Owns the ids of those trees. Only the reader thread calls it."""

    def __init__(self, sources: Sources, forest: Forest) -> None:
        self.tree_ids: frozenset[str] = frozenset()
        self._sources = sources
        self._forest = forest
        self._source_by_path: dict[str, str] = {}
        self._trees: Sequence[AgentView] = ()

    def update(self, trees: Sequence[AgentView]) -> bool:
        """Bring `tree_ids` up to date, and return whether a further file has been deleted."""
        before = self._source_by_path
        self._source_by_path = self._sources.deleted_files()
        if not self._source_by_path:
            self.tree_ids = frozenset()
            return False
        if self._source_by_path == before and trees is self._trees:
            return False
        self._trees = trees
        sources = set(self._source_by_path.values())
        self.tree_ids = frozenset(
            tree.id for tree in trees if sources & self._forest.sources_of(tree)
        )
        return not self._source_by_path.keys() <= before.keys()
