"""Three notifiers, each a plugin of its own: `terminal`, `webhook` and `command`."""

from collections.abc import Sequence

from treetop.api import Alert


def summary_lines(alerts: Sequence[Alert], limit: int) -> list[str]:
    """The messages of up to `limit` alerts, critical ones first, and a count of the rest."""
    critical_first = sorted(alerts, key=lambda alert: alert.severity != "critical")
    lines = [alert.full_message for alert in critical_first[:limit]]
    if len(alerts) > limit:
        lines.append(f"and {len(alerts) - limit} more")
    return lines
