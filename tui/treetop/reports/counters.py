"""Keeps the counters for Prometheus, which must never fall although the figures behind them can."""

from collections.abc import Sequence
from typing import NamedTuple

from treetop.api import AgentView, CallView, View, canonical_model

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
        known = self._agents.get(agent.id)
        if known is not None and known.calls is agent.calls:
            return known.sums
        sums: Sums = {}
        for call in agent.calls:
            _add(sums, self._call_sums(agent, call))
        self._agents[agent.id] = _AgentSums(agent.calls, sums)
        return sums

    def _call_sums(self, agent: AgentView, call: CallView) -> Sums:
        event = call.event
        usage = event.usage
        if usage is None or event.in_flight:
            return {}
        cost = call.cost
        responses = event.responses if isinstance(event.responses, int) else 1
        amounts = {
            "calls": 0 if event.stop in ("error", "cancelled") else responses,
            "input_tokens": usage.input,
            "cache_read_tokens": usage.cache_read,
            "output_tokens": usage.output,
            "reasoning_tokens": usage.reasoning,
            "cost_usd": cost.total if cost else 0,
            "reasoning_cost_usd": cost.reasoning if cost else 0,
            "unpriced_calls": 1 if cost is None else 0,
            "truncated_responses": 1 if call.truncated else 0,
            "model_seconds": call.latency_s,
        }
        labels = self._labels(agent, call)
        return {(name, labels): amount or 0 for name, amount in amounts.items()}

    def _labels(self, agent: AgentView, call: CallView) -> Labels:
        """Return the call's labels. Once there are too many sets, all new ones share a set."""
        model = canonical_model(call.terms.model or "unknown")
        labels = Labels(agent.host or "local", agent.provider or "", model)
        if len(self._label_sets) < _MAX_LABEL_SETS:
            self._label_sets.add(labels)
        return labels if labels in self._label_sets else _OVERFLOW_LABELS


def _add(total: Sums, sums: Sums) -> None:
    for series, value in sums.items():
        total[series] = total.get(series, 0) + value


def _subtract(total: Sums, sums: Sums) -> None:
    for series, value in sums.items():
        total[series] = total.get(series, 0) - value
