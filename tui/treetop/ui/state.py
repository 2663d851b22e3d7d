"""What all screens share: the view on show, and what the user has done about its alerts."""

import time
from collections import deque
from collections.abc import Sequence

from treetop.api import AgentView, Alert, Figures, View
from treetop.engine.monitor import Monitor
from treetop.engine.pacing import TICK_S
from treetop.engine.replay import Replay
from treetop.engine.runtime import Runtime
from treetop.model.alert_list import SEVERITY_RANK, AlertKey
from treetop.reports import cells, desk, layout
from treetop.reports.burn_cache import STEP_S, BurnCache
from treetop.reports.rows import RenderContext, worst_alerts

# At rest, only the ebbing burn and ages in minutes change, which is not worth a frame each second.
_AT_REST_AFTER_S = 2.0
_AT_REST_EVERY_S = 30.0
_ANNOUNCE_FOR_S = 5.0
_MAX_UNSHOWN_ALERTS = 100


class UiState:
    """Owns the view that is on show, and the acknowledged and muted alerts.

    It belongs to the screen's thread. The reader thread only hands it the alerts that fire.

    Attributes:
        context: What the cells of a row need, including the time that is on show.
        chart_burns: The burn for charts, whose time stops when the last agent does.
        open_alerts: The alerts that are neither acknowledged nor muted, the most urgent first.
        announced: The alerts that have just fired, which are shown prominently for a moment.
        is_busy: Whether any agent is at work.
        is_desk: Whether the trees are shown as a desk of sessions, and not as a fan-out.
        waiting: The agents that wait for a permission or an answer, the longest waiting first.
    """

    def __init__(
        self, runtime: Runtime, monitor: Monitor, *, replay: Replay | None = None, badge: str = ""
    ) -> None:
        self.runtime = runtime
        self.monitor = monitor
        self.replay = replay
        self.badge = badge
        plugin_columns = runtime.plugins.registered("treetop_columns")
        self.columns = layout.all_columns(plugin_columns, runtime.report)
        layout.check_keys(runtime.config.columns, self.columns)

        self.opened_at = monitor.clock()
        self.view = View(now=self.opened_at, loading=0.0)
        self.totals = Figures()
        self.context = RenderContext(
            BurnCache(self.opened_at), runtime.config.alerts, with_summaries=True
        )
        self.chart_burns = BurnCache(self.opened_at)
        self.paused = False
        self.muted: frozenset[str] = frozenset()
        self.open_alerts: list[Alert] = []
        self.announced: list[Alert] = []
        self.is_busy = False
        self.is_desk = False
        self.waiting: list[AgentView] = []

        self._seconds_shown_until: float | None = None
        self._last_visited_id: str | None = None
        self._announced_at = 0.0
        self._changed_at = self.opened_at
        self._acknowledged: dict[AlertKey, str] = {}
        self._fired: deque[Alert] = deque(maxlen=_MAX_UNSHOWN_ALERTS)
        self._agents_by_id: dict[str, AgentView] | None = None
        monitor.listeners.append(self._on_alerts)

    @property
    def now(self) -> float:
        """The time that is on show."""
        return self.context.now

    @property
    def is_urgent(self) -> bool:
        """Whether the next frame must not wait: an alert has fired, or no history shows yet."""
        is_starting = self.view.loading is not None and not self.view.trees
        return is_starting or bool(self._fired)

    def pull(self) -> bool:
        """Take the monitor's latest view, and return whether the screen may have changed."""
        has_expired = (
            bool(self.announced) and time.monotonic() - self._announced_at > _ANNOUNCE_FOR_S
        )
        if has_expired:
            self.announced = []
        has_news = not self.paused and self._pull_view()
        return has_news or has_expired

    def seconds_until_outdated(self) -> float:
        """Return how long `pull` will have nothing new, unless the monitor has a new view."""
        if self.monitor.clock is not time.time:
            return TICK_S  # A replay's clock runs at a speed of its own.
        now = time.time()
        seconds = _AT_REST_EVERY_S if self.paused else self._clock_due_at(now) - now
        if self.announced:
            seconds = min(seconds, self._announced_at + _ANNOUNCE_FOR_S - time.monotonic())
        return max(seconds, 0.0)

    def _pull_view(self) -> bool:
        view = self.monitor.view
        now = self.monitor.clock()
        was_loading = self.view.loading is not None
        if view.trees is not self.view.trees or _notices(view) != _notices(self.view):
            self._take(view, now)
        elif not self._is_clock_due(now):
            return False
        # A choice that was made on part of the history is not worth keeping.
        was_desk = self.is_desk and not was_loading
        self.is_desk = desk.is_desk(view.trees, now, was_desk=was_desk)
        self.context.burns.advance(now)
        self.chart_burns.advance(self._end_of_charts(now))
        return True

    def announce_fired(self) -> bool:
        """Announce the alerts that have fired since the last call, and return whether any has."""
        fired = [self._fired.popleft() for _ in range(len(self._fired))]
        unmuted = [alert for alert in fired if alert.kind not in self.muted]
        if unmuted:
            self.announced = sorted(unmuted, key=_urgency)
            self._announced_at = time.monotonic()
        return bool(unmuted)

    def agent(self, agent_id: str | None) -> AgentView | None:
        """Return the agent with this id, or None if it is not in the view."""
        if self._agents_by_id is None:
            self._agents_by_id = {agent.id: agent for agent in self.view.walk()}
        return self._agents_by_id.get(agent_id or "")

    def lineage(self, agent_id: str | None) -> list[AgentView]:
        """Return the agent and its ancestors, with the root last."""
        chain = []
        while (agent := self.agent(agent_id)) is not None:
            chain.append(agent)
            agent_id = agent.parent
        return chain

    def visit_next(self, current: AgentView | None) -> str | None:
        """Return the id of the next agent that needs a look, and remember the visit.

        Those that wait for the user come first, and then those with an open alert. While any
        waits, a round that the user has left starts again with the one that has waited longest.
        """
        alerting = [alert.agent for alert in self.open_alerts if alert.kind != cells.NEEDS_YOU]
        ids = dict.fromkeys([*(agent.id for agent in self.waiting), *alerting])
        # An alert about a quota has no row to go to.
        order = [agent_id for agent_id in ids if self.agent(agent_id) is not None]
        if not order:
            return None
        index = 0
        if current is not None and current.id in order[:-1]:
            is_on_round = not self.waiting or current.id in (order[0], self._last_visited_id)
            if is_on_round:
                index = order.index(current.id) + 1
        self._last_visited_id = order[index]
        return order[index]

    def alerts_to_act_on(self, agent: AgentView | None) -> list[Alert]:
        """Return the agent's open alerts, or else the most urgent one of any agent."""
        own = [alert for alert in self.open_alerts if agent and alert.agent == agent.id]
        return own or self.open_alerts[:1]

    def is_open(self, alert: Alert) -> bool:
        """An alert that gets worse after it was acknowledged is open again."""
        return alert.kind not in self.muted and not self._is_acknowledged(alert)

    def acknowledge(self, alerts: Sequence[Alert]) -> None:
        """Acknowledge the alerts. If they all are already, open them again."""
        if all(map(self._is_acknowledged, alerts)):
            for alert in alerts:
                self._acknowledged.pop(alert.key, None)
        else:
            for alert in alerts:
                self._acknowledged[alert.key] = alert.severity
        self.announced = []
        self._sort_alerts()

    def toggle_mute(self, kind: str) -> None:
        """Mute or unmute a kind of alert. The set is replaced, since notifiers' threads read it."""
        self.muted ^= {kind}
        self.announced = []
        self._sort_alerts()

    def _is_acknowledged(self, alert: Alert) -> bool:
        return self._acknowledged.get(alert.key) == alert.severity

    def _is_clock_due(self, now: float) -> bool:
        was_set_back = now < int(self.now)
        return was_set_back or now >= self._clock_due_at(now)

    def _clock_due_at(self, now: float) -> float:
        """Return when time alone calls for the next frame."""
        next_second = int(self.now) + 1
        if now - self._changed_at <= _AT_REST_AFTER_S or self.is_busy:
            return next_second
        if self._seconds_shown_until is None:
            self._seconds_shown_until = _end_of_seconds([*self.view.trees, *self.waiting])
        if self.now <= self._seconds_shown_until:
            return next_second
        resets = (quota.resets_at or 0 for _, quota in self.view.quotas)
        return min([self.now + _AT_REST_EVERY_S, *(at for at in resets if at > self.now)])

    def _end_of_charts(self, now: float) -> float:
        if self.is_busy or not self.view.trees:
            return now
        return min(now, max(tree.last_active for tree in self.view.trees) + STEP_S)

    def _take(self, view: View, now: float) -> None:
        before = self.view
        self.view = view
        self.context.deleted_trees = view.deleted_trees
        if view.trees is not before.trees:
            self.totals = Figures.sum((tree.total for tree in view.trees), samples=False)
            self._agents_by_id = None
            self._changed_at = now
            self.is_busy = any(tree.busy for tree in view.trees)
            self.waiting = desk.waiting_agents(view.trees)
            self._seconds_shown_until = None
        if view.alerts is not before.alerts:
            self._sort_alerts()

    def _sort_alerts(self) -> None:
        self.open_alerts = sorted(filter(self.is_open, self.view.alerts), key=_urgency)
        self.context.alerts = worst_alerts(self.open_alerts)

    def _on_alerts(self, alerts: Sequence[Alert], history: bool) -> None:
        if not history:
            self._fired.extend(alerts)


def _notices(view: View) -> tuple[object, ...]:
    return (
        view.alerts,
        view.problems,
        view.links,
        view.loading,
        view.quotas,
        view.spent_today,
        view.deleted_trees,
    )


def _end_of_seconds(agents: Sequence[AgentView]) -> float:
    """Return when the last of the agents that are at rest stops showing its age in seconds."""
    activities = (agent.activity for agent in agents)
    starts = (each.since or 0 for each in activities if each.doing == "idle" or each.died)
    return max(starts, default=0) + cells.COUNTS_SECONDS_FOR_S


def _urgency(alert: Alert) -> tuple[bool, int, float]:
    """A response that is still running can still be stopped, so it comes first."""
    return alert.basis != "projected", -SEVERITY_RANK[alert.severity], -(alert.at or 0)
