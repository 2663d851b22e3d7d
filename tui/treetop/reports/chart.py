"""Area charts in block characters."""

from collections.abc import Sequence

from treetop.reports.cells import LEVELS
from treetop.reports.lines import Line


def area(values: Sequence[float], height: int, style: str) -> list[Line]:
    """One column a value. The colour fades towards the base line."""
    top = max(values, default=0)
    eighths = [
        max(value > 0, round((8 * height - 2) * value / top)) if top else 0 for value in values
    ]
    lines = []
    for row in reversed(range(height)):
        text = "".join(LEVELS[min(8, max(0, count - 8 * row))] for count in eighths)
        lines.append([(text, f"{style} fade{45 * (height - 1 - row) // max(1, height - 1)}")])
    return lines


def stretched(values: Sequence[float], width: int) -> list[float]:
    """The latest values that fit, or all of them over more columns."""
    shown = values[-width:]
    return [shown[x * len(shown) // width] for x in range(width)]
