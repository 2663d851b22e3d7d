"""The Line API widget that everything is drawn on. It repaints only the cells that changed."""

from collections.abc import Iterator

from rich.cells import cell_len
from rich.segment import Segment
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from treetop.reports.lines import Line, fit, to_ascii
from treetop.ui.themes import Theme

# Moving the cursor costs about as many bytes as this many unchanged cells.
_WORTH_SKIPPING = 6


class Canvas(Widget):
    ALLOW_SELECT = False

    def __init__(self, theme: Theme, ascii_only: bool) -> None:
        super().__init__()
        self._theme, self._ascii_only = theme, ascii_only
        self.lines: list[Line] = []

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self.refresh()

    def show(self, lines: list[Line]) -> None:
        before, self.lines = self.lines, lines
        if len(before) != len(lines):
            self.refresh()
            return
        changed = (y for y, line in enumerate(lines) if line != before[y])
        regions = [Region(x, y, end - x, 1) for y in changed for x, end in changed_cells(before[y], lines[y])]
        if regions:
            self.refresh(*regions)

    def render_line(self, y: int) -> Strip:
        width, style = self.size.width, self._theme.style
        line = fit(self.lines[y] if y < len(self.lines) else [], width)
        segments: list[Segment] = []
        for text, words in line:
            text = to_ascii(text) if self._ascii_only else text
            wanted, last = style(words), segments[-1].style if segments else None
            # Spaces look the same in any ink, and each change of style costs forty bytes.
            same = last is not None and (
                last == wanted
                or (not text.strip() and (last.bgcolor, last.reverse) == (wanted.bgcolor, wanted.reverse))
            )
            if same:
                segments[-1] = Segment(segments[-1].text + text, last)
            elif text:
                segments.append(Segment(text, wanted))
        return Strip(segments, width)


def changed_cells(before: Line, after: Line) -> Iterator[tuple[int, int]]:
    """The stretches, from and up to, in which two lines differ."""
    old, new = _cells(before), _cells(after)
    if old is None or new is None or len(old) != len(new):
        yield 0, max(sum(cell_len(text) for text, _ in line) for line in (before, after))
        return
    start = end = -1
    for x, (was, is_now) in enumerate(zip(old, new, strict=True)):
        if was != is_now:
            if start >= 0 and x - end > _WORTH_SKIPPING:
                yield start, end
                start = -1
            start, end = x if start < 0 else start, x + 1
    if start >= 0:
        yield start, end


def _cells(line: Line) -> list[tuple[str, str]] | None:
    """None for a line with wide or combining characters, which must not be cut in two."""
    if any(not text.isascii() and (cell_len(text) != len(text) or max(text) > "\u27ff") for text, _ in line):
        return None
    return [(char, style if char != " " or "on_" in style else "") for text, style in line for char in text]
