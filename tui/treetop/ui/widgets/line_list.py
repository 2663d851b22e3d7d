"""The one scrolling list, for the tree, the calls, the lanes and long texts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from textual import events
from textual.geometry import Region, Size, clamp
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from treetop.reports.lines import Line, fit, restyle
from treetop.ui.keys import bind
from treetop.ui.widgets.base import app_of, to_strip

WHEEL_LINES = 3
# The cursor's mark is on the left of a line, and the scrollbar on its right.
MARGINS_WIDTH = 2


class _Drawn(NamedTuple):
    """A line as its owner gave it, the strip that shows it, and all else that went into that."""

    line: Line
    strip: Strip
    look: tuple[object, ...]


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
        self._drawn: dict[int, _Drawn] = {}

    @property
    def line_width(self) -> int:
        """The room for a line, beside the cursor's mark and the scrollbar."""
        return max(0, self.size.width - MARGINS_WIDTH)

    def show(self, count: int, line_at: Callable[[int], Line], cursor: int | None = None) -> None:
        """Replace the content. `line_at` is called for an index whenever that line is drawn."""
        self._line_at = line_at
        if count != self._count:
            self._count = count
            self.virtual_size = Size(0, count)
            self.scroll_to(y=self.scroll_y, animate=False, force=True)  # Stay within the lines.
        before = self.cursor
        self.cursor = self._clamped(before if cursor is None else cursor)
        if self.cursor != before:
            self._scroll_to_cursor()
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
        for changed in {before, self.cursor}:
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

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._turn_wheel(event, WHEEL_LINES)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._turn_wheel(event, -WHEEL_LINES)

    def _turn_wheel(self, event: events.MouseEvent, lines: int) -> None:
        """The wheel moves the cursor, so that the line that keys act on stays in sight."""
        event.prevent_default()
        event.stop()
        self.action_move(lines)

    def on_unmount(self) -> None:
        """Let go of what the lines are made from, since a closed screen is not freed at once."""
        self._line_at = lambda index: []

    def on_resize(self) -> None:
        if self._has_cursor:
            self._scroll_to_cursor()

    def watch_show_vertical_scrollbar(self, is_shown: bool) -> None:
        # Textual does not move a hidden scrollbar.
        if is_shown:
            self.vertical_scrollbar.position = self.scroll_y

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y
        known = self._drawn.get(index)
        line = self._line(index) if known is None else known.line
        self._drawn[index] = self._draw(index, line, self.size.width)
        return self._drawn[index].strip

    def _line(self, index: int) -> Line:
        return self._line_at(index) if index < self._count else []

    def _draw(self, index: int, line: Line, width: int) -> _Drawn:
        """Return a line in colour. If it looks as it did, this is the same object as before."""
        is_selected = self._has_cursor and index == self.cursor and index < self._count
        look = (is_selected, width, app_of(self).theme_set.current)
        known = self._drawn.get(index)
        if known is not None and known.look == look and known.line == line:
            return known
        fitted = fit(line, max(0, width - MARGINS_WIDTH))
        if is_selected:
            marked = restyle([("▌", "accent"), *fitted, (" ", "")], "on_cursor")
        else:
            marked = [(" ", ""), *fitted]
        return _Drawn(line, to_strip(self, marked, width), look)

    def _repaint_changed_lines(self) -> None:
        top = self.scroll_offset.y
        width, height = self.size
        in_sight = {}
        changed = []
        for index in range(top, top + height):
            in_sight[index] = self._draw(index, self._line(index), width)
            if in_sight[index] is not self._drawn.get(index):
                changed.append(Region(0, index - top, width, 1))
        self._drawn = in_sight
        if changed:
            self.refresh(*changed)

    def _clamped(self, index: int) -> int:
        return max(0, min(index, self._count - 1))

    def _scroll_to_cursor(self) -> None:
        height = self.size.height
        if height:
            top = clamp(self.scroll_offset.y, self.cursor - height + 1, self.cursor)
            # Without `force`, a list that has just grown would wait for its scrollbar.
            self.scroll_to(y=top, animate=False, force=True)
