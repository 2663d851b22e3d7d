"""Keeps the counters for Prometheus, which must never fall although the figures behind them can."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from treetop.api import AgentView, CallView, Figures, View, canonical_model
from treetop.reports.changes import changed_items

COUNTERS = {
    "calls": "Finished responses.",
    "input_tokens": "Input tokens, cache included.",
    "cache_read_tokens": "Input tokens read from the cache.",
    "output_tokens": "Output tokens, reasoning included.",
    "reasoning_tokens": "Reasoning tokens, where they are reported.",
    "cost_usd": "Cost of the calls that have a price.",
    "reasoning_cost_usd": "The part of that cost which reasoning caused.",
    "unpriced_calls": "Calls that have no price.",
    "truncated_responses": "Responses that were cut off at the cap.",
    "model_seconds": "Time spent in model calls.",
}
"""The name and the description of each counter."""

_MAX_LABEL_SETS = 100
_MAX_RETIRED_TREES = 10_000


class Labels(NamedTuple):
    """The labels of a series. None of them holds an agent's name, so that the series stay few."""

    host: str
    provider: str
    model: str


_OVERFLOW_LABELS = Labels("other", "other", "other")

Sums = dict[tuple[str, Labels], float]
"""The value of each series, under its counter's name and its labels."""


class _AgentSums(NamedTuple):
    """The sums over an agent's calls, and the calls that they were worked out from."""

    origin: tuple[str | None, str | None]
    """The agent's host and provider, which are in the labels of the sums."""
    calls: Sequence[CallView]
    sums: Sums


class _TreeSums(NamedTuple):
    """The sums over a tree, and the view that they were worked out from."""

    tree: AgentView
    sums: Sums


class Counters:
    """Holds the highest value that each series has reached.

    A figure can be revised down, and a tree leaves the view when it gets too old. Such a tree is
    retired: its sums stay in the total until it comes back. `Metrics` calls this under its lock.
    """

    def __init__(self, since_s: float | None) -> None:
        """`since_s` is the age at which trees leave the view, or None if they never do."""
        self.values: Sums = {}
        self._since_s = since_s
        self._label_sets: set[Labels] = set()
        self._agents: dict[str, _AgentSums] = {}
        self._trees: dict[str, _TreeSums] = {}
        self._retired: dict[str, Sums] = {}
        self._retired_total: Sums = {}

    def update(self, view: View) -> None:
        """Raise the counters to what the view and the retired trees hold together."""
        trees = {tree.id: self._tree_sums(tree) for tree in view.trees}
        self._restore_returned_trees(trees)
        self._retire_old_trees(trees, view.now)
        self._trees = trees
        self._forget_missing_agents(view)
        total = dict(self._retired_total)
        for tree in trees.values():
            _add(total, tree.sums)
        for series, value in total.items():
            self.values[series] = max(value, self.values.get(series, 0))

    def _restore_returned_trees(self, trees: dict[str, _TreeSums]) -> None:
        """Take trees that are back in the view out of retirement, or they would count twice."""
        for tree_id in trees.keys() & self._retired.keys():
            _subtract(self._retired_total, self._retired.pop(tree_id))

    def _retire_old_trees(self, trees: dict[str, _TreeSums], now: float) -> None:
        """Keep the sums of trees that aged out. One that left sooner has joined another tree."""
        if self._since_s is None:
            return
        for tree_id, (tree, sums) in self._trees.items():
            if tree_id not in trees and tree.last_active < now - self._since_s:
                self._retired[tree_id] = sums
                _add(self._retired_total, sums)
        while len(self._retired) > _MAX_RETIRED_TREES:
            oldest_id = next(iter(self._retired))
            del self._retired[oldest_id]

    def _forget_missing_agents(self, view: View) -> None:
        if len(self._agents) > sum(tree.size for tree in view.trees):
            self._agents = {agent.id: self._agents[agent.id] for agent in view.walk()}

    def _tree_sums(self, tree: AgentView) -> _TreeSums:
        known = self._trees.get(tree.id)
        if known is not None and known.tree is tree:
            return known
        sums: Sums = {}
        for agent in tree.walk():
            _add(sums, self._agent_sums(agent))
        return _TreeSums(tree, sums)

    def _agent_sums(self, agent: AgentView) -> Sums:
        """Return the sums over an agent's calls, revised by those that changed since last time."""
        known = self._agents.get(agent.id)
        origin = (agent.host, agent.provider)
        if known is None or known.origin != origin:
            known = _AgentSums(origin, calls=(), sums={})
        if known.calls is not agent.calls:
            removed, added = changed_items(known.calls, agent.calls)
            _subtract(known.sums, self._call_sums(agent, removed))
            _add(known.sums, self._call_sums(agent, added))
        self._agents[agent.id] = _AgentSums(origin, agent.calls, known.sums)
        return known.sums

    def _call_sums(self, agent: AgentView, calls: Sequence[CallView]) -> Sums:
        calls_by_labels: dict[Labels, list[CallView]] = defaultdict(list)
        for call in calls:
            # The count of a call in flight may be a guess, which a counter could never take back.
            if not call.event.in_flight:
                calls_by_labels[self._labels(agent, call)].append(call)
        sums: Sums = {}
        for labels, alike in calls_by_labels.items():
            for name, amount in _amounts(alike).items():
                sums[name, labels] = amount or 0
        return sums

    def _labels(self, agent: AgentView, call: CallView) -> Labels:
        """Return the call's labels. Once there are too many sets, all new ones share a set."""
        model = canonical_model(call.terms.model or "unknown")
        labels = Labels(agent.host or "local", agent.provider or "", model)
        if len(self._label_sets) < _MAX_LABEL_SETS:
            self._label_sets.add(labels)
        return labels if labels in self._label_sets else _OVERFLOW_LABELS


def _amounts(calls: Sequence[CallView]) -> dict[str, float | None]:
    """Return what some calls add to each counter, or None where that is unknown."""
    figures = Figures.of_calls(calls)
    return {
        "calls": _least_responses(calls) if figures.calls is None else figures.calls,
        "input_tokens": figures.input,
        "cache_read_tokens": figures.cache_read,
        "output_tokens": figures.output,
        "reasoning_tokens": figures.reasoning,
        "cost_usd": figures.cost_usd,
        "reasoning_cost_usd": figures.reasoning_cost_usd,
        "unpriced_calls": figures.unpriced,
        "truncated_responses": figures.truncated,
        "model_seconds": figures.model_s,
    }


def _least_responses(calls: Sequence[CallView]) -> int:
    """Count responses call by call. A sum over an unknown number of them holds at least one."""
    responses = 0
    for call in calls:
        figures = call.figures
        responses += figures.metered if figures.calls is None else figures.calls
    return responses


def _add(total: Sums, sums: Sums) -> None:
    for series, value in sums.items():
        total[series] = total.get(series, 0) + value


def _subtract(total: Sums, sums: Sums) -> None:
    for series, value in sums.items():
        total[series] = total.get(series, 0) - value
