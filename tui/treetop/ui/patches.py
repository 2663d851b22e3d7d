"""The escape sequences that turn one frame into the next.

Textual sends a changed line again from its first column, with every style in full, which takes
several times the bytes.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from rich.cells import cell_len
from rich.color import ColorSystem
from rich.style import Style

from treetop.reports.lines import Line, Span, crop, width_of

# Moving the cursor costs about as many bytes as this many unchanged cells.
_WORTH_SKIPPING = 6


class _Pen(NamedTuple):
    """A style as the parameters of its escape sequence."""

    attributes: str = ""
    ink: str = "39"
    paper: str = "49"


def patch(
    before: Sequence[Line],
    after: Sequence[Line],
    style: Callable[[str], Style],
    colors: ColorSystem,
) -> str:
    pieces, pen = [], _Pen()
    for y, (old, new) in enumerate(zip(before, after, strict=True)):
        for start, end in _changed_cells(old, new) if old != new else ():
            pieces.append(f"\x1b[{y + 1};{start + 1}H")
            for text, words in crop(new, start, end):
                wanted = _pen(style(words), colors)
                # Spaces look the same in any ink.
                if (
                    text.strip()
                    or wanted.paper != pen.paper
                    or "7" in wanted.attributes + pen.attributes
                ):
                    pieces.append(_change(pen, wanted))
                    pen = wanted
                pieces.append(text)
    return "".join(pieces) + _change(pen, _Pen())


@lru_cache(maxsize=1024)
def _pen(style: Style, colors: ColorSystem) -> _Pen:
    return _Pen(
        ";".join(
            code
            for code, is_on in (("1", style.bold), ("2", style.dim), ("7", style.reverse))
            if is_on
        ),
        ";".join(style.color.downgrade(colors).get_ansi_codes()) if style.color else "39",
        ";".join(style.bgcolor.downgrade(colors).get_ansi_codes(foreground=False))
        if style.bgcolor
        else "49",
    )


def _change(old: _Pen, new: _Pen) -> str:
    codes = ["22;27"] * (bool(old.attributes) and old.attributes != new.attributes)
    codes += [wanted for had, wanted in zip(old, new, strict=True) if wanted and wanted != had]
    return f"\x1b[{';'.join(codes)}m" if codes else ""


def _changed_cells(before: Line, after: Line) -> Iterator[tuple[int, int]]:
    """The stretches, from and up to, in which two lines differ."""
    old, new = _cells(before), _cells(after)
    if old is None or new is None or len(old) != len(new):
        yield 0, width_of(after)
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


def _cells(line: Line) -> list[Span] | None:
    """None for a line with wide or combining characters, which must not be cut in two."""
    if any(
        not text.isascii() and (cell_len(text) != len(text) or max(text) > "\u27ff")
        for text, _ in line
    ):
        return None
    return [
        (char, style if char != " " or "on_" in style else "")
        for text, style in line
        for char in text
    ]
