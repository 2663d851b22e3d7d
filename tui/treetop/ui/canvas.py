"""The Line API widget that everything is drawn on.

Textual paints it whole, and changes go out as patches.
"""

from rich.console import COLOR_SYSTEMS
from rich.segment import Segment
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from treetop.reports.lines import Line, fit, to_ascii
from treetop.ui import terminal
from treetop.ui.patches import patch
from treetop.ui.themes import Theme


class Canvas(Widget):
    ALLOW_SELECT = False

    def __init__(self, theme: Theme, ascii_only: bool) -> None:
        super().__init__()
        self._theme, self._ascii_only = theme, ascii_only
        self._lines: list[Line] = []

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self.refresh()

    def show(self, lines: list[Line], *, whole: bool = False) -> None:
        if self._ascii_only:
            lines = [[(to_ascii(text), style) for text, style in line] for line in lines]
        before, self._lines = self._lines, lines
        if whole or len(before) != len(lines):
            self.refresh()
        elif before != lines:
            colors = COLOR_SYSTEMS[self.app.console.color_system or "standard"]
            terminal.write(self.app, patch(before, lines, self._theme.style, colors))

    def render_lines(self, crop: Region) -> list[Strip]:
        """Without Textual's cache, which knows nothing of the patches."""
        return [self.render_line(y).crop(crop.x, crop.right) for y in crop.line_range]

    def render_line(self, y: int) -> Strip:
        line = fit(self._lines[y] if y < len(self._lines) else [], self.size.width)
        return Strip(
            [Segment(text, self._theme.style(words)) for text, words in line], self.size.width
        ).simplify()
