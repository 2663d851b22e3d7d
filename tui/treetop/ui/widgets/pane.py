"""A few lines of figures that do not scroll."""

from collections.abc import Sequence
from itertools import zip_longest

from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from treetop.reports.lines import Line
from treetop.ui.widgets.base import app_of, to_content, to_strip


class Pane(Widget):
    """Shows the lines that it is given, and repaints only those that have changed.

    The class `boxed` gives it a border. With `height: auto`, it is as tall as its lines.
    """

    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._lines: Sequence[Line] = ()
        self._measured_height = 0
        self._titles: tuple[object, ...] = ()

    def show(self, lines: Sequence[Line]) -> None:
        """Replace the lines."""
        before = self._lines
        self._lines = list(lines)
        height = self.styles.height
        if len(lines) != len(before) and height is not None and height.is_auto:
            self.refresh(layout=True)
            self.call_after_refresh(self._check_height)
            return
        width = self.size.width
        for y, (old, new) in enumerate(zip_longest(before, lines)):
            if old != new:
                self.refresh(Region(0, y, width, 1))

    def _check_height(self) -> None:
        """Textual keeps a stale height if the lines change again while a layout is pending."""
        if self._measured_height != len(self._lines):
            self.refresh(layout=True)

    def set_titles(self, title: Line, note: Line | None = None) -> None:
        """Set the texts in the border. That repaints the whole pane, so equal ones are skipped."""
        titles = (title, note or [], app_of(self).theme_set.current)
        if titles != self._titles:
            self._titles = titles
            self.border_title = to_content(self, title)
            self.border_subtitle = to_content(self, note or [])

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._measured_height = len(self._lines)
        return self._measured_height

    def render_line(self, y: int) -> Strip:
        line = self._lines[y] if y < len(self._lines) else []
        return to_strip(self, line, self.size.width)
