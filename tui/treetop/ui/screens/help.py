"""The keys, the marks and the columns."""

from treetop.reports.lines import Line, fit, joined
from treetop.ui.keys import ACTIONS
from treetop.ui.screens.base import TextScreen

_ENTRY_WIDTH = 38
_MARKS = (
    ("~", "estimate"),
    ("≥", "lower bound"),
    ("–", "unknown"),
    ("▲", "alert"),
    ("✖", "cut off"),
)


class HelpScreen(TextScreen):
    hints = (("back", "back"), ("down", "more"))

    def draw(self, width: int, height: int) -> list[Line]:
        keymap = self.session.keymap
        keys = [
            fit(
                [(f"{' '.join(keymap.keys(name)):>8}  ", "accent bold"), (action.description, "")],
                _ENTRY_WIDTH,
            )
            for name, action in ACTIONS.items()
        ]
        rows = -(-len(keys) // max(1, (width - 2) // _ENTRY_WIDTH))
        lines: list[Line] = [
            [("Keys", "bold")],
            *([span for entry in keys[row::rows] for span in entry] for row in range(rows)),
        ]
        lines += [
            [],
            [
                ("Marks    ", "bold"),
                *joined(
                    ([(mark, "accent bold"), (f" {word}", "")] for mark, word in _MARKS), "   "
                ),
            ],
        ]
        lines += [
            [("Mouse    ", "bold"), ("click a row, a fold or a title; double-click opens", "")],
            [],
            [("Columns", "bold")],
        ]
        columns = (column for column in self.session.columns.values() if column.key != "gauge")
        lines += (
            [(f"{column.title.strip():>11}  ", "accent bold"), (column.description, "")]
            for column in columns
        )
        return self.scrolled(lines, width, height)
