"""The `Watch` that a plugin gets from `Context.watch`, where its methods are documented."""

import os
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from treetop.api import Alert, Verdict, View
from treetop.api._gate import Gate
from treetop.engine.recent_events import RecentEvents
from treetop.ingest.discovery import Place
from treetop.ingest.sources import Sources

if TYPE_CHECKING:
    from treetop.engine.runtime import Runtime

_LAST_DELIVERY_S = 5.0


class LogWatch:
    """Owns a monitor, the notifiers, and the alerts that have failed the gate.

    It has no reader thread. Whichever thread calls it steps the monitor.
    """

    def __init__(self, runtime: "Runtime", fail_on: Sequence[str]) -> None:
        words = [word.strip() for value in fail_on for word in value.split(",")]
        self._gate = Gate.parse(words, runtime.rules, runtime.config.alerts.mute)
        self._providers = runtime.file_providers
        self._began_at = time.time()
        self._paths: set[Path] = set()
        self._fired: list[Alert] = []
        self._failing: list[Alert] = []
        self._notifiers = runtime.start_notifiers()
        self._monitor = runtime.monitor_of(Sources((), companions=True))
        self._monitor.intake.event_filter = RecentEvents(self._began_at).select
        self._monitor.listeners.append(self._on_alerts)
        self._monitor.step()
        self.view: View = self._monitor.view

    def add(self, path: Path) -> None:
        if path not in self._paths:
            self._paths.add(path)
            place = Place(Path(os.path.abspath(path)), self._providers)
            self._monitor.sources.add_place(place, time.time())

    def poll(self) -> list[Alert]:
        while self._monitor.step():
            pass
        view = self._monitor.view
        self.view = structs.replace(view, alerts=self._recent(view.alerts))
        fired = self._fired
        self._fired = []
        return fired

    def finish(self) -> Verdict:
        view = self._monitor.last_step()
        notifier_problems = self._notifiers.close(_LAST_DELIVERY_S)
        alerts = {alert.key: alert for alert in (*self._failing, *self._recent(view.alerts))}
        problems = dict.fromkeys([*view.problems, *notifier_problems])
        self.view = structs.replace(view, alerts=tuple(alerts.values()), problems=tuple(problems))
        has_calls = any(agent.calls for agent in view.walk())
        return self._gate.judge(self._failing, view.problems, has_agents=has_calls)

    def _on_alerts(self, alerts: Sequence[Alert], _history: bool) -> None:
        recent = self._recent(alerts)
        self._notifiers.on_alerts(recent, history=False)
        self._fired += recent
        self._failing += [alert for alert in recent if self._gate.matches([alert])]

    def _recent(self, alerts: Iterable[Alert]) -> tuple[Alert, ...]:
        return tuple(alert for alert in alerts if alert.at is None or alert.at >= self._began_at)
