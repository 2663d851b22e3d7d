"""The lines that say what a command's model calls came to."""

from collections.abc import Sequence

from treetop.api import UNKNOWN, Alert, Figures, View, format_percent, format_tokens, format_usd

_MAX_ALERT_LINES = 5


def summary_lines(view: View) -> list[str]:
    """Return a line of totals and the most serious alerts, or nothing if no call was seen."""
    totals = view.totals()
    if not totals.metered and not totals.failed_attempts:
        return []
    agent_count = sum(1 for agent in view.walk() if agent.calls)
    return [_totals_line(totals, agent_count), *_alert_lines(view.alerts)]


def _totals_line(totals: Figures, agent_count: int) -> str:
    parts = [
        _cost(totals),
        f"{_counted(totals.calls, 'call')} by {_counted(agent_count, 'agent')}",
        f"{totals.mark('input')}{format_tokens(totals.input)} in",
    ]
    if totals.cache_hit:
        parts.append(f"{format_percent(totals.cache_hit)} cached")
    parts.append(f"{totals.mark('output')}{format_tokens(totals.output)} out")
    if totals.unpriced:
        parts.append(f"{totals.unpriced} unpriced")
    if totals.failed_attempts:
        parts.append(f"{totals.failed_attempts} failed")
    return ", ".join(parts)


def _cost(totals: Figures) -> str:
    text = "cost unknown"
    if totals.cost_usd is not None:
        text = totals.mark("cost_usd") + format_usd(totals.cost_usd)
    if totals.reasoning_cost_usd:
        reasoning = totals.mark("reasoning_cost_usd") + format_usd(totals.reasoning_cost_usd)
        text += f" (reasoning {reasoning})"
    return text


def _alert_lines(alerts: Sequence[Alert]) -> list[str]:
    critical_first = sorted(alerts, key=lambda alert: alert.severity != "critical")
    lines = [f"{alert.kind}: {alert.message}" for alert in critical_first[:_MAX_ALERT_LINES]]
    if len(alerts) > _MAX_ALERT_LINES:
        lines.append(f"and {len(alerts) - _MAX_ALERT_LINES} more alerts")
    return lines


def _counted(number: int | None, noun: str) -> str:
    if number is None:
        return f"{UNKNOWN} {noun}s"
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"
