"""What the money went on, and what to do about it."""

from functools import partial
from heapq import nlargest
from typing import NamedTuple

from textual.app import ComposeResult
from textual.containers import Vertical

from treetop.api import AgentView, AlertSettings, View, printable
from treetop.reports import cells, chart
from treetop.reports.costs import cost_lines, stacked_cost_bar
from treetop.reports.explain.explanation import explain_view
from treetop.reports.explain.findings import Explanation, Finding
from treetop.reports.explain.text import NOTHING_STANDS_OUT, all_notes, headline, share_of_total
from treetop.reports.lines import Line, fit, plain, width_of, wrapped
from treetop.ui.background import ADDING_UP, Background
from treetop.ui.keys import bind
from treetop.ui.screens.base import LiveScreen
from treetop.ui.widgets.base import app_of
from treetop.ui.widgets.line_list import LineList
from treetop.ui.widgets.pane import Pane
from treetop.ui.widgets.tab_bar import TabBar

_ALL_TREES = "all trees"
_RANK_WIDTH = 4
_TITLE_WIDTH = 19
_AMOUNT_WIDTH = 15
_COST_WIDTH = 9
_SHARE_WIDTH = 5
_BAR_WIDTH = 10
# In less room than this, the start of a message says nothing.
_LEAST_MESSAGE_WIDTH = 16
_BORDER_HEIGHT = 2
# The summary, the tabs, the headline, the footer, and the borders of the first three boxes.
_FRAME_HEIGHT = 11
# On a lower screen, the notes would push the next step out of sight.
_NOTES_FROM_HEIGHT = 20
_LEAST_AGENTS = 3
_MOST_AGENTS = 40


class _Result(NamedTuple):
    """An explanation, and the agents that cost the most."""

    explanation: Explanation
    dearest_agents: list[AgentView]


class ExplainScreen(LiveScreen):
    """Lists the findings of one tree or of all, and shows the whole of the selected one.

    It owns the choice between the two, and the selection, which follows its finding as ranks
    change.
    """

    AUTO_FOCUS = "LineList"
    SCOPED_CSS = False
    DEFAULT_CSS = """
    ExplainScreen #headline, ExplainScreen #notes { padding: 0 1; }
    ExplainScreen #explanation { height: 1fr; }
    ExplainScreen #findings { height: 1fr; min-height: 3; }
    ExplainScreen #findings { border-title-color: $foreground; border-title-style: bold; }
    """
    BINDINGS = (
        bind("back", "app.back", hint="back"),
        bind("open", hint="go to agent"),
        bind("left", "change_scope"),
        bind("right", "change_scope", hint="this tree or all"),
    )  # type: ignore[assignment]

    def __init__(self, tree_id: str) -> None:
        super().__init__()
        self._tree_id = tree_id
        self._scopes = TabBar(("this tree", _ALL_TREES))
        self._background: Background[_Result] = Background(self)
        self._findings: tuple[Finding, ...] = ()
        self._cursor = 0

    @property
    def selected(self) -> AgentView | None:
        return self._agent_of_finding() or super().selected

    def _agent_of_finding(self) -> AgentView | None:
        """For a finding about several agents of one tree, this is their root."""
        finding = self._finding
        return self.state.agent(finding.agent or finding.tree) if finding else None

    @property
    def _finding(self) -> Finding | None:
        return self._findings[self._cursor] if self._findings else None

    def compose_body(self) -> ComposeResult:
        yield self._scopes
        yield Pane(id="headline")
        with Vertical(id="explanation"):
            with Vertical(id="findings", classes="boxed") as box:
                box.border_title = "findings"
                yield LineList()
            yield Pane(id="finding", classes="boxed")
            yield Pane(id="causes", classes="boxed")
            yield Pane(id="agents", classes="boxed")
        yield Pane(id="notes")

    def show_state(self) -> None:
        tree_id = None if self._scopes.chosen == _ALL_TREES else self._tree_id
        work = partial(_explain, self.state.view, tree_id, self.state.runtime.config.alerts)
        result = self._background.latest(tree_id, work)
        if tree_id is not None and self.state.agent(tree_id) is None:
            self._show_only("The selected tree has left the view.")
        elif result is None:
            self._show_only(plain(ADDING_UP))
        elif not result.explanation.trees:
            self._show_only("There are no calls to explain yet.")
        else:
            self._show_result(result)

    def _show_only(self, remark: str) -> None:
        self._take(())
        self._show_in_list(remark)
        for name in ("finding", "causes", "agents"):
            self._pane(name).display = False
        self._pane("headline").show([])
        self._pane("notes").show([])

    def _show_result(self, result: _Result) -> None:
        explanation = result.explanation
        self._take(explanation.findings)
        width = self._pane("headline").size.width
        self._pane("headline").show(wrapped(headline(explanation), width, "bold"))
        self._show_list(explanation)
        self._show_finding()
        notes = [line for note in all_notes(explanation) for line in wrapped(note, width, "dim")]
        self._pane("notes").show(notes if self.size.height >= _NOTES_FROM_HEIGHT else [])
        # The tallest finding counts, so that no box comes or goes as the cursor moves.
        text_width = self._pane("finding").size.width
        heights = [len(_finding_lines(finding, text_width)) for finding in explanation.findings]
        taken_height = _FRAME_HEIGHT + len(heights) + max(heights, default=0) + len(notes)
        self._show_costs(result, self.size.height - taken_height)

    def _show_costs(self, result: _Result, spare_height: int) -> None:
        """Give the height that the findings leave to the causes, and then to the agents."""
        causes = self._pane("causes")
        lines = cost_lines(result.explanation.totals, causes.size.width)
        causes.display = len(lines) <= spare_height
        causes.set_titles([("cost by cause", "bold")])
        causes.show(lines)

        agents = self._pane("agents")
        room = spare_height - len(lines) - _BORDER_HEIGHT
        agents.display = room >= _LEAST_AGENTS and len(result.dearest_agents) > 1
        agents.set_titles([("costliest agents", "bold"), (" · without their subagents", "dim")])
        agents.show(_agent_lines(result.dearest_agents[: max(0, room)], agents.size.width))

    def _take(self, findings: tuple[Finding, ...]) -> None:
        selected = self._finding
        subjects = [(finding.kind, finding.agent) for finding in findings]
        self._findings = findings
        if selected is not None and (selected.kind, selected.agent) in subjects:
            self._cursor = subjects.index((selected.kind, selected.agent))
        else:
            self._cursor = 0

    def _show_list(self, explanation: Explanation) -> None:
        count = len(explanation.findings)
        if not count:
            self._show_in_list(NOTHING_STANDS_OUT)
            return
        self.query_one("#findings").styles.max_height = count + _BORDER_HEIGHT
        rows = self.query_one(LineList)
        rows.show(count, partial(_row, explanation, rows.line_width), self._cursor)

    def _show_in_list(self, remark: str) -> None:
        self.query_one("#findings").styles.max_height = 1 + _BORDER_HEIGHT
        self.query_one(LineList).show_lines([[(remark, "dim")]])

    def _show_finding(self) -> None:
        pane = self._pane("finding")
        finding = self._finding
        pane.display = finding is not None
        if finding is None:
            return
        pane.set_titles([(f"{self._cursor + 1}. {finding.title}", "bold")])
        pane.show(_finding_lines(finding, pane.size.width))

    def _pane(self, name: str) -> Pane:
        return self.query_one(f"#{name}", Pane)

    def on_line_list_highlighted(self, event: LineList.Highlighted) -> None:
        if event.index < len(self._findings):
            self._cursor = event.index
            self._show_finding()

    def on_line_list_clicked(self, event: LineList.Clicked) -> None:
        if event.is_double:
            self.action_open()

    def on_tab_bar_changed(self) -> None:
        self.redraw()

    def action_change_scope(self) -> None:
        self._scopes.step(1)

    def action_open(self) -> None:
        if agent := self._agent_of_finding():
            app_of(self).reveal(agent.id)
        elif self._finding is not None:
            self.notify("This finding is about several trees.")


def _explain(view: View, tree_id: str | None, settings: AlertSettings) -> _Result:
    trees = [tree for tree in view.trees if tree_id in (None, tree.id)]
    agents = (agent for tree in trees for agent in tree.walk() if agent.own.cost_usd)
    dearest = nlargest(_MOST_AGENTS, agents, key=lambda agent: agent.own.cost_usd or 0)
    return _Result(explain_view(view, trees, settings), dearest)


def _finding_lines(finding: Finding, width: int) -> list[Line]:
    return [
        *wrapped(finding.message, width),
        *wrapped(finding.overlap_note, width, "dim"),
        *wrapped(f"Next: {finding.next_step}", width, "accent"),
    ]


def _agent_lines(agents: list[AgentView], width: int) -> list[Line]:
    """Return a bar for each agent in the colours of the causes, measured against the first."""
    label_width = width // 4
    bar_width = max(0, width - label_width - _COST_WIDTH - 1)
    return [
        [
            *fit([(agent.label, "")], label_width),
            (" ", ""),
            *stacked_cost_bar(agent.own, agents[0].own.cost_usd, bar_width),
            *fit(cells.dollars(agent.own), _COST_WIDTH, right=True),
        ]
        for agent in agents
    ]


def _row(explanation: Explanation, width: int, index: int) -> Line:
    """Return a finding's rank, title and amount, and the start of its message if there is room."""
    finding = explanation.findings[index]
    total_usd = explanation.totals.cost_usd
    share = min(1.0, finding.usd / total_usd) if finding.usd and total_usd else 0.0
    figures = [
        *fit([(finding.amount, "cost")], _AMOUNT_WIDTH, right=True),
        *fit([(share_of_total(finding, explanation), "dim")], _SHARE_WIDTH, right=True),
        (" ", ""),
        *chart.bar(share, _BAR_WIDTH, "cost"),
    ]
    room = width - _RANK_WIDTH - width_of(figures)
    rank = fit([(f"{index + 1}.", "dim")], _RANK_WIDTH)
    if room < _TITLE_WIDTH + _LEAST_MESSAGE_WIDTH:
        return [*rank, *fit([(finding.title, "")], max(0, room)), *figures]
    title = fit([(finding.title, "")], _TITLE_WIDTH)
    return [*rank, *title, *figures, (f"  {printable(finding.message)}", "dim")]
