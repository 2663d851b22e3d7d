"""Three notifiers, each a plugin of its own: `terminal`, `webhook` and `command`."""

from collections.abc import Sequence
from typing import Any

from treetop.api import Alert

_NAMED = 10


def alert_json(alert: Alert) -> dict[str, Any]:
    return {
        name: getattr(alert, name)
        for name in ("kind", "agent", "severity", "basis", "message", "at")
    }


def summary(alerts: Sequence[Alert], most: int = _NAMED) -> list[str]:
    """A line for each of the worst few, and one for the rest."""
    worst = sorted(alerts, key=lambda alert: alert.severity != "critical")
    return [alert.message for alert in worst[:most]] + [f"and {len(alerts) - most} more"] * (
        len(alerts) > most
    )
