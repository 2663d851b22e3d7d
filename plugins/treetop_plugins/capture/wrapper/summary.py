"""The lines that say what a command's model calls came to."""

from collections.abc import Sequence

from msgspec import structs

from treetop.api import (
    Alert,
    Figures,
    View,
    format_count,
    format_percent,
    format_tokens,
    format_usd,
)

_MAX_ALERT_LINES = 5


def summary_lines(view: View) -> list[str]:
    """Return a line of totals and the most serious alerts, or nothing if no call was seen."""
    totals = view.totals()
    agent_count = sum(1 for agent in view.walk() if agent.calls)
    if not agent_count:
        return []
    unfinished = sum(1 for agent in view.walk() for call in agent.calls if call.event.in_flight)
    if unfinished:
        # What these calls went on to spend is not in the logs.
        incomplete = totals.incomplete | {"cost_usd", "reasoning_cost_usd", "input", "output"}
        totals = structs.replace(totals, incomplete=incomplete)
    return [_totals_line(totals, agent_count, unfinished), *_alert_lines(view.alerts)]


def _totals_line(totals: Figures, agent_count: int, unfinished: int) -> str:
    parts = [
        _cost(totals),
        f"{format_count(totals.calls, 'call')} by {format_count(agent_count, 'agent')}",
        f"{_tokens(totals.input, totals.mark('input'))} in",
    ]
    if totals.cache_hit:
        parts.append(f"{format_percent(totals.cache_hit)} cached")
    parts.append(f"{_tokens(totals.output, totals.mark('output'))} out")
    if totals.unpriced:
        parts.append(f"{totals.unpriced} unpriced")
    if totals.failed_attempts:
        parts.append(f"{totals.failed_attempts} failed")
    if unfinished:
        parts.append(f"{unfinished} unfinished")
    return ", ".join(parts)


def _tokens(count: int | None, mark: str) -> str:
    if count == 0 and mark == "≥":
        return format_tokens(None)  # At least nothing could be anything.
    return mark + format_tokens(count)


def _cost(totals: Figures) -> str:
    mark = totals.mark("cost_usd")
    if totals.cost_usd is None or (totals.cost_usd == 0 and mark == "≥"):
        return "cost unknown"
    text = mark + format_usd(totals.cost_usd) if totals.cost_usd else format_usd(0)
    if totals.reasoning_cost_usd:
        reasoning = totals.mark("reasoning_cost_usd") + format_usd(totals.reasoning_cost_usd)
        text += f" (reasoning {reasoning})"
    return text


def _alert_lines(alerts: Sequence[Alert]) -> list[str]:
    critical_first = sorted(alerts, key=lambda alert: alert.severity != "critical")
    lines = [f"{alert.kind}: {alert.message}" for alert in critical_first[:_MAX_ALERT_LINES]]
    if len(alerts) > _MAX_ALERT_LINES:
        lines.append(f"and {format_count(len(alerts) - _MAX_ALERT_LINES, 'more alert')}")
    return lines
