"""Finds a tree's fan-outs, and the chain of agents that set its wall time."""

from math import inf
from typing import NamedTuple

from treetop.api import AgentView, Figures
from treetop.api._view import BURN_WINDOW_S
from treetop.reports.figures_json import Json, rounded, rounded_seconds

_HOURS_A_YEAR = 8760


def end_time(agent: AgentView, now: float) -> float:
    """Return when the agent's subtree stopped working, or the present if it has not."""
    return max(now, agent.last_active) if agent.busy else agent.last_active


class FanOut(NamedTuple):
    """Two or more children of one parent whose lives overlap.

    Attributes:
        workers: The children, in the order in which they started.
        waited_for: The last worker to end. Of several that still run, it is the one that has been
            at its present step for longest.
        usd_per_hour: The cost of running such fan-outs back to back for an hour. One that is
            still running, and has been for a minute, goes by that last minute instead.
    """

    parent: AgentView
    workers: list[AgentView]
    running: bool
    waited_for: AgentView
    wall_s: float
    figures: Figures
    usd_per_hour: float | None

    @property
    def usd_per_year(self) -> float | None:
        hourly = self.usd_per_hour
        return None if hourly is None else hourly * _HOURS_A_YEAR

    def json(self) -> Json:
        figures = self.figures
        return {
            "parent": self.parent.id,
            "workers": [worker.id for worker in self.workers],
            "width": len(self.workers),
            "running": self.running,
            "wall_s": rounded_seconds(self.wall_s),
            "latency_p50_s": rounded_seconds(figures.latency_p50_s),
            "latency_p95_s": rounded_seconds(figures.latency_p95_s),
            "waited_for": self.waited_for.id,
            "cost_usd": rounded(figures.cost_usd),
            "usd_per_hour": rounded(self.usd_per_hour),
            "usd_per_year": rounded(self.usd_per_year),
            "exact": figures.exact,
        }


def fan_outs(tree: AgentView, now: float) -> list[FanOut]:
    """Return the fan-outs at every level of a tree."""
    found = []
    for parent in tree.walk():
        if len(parent.children) < 2:
            continue
        for group in _overlapping_groups(_workers(parent), now):
            if len(group) > 1:
                found.append(_measure(parent, group, now))
    return found


def _measure(parent: AgentView, workers: list[AgentView], now: float) -> FanOut:
    def lateness(worker: AgentView) -> tuple[float, float]:
        return end_time(worker, now), -(worker.activity.since or now)

    figures = Figures.sum(worker.total for worker in workers)
    running = any(worker.busy for worker in workers)
    waited_for = max(workers, key=lateness)
    wall_s = end_time(waited_for, now) - workers[0].started
    if figures.cost_usd is None or wall_s <= 0:
        usd_per_hour = None
    elif running and wall_s >= BURN_WINDOW_S:
        usd_per_hour = sum(worker.burn(now).usd_per_hour for worker in workers)
    else:
        usd_per_hour = figures.cost_usd * 3600 / wall_s
    return FanOut(parent, workers, running, waited_for, wall_s, figures, usd_per_hour)


def _overlapping_groups(workers: list[AgentView], now: float) -> list[list[AgentView]]:
    """Split workers, given in order of their start, wherever none of them was at work."""
    groups: list[list[AgentView]] = []
    latest_end = -inf
    for worker in workers:
        if worker.started >= latest_end:
            groups.append([])
        groups[-1].append(worker)
        latest_end = max(latest_end, end_time(worker, now))
    return groups


def critical_path(agent: AgentView, now: float) -> list[str]:
    """Return the ids of the agent and of the descendants that it had to wait for, in order.

    The path works back from the end: it takes the child that ended last, then the last to end
    before that one began, and so on.
    """

    def latest_first(child: AgentView) -> tuple[float, float]:
        return -end_time(child, now), child.activity.since or now

    path: list[str] = []
    path_start = inf
    for child in sorted(_workers(agent), key=latest_first):
        if end_time(child, now) <= path_start:
            path = critical_path(child, now) + path
            path_start = child.started
    return [agent.id, *path]


def _workers(parent: AgentView) -> list[AgentView]:
    """Return the children, without those that only do housekeeping."""
    return [child for child in parent.children if not child.event.minor]
