"""Shows how full an agent's context is."""

from treetop.api import UNKNOWN, AlertSettings, ContextUse, format_percent, format_tokens
from treetop.reports import cells, chart
from treetop.reports.lines import Line, fit, width_of

NUMBER_WIDTH = 5
GAUGE_WIDTH = 13

# The gauge changes colour at this part of the share that raises an alert.
_WARNING_AT_PART_OF_ALERT = 0.8
_MOSTLY_EMPTY = 0.2


def known_share(use: ContextUse) -> float | None:
    """Return the share of the window in use, unless the context has proved the window wrong."""
    share = use.share
    return share if share is not None and share <= 1 else None


def small_gauge(use: ContextUse, settings: AlertSettings) -> Line:
    """Show the share after a gauge of one cell, or else the tokens, in `NUMBER_WIDTH` cells."""
    share = known_share(use)
    number = _number(use, settings)
    if share is None or width_of(number) >= NUMBER_WIDTH:
        return number
    style = _style(share, settings)
    if share < _MOSTLY_EMPTY:
        style += " fade45"
    return [(chart.block(max(share, 0.01)), style), *fit(number, NUMBER_WIDTH - 1, right=True)]


def wide_gauge(use: ContextUse, settings: AlertSettings, width: int = GAUGE_WIDTH) -> Line:
    """Show the share after a bar, or else the tokens."""
    share = known_share(use)
    number = _number(use, settings)
    if share is None:
        return fit(number, width, right=True)
    bar = chart.bar(share, width - NUMBER_WIDTH, _style(share, settings))
    return [*bar, *fit(number, NUMBER_WIDTH, right=True)]


def in_words(use: ContextUse) -> list[Line]:
    """Return the size and, if it is known, the share of the window, as in `42% of 200k`."""
    if use.tokens is None:
        return []
    share = known_share(use)
    mark = _mark(use)
    size = [(mark + format_tokens(use.tokens), "")]
    if share is None:
        return [size]
    of_window = [(mark + format_percent(share), ""), (f" of {format_tokens(use.window)}", "dim")]
    return [size, of_window]


def _number(use: ContextUse, settings: AlertSettings) -> Line:
    if use.tokens is None:
        return cells.figure(UNKNOWN)
    share = known_share(use)
    if share is None:
        return cells.figure(_mark(use) + format_tokens(use.tokens), "dim")
    style = _style(share, settings)
    text = cells.quiet(_mark(use) + format_percent(share))
    return [(text, "" if style == "good" else f"{style} bold")]


def _mark(use: ContextUse) -> str:
    return "~" if use.is_estimate else ""


def _style(share: float, settings: AlertSettings) -> str:
    if share >= settings.context:
        return "critical"
    return "warning" if share >= settings.context * _WARNING_AT_PART_OF_ALERT else "good"
