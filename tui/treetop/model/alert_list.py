"""The alerts that hold at the moment, and the memory of which ones have fired."""

from collections.abc import Container, Hashable, Iterable
from typing import NamedTuple

from msgspec import structs

from treetop.api import Alert

NO_AGENT = ""
"""The agent of an alert that is about no one agent."""
SEVERITY_RANK = {"info": 0, "warning": 1, "critical": 2}
# An alert is remembered after it has gone, so that a figure near a threshold does not ring twice.
_MAX_REMEMBERED = 20_000

AlertKey = tuple[str, str, str]


class _Firing(NamedTuple):
    """When an alert first and last fired, and the highest severity that it has fired with."""

    first_at: float
    last_at: float
    rank: int


class AlertList:
    """Decides which alerts are listed, and which of them fire. Only the reader thread calls it.

    Alerts come from findings. A finding is what one rule says about one agent, and it replaces
    what that rule said about that agent before.
    """

    def __init__(self) -> None:
        self.listed: tuple[Alert, ...] = ()
        """The alerts that hold, oldest first, as of the last call of `publish`."""
        self._findings: dict[Hashable, dict[AlertKey, Alert]] = {}
        self._sticky: dict[AlertKey, Alert] = {}
        self._firings: dict[AlertKey, _Firing] = {}
        self._newly_fired: list[Alert] = []
        self._changed = False

    def replace(self, finding: Hashable, alerts: Iterable[Alert], now: float) -> None:
        """Put these alerts in place of the finding's earlier ones."""
        by_key = {alert.key: self._admit(alert, now) for alert in alerts}
        if by_key:
            self._findings[finding] = by_key
        else:
            self._findings.pop(finding, None)
        self._changed = True

    def keep_sticky_alerts_of(self, agents: Container[str]) -> None:
        """Drop the sticky alerts of all other agents."""
        self._sticky = {
            key: alert
            for key, alert in self._sticky.items()
            if alert.agent == NO_AGENT or alert.agent in agents
        }
        self._changed = True

    def publish(self) -> list[Alert]:
        """Bring `listed` up to date, and return the alerts that are new or have got worse."""
        if not self._changed:
            return []
        self._changed = False
        listed = dict(self._sticky)
        for alerts in self._findings.values():
            listed.update(alerts)
        self.listed = tuple(sorted(listed.values(), key=_chronological))
        self._forget_old_firings(listed)
        fired = sorted(self._newly_fired, key=_chronological)
        self._newly_fired = []
        return fired

    def _admit(self, alert: Alert, now: float) -> Alert:
        """Date the alert, and fire it unless it has already fired with this severity."""
        rank = SEVERITY_RANK[alert.severity]
        firing = self._firings.get(alert.key, _Firing(first_at=now, last_at=now, rank=-1))
        fires = rank > firing.rank
        if fires:
            firing = _Firing(firing.first_at, now, rank)
            self._firings[alert.key] = firing
        arose_at = firing.first_at if alert.at is None else alert.at
        alert = structs.replace(alert, at=arose_at, fired_at=firing.last_at)
        if fires:
            self._newly_fired.append(alert)
        if alert.sticky:
            self._sticky[alert.key] = alert
        return alert

    def _forget_old_firings(self, listed: dict[AlertKey, Alert]) -> None:
        if len(self._firings) <= _MAX_REMEMBERED + len(listed):
            return
        gone = [key for key in self._firings if key not in listed]
        for key in gone[: len(gone) // 2]:
            del self._firings[key]


def _chronological(alert: Alert) -> tuple[float, str, str, str]:
    return alert.at or 0, alert.kind, alert.agent, alert.cause
