"""Shares the main screen's room between the table of agents and the panes around it."""

from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Vertical

from treetop.ui.outline import Outline
from treetop.ui.state import UiState
from treetop.ui.widgets.agent_table import AgentTable
from treetop.ui.widgets.alert_text import alert_lines, selected_first, stacked_alerts
from treetop.ui.widgets.pane import Pane

if TYPE_CHECKING:
    from treetop.ui.widgets.detail import Details
    from treetop.ui.widgets.empty_state import EmptyState
    from treetop.ui.widgets.meters import Meters

_MIN_WIDTH = 40
_MIN_HEIGHT = 10
_MIN_DETAILS_HEIGHT = 9
_MAX_ALERT_LINES = 8
# In a narrower terminal the agent's facts need the whole width, so alerts get no pane beside them.
_ALERT_PANE_FROM_WIDTH = 140


class TreeBody(Vertical):
    """Owns the widgets between the summary and the footer, and decides which of them are shown.

    Only the table is there at first. A pane is imported and mounted when it is first needed,
    which keeps the first frame quick.
    """

    SCOPED_CSS = False
    DEFAULT_CSS = """
    TreeBody, AgentTable {
        height: 1fr;
    }
    AgentTable {
        border: round $tt-faint;
        border-title-color: $tt-accent;
        border-title-style: bold;
    }
    .-narrow AgentTable, .-short AgentTable {
        border: none;
    }
    TreeBody > #notice {
        padding: 0 1;
    }
    """

    def __init__(self, state: UiState, outline: Outline) -> None:
        super().__init__()
        self.table = AgentTable(state, outline)
        self._state = state
        self._outline = outline
        self._notice = Pane(id="notice")
        self._empty: EmptyState | None = None
        self._meters: Meters | None = None
        self._details: Details | None = None

    def compose(self) -> ComposeResult:
        yield self.table
        yield self._notice

    def show_state(self) -> None:
        """Show the widgets that the terminal has room for, and bring them up to date."""
        view = self._state.view
        width, height = self.screen.size
        fits = width >= _MIN_WIDTH and height >= _MIN_HEIGHT
        has_table = fits and bool(view.trees)
        is_large = not self.screen.has_class("-narrow") and not self.screen.has_class("-short")
        self.table.display = has_table
        if has_table:
            self.table.show_state()
        self._show_empty(fits and not view.trees and view.loading is None)
        self._show_meters(has_table and is_large)
        if has_table:
            self._share_spare_room()
        else:
            self._show_details(0, with_alerts=False)
            self._notice.show([] if fits else [[("treetop needs more room", "dim")]])

    def _share_spare_room(self) -> None:
        """Give the lines that the rows leave free to the details and the alerts."""
        spare = self._spare_lines()
        if not self._has_room_for_details(spare):
            # Alerts take a line from a table that scrolls anyway, but none from one that just fits.
            self._show_alert_lines(1 if spare < 0 else spare)
            self._show_details(0, with_alerts=False)
            return
        has_alert_pane = self.screen.size.width >= _ALERT_PANE_FROM_WIDTH
        if has_alert_pane:
            self._notice.show([])
        else:
            spare -= self._show_alert_lines(max(1, spare - _MIN_DETAILS_HEIGHT))
        height = max(_MIN_DETAILS_HEIGHT, min(spare, self.size.height // 2))
        self._show_details(height, with_alerts=has_alert_pane)

    def _spare_lines(self) -> int:
        """Return the lines that the rows leave free, or a negative number if they do not fit."""
        titles_height = 1
        taken = len(self._outline.rows) + titles_height + self.table.styles.gutter.height
        if self._meters is not None and self._meters.display:
            taken += self._meters.outer_size.height
        return self.size.height - taken

    def _has_room_for_details(self, spare: int) -> bool:
        """A very large terminal always has, and a small one never. Others need spare lines."""
        is_narrow = self.screen.has_class("-narrow")
        if is_narrow and self.screen.has_class("-short"):
            return False
        if not is_narrow and self.screen.has_class("-very-tall"):
            return True
        return spare > _MIN_DETAILS_HEIGHT

    def _show_alert_lines(self, room: int) -> int:
        """Show open alerts below the table, and return how many lines they take.

        They keep to the lines of `room`, except that the selected agent's alert is shown whole.
        """
        agent = self._outline.selected
        alerts = selected_first(self._state.open_alerts, agent)
        width = self.size.width - self._notice.styles.gutter.width
        height = min(room, _MAX_ALERT_LINES)
        if alerts and agent is not None and alerts[0].agent == agent.id:
            # However long the message is, the table keeps half of the screen.
            whole = alert_lines(alerts[0], width, max(1, self.size.height // 2))
            height = max(height, len(whole))
        lines = stacked_alerts(alerts, width, height)
        self._notice.show(lines)
        return len(lines)

    def _show_empty(self, is_shown: bool) -> None:
        if is_shown and self._empty is None:
            from treetop.ui.widgets.empty_state import EmptyState

            self._empty = EmptyState()
            self.mount(self._empty, before=self.table)
        if self._empty is not None:
            self._empty.display = is_shown
            if is_shown and self._empty.is_mounted:
                self._empty.show_state(self._state)

    def _show_meters(self, is_shown: bool) -> None:
        if is_shown and self._meters is None:
            from treetop.ui.widgets.meters import Meters

            self._meters = Meters()
            self.mount(self._meters, before=self.table)
        if self._meters is not None:
            self._meters.display = is_shown
            if is_shown:
                self._meters.show_state(self._state)

    def _show_details(self, height: int, *, with_alerts: bool) -> None:
        if height and self._details is None:
            from treetop.ui.widgets.detail import Details

            self._details = Details()
            self.mount(self._details, after=self.table)
        if self._details is not None:
            self._details.display = height > 0
            if height:
                self._details.styles.height = height
                selected = self._outline.selected
                self._details.show_state(self._state, selected, with_alerts=with_alerts)
