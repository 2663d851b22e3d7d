"""Lays out the page's timeline of one tree: a lane for each agent, and the cost so far."""

from collections.abc import Collection, Sequence
from heapq import nlargest
from itertools import accumulate, groupby
from typing import NamedTuple

from treetop.api import AgentView
from treetop.reports.explain.findings import Finding
from treetop.reports.explain.html.charts import Tick, percent_of
from treetop.reports.fanouts import FanOut, critical_path, end_time, fan_outs
from treetop.reports.phases import Phase, phase_by_step
from treetop.reports.rows import Row, flatten
from treetop.reports.spending import Steps, whole_spending_by_step
from treetop.reports.timeline import round_interval, tick_label

PHASE_NAMES: dict[Phase, str] = {
    "first_token": "waiting for the first token",
    "generating": "generating",
    "tool": "tools",
    "idle": "idle",
}

_STEPS = 300
_MOST_LANES = 30
_MOST_FAN_OUTS = 3
_MOST_TICKS = 6
_MOST_BRANCH_CHARACTERS = 8
# A label to the right of a later tick would run over the edge of a narrow chart.
_LAST_TICK_AT = 88


class Lane(NamedTuple):
    """One agent's life. Its stretches are counted in steps."""

    agent: AgentView
    branch: str
    duration_s: float
    is_critical: bool
    finding_ranks: list[int]
    """The numbers, from 1, of the findings that are about this agent."""
    stretches: dict[Phase, list[tuple[int, int]]]
    """The start and the length of each stretch of a phase."""


class RunChart(NamedTuple):
    """The whole life of one tree, whatever the period."""

    tree: AgentView
    wall_s: float
    steps: int
    ticks: list[Tick]
    lanes: list[Lane]
    cost_so_far: list[float]
    """The percentage of the tree's cost that had been spent by the end of each step."""
    fan_outs: list[FanOut]
    """The dearest few."""
    fan_out_count: int


def run_chart(tree: AgentView, findings: Sequence[Finding], now: float) -> RunChart:
    """Lay out a tree. If it has too many agents, those that matter most get a lane."""
    end = end_time(tree, now)
    steps = Steps.covering(tree.started, end, _STEPS)
    # With only a root, there is no other path to tell the critical one from.
    critical_ids = set(critical_path(tree, now)) if tree.children else set()
    all_fan_outs = fan_outs(tree, now)
    dearest = nlargest(_MOST_FAN_OUTS, all_fan_outs, key=lambda each: each.figures.cost_usd or 0)
    named_ids = {finding.agent for finding in findings}
    named_ids.update(fan_out.waited_for.id for fan_out in dearest)
    lanes = [
        Lane(
            agent=row.agent,
            branch=row.branch[-_MOST_BRANCH_CHARACTERS:],
            duration_s=end_time(row.agent, now) - row.agent.started,
            is_critical=row.agent.id in critical_ids,
            finding_ranks=_ranks_about(row.agent, findings),
            stretches=_stretches(row.agent, steps, now),
        )
        for row in _chosen_rows(tree, named_ids)
    ]
    usd_so_far = list(accumulate(whole_spending_by_step(tree.walk(), steps).usd))
    return RunChart(
        tree=tree,
        wall_s=end - tree.started,
        steps=steps.number,
        ticks=_time_ticks(end - tree.started),
        lanes=lanes,
        cost_so_far=[percent_of(usd, usd_so_far[-1]) for usd in usd_so_far],
        fan_outs=dearest,
        fan_out_count=len(all_fan_outs),
    )


def _chosen_rows(tree: AgentView, named_ids: Collection[str | None]) -> list[Row]:
    """Choose the root, the agents that the page names, and then the dearest, in tree order."""

    def importance(agent: AgentView) -> tuple[bool, bool, float]:
        return agent is tree, agent.id in named_ids, agent.total.cost_usd or 0

    chosen_ids = {agent.id for agent in nlargest(_MOST_LANES, tree.walk(), key=importance)}
    return [row for row in flatten([tree]) if row.agent.id in chosen_ids]


def _ranks_about(agent: AgentView, findings: Sequence[Finding]) -> list[int]:
    return [rank for rank, finding in enumerate(findings, 1) if finding.agent == agent.id]


def _stretches(agent: AgentView, steps: Steps, now: float) -> dict[Phase, list[tuple[int, int]]]:
    stretches: dict[Phase, list[tuple[int, int]]] = {}
    start = 0
    for phase, run in groupby(phase_by_step(agent, steps, now)):
        length = len(list(run))
        if phase is not None:
            stretches.setdefault(phase, []).append((start, length))
        start += length
    return stretches


def _time_ticks(wall_s: float) -> list[Tick]:
    interval_s = round_interval(wall_s / _MOST_TICKS)
    times_s = [index * interval_s for index in range(int(wall_s / interval_s) + 1)]
    ticks = [Tick(percent_of(at_s, wall_s), tick_label(at_s, interval_s)) for at_s in times_s]
    return [tick for tick in ticks if tick.at <= _LAST_TICK_AT]
