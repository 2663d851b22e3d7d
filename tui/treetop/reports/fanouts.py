"""A tree's fan-outs, and the chain of agents that set its wall time."""

from collections.abc import Iterator
from typing import NamedTuple

from treetop.api import AgentView, Figures
from treetop.reports.snapshot import Json, rounded, seconds

HOURS_A_YEAR = 8760


def ended(agent: AgentView, now: float) -> float:
    return max(now, agent.last_active) if agent.busy else agent.last_active


class FanOut(NamedTuple):
    """Children of one parent whose lives overlap."""

    parent: AgentView
    workers: list[AgentView]
    now: float

    @property
    def running(self) -> bool:
        return any(worker.busy for worker in self.workers)

    @property
    def waited_for(self) -> AgentView:
        """The last to end; while several still run, the one that has been at its present step the longest."""
        return max(
            self.workers,
            key=lambda worker: (ended(worker, self.now), -(worker.activity.since or self.now)),
        )

    @property
    def wall_s(self) -> float:
        return ended(self.waited_for, self.now) - self.workers[0].started

    @property
    def figures(self) -> Figures:
        return Figures.sum(worker.total for worker in self.workers)

    @property
    def usd_per_hour(self) -> float | None:
        """At the last minute's rate once it has run for that long; else as if it ran back to back."""
        cost = self.figures.cost_usd
        if cost is not None and self.running and self.wall_s >= 60:
            return sum(worker.burn(self.now).usd_per_hour for worker in self.workers)
        return cost * 3600 / self.wall_s if cost is not None and self.wall_s > 0 else None

    def json(self) -> Json:
        figures, hourly = self.figures, self.usd_per_hour
        return {
            "parent": self.parent.id,
            "workers": [worker.id for worker in self.workers],
            "width": len(self.workers),
            "running": self.running,
            "wall_s": seconds(self.wall_s),
            "latency_p50_s": seconds(figures.latency_p50_s),
            "latency_p95_s": seconds(figures.latency_p95_s),
            "waited_for": self.waited_for.id,
            "cost_usd": rounded(figures.cost_usd),
            "usd_per_hour": rounded(hourly),
            "usd_per_year": rounded(hourly and hourly * HOURS_A_YEAR),
            "exact": figures.exact,
        }


def fan_outs(tree: AgentView, now: float) -> Iterator[FanOut]:
    for parent in tree.walk():
        groups: list[list[AgentView]] = []
        reached = 0.0
        for child in _workers(parent):
            if not groups or child.started >= reached:
                groups.append([])
            groups[-1].append(child)
            reached = max(reached, ended(child, now))
        yield from (FanOut(parent, group, now) for group in groups if len(group) > 1)


def critical_path(agent: AgentView, now: float) -> list[str]:
    """Working back from the end: the child that ended last, then the last to end before that one began."""
    path: list[str] = []
    before = float("inf")
    for child in sorted(
        _workers(agent), key=lambda child: (-ended(child, now), child.activity.since or now)
    ):
        if ended(child, now) <= before:
            path, before = critical_path(child, now) + path, child.started
    return [agent.id, *path]


def _workers(parent: AgentView) -> list[AgentView]:
    return [child for child in parent.children if not child.event.minor]
