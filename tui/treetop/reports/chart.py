"""Bars, sparklines and area charts, drawn in block characters."""

from collections.abc import Sequence

from treetop.reports.lines import Line

# The character at index n fills n eighths of a cell.
_BLOCKS = " ▁▂▃▄▅▆▇█"
_EIGHTHS = 8
# Charts stop short of the top of their space, so that they do not touch the line above.
_SPARKLINE_HEIGHT = 0.75
_AREA_HEADROOM_EIGHTHS = 2
# One shade fills a chart, since a gradient turns into stripes of other hues with 256 colours.
_AREA_FADE = "fade25"
_LEAST_VISIBLE_BAR = 0.005


def block(share: float) -> str:
    """Return the character that fills this share of a cell. Any share above zero is visible."""
    if share <= 0:
        return " "
    return _BLOCKS[min(_EIGHTHS, max(1, round(share * _EIGHTHS)))]


def sparkline(values: Sequence[float], style: str) -> Line:
    """Draw a chart that is one line high, with a cell for each value."""
    peak = max(values, default=0)
    if not peak:
        return [(" " * len(values), style)]
    return [("".join(block(_SPARKLINE_HEIGHT * value / peak) for value in values), style)]


def bar(share: float, width: int, style: str) -> Line:
    """Draw a horizontal gauge that is filled to a share between 0 and 1."""
    filled = round(share * width)
    if share > _LEAST_VISIBLE_BAR:
        filled = max(1, filled)
    filled = min(width, max(0, filled))
    return [("━" * filled, style), ("─" * (width - filled), "faint")]


def area(values: Sequence[float], height: int, style: str) -> list[Line]:
    """Draw a chart with a column for each value."""
    columns = _column_heights(values, _EIGHTHS * height - _AREA_HEADROOM_EIGHTHS)
    lines = []
    for row in range(height):
        eighths_below = _EIGHTHS * (height - 1 - row)
        text = "".join(_BLOCKS[min(_EIGHTHS, max(0, top - eighths_below))] for top in columns)
        lines.append([(text, f"{style} {_AREA_FADE}")])
    return lines


def _column_heights(values: Sequence[float], tallest: int) -> list[int]:
    """Scale the values so that the largest is `tallest`, and any above zero is at least 1."""
    peak = max(values, default=0)
    return [max(1, round(tallest * value / peak)) if value > 0 else 0 for value in values]


def stretched(values: Sequence[float], width: int) -> list[float]:
    """Return exactly `width` values: the latest that fit, or all of them with some repeated."""
    shown = values[-width:]
    return [shown[column * len(shown) // width] for column in range(width)]
