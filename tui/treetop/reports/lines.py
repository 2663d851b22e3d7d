"""Lines of styled text, measured in terminal cells.

A line is a list of spans, and a span is some text with its style. The text is never parsed as
markup, so text from logs stays text. A style is a string of words, each of which is a theme's
colour, `on_` and a colour, `fade` and a percentage, or `bold`. Commands print the text alone.
"""

import locale
import os
import re
import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import lru_cache

from rich.cells import cell_len, set_cell_size, split_graphemes

from treetop.api import printable

Span = tuple[str, str]
Line = list[Span]

_COLUMN_GAP = "  "
_MIN_TEXT_COLUMN_WIDTH = 16
_MIN_WRAP_WIDTH = 8
_STAND_INS = dict(
    zip(
        "–—−≥≤≈±…·•×›‹»«‘’“”▸▾├└▲✖✗✕●◆✓✔○▁▂▃▄▅▆▇█░▒▓━▏▔⏎🔎⚠\N{NO-BREAK SPACE}",
        "---><~+..*x><><''\"\">v|`!Xxx**++o__.-==##.+#=:-<>! ",
        strict=True,
    )
)
# Any other arrow, line, block or shape goes by the first of these that its Unicode name matches.
_STAND_INS_BY_NAME = (
    (r"^BOX DRAWINGS .* AND ", "+"),
    (r"^BOX DRAWINGS .*(HORIZONTAL|LEFT|RIGHT)", "-"),
    (r"^BOX DRAWINGS ", "|"),
    (r"^(LEFT|RIGHT) .*BLOCK$", "|"),
    (r"^(UPPER|LOWER) .*BLOCK$", "-"),
    (r"^QUADRANT ", "#"),
    (r"^BRAILLE PATTERN BLANK", " "),
    (r"^BRAILLE ", ":"),
    (r"RIGHTWARDS|RIGHT-POINTING|EAST ARROW", ">"),
    (r"LEFTWARDS|LEFT-POINTING|WEST ARROW", "<"),
    (r"UPWARDS|UP-POINTING", "^"),
    (r"DOWNWARDS|DOWN-POINTING", "v"),
    (r"\bARROW\b", "-"),
    (r"^(WHITE|DOTTED) (CIRCLE|DIAMOND)", "o"),
    (r"\b(SQUARE|RECTANGLE|PARALLELOGRAM)$", "#"),
    (r"\b(CIRCLE|DIAMOND|TRIANGLE|STAR|BULLET)\b", "*"),
)


def width_of(line: Iterable[Span]) -> int:
    """Return the number of terminal cells that a line takes."""
    return sum(len(text) if text.isascii() else cell_len(text) for text, _ in line)


def plain(line: Iterable[Span]) -> str:
    """Return a line's text without its styles, and with nothing that a terminal would act on.

    Every line that a command prints passes through here, whatever its text came from.
    """
    text = "".join(text for text, _ in line).rstrip()
    unindented = text.lstrip(" ")
    return " " * (len(text) - len(unindented)) + printable(unindented)


def crop(line: Iterable[Span], start: int, end: int) -> Line:
    """Return the cells from `start` up to `end`. Half of a wide character becomes a space."""
    cropped: Line = []
    span_start = 0
    for text, style in line:
        if span_start >= end:
            break
        span_end = span_start + cell_len(text)
        if span_end > end:
            text = set_cell_size(text, end - span_start)
        if span_end > start:
            if span_start < start:
                text = _last_cells(text, min(span_end, end) - start)
            cropped.append((text, style))
        span_start = span_end
    return cropped


def _last_cells(text: str, count: int) -> str:
    while cell_len(text) > count:
        text = text[1:]
    return " " * (count - cell_len(text)) + text


def fit(line: Line, width: int, *, right: bool = False) -> Line:
    """Pad a line, or cut it with an ellipsis, to exactly this width. `right` aligns it right."""
    spare = width - width_of(line)
    if spare == 0:
        return line
    if spare < 0:
        return _cut(line, width)
    padding = (" " * spare, "")
    return [padding, *line] if right else [*line, padding]


def _cut(line: Line, width: int) -> Line:
    if width <= 0:
        return []
    kept = crop(line, 0, width - 1)
    if not kept:
        return [("…", "")]
    _, last_style = kept[-1]
    return [*kept, ("…", last_style)]


def spread(left: Line, right: Line, width: int) -> Line:
    """Put one part at each end of a line. If they do not fit, the left one is cut."""
    return fit([*fit(left, width - width_of(right)), *right], width)


def restyle(line: Iterable[Span], extra: str) -> Line:
    """Add style words to every span."""
    return [(text, f"{style} {extra}") for text, style in line]


def joined(parts: Iterable[Line], separator: str = "  ") -> Line:
    """Join the parts that are not empty, with a faint separator between them."""
    line: Line = []
    for part in parts:
        if line and part:
            line.append((separator, "faint"))
        line += part
    return line


def wrapped(text: str, width: int, style: str = "", indent: str = "") -> list[Line]:
    """Make text printable, and break it into lines. `indent` starts each line but the first."""
    text = printable(text)
    if cell_len(text) > len(text):
        # textwrap counts characters, and some of these take two cells.
        width = width * len(text) // cell_len(text)
    rows = textwrap.wrap(
        text, max(width, _MIN_WRAP_WIDTH), subsequent_indent=indent, break_on_hyphens=False
    )
    return [[(row, style)] for row in rows]


def table(
    titles: Sequence[str],
    rows: Sequence[Sequence[Line]],
    *,
    left: int = 1,
    width: int | None = None,
) -> list[Line]:
    """Align rows of cells under their titles.

    The first `left` columns hold text and are aligned left; the rest hold figures. If the table
    is wider than `width`, long text is cut and columns of figures are left out, the last first.
    """
    heading: list[Line] = [[(title, "dim bold")] for title in titles]
    all_rows = [heading, *rows]
    widths = [max(width_of(row[index]) for row in all_rows) for index in range(len(titles))]
    if width is not None:
        widths = _narrowed(widths, left, width)
    lines = []
    for row in all_rows:
        aligned = [fit(row[index], size, right=index >= left) for index, size in enumerate(widths)]
        lines.append(joined(aligned, _COLUMN_GAP))
    return lines


def _narrowed(widths: list[int], text_columns: int, table_width: int) -> list[int]:
    """Return the widths of the columns that fit. One column of figures always stays."""
    text_limit = max(_MIN_TEXT_COLUMN_WIDTH, table_width // (text_columns + 1))
    kept = [min(width, text_limit) for width in widths[:text_columns]] + widths[text_columns:]
    while len(kept) > text_columns + 1:
        gaps = len(_COLUMN_GAP) * (len(kept) - 1)
        if sum(kept) + gaps <= table_width:
            break
        kept.pop()
    return kept


def to_ascii(text: str) -> str:
    """Return text of the same width in ASCII. A character with no stand-in becomes `?`."""
    if text.isascii():
        return text
    if "\n" in text:
        # A newline has no width, so it would be lost as a part of the character before it.
        return "\n".join(map(to_ascii, text.split("\n")))
    graphemes, _ = split_graphemes(text)
    return "".join(_stand_in(text[start], width) for start, _, width in graphemes)


@lru_cache(maxsize=1024)
def _stand_in(char: str, width: int) -> str:
    if char.isascii():
        return char.ljust(width)
    if char in _STAND_INS:
        return _STAND_INS[char].ljust(width)
    name = unicodedata.name(char, "")
    for pattern, stand_in in _STAND_INS_BY_NAME:
        if re.search(pattern, name):
            return stand_in * width
    return "?" * width


def locale_is_utf8() -> bool:
    """Tell whether the user's locale says that the terminal can show more than ASCII."""
    env = os.environ
    # Python turns the C locale into C.UTF-8 by itself, which says nothing about the terminal.
    if sys.flags.utf8_mode and env.get("LC_CTYPE") == "C.UTF-8" and "LC_ALL" not in env:
        return "utf" in env.get("LANG", "").lower()
    name = env.get("LC_ALL") or env.get("LC_CTYPE") or env.get("LANG") or ""
    return "utf" in name.lower() or "utf" in locale.getencoding().lower()


def local_time(at: float, pattern: str = "%H:%M:%S") -> str:
    """Format epoch seconds in the local time zone. Everywhere else, times are in UTC."""
    return datetime.fromtimestamp(at).strftime(pattern)
