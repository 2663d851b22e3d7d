"""What all screens share: the view on show, and what the user has done about its alerts."""

from collections import deque
from collections.abc import Sequence

from treetop.api import AgentView, Alert, Figures, View
from treetop.engine.monitor import Monitor
from treetop.engine.replay import Replay
from treetop.engine.runtime import Runtime
from treetop.model.alert_list import SEVERITY_RANK
from treetop.reports import layout
from treetop.reports.burn_cache import STEP_S, BurnCache
from treetop.reports.rows import RenderContext, worst_alerts
from treetop.ui.keys import Keymap

TOAST_S = 5.0
# With nothing going on, only the ebbing burn changes. That is not worth a frame each second.
_AT_REST_AFTER_S, _AT_REST_EVERY_S = 2.0, 30.0


class Session:
    def __init__(
        self, runtime: Runtime, monitor: Monitor, *, replay: Replay | None = None, badge: str = ""
    ) -> None:
        self.runtime, self.monitor, self.replay, self.badge = runtime, monitor, replay, badge
        self.keymap = Keymap(runtime.config.keys)
        self.columns = layout.all_columns(
            runtime.plugins.registered("treetop_columns"), runtime.report
        )
        layout.check_keys(runtime.config.columns, self.columns)
        self.view = View(now=monitor.clock(), loading=0.0)
        self.opened_at = self._changed_at = self.view.now
        self.scene = RenderContext(BurnCache(self.view.now), runtime.config.alerts)
        self.chart_meter = BurnCache(self.view.now)
        self.totals = Figures()
        self.paused = False
        self.muted: set[str] = set()
        self.open_alerts: list[Alert] = []
        """Neither acknowledged nor muted; the worst first, and the latest among equals."""
        self.toast: tuple[tuple[Alert, ...], float] | None = None
        self._acknowledged: dict[tuple[str, str, str], str] = {}
        self._fired: deque[Alert] = deque(maxlen=100)
        self._agents: dict[str, AgentView] | None = None
        monitor.listeners.append(self._on_alerts)

    @property
    def now(self) -> float:
        return self.scene.now

    def pull(self) -> bool:
        """Take the monitor's latest view. True if the screen may have changed."""
        view, now = self.monitor.view, self.monitor.clock()
        toast_s = TOAST_S * (self.replay.speed if self.replay else 1)
        if expired := self.toast is not None and not 0 <= now - self.toast[1] < toast_s:
            self.toast = None
        if self.paused:
            return expired
        changed = view.trees is not self.view.trees or _notices(view) != _notices(self.view)
        if changed:
            self._take(view, now)
        at_rest = now - self._changed_at > _AT_REST_AFTER_S and not any(
            tree.busy for tree in view.trees
        )
        if not (
            changed
            or (abs(now - self.now) >= _AT_REST_EVERY_S if at_rest else int(now) != int(self.now))
        ):
            return expired
        self.scene.burns.advance(now)
        last_active = max(
            (now if tree.busy else tree.last_active + STEP_S for tree in view.trees), default=now
        )
        self.chart_meter.advance(min(now, last_active))
        return True

    def take_fired(self) -> bool:
        """Put the alerts that have just fired in the toast. True if there are any."""
        fired = tuple(
            alert
            for _ in range(len(self._fired))
            if (alert := self._fired.popleft()).kind not in self.muted
        )
        if fired:
            self.toast = tuple(sorted(fired, key=_urgency)), self.monitor.clock()
        return bool(fired)

    def agent(self, name: str | None) -> AgentView | None:
        if self._agents is None:
            self._agents = {agent.id: agent for agent in self.view.walk()}
        return self._agents.get(name or "")

    def lineage(self, name: str | None) -> list[AgentView]:
        """The agent and its ancestors, root last."""
        chain = []
        while (agent := self.agent(name)) is not None:
            chain.append(agent)
            name = agent.parent
        return chain

    def is_open(self, alert: Alert) -> bool:
        """An alert that gets worse after it was acknowledged is open again."""
        return alert.kind not in self.muted and self._acknowledged.get(alert.key) != alert.severity

    def acknowledge(self, alerts: Sequence[Alert]) -> None:
        """Or take it back, if they all are already."""
        undo = all(self._acknowledged.get(alert.key) == alert.severity for alert in alerts)
        self._acknowledged.update((alert.key, "" if undo else alert.severity) for alert in alerts)
        self.toast = None
        self._sort_alerts()

    def toggle_mute(self, kind: str) -> None:
        self.muted.symmetric_difference_update({kind})
        self.toast = None
        self._sort_alerts()

    def _take(self, view: View, now: float) -> None:
        if view.trees is not self.view.trees:
            self.totals = Figures.sum((tree.total for tree in view.trees), samples=False)
            self._agents, self._changed_at = None, now
        alerts_changed, self.view = view.alerts is not self.view.alerts, view
        if alerts_changed:
            self._sort_alerts()

    def _sort_alerts(self) -> None:
        self.open_alerts = sorted(filter(self.is_open, self.view.alerts), key=_urgency)
        self.scene.alerts = worst_alerts(self.open_alerts)

    def _on_alerts(self, alerts: Sequence[Alert], history: bool) -> None:
        if not history:
            self._fired.extend(alerts)


def _notices(view: View) -> tuple[object, ...]:
    return view.alerts, view.problems, view.links, view.loading


def _urgency(alert: Alert) -> tuple[bool, int, float]:
    """A response that is still running can still be stopped, so it comes first."""
    return alert.basis != "projected", -SEVERITY_RANK.get(alert.severity, 1), -(alert.at or 0)
