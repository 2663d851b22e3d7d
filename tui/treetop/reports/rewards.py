"""Measures success and its cost, for trees whose agents carry rewards.

A rollout is one scored attempt at a task: an agent with a reward, and all its descendants.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from treetop.api import AgentView
from treetop.reports.figures_json import Json, rounded


def rollouts(tree: AgentView) -> Iterator[AgentView]:
    """Yield the agents with a reward, and their siblings that failed before they got one."""
    if tree.event.reward is not None:
        yield tree
        return
    has_scored_children = any(child.event.reward is not None for child in tree.children)
    for child in tree.children:
        if has_scored_children and child.state == "failed":
            yield child
        else:
            yield from rollouts(child)


class Outcome(NamedTuple):
    """How a rollout went."""

    reward: float | None
    tool_calls: int

    @classmethod
    def of(cls, rollout: AgentView) -> "Outcome":
        return cls(rollout.event.reward, rollout.total.tool_calls)


class Scoring(NamedTuple):
    """The user's yardsticks for a rollout."""

    success_at: float = 1.0
    """The least reward that counts as a success."""
    optimal_tools: float | None = None
    """The number of tool calls that the task needs."""

    def succeeded(self, rollout: AgentView) -> bool:
        return self._is_success(rollout.event.reward)

    def _is_success(self, reward: float | None) -> bool:
        return reward is not None and reward >= self.success_at

    def json(self, outcomes: Collection[Outcome], cost_usd: float | None) -> Json:
        """Summarise rollouts that together cost `cost_usd`, with the failed ones and the judges."""
        count = len(outcomes)
        successes = sum(1 for outcome in outcomes if self._is_success(outcome.reward))
        mean_tool_calls = sum(outcome.tool_calls for outcome in outcomes) / count
        return {
            "rollouts": count,
            "successes": successes,
            "success_rate": _ratio(successes, count),
            "tool_calls_per_rollout": rounded(mean_tool_calls),
            "tool_calls_over_optimal": _ratio(mean_tool_calls, self.optimal_tools),
            "cost_per_rollout_usd": _ratio(cost_usd, count),
            "cost_per_success_usd": _ratio(cost_usd, successes),
        }


def _ratio(amount: float | None, divisor: float | None) -> float | None:
    if amount is None or not divisor:
        return None
    return rounded(amount / divisor)
