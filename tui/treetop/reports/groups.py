"""Groups the figures of a view by model, role, tag and the like."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from heapq import nlargest
from itertools import product
from typing import NamedTuple

from treetop.api import AgentView, CallView, Figures, Tool, View
from treetop.reports.figures_json import Json, figures_json, rounded
from treetop.reports.lines import local_time
from treetop.reports.rewards import Scoring, rollouts
from treetop.reports.snapshot import SCHEMA
from treetop.reports.what_if import WhatIf

NONE = "(none)"
"""Shown in place of a name that is unknown."""

Key = tuple[str | None, ...]
"""Identifies a group by one name for each grouping, such as `("gpt-5", "high")`."""

Grouping = Callable[[AgentView, AgentView, CallView | None], Sequence[str | None]]
"""Takes a tree, one of its agents and that agent's call, and names the groups it belongs to.

The call is None for an agent that made none.
"""


def _by_role(tree: AgentView, agent: AgentView, call: CallView | None) -> list[str]:
    return ["orchestrator" if agent.children or agent is tree else "worker"]


def _by_tag(tree: AgentView, agent: AgentView, call: CallView | None) -> Sequence[str | None]:
    if not agent.event.tags:
        return [None]
    return list(dict.fromkeys(agent.event.tags))


def _by_tree(tree: AgentView, agent: AgentView, call: CallView | None) -> list[str]:
    # Labels repeat, so the id keeps the trees apart.
    return [tree.label if tree.label == tree.id else f"{tree.label} ({tree.id})"]


def _by_day(tree: AgentView, agent: AgentView, call: CallView | None) -> list[str]:
    at = call.time if call else None
    return [local_time(at or agent.last_active, "%Y-%m-%d")]


KEYS: dict[str, Grouping] = {
    "model": lambda tree, agent, call: [call.terms.model if call else None],
    "provider": lambda tree, agent, call: [agent.provider],
    "role": _by_role,
    "label": lambda tree, agent, call: [agent.label],
    "tag": _by_tag,
    "effort": lambda tree, agent, call: [call.event.effort if call else None],
    "tree": _by_tree,
    "host": lambda tree, agent, call: [agent.host or "local"],
    "day": _by_day,
}
"""The groupings, under the names that `--by` takes."""


@dataclass
class _Work:
    """Those of one agent's calls and tools that belong to one group."""

    calls: list[CallView] = field(default_factory=list)
    tools: list[Tool] = field(default_factory=list)


class _Share(NamedTuple):
    """What one agent adds to a group."""

    agent: AgentView
    figures: Figures
    """After the what-if, if there is one."""
    actual: Figures
    over_cap: int
    requested_models: list[str]
    rollout: AgentView | None
    """The rollout that the agent is part of."""


class Group:
    """One row of a report. It adds up the shares of its agents when it is first asked to."""

    def __init__(self, key: Key, shares: Sequence[_Share]) -> None:
        self.key = key
        self._shares = shares

    @property
    def names(self) -> list[str]:
        """The parts of the key, for display."""
        return [name or NONE for name in self.key]

    @cached_property
    def figures(self) -> Figures:
        """The figures after the what-if, if there is one."""
        return Figures.sum(share.figures for share in self._shares)

    @cached_property
    def actual(self) -> Figures:
        """The figures of what really ran, without latencies."""
        return Figures.sum((share.actual for share in self._shares), samples=False)

    @cached_property
    def over_cap(self) -> int:
        """The number of responses that the what-if takes past their cap."""
        return sum(share.over_cap for share in self._shares)

    @cached_property
    def requested_models(self) -> Counter[str]:
        """The number of calls that asked for each model."""
        return Counter(model for share in self._shares for model in share.requested_models)

    @cached_property
    def rollouts(self) -> set[AgentView]:
        return {share.rollout for share in self._shares if share.rollout is not None}

    @cached_property
    def rollouts_cost_usd(self) -> float | None:
        """The part of the cost that was spent inside rollouts."""
        inside = [share.figures for share in self._shares if share.rollout is not None]
        return Figures.sum(inside, samples=False).cost_usd

    def dearest_agents(self, count: int) -> list[tuple[AgentView, Figures]]:
        """Return the agents that cost the most in this group, each with its figures in it."""
        spending = [share for share in self._shares if share.figures.metered]
        dearest = nlargest(count, spending, key=lambda share: share.figures.cost_usd or 0)
        return [(share.agent, share.figures) for share in dearest]


class Report:
    """The calls and tools of a view, in groups and in total. `by` holds names from `KEYS`."""

    def __init__(
        self,
        view: View,
        by: Sequence[str],
        what_if: WhatIf | None = None,
        scoring: Scoring = Scoring(),
    ) -> None:
        self.by = by
        self.what_if = what_if
        self.scoring = scoring
        self._now = view.now
        all_shares = []
        shares_by_key: dict[Key, list[_Share]] = defaultdict(list)
        for tree, agent, rollout in _agents_with_rollouts(view):
            all_shares.append(self._share(agent, agent.calls, agent.tools, rollout))
            for key, work in self._split(tree, agent, rollout).items():
                shares_by_key[key].append(self._share(agent, work.calls, work.tools, rollout))
        groups = [Group(key, shares) for key, shares in shares_by_key.items()]
        self.groups = sorted(groups, key=self._position)
        self.totals = Group((), all_shares)

    @property
    def overlapping(self) -> bool:
        """Whether some calls lie in more than one group, as those with several tags do."""
        return sum(group.figures.metered for group in self.groups) > self.totals.figures.metered

    def json(self) -> Json:
        groups = [
            {
                "key": ",".join(group.names),
                "keys": dict(zip(self.by, group.key, strict=True)),
                **self.group_json(group),
            }
            for group in self.groups
        ]
        return {
            "schema": SCHEMA,
            "by": list(self.by),
            "groups": groups,
            "totals": self.group_json(self.totals),
        }

    def group_json(self, group: Group) -> Json:
        """Return a group's figures, with those of its rewards and of the what-if if it has any."""
        row = figures_json(group.figures)
        row["cap"] = None
        row["requested_models"] = dict(sorted(group.requested_models.items()))
        if group.rollouts:
            row |= self.scoring.json(group.rollouts, group.rollouts_cost_usd)
        if self.what_if is not None:
            row["actual_cost_usd"] = rounded(group.actual.cost_usd)
            row["over_cap"] = group.over_cap
        return row

    def _position(self, group: Group) -> tuple[float, list[str]]:
        """Sort days by date, and other groups by their cost, the dearest first."""
        names = [name or "" for name in group.key]
        if self.by[0] == "day":
            return 0, names
        return -(group.figures.cost_usd or 0), names

    def _split(
        self, tree: AgentView, agent: AgentView, rollout: AgentView | None
    ) -> dict[Key, _Work]:
        """Sort an agent's calls and tools into the groups that they belong to."""
        work: dict[Key, _Work] = defaultdict(_Work)
        calls = [call for call in agent.calls if not _is_bare_request(call)]
        for call in calls:
            for key in self._keys(tree, agent, call):
                work[key].calls.append(call)
        by_start = sorted(calls, key=_start_time)
        for tool in agent.tools:
            for key in self._keys(tree, agent, _call_that_made(tool, by_start)):
                work[key].tools.append(tool)
        # An agent with nothing to show still counts if it was scored, or spent what no log shows.
        if not work and (rollout is not None or agent.event.partial):
            return {key: _Work() for key in self._keys(tree, agent, None)}
        return work

    def _keys(self, tree: AgentView, agent: AgentView, call: CallView | None) -> Iterator[Key]:
        """Return the key of each group that a call belongs to."""
        return product(*(KEYS[name](tree, agent, call) for name in self.by))

    def _share(
        self,
        agent: AgentView,
        calls: Sequence[CallView],
        tools: Sequence[Tool],
        rollout: AgentView | None,
    ) -> _Share:
        """Add up some or all of an agent's calls and tools."""
        partial = bool(agent.event.partial)
        if len(calls) == len(agent.calls) and len(tools) == len(agent.tools):
            actual = agent.own
        else:
            actual = Figures.of_calls(calls, tools, partial=partial)
        figures = actual
        over_cap = 0
        if self.what_if is not None:
            imagined = [self.what_if.apply(call, self._now) for call in calls]
            changed = [new for new, old in zip(imagined, calls, strict=True) if new is not old]
            if changed:
                figures = Figures.of_calls(imagined, tools, partial=partial)
                over_cap = sum(1 for call in changed if (call.cap_share or 0) > 1)
        return _Share(agent, figures, actual, over_cap, _requested_models(calls), rollout)


def _agents_with_rollouts(view: View) -> Iterator[tuple[AgentView, AgentView, AgentView | None]]:
    """Yield each agent between its tree and the rollout that it is part of, if any."""
    for tree in view.trees:
        rollout_of = {agent: rollout for rollout in rollouts(tree) for agent in rollout.walk()}
        for agent in tree.walk():
            yield tree, agent, rollout_of.get(agent)


def _is_bare_request(call: CallView) -> bool:
    """Tell whether a call in flight has no model or usage yet, and would make an empty group."""
    return not call.terms.model and not call.event.usage and call.event.in_flight


def _start_time(call: CallView) -> float:
    return call.event.started or call.time or 0


def _call_that_made(tool: Tool, calls_by_start: Sequence[CallView]) -> CallView | None:
    """Return the last call to begin before the tool did, or else the agent's first."""
    if not calls_by_start:
        return None
    begun_before = bisect_right(calls_by_start, tool.started or 0, key=_start_time)
    return calls_by_start[max(0, begun_before - 1)]


def _requested_models(calls: Sequence[CallView]) -> list[str]:
    """Return the model that was asked for, for each call that says so and has usage."""
    events = (call.event for call in calls)
    return [event.requested_model for event in events if event.requested_model and event.usage]
