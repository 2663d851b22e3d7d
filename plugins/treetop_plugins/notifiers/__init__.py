"""Three notifiers, each a plugin of its own: `terminal`, `webhook` and `command`."""

from collections.abc import Sequence
from typing import Any

from treetop.api import Alert


def alert_json(alert: Alert) -> dict[str, Any]:
    """An alert as the webhook and the command receive it."""
    return {
        "kind": alert.kind,
        "agent": alert.agent,
        "severity": alert.severity,
        "basis": alert.basis,
        "message": alert.message,
        "at": alert.at,
        "fired_at": alert.fired_at,
        "label": alert.label,
        "tree": alert.tree,
        "cost_usd": alert.cost_usd,
    }


def summary_lines(alerts: Sequence[Alert], limit: int) -> list[str]:
    """The messages of up to `limit` alerts, critical ones first, and a count of the rest."""
    critical_first = sorted(alerts, key=lambda alert: alert.severity != "critical")
    lines = [alert.message for alert in critical_first[:limit]]
    if len(alerts) > limit:
        lines.append(f"and {len(alerts) - limit} more")
    return lines
