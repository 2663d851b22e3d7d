"""The panes above the tree: burn over time, cost by cause, and who is nearest the cap."""

from heapq import nlargest

from textual.app import ComposeResult
from textual.containers import Horizontal

from treetop.api import AgentView, View, format_tokens
from treetop.reports import cells, chart, costs
from treetop.reports.burn_cache import STEP_S, STEPS
from treetop.reports.cap_use import CapUse, cap_use
from treetop.reports.labels import shorten
from treetop.reports.lines import Line, fit, local_time
from treetop.reports.tree_cells import cap_number
from treetop.ui.state import UiState
from treetop.ui.widgets.box import Box

_MIN_LINES = 5
_BORDER_HEIGHT = 2
_SMOOTHING_STEPS = 3
_CAP_NUMBER_WIDTH = 6
_MAX_LABEL_WIDTH = 24


class Meters(Horizontal):
    """Three panes side by side. It remembers what it drew, so as to redraw once a second."""

    def __init__(self) -> None:
        super().__init__()
        self.styles.height = _MIN_LINES + _BORDER_HEIGHT
        self._burn = Box(shares=7)
        self._cost = Box(shares=7)
        self._caps = Box(shares=6)
        self._drawn_for: object = None

    def compose(self) -> ComposeResult:
        yield self._burn
        yield self._cost
        yield self._caps

    def show_state(self, state: UiState) -> None:
        """Bring the panes up to date, once they have been laid out."""
        if not self._burn.size:
            return
        cost_lines = costs.cost_lines(state.totals, self._cost.size.width)
        self._cost.show(cost_lines)
        self.styles.height = max(_MIN_LINES, len(cost_lines)) + _BORDER_HEIGHT
        # While agents are busy the view changes with every frame, and the rest visits every agent.
        view = state.view
        trees = None if state.is_busy else view.trees
        inputs = (self._burn.size, int(state.now), view.loading, view.alerts, trees, self.app.theme)
        if inputs != self._drawn_for:
            self._drawn_for = inputs
            self._show_burn(state)
            self._show_cost_titles(state)
            self._show_caps(state)

    def _show_burn(self, state: UiState) -> None:
        width, height = self._burn.size
        burns = state.chart_burns
        values = chart.stretched(_smoothed(burns.total_history(state.view.trees)), width)
        period = f"{STEP_S * min(STEPS, width) / 60:.0f} min"
        if burns.now < state.now - STEP_S:
            period += f" to {local_time(burns.now, '%H:%M')}"
        peak = format_tokens(max(values) * 60 / STEP_S)
        note = [(f"{period} · peak {peak} tok/min", "dim")]
        self._burn.set_titles([("burn", "accent bold")], note)
        self._burn.show(chart.area(values, height, "accent"))

    def _show_cost_titles(self, state: UiState) -> None:
        note = []
        if (costs.cache_saved_usd(state.totals) or 0) > 0:
            note = [(f"the cache saved {costs.cache_saved_text(state.totals)}", "dim")]
        self._cost.set_titles([("cost by cause", "cost bold")], note)

    def _show_caps(self, state: UiState) -> None:
        width, height = self._caps.size
        nearest = _nearest_the_cap(state.view, state.now, height)
        labels = [agent.label for _, agent in nearest]
        label_width = min(_MAX_LABEL_WIDTH, width // 2)
        lines: list[Line] = []
        for use, agent in nearest:
            style = cells.cap_style(use.share, state.context.settings)
            label = fit([(shorten(agent.label, label_width - 1, labels), "")], label_width)
            bar = chart.bar(use.share, width - label_width - _CAP_NUMBER_WIDTH, style)
            lines.append([*label, *bar, *cap_number(use, style, _CAP_NUMBER_WIDTH)])
        self._caps.set_titles([("nearest the cap", "warning bold")])
        self._caps.show(lines or [[("No response has a known cap.", "dim")]])


def _smoothed(steps: list[float]) -> list[float]:
    return [
        sum(steps[max(0, end - _SMOOTHING_STEPS) : end]) / _SMOOTHING_STEPS
        for end in range(1, len(steps) + 1)
    ]


def _nearest_the_cap(view: View, now: float, count: int) -> list[tuple[CapUse, AgentView]]:
    """Return the largest uses of a cap in the busy trees, or in any tree if none is busy."""
    trees = [tree for tree in view.trees if tree.busy]
    if not trees:
        trees = nlargest(count, view.trees, key=lambda tree: tree.total.peak_share or 0)
    agents = [agent for tree in trees for agent in tree.walk()]
    finished = nlargest(count, agents, key=lambda agent: agent.own.peak_share or 0)
    in_flight = [agent for agent in agents if agent.flights]
    candidates = dict.fromkeys(finished + in_flight)
    uses = []
    for agent in candidates:
        use = cap_use(agent, now)
        if use is not None:
            uses.append((use, agent))
    return nlargest(count, uses, key=lambda pair: pair[0])
