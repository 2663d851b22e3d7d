"""A model of the terminal's cells, which turns Textual's output into the few bytes that differ.

Textual sends a changed line again from its first column, with every style in full, which takes
about seven times the bytes.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from rich.cells import get_character_cell_size, split_graphemes

_MOVE = re.compile(r"\x1b\[(\d+);(\d+)H")
_STYLE = re.compile(r"\x1b\[([\d;]*)m")
_HYPERLINK = re.compile(r"\x1b\]8;.*?\x1b\\")
_COLOUR = re.compile(r"(?<!\d)([34]8;5;\d+|[34]8;2;\d+;\d+;\d+|[349]\d|10\d)(?!\d)")
# Underline, reverse, strike, double underline and overline show even on a space.
_SHOWN_ON_A_SPACE = frozenset({"4", "7", "9", "21", "53"})


class _Pen(NamedTuple):
    """A style, as the parameters of its escape sequence. An empty `ink` means that any will do."""

    attributes: str = ""
    ink: str = "39"
    paper: str = "49"


class _Cell(NamedTuple):
    """One place on the screen. The right half of a wide character has an empty `glyph`."""

    glyph: str
    pen: _Pen
    is_wide: bool = False


# A cell that Textual has not painted, or whose content on the terminal is not known.
_UNKNOWN = _Cell("", _Pen(ink="", paper=""))


def is_frame(output: str) -> bool:
    """Tell a frame of Textual's from its other output, such as a bell or a change of mode."""
    return _MOVE.match(output) is not None


class Grid:
    """Owns what the terminal shows and what it should show. Only the screen's thread calls it."""

    def __init__(self, width: int, height: int) -> None:
        self._width = width
        self._shown = [[_UNKNOWN] * width for _ in range(height)]
        self._wanted = [[_UNKNOWN] * width for _ in range(height)]
        self._painted_rows: set[int] = set()
        self._cursor = (0, 0)

    def paint(self, frame: str) -> None:
        """Take in a frame, which is a series of cursor moves, each followed by styled text."""
        parts = _MOVE.split(_HYPERLINK.sub("", frame))
        for row, column, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            self._cursor = (int(column) - 1, int(row) - 1)
            self._put(*self._cursor, _parse(text.rstrip("\n")))

    def take_changes(self) -> str:
        """Return the output that brings the terminal up to date, and count it as sent."""
        patch = _Patch()
        for y in sorted(self._painted_rows):
            wanted = self._wanted[y]
            if wanted == self._shown[y]:
                continue
            for x, (old, new) in enumerate(zip(self._shown[y], wanted, strict=True)):
                if old != new and new.glyph:
                    patch.draw(x, y, new)
            self._shown[y] = wanted.copy()
        self._painted_rows.clear()
        return patch.finish(*self._cursor)

    def _put(self, x: int, y: int, cells: list[_Cell]) -> None:
        # Just after a resize, a frame may still have the old size.
        if not cells or y >= len(self._wanted) or x >= self._width:
            return
        row = self._wanted[y]
        end = min(x + len(cells), self._width)
        # A terminal blanks the remaining half of a wide character that is partly overwritten.
        if x > 0 and row[x - 1].is_wide:
            row[x - 1] = _cell(" ", row[x - 1].pen)
        if end < self._width and row[end - 1].is_wide:
            row[end] = _cell(" ", row[end].pen)
        row[x:end] = cells[: end - x]
        self._painted_rows.add(y)


class _Patch:
    """Collects the output for some cells, and follows the cursor and the pen as it goes."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._pen = _Pen()
        self._x = 0
        self._y: int | None = None

    def draw(self, x: int, y: int, cell: _Cell) -> None:
        """Add a cell that lies to the right of the last one, or below it."""
        if y != self._y:
            self._pieces.append(_move_to(x, y))
        elif x != self._x:
            self._pieces.append(f"\x1b[{x - self._x}C")
        if cell.pen != self._pen:
            sequence, self._pen = _change_pen(self._pen, cell.pen)
            self._pieces.append(sequence)
        self._x = x + 1
        self._y = y
        if cell.is_wide or len(cell.glyph) > 1:
            self._draw_of_uncertain_width(cell)
        else:
            self._pieces.append(cell.glyph)

    def _draw_of_uncertain_width(self, cell: _Cell) -> None:
        """Terminals disagree about the width of emoji, which must not shift the rest of a row."""
        if cell.is_wide and not cell.glyph.isalpha():
            self._pieces.append("\x1b[2X")  # This erases both of its cells.
        self._pieces.append(cell.glyph)
        self._y = None

    def finish(self, x: int, y: int) -> str:
        """Return the output, which leaves the cursor where an input method should open."""
        if not self._pieces:
            return ""
        return "".join(self._pieces) + "\x1b[0m" + _move_to(x, y)


def _move_to(x: int, y: int) -> str:
    return f"\x1b[{y + 1};{x + 1}H"


@lru_cache(maxsize=1024)
def _change_pen(old: _Pen, new: _Pen) -> tuple[str, _Pen]:
    """Return a short sequence after which the terminal draws like `new`, and the pen it leaves."""
    codes = []
    if old.attributes and old.attributes != new.attributes:
        codes.append("0")
        old = _Pen()
    if not new.ink:
        new = new._replace(ink=old.ink)
    codes += [wanted for had, wanted in zip(old, new, strict=True) if wanted != had]
    return (f"\x1b[{';'.join(codes)}m" if codes else ""), new


def _parse(styled_text: str) -> list[_Cell]:
    """Return the cells of some text, in which each escape sequence gives a style in full."""
    cells: list[_Cell] = []
    parts = ["", *_STYLE.split(styled_text)]
    for parameters, text in zip(parts[::2], parts[1::2], strict=True):
        if not text:
            continue
        marks, run = _run(parameters, text)
        if marks and cells:
            last = -1 if cells[-1].glyph else -2
            cells[last] = cells[last]._replace(glyph=cells[last].glyph + marks)
        cells += run
    return cells


@lru_cache(maxsize=1024)
def _run(parameters: str, text: str) -> tuple[str, tuple[_Cell, ...]]:
    """Return the combining marks that a text starts with, and the cells of the rest of it."""
    pen = _pen(parameters)
    glyphs = set(text)
    if text.isascii() or all(get_character_cell_size(glyph) == 1 for glyph in glyphs):
        cell_of = {glyph: _cell(glyph, pen) for glyph in glyphs}
        return "", tuple(map(cell_of.__getitem__, text))
    marks = ""
    cells = []
    for start, end, width in split_graphemes(text)[0]:
        if width == 0:
            marks += text[start:end]
        elif width == 1:
            cells.append(_cell(text[start:end], pen))
        else:
            cells += [_Cell(text[start:end], pen, is_wide=True), _Cell("", pen)]
    return marks, tuple(cells)


@lru_cache(maxsize=4096)
def _cell(glyph: str, pen: _Pen) -> _Cell:
    """Equal cells are mostly one object, which saves memory and makes rows quick to compare."""
    if glyph == " " and _SHOWN_ON_A_SPACE.isdisjoint(pen.attributes.split(";")):
        pen = _Pen(ink="", paper=pen.paper)
    return _Cell(glyph, pen)


@lru_cache(maxsize=1024)
def _pen(parameters: str) -> _Pen:
    attributes = _COLOUR.sub("", parameters).split(";")
    pen = _Pen(";".join(code for code in attributes if code not in ("", "0")))
    for colour in _COLOUR.findall(parameters):
        if colour.startswith(("3", "9")):
            pen = pen._replace(ink=colour)
        else:
            pen = pen._replace(paper=colour)
    return pen
