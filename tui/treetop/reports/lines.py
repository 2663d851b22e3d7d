"""Styled text, measured in terminal cells. It is never parsed, so text from logs stays text.

A style is a list of words: a theme's colour, `on_` and a colour, or `bold`. Commands print the text alone.
"""

import locale
import os
import sys
import textwrap
from collections.abc import Iterable, Sequence
from datetime import datetime

from rich.cells import cell_len, set_cell_size

Span = tuple[str, str]
Line = list[Span]

_ASCII = str.maketrans(
    "–≥…·×→←↑↓▸▾├└│─╭╮╰╯▲✖●◆✓○▁▂▃▄▅▆▇█░▒━┃▌▏", "->..x><^v>v|`|-++++!X**+o__.-==##.+=||:"
)


def width_of(line: Iterable[Span]) -> int:
    return sum(len(text) if text.isascii() else cell_len(text) for text, _ in line)


def plain(line: Iterable[Span]) -> str:
    return "".join(text for text, _ in line).rstrip()


def crop(line: Iterable[Span], start: int, end: int) -> Line:
    """The cells from `start` up to `end`. Half of a wide character becomes a space."""
    cropped, at = [], 0
    for text, style in line:
        if at >= end:
            break
        after = at + cell_len(text)
        if after > end:
            text = set_cell_size(text, end - at)
        if after > start:
            kept = min(after, end) - start
            while at < start and cell_len(text) > kept:
                text = text[1:]
            cropped.append((" " * (kept - cell_len(text)) + text if at < start else text, style))
        at = after
    return cropped


def fit(line: Line, width: int, *, right: bool = False) -> Line:
    """Padded, or cut with an ellipsis, to exactly this width."""
    spare = width - width_of(line)
    if spare < 0:
        cut = crop(line, 0, width - 1)
        return [*cut, ("…", cut[-1][1] if cut else "")] if width > 0 else []
    if not spare:
        return line
    return [(" " * spare, ""), *line] if right else [*line, (" " * spare, "")]


def spread(left: Line, right: Line, width: int) -> Line:
    """One at each end. The left gives way."""
    return fit([*fit(left, width - width_of(right)), *right], width)


def restyle(line: Iterable[Span], extra: str) -> Line:
    return [(text, f"{style} {extra}") for text, style in line]


def joined(parts: Iterable[Line], separator: str = "  ") -> Line:
    line: Line = []
    for part in filter(None, parts):
        line += [(separator, "faint"), *part] if line else part
    return line


def wrapped(text: str, width: int, style: str = "", indent: str = "") -> list[Line]:
    if cell_len(text) > len(
        text
    ):  # textwrap counts characters, and these take up to two cells each
        width = max(1, width * len(text) // cell_len(text))
    return [
        [(row, style)]
        for row in textwrap.wrap(
            text, max(width, 8), subsequent_indent=indent, break_on_hyphens=False
        )
    ]


def table(
    titles: Sequence[str],
    rows: Sequence[Sequence[Line]],
    *,
    left: int = 1,
    width: int | None = None,
) -> list[Line]:
    """The first `left` columns are text, the rest figures. Columns that do not fit are left out, last first."""
    cells = [[[(title, "dim bold")] for title in titles], *rows]
    widths = [max(width_of(row[index]) for row in cells) for index in range(len(titles))]
    if width is not None:
        widths[:left] = [min(each, max(16, width // (left + 1))) for each in widths[:left]]
        while len(widths) > left + 1 and sum(widths) + 2 * (len(widths) - 1) > width:
            widths.pop()
    return [
        joined(
            fit(cell, size, right=index >= left)
            for index, (cell, size) in enumerate(zip(row, widths, strict=False))
        )
        for row in cells
    ]


def to_ascii(text: str) -> str:
    """The same cells in ASCII."""
    text = text.translate(_ASCII)
    return (
        text
        if text.isascii()
        else "".join(char if char.isascii() else "?" * cell_len(char) for char in text)
    )


def locale_is_utf8() -> bool:
    # Python turns the C locale into C.UTF-8 by itself, which says nothing about the terminal.
    if (
        sys.flags.utf8_mode
        and os.environ.get("LC_CTYPE") == "C.UTF-8"
        and "LC_ALL" not in os.environ
    ):
        return "utf" in os.environ.get("LANG", "").lower()
    named = os.environ.get("LC_ALL") or os.environ.get("LC_CTYPE") or os.environ.get("LANG") or ""
    return "utf" in f"{named} {locale.getencoding()}".lower()


def local_time(at: float, pattern: str = "%H:%M:%S") -> str:
    """The one place where times leave UTC."""
    return datetime.fromtimestamp(at).strftime(pattern)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
