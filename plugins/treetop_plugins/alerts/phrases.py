"""Pieces of text that several alert messages share."""

import time

from treetop.api import Figures, format_usd


def marked_cost(figures: Figures) -> str | None:
    """Return the cost with its mark, such as `~$0.12`, or None if it is unknown or nothing."""
    if not figures.cost_usd:
        return None
    return figures.mark("cost_usd") + format_usd(figures.cost_usd)


def clock_time(at: float | None) -> str:
    """Return the local time of day. Unlike an age, it stays true while an alert is listed."""
    return time.strftime("%H:%M", time.localtime(at))
