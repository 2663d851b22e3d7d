"""Tells a monitor's listeners of the alerts that fire, and whether those are news or history."""

from collections.abc import Callable, Sequence

from treetop.api import Alert
from treetop.engine.details import alerts_without_details

Listener = Callable[[Sequence[Alert], bool], None]
"""Takes the alerts that fire, and whether they are history.

It runs in the reader thread, so it must not block.
"""


class Announcer:
    """Owns the listeners and the alerts as last shown. Only the reader thread calls it."""

    def __init__(self) -> None:
        self.listeners: list[Listener] = []
        self.keeps_details = True
        self._alerts: Sequence[Alert] = ()
        self._alerts_as_shown: tuple[Alert, ...] = ()

    def for_view(self, alerts: Sequence[Alert]) -> tuple[Alert, ...]:
        """Returns the same tuple for the same alerts, so that a step does not copy them."""
        if alerts is not self._alerts:
            self._alerts = alerts
            self._alerts_as_shown = self._shown(alerts)
        return self._alerts_as_shown

    def announce(
        self, fired: Sequence[Alert], now: float, since_s: float | None, *, is_first_sum: bool
    ) -> None:
        """Tells the listeners of the alerts that have fired, with history apart from news.

        A session that is resumed brings its old alerts with it, and those count as history.
        So does a budget that turns out to be passed when the spending is first added up.
        """
        cutoff = 0 if since_s is None else now - since_s
        old = []
        new = []
        for alert in fired:
            is_old_budget = is_first_sum and alert.kind == "budget" and not alert.agent
            if is_old_budget or (alert.at or now) < cutoff:
                old.append(alert)
            else:
                new.append(alert)
        self.notify(old, history=True)
        self.notify(new, history=False)

    def notify(self, alerts: Sequence[Alert], *, history: bool) -> None:
        if alerts:
            for listener in self.listeners:
                listener(self._shown(alerts), history)

    def _shown(self, alerts: Sequence[Alert]) -> tuple[Alert, ...]:
        return tuple(alerts) if self.keeps_details else alerts_without_details(alerts)
