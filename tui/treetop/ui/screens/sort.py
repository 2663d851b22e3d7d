"""The list of sort orders, in which one letter picks a column."""

from collections.abc import Mapping

from treetop.reports.columns import TreeColumn
from treetop.ui.screens.picker import Picker

UNSORTED = "none"
"""The choice that stands for the order in which the agents started."""

_LETTERS = {
    UNSORTED: "u",
    "agent": "a",
    "now": "n",
    "p95": "l",
    "burn": "b",
    "cost": "c",
    "think": "t",
    "think_share": "r",
    "hit": "h",
    "cap": "x",
    "context": "f",
    "calls": "#",
    "model": "m",
    "input": "i",
    "output": "o",
    "speed": "v",
    "tools": "w",
}
# These sort in the same way as `cap`, `context` and `burn`.
_DUPLICATES = ("gauge", "context_gauge", "spark")


def sort_picker(columns: Mapping[str, TreeColumn], current: str | None) -> Picker:
    """Return a dialog whose choices are `UNSORTED` and the keys of the columns."""
    remarks = {UNSORTED: "the order in which they started"}
    for key in (*_LETTERS, *columns):
        if key in columns and key not in _DUPLICATES:
            remarks[key] = columns[key].description
    hint = "a letter picks at once; the same again reverses"
    return Picker("sort by", remarks, current or UNSORTED, letters=_LETTERS, hint=hint)
