"""The panes below the tree: the selected agent, and the open alerts."""

from textual.app import ComposeResult
from textual.containers import Horizontal

from treetop.api import AgentView
from treetop.reports import agent_facts, call_list, cells
from treetop.reports.desk import session_name
from treetop.reports.doing import doing
from treetop.reports.lines import Line, joined, width_of
from treetop.reports.session_facts import session_lines
from treetop.reports.tree_cells import model_of
from treetop.ui.state import UiState
from treetop.ui.widgets.alert_text import selected_first, stacked_alerts
from treetop.ui.widgets.box import Box

# A border keeps this many cells of a pane's inner width free of its title.
_TITLE_MARGIN = 2


class Details(Horizontal):
    """Two panes side by side. It remembers what it drew, so as to redraw only after a change."""

    def __init__(self) -> None:
        super().__init__()
        self._agent = Box(shares=3)
        self._alerts = Box(shares=2)
        self._agent_drawn_for: object = None
        self._alerts_drawn_for: object = None

    def compose(self) -> ComposeResult:
        yield self._agent
        yield self._alerts

    def show_state(self, state: UiState, agent: AgentView | None, *, with_alerts: bool) -> None:
        """Bring the panes up to date. Without the alerts, the agent takes the whole width."""
        self._alerts.display = with_alerts
        theme = self.app.theme
        inputs: object = (agent, self._agent.size, int(state.now), state.context.own, theme)
        if self._agent.size and inputs != self._agent_drawn_for:
            self._agent_drawn_for = inputs
            self._show_agent(state, agent)
        waiting = [(each, int(state.now)) for each in state.waiting]
        inputs = (state.open_alerts, waiting, agent and agent.id, self._alerts.size, theme)
        if self._alerts.size and inputs != self._alerts_drawn_for:
            self._alerts_drawn_for = inputs
            self._show_alerts(state, agent)

    def _show_agent(self, state: UiState, agent: AgentView | None) -> None:
        if agent is None:
            self._agent.set_titles([])
            self._agent.show([])
            return
        width, height = self._agent.size
        lines = agent_facts.wrapped_facts(agent_facts.paired(session_lines(agent), width), width)
        lines += agent_facts.fact_lines(agent, state.context.figures(agent))
        lines += _latest_calls(state, agent, height - len(lines))
        self._agent.set_titles(_title(agent, width - _TITLE_MARGIN))
        self._agent.show(lines)

    def _show_alerts(self, state: UiState, agent: AgentView | None) -> None:
        alerts = selected_first(state.open_alerts, agent)
        if not alerts:
            self._alerts.set_titles([("alerts", "dim bold")])
            self._alerts.show(_lines_without_alerts(state, self._alerts.size.height))
            return
        width, height = self._alerts.size
        is_calm = all(alert.severity == "info" for alert in alerts)
        title = [("alerts", "accent bold" if is_calm else "critical bold")]
        self._alerts.set_titles(title, [(f"{len(alerts):,} open", "dim")])
        self._alerts.show(stacked_alerts(alerts, width, height, with_time=True))


def _lines_without_alerts(state: UiState, height: int) -> list[Line]:
    """An agent still waits for the user when its alert is acknowledged, muted or not yet raised."""
    if not state.waiting:
        return [[("✓ ", "good"), ("Nothing needs a look.", "dim")]]
    return [
        [("! ", cells.NEEDS_YOU_STYLE), *doing(agent, state.now), (f"  {session_name(agent)}", "")]
        for agent in state.waiting[:height]
    ]


def _title(agent: AgentView, width: int) -> Line:
    """Follow the label with as many of the agent's other names as fit whole."""
    title = [(agent.label, "bold")]
    for name in (model_of(agent), agent.provider, agent.host, *(agent.event.tags or ())):
        longer = joined([title, [(name or "", "dim")]], " · ")
        if name and width_of(longer) <= width:
            title = longer
    return title


def _latest_calls(state: UiState, agent: AgentView, height: int) -> list[Line]:
    heading = [[], call_list.call_titles()]
    count = height - len(heading)
    if count <= 0 or not agent.calls:
        return []
    settings = state.context.settings
    latest = reversed(agent.calls[-count:])
    return heading + [call_list.call_line(call, agent, state.now, settings) for call in latest]
