"""The keys, the marks and the columns."""

from collections.abc import Sequence
from functools import lru_cache
from math import ceil

from rich.cells import cell_len

from treetop.reports import sections
from treetop.reports.columns import WIDE_FORMS
from treetop.reports.lines import Line, fit, wrapped
from treetop.ui.keys import key_help
from treetop.ui.screens.page import PageScreen
from treetop.ui.widgets.base import app_of

Entries = tuple[tuple[str, str], ...]
"""Terms, each with what it means."""

_KEY_ENTRY_WIDTH = 36
_COLUMN_ENTRY_WIDTH = 56
_MOST_ABREAST = 3
_LEAST_TERM_WIDTH = 7
_MARKS = (
    ("~", "an estimate"),
    ("≥", "a lower bound"),
    ("–", "unknown, which is not zero"),
    ("!", "it needs you"),
    ("?", "a prompt that is only a guess"),
    ("▲", "an alert"),
    ("●", "a notice"),
    ("✖", "cut off, or died in a turn"),
)
_MOUSE = (
    ("click", "a row, fold, title or tab"),
    ("double", "open the agent"),
    ("wheel", "scroll"),
)


class HelpScreen(PageScreen):
    """Lists the keys that are in force, with those of plugins, and explains what is on screen."""

    def page_lines(self, width: int) -> Sequence[Line]:
        keys = tuple((keys or "no key", does) for keys, does in key_help(app_of(self)))
        columns = [column for column in self.state.columns.values() if column.key not in WIDE_FORMS]
        meanings = tuple((column.title.strip(), column.description) for column in columns)
        return _help_lines(keys, meanings, width)


@lru_cache(maxsize=1)
def _help_lines(keys: Entries, columns: Entries, width: int) -> list[Line]:
    return [
        *_section("Keys", keys, _KEY_ENTRY_WIDTH, width),
        *_section("Marks", _MARKS, _KEY_ENTRY_WIDTH, width),
        *_section("Mouse", _MOUSE, _KEY_ENTRY_WIDTH, width),
        *_section("Columns", columns, _COLUMN_ENTRY_WIDTH, width),
    ]


def _section(title: str, entries: Entries, least_width: int, width: int) -> list[Line]:
    """Return a heading, and the entries running down as many columns as fit."""
    count, column_width = sections.divide(width, least_width, _MOST_ABREAST)
    each = ceil(len(entries) / count)
    columns = [
        _entry_lines(entries[start : start + each], column_width)
        for start in range(0, len(entries), each)
    ]
    return [sections.heading(title, width), *sections.side_by_side(columns, column_width), []]


def _entry_lines(entries: Entries, width: int) -> list[Line]:
    term_width = max(_LEAST_TERM_WIDTH, *(cell_len(term) for term, _ in entries))
    lines = []
    for term, meaning in entries:
        first, *rest = wrapped(meaning, width - term_width - 2) or [[]]
        lines.append([*fit([(term, "bold")], term_width, right=True), ("  ", ""), *first])
        lines += [[(" " * (term_width + 2), ""), *line] for line in rest]
    return lines
