"""Picks the trees that are alive, or were active within the window of time that the user chose."""

from bisect import bisect_left

from treetop.api import AgentView
from treetop.model.window import has_left_window

Trees = tuple[AgentView, ...]


class TimeWindow:
    """Remembers its last answer, to return the same tuple while nothing has changed.

    Only the reader thread calls it.
    """

    def __init__(self) -> None:
        self._all: Trees = ()
        self._hidden: set[AgentView] = set()
        self._shown: Trees = ()

    def select(self, trees: Trees, cutoff: float) -> Trees:
        """Leaves out the trees last active before `cutoff`. They must come in order of start."""
        # A tree that started within the window is in it, so only the earlier ones need a look.
        # Those are few, because the ones that have left the window get pruned.
        count = bisect_left(trees, cutoff, key=lambda tree: tree.started)
        earlier = trees[:count]
        hidden = {tree for tree in earlier if has_left_window(tree, cutoff)}
        if not hidden:
            self._shown = trees
        elif trees is not self._all or hidden != self._hidden:
            self._shown = tuple(tree for tree in earlier if tree not in hidden) + trees[count:]
        self._all = trees
        self._hidden = hidden
        return self._shown
