"""The main screen."""

from dataclasses import replace
from typing import TYPE_CHECKING

from textual.app import ComposeResult

from treetop.api import AgentView
from treetop.ui.keys import bind
from treetop.ui.outline import Outline
from treetop.ui.screens.base import LiveScreen
from treetop.ui.widgets.agent_table import AgentTable
from treetop.ui.widgets.base import app_of
from treetop.ui.widgets.tree_body import TreeBody

if TYPE_CHECKING:
    from textual.widgets import Input

    from treetop.ui.widgets.filter_bar import FilterBar

_NEED_AGENTS = ("with_agents", "sort", "filter", "fold", "own")


class TreeScreen(LiveScreen):
    """Shows every tree of agents, one agent to a row, and has the keys that arrange them."""

    AUTO_FOCUS = "LineList"
    BINDINGS = (
        bind("open", "with_agents('open_agent')", hint="open"),
        bind("next_alert", hint="next alert"),
        # With priority, the input or the list is ready before the next key is looked at.
        replace(bind("sort", hint="sort"), priority=True),
        replace(bind("filter", hint="filter"), priority=True),
        bind("back", "clear_filter", hint="clear filter"),
        bind("alerts", "with_agents('alerts')", hint="alerts"),
        bind("timeline", "with_agents('timeline')", hint="timeline"),
        bind("report", "with_agents('report')", hint="report"),
        bind("explain", "with_agents('explain')", hint="explain"),
        bind("problems", hint="sources"),
        bind("what_if", "with_agents('what_if')", hint="what if"),
        bind("fold", hint="fold"),
        bind("own", hint="own share"),
        bind("pause", "with_agents('pause')", hint="pause"),
        bind("theme", "app.theme", hint="theme"),
        bind("quit", "app.quit", hint="quit"),
        bind("left", "fold(True)"),
        bind("right", "fold(False)"),
        bind("fold_all"),
        bind("reverse"),
    )  # type: ignore[assignment]

    _outline: Outline
    _body: TreeBody

    def __init__(self) -> None:
        super().__init__()
        self._filter: FilterBar | None = None
        self._hints_shown_for: object = None

    @property
    def selected(self) -> AgentView | None:
        self._body.table.follow_cursor()
        return self._outline.selected

    def reveal(self, agent_id: str) -> None:
        """Put the cursor on an agent, unfolding and clearing the filter as needed."""
        self._body.table.follow_cursor()
        self._outline.reveal(agent_id)
        if not self._outline.query:
            self.action_clear_filter()
        self.show_state()

    def sort_by(self, key: str | None) -> None:
        """Sort by a column, or by start with None. The same column again reverses the order."""
        self._body.table.follow_cursor()
        self._outline.sort_by(key)
        self.show_state()

    def compose_body(self) -> ComposeResult:
        self._outline = Outline(self.state)
        self._body = TreeBody(self.state, self._outline)
        yield self._body

    def show_state(self) -> None:
        self._body.show_state()
        if self.focused is None and self._body.table.display:
            self.set_focus(self._body.table.list)
        if self._filter is not None:
            self._filter.show_count(len(self._outline.rows))
        self._refresh_hints()

    def _refresh_hints(self) -> None:
        state = self.state
        self.show_action_hints(self._outline.selected)
        needs_a_look = (bool(state.open_alerts), bool(state.waiting))
        inputs = (bool(state.view.trees), needs_a_look, bool(self._outline.query))
        if inputs != self._hints_shown_for:
            self._hints_shown_for = inputs
            self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Hide the hints that are of no use. The application's own keys still work."""
        if action == "filter" and self._filter is not None and self._filter.input.has_focus:
            return False  # The key is text to type.
        if action in _NEED_AGENTS:
            return bool(self.state.view.trees)
        if action == "problems":
            return not self.state.view.trees
        if action == "next_alert":
            return bool(self.state.open_alerts or self.state.waiting)
        if action == "clear_filter":
            return self._filter is not None and self._filter.display
        return True

    def on_agent_table_changed(self, event: AgentTable.Changed) -> None:
        self.show_state()

    def on_agent_table_opened(self) -> None:
        app_of(self).action_open_agent()

    def on_input_changed(self, event: "Input.Changed") -> None:
        self._outline.query = event.input.value
        self.show_state()

    def on_input_submitted(self, event: "Input.Submitted") -> None:
        if event.value.strip():
            self.set_focus(self._body.table.list)
        else:
            self.action_clear_filter()

    async def action_with_agents(self, action: str) -> None:
        """Run one of the application's actions, whose hint shows only while there are agents."""
        await self.app.run_action(action)

    def action_next_alert(self) -> None:
        app_of(self).action_next_alert()

    def action_problems(self) -> None:
        app_of(self).action_problems()

    async def action_filter(self) -> None:
        from treetop.ui.widgets.filter_bar import FilterBar

        if self._filter is None:
            self._filter = FilterBar()
            await self.mount(self._filter, after=self._body)
        self._filter.display = True
        self.set_focus(self._filter.input)

    def action_clear_filter(self) -> None:
        if self._filter is not None:
            self.set_focus(self._body.table.list)
            self._filter.input.clear()
            self._filter.display = False

    def action_move(self, lines: int) -> None:
        self._body.table.list.action_move(lines)

    async def action_sort(self) -> None:
        from treetop.ui.screens.sort import UNSORTED, sort_picker

        def sort_by_choice(choice: str | None) -> None:
            if choice is not None:
                self.sort_by(None if choice == UNSORTED else choice)

        picker = sort_picker(self.state.columns, self._outline.sort)
        await self.app.push_screen(picker, sort_by_choice)

    def action_reverse(self) -> None:
        self._outline.descending = not self._outline.descending
        self.show_state()

    def action_own(self) -> None:
        self.state.context.own = not self.state.context.own
        self.show_state()

    def action_fold(self, folded: bool | None = None) -> None:
        self._body.table.follow_cursor()
        self._outline.set_folded(folded)
        self.show_state()

    def action_fold_all(self) -> None:
        self._body.table.follow_cursor()
        self._outline.toggle_all_folds()
        self.show_state()
