"""Trees side by side."""

from functools import partial
from itertools import islice

from treetop.api import AgentView, View
from treetop.reports.compare import Comparison, Side
from treetop.reports.lines import Line, fit, local_time, plain, wrapped
from treetop.reports.rewards import Scoring
from treetop.ui.background import ADDING_UP, Background
from treetop.ui.screens.page import PageScreen

_MOST_OTHERS = 5
_LONGEST_LABEL = 28
_ONLY_ONE = "There is only one tree. Name more paths, or look further back with --since."
_INTRODUCTION = "The selected tree comes first, and the latest others are measured against it."


class CompareScreen(PageScreen):
    """Charts one tree's cost, tokens, time and success against those of the latest others."""

    def __init__(self, tree_id: str) -> None:
        super().__init__()
        self._tree_id = tree_id
        self._background: Background[list[Line]] = Background(self)

    def page_lines(self, width: int) -> list[Line]:
        state = self.state
        work = partial(_comparison_lines, state.view, self._tree_id, state.now, width)
        return self._background.latest(width, work) or [ADDING_UP]


def _comparison_lines(view: View, tree_id: str, now: float, width: int) -> list[Line]:
    selected = [tree for tree in view.trees if tree.id == tree_id]
    if not selected:
        return wrapped("The selected tree has left the view.", width, "dim")
    if len(view.trees) == 1:
        return wrapped(_ONLY_ONE, width, "dim")
    others = islice((tree for tree in reversed(view.trees) if tree.id != tree_id), _MOST_OTHERS)
    sides = [Side(_name(tree), [tree]) for tree in (*selected, *others)]
    charts = Comparison(sides, now, Scoring()).chart_lines(width)
    return [*wrapped(_INTRODUCTION, width, "dim"), [], *charts]


def _name(tree: AgentView) -> str:
    """Labels repeat from run to run, so the time at which the tree started comes first."""
    label = plain(fit([(tree.label, "")], _LONGEST_LABEL))
    return f"{local_time(tree.started, '%H:%M')} {label}"
