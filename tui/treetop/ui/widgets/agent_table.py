"""The table of agents on the main screen: a line of titles over the rows."""

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message

from treetop.reports import layout, tree_cells
from treetop.reports.lines import Line, crop, joined, plain, width_of
from treetop.reports.outliers import Outliers, Rank
from treetop.reports.rows import Row
from treetop.ui.outline import Outline
from treetop.ui.state import UiState
from treetop.ui.widgets.line_list import MARGINS_WIDTH, LineList
from treetop.ui.widgets.pane import Pane

_OUTLIER_STYLES = {Rank.LEADING: "ink bold on_warning", Rank.LESSER: "warning bold"}


class AgentTable(Vertical):
    """Draws an `Outline`, and applies the cursor's moves and the user's clicks to it.

    It owns the choice of columns, and the rows as they were last drawn.
    """

    class Changed(Message):
        """The user has changed the selection, a fold or the order."""

    class Opened(Message):
        """The user has double-clicked the selected agent."""

    def __init__(self, state: UiState, outline: Outline) -> None:
        super().__init__()
        self.border_title = "agents"
        self.list = LineList()
        self._titles = Pane(classes="titles")
        self._state = state
        self._outline = outline
        self._outliers = Outliers(state.context)
        self._rows: list[Row] = []
        self._shown_cursor = 0
        self._column_layout = layout.Layout((), gap=1)
        self._columns_chosen_for: object = None

    def compose(self) -> ComposeResult:
        yield self._titles
        yield self.list

    def show_state(self) -> None:
        """Bring the titles and the rows in sight up to date."""
        self.follow_cursor()
        self._rows = self._outline.rows
        if not self._rows:
            self._show_no_rows()
        else:
            self._choose_columns()
            self.list.show(len(self._rows), self._line, self._outline.cursor)
            self._titles.show([self._title_line()])
        self._shown_cursor = self.list.cursor

    def follow_cursor(self) -> None:
        """Select the row that the user has moved to.

        A frame or the next key can come before the list's message does, so both call this first.
        """
        if self.list.cursor != self._shown_cursor:
            self._shown_cursor = self.list.cursor
            self._outline.select(self.list.cursor)

    def on_line_list_highlighted(self) -> None:
        self.follow_cursor()
        self.post_message(self.Changed())

    def on_line_list_clicked(self, event: LineList.Clicked) -> None:
        if event.index >= len(self._rows):
            return
        self._outline.select(event.index)
        if tree_cells.is_on_fold_marker(self._rows[event.index], event.x):
            self._outline.set_folded()
            self.post_message(self.Changed())
        elif event.is_double:
            self.post_message(self.Opened())

    def on_click(self, event: events.Click) -> None:
        if event.screen_y == self._titles.region.y and self._rows:
            x = event.screen_x - self._titles.region.x - 1
            self._outline.sort_by(self._column_layout.column_at(x).key)
            self.post_message(self.Changed())

    @property
    def _line_width(self) -> int:
        """The table spans the screen, so its rows can be right before its first layout."""
        return max(0, self.screen.size.width - self.styles.gutter.width - MARGINS_WIDTH)

    def _show_no_rows(self) -> None:
        query = self._outline.query
        self.list.show_lines([])
        self._titles.show([[(f" No agent matches {query!r}.", "dim")]] if query else [])

    def _choose_columns(self) -> None:
        """Choose again about once a second, or sooner while the first figures come in."""
        state = self._state
        width = self._line_width
        sort = self._outline.sort
        metered = state.totals.metered.bit_length()
        on_show = (len(self._rows), state.is_desk, len(state.waiting))
        inputs = (width, sort, on_show, int(state.now), state.view.loading, metered)
        if inputs != self._columns_chosen_for:
            self._columns_chosen_for = inputs
            wanted = state.runtime.config.columns
            # On a desk, a column such as a cache's time to live would come and go with each turn.
            kept = [column.key for column, _ in self._column_layout.columns if state.is_desk]
            self._column_layout = layout.choose(
                state.columns,
                self._rows,
                state.context,
                width,
                wanted,
                sort,
                is_desk=state.is_desk,
                kept=kept,
            )

    def _line(self, index: int) -> Line:
        row = self._rows[index]
        columns = [column for column, _ in self._column_layout.columns]
        ranks = self._outliers.ranks(row, columns)
        if index == self.list.cursor:
            # The cursor's background would replace the outlier's, and leave its ink unreadable.
            ranks = dict.fromkeys(ranks, Rank.LESSER)
        styles = {key: _OUTLIER_STYLES[rank] for key, rank in ranks.items()}
        return self._column_layout.row(row, self._state.context, styles)

    def _title_line(self) -> Line:
        """Return the titles, with the notes that fit in the room beside the first one."""
        titles = self._column_layout.titles(self._outline.sort, self._outline.descending)
        _, label_width = self._column_layout.columns[0]
        first = crop(titles, 0, len(plain(crop(titles, 0, label_width))))
        for note in self._notes():
            longer = joined([first, note], " ")
            # The title that follows starts with a gap, which a note may reach into.
            if width_of(longer) <= label_width + 1:
                first = longer
        return [(" ", ""), *first, *crop(titles, width_of(first), self._line_width)]

    def _notes(self) -> list[Line]:
        notes = []
        if self._state.context.own:
            notes.append([("own share", "accent bold")])
        if 0 < self.list.size.height < len(self._rows):
            notes.append([(f"{self.list.cursor + 1:,} of {len(self._rows):,}", "dim")])
        return notes
