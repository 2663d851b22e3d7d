"""The one scrolling list, for the tree, the calls, the lanes and long texts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from treetop.reports.lines import Line, fit, restyle
from treetop.ui.keys import bind
from treetop.ui.widgets.base import to_strip


class LineList(ScrollView, can_focus=True, inherit_bindings=False):
    """Shows any number of lines, and asks only for those that are in sight.

    It owns the cursor and the lines that were last drawn, and repaints only those that change.
    Without a cursor, the same keys scroll it.
    """

    ALLOW_SELECT = False
    BINDINGS = (
        bind("up", "move(-1)"),
        bind("down", "move(1)"),
        bind("page_up", "move_pages(-1)"),
        bind("page_down", "move_pages(1)"),
        bind("top"),
        bind("bottom"),
    )  # type: ignore[assignment]

    @dataclass
    class Highlighted(Message):
        """The user has moved the cursor."""

        index: int

    @dataclass
    class Clicked(Message):
        """The user has clicked a line, `x` cells from its start."""

        index: int
        x: int
        is_double: bool

    def __init__(self, *, has_cursor: bool = True, id: str | None = None) -> None:
        super().__init__(id=id)
        self.cursor = 0
        self._has_cursor = has_cursor
        self._count = 0
        self._line_at: Callable[[int], Line] = lambda index: []
        self._drawn: dict[int, Line] = {}

    @property
    def line_width(self) -> int:
        """The room for a line, beside the cursor's mark and the scrollbar."""
        return max(0, self.size.width - 2)

    def show(self, count: int, line_at: Callable[[int], Line], cursor: int | None = None) -> None:
        """Replace the content. `line_at` is called for an index whenever that line is drawn."""
        self._line_at = line_at
        if count != self._count:
            self._count = count
            self.virtual_size = Size(0, count)
        before = self.cursor
        self.cursor = self._clamped(before if cursor is None else cursor)
        if self.cursor != before:
            # The scroll range is known only after the layout that a new count asks for.
            self.call_after_refresh(self._scroll_to_cursor)
        self._repaint_changed_lines()

    def show_lines(self, lines: Sequence[Line]) -> None:
        """Replace the content with lines that are already worked out."""
        self.show(len(lines), lines.__getitem__)

    def move_to(self, index: int) -> None:
        """Move the cursor as the user would, or scroll if there is no cursor."""
        if not self._has_cursor:
            self.scroll_to(y=index, animate=False)
            return
        before = self.cursor
        self.cursor = self._clamped(index)
        self._scroll_to_cursor()
        for changed in (before, self.cursor):
            self._drawn.pop(changed, None)
            self.refresh_line(changed)
        self.post_message(self.Highlighted(self.cursor))

    def action_move(self, lines: int) -> None:
        self.move_to(lines + (self.cursor if self._has_cursor else self.scroll_offset.y))

    def action_move_pages(self, pages: int) -> None:
        self.action_move(pages * self.size.height)

    def action_top(self) -> None:
        self.move_to(0)

    def action_bottom(self) -> None:
        self.move_to(self._count)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is None or not self._has_cursor:
            return
        index = self.scroll_offset.y + offset.y
        if index < self._count:
            self.move_to(index)
            self.post_message(self.Clicked(index, offset.x - 1, is_double=event.chain > 1))

    def on_resize(self) -> None:
        self._drawn = {}
        if self._has_cursor:
            self._scroll_to_cursor()

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y
        if index not in self._drawn:
            self._drawn[index] = self._draw(index)
        return to_strip(self, self._drawn[index], self.size.width)

    def _draw(self, index: int) -> Line:
        if index >= self._count:
            return []
        line = fit(self._line_at(index), self.line_width)
        if self._has_cursor and index == self.cursor:
            return restyle([("▌", "accent"), *line, (" ", "")], "on_cursor")
        return [(" ", ""), *line]

    def _repaint_changed_lines(self) -> None:
        before = self._drawn
        top = self.scroll_offset.y
        self._drawn = {index: self._draw(index) for index in range(top, top + self.size.height)}
        for index, line in self._drawn.items():
            if line != before.get(index):
                self.refresh_line(index)

    def _clamped(self, index: int) -> int:
        return max(0, min(index, self._count - 1))

    def _scroll_to_cursor(self) -> None:
        self.scroll_to_region(Region(0, self.cursor, 1, 1), animate=False, immediate=True)
