"""Lays out sections of text under headings, side by side where there is room."""

from collections.abc import Sequence
from itertools import zip_longest

from treetop.reports.lines import Line, fit, joined, width_of

_GAP = "    "


def heading(title: str, width: int, note: str = "") -> Line:
    """Return a title, with a rule that runs to the end of the line."""
    line = [(f"{title} ", "accent bold")]
    if note:
        line.append((f"{note} ", "dim"))
    return [*line, ("─" * (width - width_of(line)), "faint")]


def divide(width: int, least_width: int, most: int) -> tuple[int, int]:
    """Return how many columns fit in a width, up to `most`, and how wide each of them is."""
    count = (width + len(_GAP)) // (least_width + len(_GAP))
    count = max(1, min(count, most))
    return count, (width - len(_GAP) * (count - 1)) // count


def side_by_side(columns: Sequence[Sequence[Line]], column_width: int) -> list[Line]:
    """Put columns of lines next to each other."""
    rows = zip_longest(*columns)
    return [joined((fit(line or [], column_width) for line in row), _GAP) for row in rows]


def grid(sections: Sequence[Sequence[Line]], count: int, column_width: int) -> list[Line]:
    """Put the sections in rows of `count`, each of which is followed by a blank line."""
    lines: list[Line] = []
    for start in range(0, len(sections), count):
        lines += [*side_by_side(sections[start : start + count], column_width), []]
    return lines
