"""Lists an agent's direct subagents, each with the figures of its subtree."""

from collections.abc import Sequence

from treetop.api import AgentView
from treetop.reports import cells, chart
from treetop.reports.doing import doing
from treetop.reports.lines import Line, fit, joined

_DOING_WIDTH = 14
_FIGURE_WIDTH = 8
_FIGURE_TITLES = ("CALLS", "IN", "OUT", "COST")
_MAX_LABEL_WIDTH = 36
_MIN_LABEL_WIDTH = 10
_MIN_BAR_WIDTH = 14


class SubagentTable:
    """Draws the subagents of one agent at one moment, for a width."""

    def __init__(self, agent: AgentView, now: float, width: int) -> None:
        self.count = len(agent.children)
        self._agent = agent
        self._now = now
        room = width - (_DOING_WIDTH + 1) - len(_FIGURE_TITLES) * (_FIGURE_WIDTH + 1)
        self._label_width = max(_MIN_LABEL_WIDTH, min(_MAX_LABEL_WIDTH, room))
        self._bar_width = room - self._label_width - 1

    def titles(self) -> Line:
        """Return the heading."""
        figures = [[(title, "dim bold")] for title in _FIGURE_TITLES]
        return self._aligned(
            [("SUBAGENT", "dim bold")],
            [("NOW", "dim bold")],
            figures,
            [("SHARE OF COST", "dim bold")],
        )

    def line(self, index: int) -> Line:
        """Return the line of a subagent, counted from the oldest."""
        child = self._agent.children[index]
        total = child.total
        figures = [
            cells.calls(total),
            cells.tokens(total, "input"),
            cells.tokens(total, "output"),
            cells.dollars(total),
        ]
        whole_usd = self._agent.total.cost_usd
        bar: Line = []
        if total.cost_usd is not None and whole_usd:
            bar = chart.bar(total.cost_usd / whole_usd, self._bar_width, "cost")
        activity = doing(child, self._now, _DOING_WIDTH)
        return self._aligned([(child.label, "")], activity, figures, bar)

    def _aligned(self, label: Line, activity: Line, figures: Sequence[Line], bar: Line) -> Line:
        parts = [fit(label, self._label_width), fit(activity, _DOING_WIDTH)]
        parts += [fit(figure, _FIGURE_WIDTH, right=True) for figure in figures]
        if self._bar_width >= _MIN_BAR_WIDTH:
            parts.append(bar)
        return joined(parts, " ")
