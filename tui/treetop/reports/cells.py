"""Figures as styled text, with their marks."""

from collections.abc import Sequence

from treetop.api import (
    Alert,
    AlertSettings,
    Figures,
    Rates,
    format_percent,
    format_seconds,
    format_tokens,
    format_usd,
)
from treetop.api._figures import Measure
from treetop.api._text import UNKNOWN
from treetop.reports.lines import Line

LEVELS = " ▁▂▃▄▅▆▇█"
SEVERITY_GLYPHS = {"info": "●", "warning": "▲", "critical": "▲"}
COST_PARTS = (
    ("fresh_input", "fresh input", "accent"),
    ("cache_read", "cache reads", "cache"),
    ("cache_write", "cache writes", "tool"),
    ("reasoning", "reasoning", "think"),
    ("answer", "answer", "cost"),
    ("search", "search fees", "good"),
    ("unsplit", "not itemised", "dim"),
)


def figure(text: str, style: str = "") -> Line:
    """Unknowns and zeros step back, so that the eye finds what matters."""
    return [(text, "dim" if text in (UNKNOWN, "0", "$0") else style)]


def dollars(figures: Figures, measure: Measure = "cost_usd", style: str = "cost") -> Line:
    return figure(figures.mark(measure) + format_usd(getattr(figures, measure)), style)


def tokens(figures: Figures, measure: Measure) -> Line:
    return figure(figures.mark(measure) + format_tokens(getattr(figures, measure)))


def seconds(value: float | None) -> Line:
    return figure(format_seconds(value))


def percent(share: float | None, style: str = "") -> Line:
    return figure(format_percent(share), style)


def count(value: float | None) -> Line:
    return figure(
        UNKNOWN if value is None else f"{value:,.0f}" if value < 10_000 else format_tokens(value)
    )


def rates(of: Rates) -> str:
    prompt, output = (
        f"${rate:.2f}" if round(rate, 2) == rate else f"${rate:g}" for rate in (of.input, of.output)
    )
    return f"{prompt} in, {output} out"


def elapsed(duration_s: float) -> str:
    """In whole seconds, so that it changes once a second."""
    return f"{max(0, int(duration_s))}s" if duration_s < 600 else format_seconds(duration_s)


def level(share: float) -> str:
    """Anything above nothing shows."""
    return LEVELS[0 if share <= 0 else min(8, max(1, round(share * 8)))]


def sparkline(values: Sequence[float], style: str) -> Line:
    top = max(values, default=0)
    return [("".join(level(0.75 * value / top) if top else " " for value in values), style)]


def bar(share: float, width: int, style: str) -> Line:
    filled = min(width, max(share > 0.005, round(share * width)))
    return [("━" * filled, style), ("─" * (width - filled), "faint")]


def cap_style(share: float, settings: AlertSettings) -> str:
    return (
        "critical"
        if share >= settings.near_cap_critical
        else "warning"
        if share >= settings.near_cap
        else "good"
    )


def alert_glyph(alert: Alert) -> Line:
    return [
        (
            "✖" if alert.kind == "truncated" else SEVERITY_GLYPHS.get(alert.severity, "▲"),
            severity_style(alert),
        )
    ]


def severity_style(alert: Alert) -> str:
    return {"info": "accent", "critical": "critical"}.get(alert.severity, "warning")
