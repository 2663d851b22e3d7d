"""Sorts one tree's calls and tools into the groups of a report, and adds each group up."""

import json
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct, field

from treetop.api import AgentView, CallView, Figures, Tool
from treetop.history.days import call_time, calls_in
from treetop.history.questions import ALL_TIME, Period, Question
from treetop.reports.groupings import Item, Key, groups_calls_alike, keys_of
from treetop.reports.rewards import Outcome, rollouts
from treetop.reports.shares import AgentShare, Share, tree_share
from treetop.reports.tool_turns import (
    UNNAMED_TOOL,
    asked_for,
    calls_with_their_tools,
    is_bare_request,
)
from treetop.reports.what_if import WhatIf


class TreeGroups(Struct, frozen=True, array_like=True, gc=False):
    """One tree's part of a report."""

    total: Share
    groups: tuple[tuple[Key, Share | None], ...]
    """A share is None if it is the same as the total, as it is for most trees."""
    span: tuple[float, float] | None
    """The times of the first and the last call that count. It is None if there is no group."""


class _Work(Struct):
    """Some of one agent's calls and tools."""

    calls: list[CallView] = field(default_factory=list)
    tools: list[Tool] = field(default_factory=list)


class GroupQuestion(Question[TreeGroups]):
    """Asks for a tree's figures in groups and in total. `by` holds names from `KEYS`.

    `with_agents` also asks for each agent's figures, which makes the answers far larger.
    """

    answer_type = TreeGroups

    def __init__(
        self, by: Sequence[str], what_if: WhatIf | None = None, *, with_agents: bool = False
    ) -> None:
        self.by = by
        self.what_if = what_if
        self._with_agents = with_agents
        supposed = [list(what_if.swaps.items()), what_if.verbosity] if what_if else None
        self.key = json.dumps(["report", by, supposed, with_agents])

    def answer(self, tree: AgentView, period: Period, now: float) -> TreeGroups:
        if tree.started in period and tree.last_active in period:
            period = ALL_TIME
        rollout_of = _rollouts_by_agent(tree)
        total_parts = []
        times = []
        parts_by_key: dict[Key, list[AgentShare]] = defaultdict(list)
        for agent in tree.walk():
            rollout = rollout_of.get(agent)
            whole, work_by_key = self._split(tree, agent, period, is_scored=rollout is not None)
            if not (whole.calls or work_by_key):
                continue
            times += _times(agent, whole.calls)
            whole_share = self._share(agent, whole, rollout, now)
            total_parts.append(whole_share)
            for key, work in work_by_key.items():
                is_whole = _has_all(work, whole.calls, whole.tools)
                share = whole_share if is_whole else self._share(agent, work, rollout, now)
                parts_by_key[key].append(share)
        groups = tuple(
            (key, None if parts == total_parts else self._sum(parts))
            for key, parts in parts_by_key.items()
        )
        span = (min(times), max(times)) if groups else None
        return TreeGroups(self._sum(total_parts), groups, span)

    def _sum(self, parts: Sequence[AgentShare]) -> Share:
        return tree_share(parts, with_agents=self._with_agents)

    def _split(
        self, tree: AgentView, agent: AgentView, period: Period, *, is_scored: bool
    ) -> tuple[_Work, dict[Key, _Work]]:
        """Return all of an agent's work in the period, and the part of it in each group."""
        if self._is_undivided(agent, period):
            whole = _Work(list(agent.calls), list(agent.tools))
            return whole, dict.fromkeys(keys_of(Item(tree, agent, agent.calls[0]), self.by), whole)
        whole = _Work()
        by_key: dict[Key, _Work] = defaultdict(_Work)
        turns = calls_with_their_tools(agent)
        for call, tools in turns:
            if call_time(agent, call) in period:
                whole.tools += tools
                self._file(by_key, tree, agent, call, tools)
        whole.calls = calls_in(period, agent)
        # An agent with nothing to show still counts if it was scored, or spent what no log shows.
        if not turns and (is_scored or agent.event.partial) and agent.last_active in period:
            by_key = {key: _Work() for key in keys_of(Item(tree, agent, None), self.by)}
        return whole, by_key

    def _is_undivided(self, agent: AgentView, period: Period) -> bool:
        """Tell whether all of an agent's work goes to the same groups, which saves sorting it."""
        calls = agent.calls
        if not calls or not calls[0].time or any(map(is_bare_request, calls)):
            return False
        if call_time(agent, calls[0]) not in period or call_time(agent, calls[-1]) not in period:
            return False
        return all(groups_calls_alike(name, agent) for name in self.by)

    def _file(
        self,
        by_key: dict[Key, _Work],
        tree: AgentView,
        agent: AgentView,
        call: CallView | None,
        tools: Sequence[Tool],
    ) -> None:
        """Add a call and the tool calls that it made to the groups that they belong to."""
        if "tool" in self.by:
            for tool in tools:
                for key in keys_of(Item(tree, agent, call, tool.name or UNNAMED_TOOL), self.by):
                    by_key[key].tools.append(tool)
            if call is not None:
                name = asked_for(agent, call, tools)
                for key in keys_of(Item(tree, agent, call, name), self.by):
                    by_key[key].calls.append(call)
            return
        for key in keys_of(Item(tree, agent, call), self.by):
            by_key[key].tools += tools
            if call is not None:
                by_key[key].calls.append(call)

    def _share(
        self, agent: AgentView, work: _Work, rollout: tuple[str, Outcome] | None, now: float
    ) -> AgentShare:
        """Add up some or all of an agent's calls and tools."""
        partial = bool(agent.event.partial)
        if _has_all(work, agent.calls, agent.tools):
            actual = agent.own
        else:
            actual = Figures.of_calls(work.calls, work.tools, partial=partial)
        figures = actual
        over_cap = 0
        if self.what_if is not None:
            imagined = [self.what_if.apply(call, now) for call in work.calls]
            changed = [new for new, old in zip(imagined, work.calls, strict=True) if new is not old]
            if changed:
                figures = Figures.of_calls(imagined, work.tools, partial=partial)
                over_cap = sum(1 for call in changed if (call.cap_share or 0) > 1)
        return AgentShare(
            label=agent.label,
            figures=figures,
            actual=actual,
            over_cap=over_cap,
            failed_tools=sum(1 for tool in work.tools if tool.failed),
            requested_models=_requested_models(work.calls),
            rollout=rollout,
        )


def _times(agent: AgentView, calls: Sequence[CallView]) -> list[float]:
    """Return some times, among which are those of the earliest and the latest of the calls."""
    if calls and calls[0].time:
        calls = (calls[0], calls[-1])  # They are in order, and those without a time come first.
    return [call_time(agent, call) for call in calls] or [agent.last_active]


def _has_all(work: _Work, calls: Sequence[CallView], tools: Sequence[Tool]) -> bool:
    """Tell whether work that was taken from these calls and tools holds all of them."""
    return len(work.calls) == len(calls) and len(work.tools) == len(tools)


def _rollouts_by_agent(tree: AgentView) -> dict[AgentView, tuple[str, Outcome]]:
    """Map each agent that is part of a rollout to that rollout's id and outcome."""
    return {
        agent: (rollout.id, Outcome.of(rollout))
        for rollout in rollouts(tree)
        for agent in rollout.walk()
    }


def _requested_models(calls: Sequence[CallView]) -> list[str]:
    """Return the model that was asked for, for each call that says so and has usage."""
    events = (call.event for call in calls if call.event.breakdown_of is None)
    return [event.requested_model for event in events if event.requested_model and event.usage]
