"""The panes above the tree.

A fan-out has burn over time, cost by cause, and who is nearest the cap. On a desk, the fullest
contexts take the place of the cap, and the plan's quotas, if any are known, that of the cost.
"""

from heapq import nlargest

from textual.app import ComposeResult
from textual.containers import Horizontal

from treetop.api import AgentView, View, format_tokens
from treetop.reports import cells, chart, context_cells, costs
from treetop.reports.burn_cache import STEP_S, STEPS
from treetop.reports.cap_use import CapUse, cap_use
from treetop.reports.desk import session_name
from treetop.reports.labels import shorten
from treetop.reports.lines import Line, fit, local_time
from treetop.reports.quota_text import quota_gauges, quotas_now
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
        self._spending = Box(shares=7)
        self._limits = Box(shares=6)
        self._drawn_for: object = None

    def compose(self) -> ComposeResult:
        yield self._burn
        yield self._spending
        yield self._limits

    def show_state(self, state: UiState) -> None:
        """Bring the panes up to date, once they have been laid out."""
        if not self._burn.size:
            return
        shows_quotas = state.is_desk and bool(state.view.quotas)
        lines = self._show_quotas(state) if shows_quotas else self._show_costs(state)
        self.styles.height = max(_MIN_LINES, lines) + _BORDER_HEIGHT
        # While agents are busy the view changes with every frame, and the rest visits every agent.
        view = state.view
        trees = None if state.is_busy else view.trees
        looks = (self._burn.size, self.app.theme, state.is_desk)
        inputs = (looks, int(state.now), view.loading, view.alerts, trees)
        if inputs != self._drawn_for:
            self._drawn_for = inputs
            self._show_burn(state)
            if state.is_desk:
                self._show_contexts(state)
            else:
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

    def _show_quotas(self, state: UiState) -> int:
        """Show the most used quotas, and return how many lines they take."""
        quotas = quotas_now(state.view, state.now)[:_MIN_LINES]
        self._spending.set_titles([("plan quotas", "cost bold")])
        self._spending.show(quota_gauges(quotas, self._spending.size.width))
        return len(quotas)

    def _show_costs(self, state: UiState) -> int:
        """Show the cost by cause, and return how many lines it takes."""
        note = []
        if (costs.cache_saved_usd(state.totals) or 0) > 0:
            note = [(f"the cache saved {costs.cache_saved_text(state.totals)}", "dim")]
        self._spending.set_titles([("cost by cause", "cost bold")], note)
        lines = costs.cost_lines(state.totals, self._spending.size.width)
        self._spending.show(lines)
        return len(lines)

    def _show_contexts(self, state: UiState) -> None:
        width, height = self._limits.size
        fullest = _fullest_contexts(state.view, height)
        names = [session_name(agent) for agent in fullest]
        name_width = min(_MAX_LABEL_WIDTH, width // 2)
        lines: list[Line] = []
        for name, agent in zip(names, fullest, strict=True):
            label = fit([(shorten(name, name_width - 1, names), "")], name_width)
            settings = state.context.settings
            lines.append(
                label + context_cells.wide_gauge(agent.context, settings, width - name_width)
            )
        self._limits.set_titles([("fullest contexts", "warning bold")])
        self._limits.show(lines or [[("No open session has a known window.", "dim")]])

    def _show_caps(self, state: UiState) -> None:
        width, height = self._limits.size
        nearest = _nearest_the_cap(state.view, state.now, height)
        labels = [agent.label for _, agent in nearest]
        label_width = min(_MAX_LABEL_WIDTH, width // 2)
        lines: list[Line] = []
        for use, agent in nearest:
            style = cells.cap_style(use.share, state.context.settings)
            label = fit([(shorten(agent.label, label_width - 1, labels), "")], label_width)
            bar = chart.bar(use.share, width - label_width - _CAP_NUMBER_WIDTH, style)
            lines.append([*label, *bar, *cap_number(use, style, _CAP_NUMBER_WIDTH)])
        self._limits.set_titles([("nearest the cap", "warning bold")])
        self._limits.show(lines or [[("No response has a known cap.", "dim")]])


def _smoothed(steps: list[float]) -> list[float]:
    return [
        sum(steps[max(0, end - _SMOOTHING_STEPS) : end]) / _SMOOTHING_STEPS
        for end in range(1, len(steps) + 1)
    ]


def _fullest_contexts(view: View, count: int) -> list[AgentView]:
    """Return the sessions whose contexts are fullest, among those that may still go on."""
    shares = {
        tree: context_cells.known_share(tree.context)
        for tree in view.trees
        if tree.alive is not False and tree.activity.doing != "done"
    }
    fullest = nlargest(count, shares, key=lambda tree: shares[tree] or 0)
    return [tree for tree in fullest if shares[tree] is not None]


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
