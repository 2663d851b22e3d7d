"""One agent: its figures, its charts, its alerts, and its calls and tools one by one."""

from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal

from treetop.api import AgentView, Figures, format_count
from treetop.reports import agent_charts, agent_facts, cells, session_facts
from treetop.reports.costs import cache_saved_text, cache_saved_usd, cost_lines
from treetop.reports.lines import Line, restyle, spread
from treetop.reports.sequence import SequenceTable, entry_count
from treetop.reports.subagent_list import SubagentTable
from treetop.ui.background import ADDING_UP, Background
from treetop.ui.keys import bind
from treetop.ui.screens.base import LiveScreen
from treetop.ui.widgets.alert_text import alert_lines
from treetop.ui.widgets.base import app_of
from treetop.ui.widgets.line_list import LineList
from treetop.ui.widgets.pane import Pane

# The summary line, the list's heading and the footer.
_FIXED_LINES = 3
_BORDER_LINES = 2
_MIN_LIST_LINES = 3
# A chart's height includes its title and its times.
_MIN_CHART_HEIGHT = 4
_MAX_CHART_HEIGHT = 20
_MAX_ALERT_LINES = 3
_SCREEN_LINES_FOR_EACH_ALERT = 12


class AgentScreen(LiveScreen):
    """Shows one agent's own share with its calls and tools, or its subtree with its subagents."""

    SCOPED_CSS = False
    DEFAULT_CSS = """
    AgentScreen Horizontal { height: auto; }
    AgentScreen Horizontal Pane {
        width: 1fr;
        padding: 0 1;
        border: round $tt-faint;
        border-title-color: $tt-text;
        border-subtitle-color: $tt-dim;
    }
    AgentScreen.-narrow Horizontal Pane { border: none; }
    AgentScreen #agent-facts { width: 3fr; }
    AgentScreen #agent-causes { width: 2fr; }
    AgentScreen.-very-wide #agent-facts { width: 2fr; }
    AgentScreen #agent-alerts, AgentScreen #agent-titles { padding: 0 1; }
    AgentScreen.-narrow #agent-causes { display: none; }
    """
    BINDINGS = (
        bind("back", "app.back", hint="back"),
        bind("own", hint="own share or subtree"),
        bind("open"),
        bind("next_alert", "app.next_alert", hint="next alert"),
        bind("timeline", "app.timeline", hint="timeline"),
    )  # type: ignore[assignment]

    def __init__(self, agent_id: str) -> None:
        super().__init__()
        self._agent_id = agent_id
        self._wants_subtree = False
        self._has_asked_for_details = False
        self._entry_count = 0
        self._history: Background[agent_charts.History] = Background(self)
        self._facts = Pane(id="agent-facts")
        self._causes = Pane(id="agent-causes")
        self._context_chart = Pane()
        self._cost_chart = Pane()
        self._top = Horizontal(self._facts, self._causes)
        self._charts = Horizontal(self._context_chart, self._cost_chart)
        self._alerts = Pane(id="agent-alerts")
        self._titles = Pane(id="agent-titles", classes="titles")
        self._list = LineList()

    @property
    def selected(self) -> AgentView | None:
        return self.state.agent(self._agent_id)

    def compose_body(self) -> ComposeResult:
        yield self._top
        yield self._charts
        yield self._alerts
        yield self._titles
        yield self._list

    def action_own(self) -> None:
        self._wants_subtree = not self._wants_subtree
        self._list.move_to(0)
        self.redraw()

    def action_open(self) -> None:
        """Go to the subagent under the cursor."""
        agent = self.selected
        if agent is not None and self._shows_subtree(agent):
            child = agent.children[min(self._list.cursor, len(agent.children) - 1)]
            app_of(self).reveal(child.id)
            app_of(self).open(AgentScreen(child.id))

    def on_line_list_clicked(self, click: LineList.Clicked) -> None:
        if click.is_double:
            self.action_open()

    def show_state(self) -> None:
        agent = self.selected
        self.show_action_hints(agent)
        if agent is None:
            self._show_absence()
            return
        if not self._has_asked_for_details:
            self._has_asked_for_details = True
            self.state.monitor.request_details(agent)
        figures = agent.total if self._shows_subtree(agent) else agent.own
        room = self.size.height - _FIXED_LINES
        room -= self._show_alerts(agent)
        show_facts = self._show_boxed_facts if self._has_boxes else self._show_plain_facts
        top_height = show_facts(agent, figures, max_height=room - _MIN_LIST_LINES)
        _set_height(self._top, top_height)
        list_lines = self._show_list(agent)
        self._show_charts(agent, figures, _chart_height(room - top_height, list_lines))

    @property
    def _has_boxes(self) -> bool:
        return not self.has_class("-narrow")

    def _shows_subtree(self, agent: AgentView) -> bool:
        """A parent with no calls or tools of its own has nothing else to show."""
        return bool(agent.children) and (self._wants_subtree or not entry_count(agent))

    def _show_absence(self) -> None:
        self._facts.show([[("This agent has left the window of time.", "dim")]])
        _set_height(self._top, 1 + _BORDER_LINES)
        _set_height(self._charts, 0)
        for pane in (self._causes, self._alerts, self._titles):
            pane.show([])
        self._list.show_lines([])

    def _show_plain_facts(self, agent: AgentView, figures: Figures, max_height: int) -> int:
        """Fill the top of a narrow screen, and return its height."""
        width = self._facts.size.width
        title = agent_facts.title_line(agent, self.state.now)
        facts = self._session_facts(agent)
        facts += [agent_facts.cost_line(figures), *agent_facts.fact_lines(agent, figures)]
        lines = [spread(title, [(" ", ""), *self._whose(agent)], width)]
        lines += agent_facts.wrapped_facts(agent_facts.paired(facts, width), width)
        self._facts.show(lines)
        return max(1, min(len(lines), max_height))

    def _show_boxed_facts(self, agent: AgentView, figures: Figures, max_height: int) -> int:
        """Fill the top of a wide screen, and return its height."""
        title = agent_facts.title_line(agent, self.state.now)
        facts = self._session_facts(agent)
        facts += agent_facts.fact_lines(agent, figures)
        lines = agent_facts.wrapped_facts(facts, self._facts.size.width)
        causes = cost_lines(figures, self._causes.size.width)
        height = max(1, min(max(len(lines), len(causes)), max_height - _BORDER_LINES))
        total = [("cost by cause ", "cost bold"), *cells.dollars(figures, style="bold")]
        self._facts.set_titles(title, self._whose(agent))
        self._facts.show(lines)
        self._causes.set_titles(total, _cache_saving(figures))
        self._causes.show(causes)
        return height + _BORDER_LINES

    def _session_facts(self, agent: AgentView) -> list[Line]:
        root = self.state.lineage(agent.id)[-1]
        lines = [*session_facts.session_lines(agent), session_facts.id_line(agent, root)]
        if root.id in self.state.context.deleted_trees:
            lines.append([("Logs of this tree have been deleted since they were read.", "dim")])
        return lines

    def _whose(self, agent: AgentView) -> Line:
        if not agent.children:
            return []
        if self._shows_subtree(agent):
            return [(f"with its {format_count(agent.size - 1, 'subagent')}", "accent")]
        return [("its own share", "accent")]

    def _show_alerts(self, agent: AgentView) -> int:
        """List the agent's latest alerts, and return how many lines they take."""
        alerts = [alert for alert in self.state.view.alerts if alert.agent == agent.id]
        shown = alerts[-max(1, self.size.height // _SCREEN_LINES_FOR_EACH_ALERT) :]
        lines = []
        for alert in shown:
            message = alert_lines(alert, self._alerts.size.width, _MAX_ALERT_LINES, with_time=True)
            if not self.state.is_open(alert):
                message = [restyle(line, "dim") for line in message]
            lines += message
        if len(alerts) > len(shown):
            lines.append(
                [(f"and {format_count(len(alerts) - len(shown), 'earlier alert')}", "dim")]
            )
        self._alerts.show(lines)
        return len(lines)

    def _show_list(self, agent: AgentView) -> int:
        """List the calls and tools, or the subagents, and return how many there are."""
        now = self.state.now
        width = self._list.line_width
        cursor = self._list.cursor
        table: SequenceTable | SubagentTable
        if self._shows_subtree(agent):
            table = SubagentTable(agent, now, width)
        else:
            table = SequenceTable(agent, now, self.state.context.settings, width)
            # New lines arrive at the top. A cursor that has left the top stays with its line.
            if cursor:
                cursor += table.count - self._entry_count
            self._entry_count = table.count
        self._titles.show([table.titles() if table.count else [("No calls or tools yet.", "dim")]])
        self._list.show(table.count, table.line, cursor)
        return table.count

    def _show_charts(self, agent: AgentView, figures: Figures, height: int) -> None:
        _set_height(self._charts, height)
        width = min(self._context_chart.size.width, self._cost_chart.size.width)
        if not height or not width:
            return
        now = self.state.now
        subtree = self._shows_subtree(agent)
        work = partial(agent_charts.history, agent, now, width, subtree=subtree)
        history = self._history.latest((width, subtree), work, about=agent)
        inner_height = height - (_BORDER_LINES if self._has_boxes else 1)
        if history is None:
            context_title = []
            context = [ADDING_UP]
            cost = context
        else:
            steps = history.steps
            context_title = agent_charts.context_title(agent.context, history)
            context = agent_charts.chart_lines(history.context, steps, inner_height, "accent")
            cost = agent_charts.chart_lines(history.usd_so_far, steps, inner_height, "cost")
        self._show_chart(self._context_chart, context_title, context)
        self._show_chart(self._cost_chart, agent_charts.cost_title(figures), cost)

    def _show_chart(self, pane: Pane, title: Line, lines: list[Line]) -> None:
        if self._has_boxes:
            pane.set_titles(title)
            pane.show(lines)
        else:
            pane.show([title, *lines])


def _chart_height(room: int, list_lines: int) -> int:
    """Give the charts a third of the room, and whatever the list does not need."""
    if room < _MIN_CHART_HEIGHT + _MIN_LIST_LINES:
        return 0
    spare = room - max(list_lines, _MIN_LIST_LINES)
    return min(_MAX_CHART_HEIGHT, max(_MIN_CHART_HEIGHT, room // 3, spare))


def _cache_saving(figures: Figures) -> Line:
    if (cache_saved_usd(figures) or 0) <= 0:
        return []
    return [(f"the cache saved {cache_saved_text(figures)}", "dim")]


def _set_height(row: Horizontal, height: int) -> None:
    """Size a row of panes. With `auto`, Textual can keep a height from before a resize."""
    row.display = height > 0
    for widget in (row, *row.children):
        widget.styles.height = height
