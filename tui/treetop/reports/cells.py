"""Formats single figures as styled text, for the cells of tables and trees."""

from collections.abc import Collection

from treetop.api import (
    UNKNOWN,
    Alert,
    AlertSettings,
    Figures,
    Measure,
    Rates,
    format_percent,
    format_seconds,
    format_tokens,
    format_usd,
)
from treetop.reports.lines import Line, local_time

NEEDS_YOU = "needs_you"
"""The kind of the alert about an agent that waits for a permission or an answer."""

NEEDS_YOU_STYLE = "warning bold"
"""The style of everything that says so. It is the first thing that the eye should find."""

COUNTS_SECONDS_FOR_S = 60
"""Up to this age, a running clock shows seconds. After it, it shows minutes or more."""

# What the formatting functions write for nothing, or for next to nothing.
_NEGLIGIBLE = frozenset(("0", "0%", "$0", format_usd(1e-9)))


def quiet(text: str) -> str:
    """Simplify a formatted figure whose mark says nothing, such as `~$0` or `≥0%`.

    About nothing is written as nothing. At least nothing could be anything, so it is unknown.
    """
    if text[1:] in _NEGLIGIBLE:
        if text[0] == "~":
            return text[1:]
        if text[0] == "≥":
            return UNKNOWN
    return text


def joint_mark(marks: Collection[str]) -> str:
    """Return the mark of a sum or a median, given the marks of the amounts that are in it."""
    if "≥" in marks:
        return "≥"
    return "~" if "~" in marks else ""


def figure(text: str, style: str = "") -> Line:
    """Style a formatted figure. Unknowns and zeros are dim, so that the eye finds what matters."""
    text = quiet(text)
    # A share of 0% keeps its style, because a cache that is never hit does matter.
    is_dim = text == UNKNOWN or (text in _NEGLIGIBLE and text != "0%")
    return [(text, "dim" if is_dim else style)]


def dollars(figures: Figures, measure: Measure = "cost_usd", style: str = "cost") -> Line:
    """Show a cost with its mark: `~` for an estimate, `≥` for a lower bound."""
    return figure(figures.mark(measure) + format_usd(getattr(figures, measure)), style)


def derived_dollars(usd: float | None, figures: Figures, style: str = "") -> Line:
    """Show a part or a rate of the figures' cost, with that cost's mark unless it is nothing."""
    mark = figures.mark("cost_usd") if usd else ""
    return figure(mark + format_usd(usd), style)


def tokens(figures: Figures, measure: Measure) -> Line:
    """Show a count of tokens with its mark."""
    return figure(figures.mark(measure) + format_tokens(getattr(figures, measure)))


def seconds(value: float | None) -> Line:
    return figure(format_seconds(value))


def percent(share: float | None, style: str = "") -> Line:
    return figure(format_percent(share), style)


def count(value: float | None) -> Line:
    """Show a number in full while it fits five cells, and abbreviated after that."""
    if value is not None and value < 10_000:
        return figure(f"{value:,.0f}")
    return figure(format_tokens(value))


def calls(figures: Figures) -> Line:
    """Show the number of responses, as a lower bound if some sum does not say how many it has."""
    if not figures.uncounted_sums:
        return count(figures.calls)
    if figures.counted_calls < 1000:
        return figure(f"≥{figures.counted_calls}")
    return figure(f"≥{format_tokens(figures.counted_calls)}")


def change(ratio: float | None, *, more_is_better: bool = False) -> Line:
    """Show a relative change, such as `+25%` for 0.25, coloured by whether it is welcome."""
    if ratio is None:
        return figure(UNKNOWN)
    if abs(ratio) < 0.005:
        return [("0%", "dim")]
    is_better = ratio > 0 if more_is_better else ratio < 0
    return [(f"{ratio:+.0%}", "good" if is_better else "warning")]


def labelled(value: Line, label: str) -> Line:
    """Follow a figure with a dim label, as in `12 calls`."""
    return [*value, (f" {label}", "dim")]


def rates(model_rates: Rates) -> str:
    """Describe a price list's two main rates, as in `$0.30 in, $2.50 out`."""
    return f"{_rate(model_rates.input)} in, {_rate(model_rates.output)} out"


def _rate(usd: float) -> str:
    is_whole_cents = round(usd, 2) == usd
    return f"${usd:.2f}" if is_whole_cents else f"${usd:g}"


def elapsed(duration_s: float) -> str:
    """Format a running clock in whole units, such as `40s` or `2m`, so that it seldom changes."""
    whole_s = max(0, int(duration_s))
    if whole_s < COUNTS_SECONDS_FOR_S:
        return f"{whole_s}s"
    if whole_s < 3600:
        return f"{whole_s // 60}m"
    return format_seconds(whole_s)


def earlier_date(at: float, now: float) -> str:
    """Return a date such as `Dec 24` for a time before today, and otherwise an empty text."""
    if not 0 < at < now or local_time(at, "%F") == local_time(now, "%F"):
        return ""
    is_this_year = local_time(at, "%Y") == local_time(now, "%Y")
    return local_time(at, "%b %d" if is_this_year else "%b %Y")


def cap_style(share: float, settings: AlertSettings) -> str:
    """Return the colour for a share of the output cap, by the user's alert thresholds."""
    if share >= settings.near_cap_critical:
        return "critical"
    if share >= settings.near_cap:
        return "warning"
    return "good"


def alert_glyph(alert: Alert) -> Line:
    if alert.kind == NEEDS_YOU:
        return [("!", NEEDS_YOU_STYLE)]
    if alert.kind == "truncated":
        glyph = "✖"
    elif alert.severity == "info":
        glyph = "●"
    else:
        glyph = "▲"
    return [(glyph, severity_style(alert))]


def severity_style(alert: Alert) -> str:
    return {"info": "accent", "critical": "critical"}.get(alert.severity, "warning")
