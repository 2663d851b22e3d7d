"""The main screen."""

from textual.app import ComposeResult

from treetop.api import AgentView
from treetop.reports import layout
from treetop.reports.rows import Row, flatten
from treetop.ui.keys import bind
from treetop.ui.screens.base import LiveScreen
from treetop.ui.widgets.line_list import LineList
from treetop.ui.widgets.pane import Pane


class TreeScreen(LiveScreen):
    """Shows every tree of agents, one agent to a row."""

    BINDINGS = (
        bind("open", "app.open_agent", hint="open"),
        bind("alerts", "app.alerts", hint="alerts"),
        bind("help", "app.help", hint="help"),
    )  # type: ignore[assignment]

    def __init__(self) -> None:
        super().__init__()
        self._rows: list[Row] = []
        self._list = LineList()
        self._titles = Pane(classes="titles")

    @property
    def selected(self) -> AgentView | None:
        return self._rows[self._list.cursor].agent if self._rows else None

    def reveal(self, agent_id: str) -> None:
        """Put the cursor on an agent, unfolding and clearing the filter as needed."""
        self._list.move_to([row.agent.id for row in self._rows].index(agent_id))

    def sort_by(self, key: str | None) -> None:
        """Sort by a column, or by start with None. The same column again reverses the order."""
        raise NotImplementedError

    def compose_body(self) -> ComposeResult:
        yield self._titles
        yield self._list

    def show_state(self) -> None:
        state = self.state
        rows = flatten(state.view.trees)
        self._rows = rows
        table = layout.choose(state.columns, rows, state.context, self._list.line_width)
        self._titles.show([[(" ", ""), *table.titles()]])
        self._list.show(len(rows), lambda index: table.row(rows[index], state.context))
