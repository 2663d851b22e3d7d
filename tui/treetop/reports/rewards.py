"""Success and its cost, for trees whose agents carry rewards."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from treetop.api import AgentView
from treetop.reports.snapshot import Json, rounded


def rollouts(tree: AgentView) -> Iterator[AgentView]:
    """Agents with a reward, and their siblings that failed before they could be scored."""
    if tree.event.reward is not None:
        yield tree
        return
    scored = any(child.event.reward is not None for child in tree.children)
    for child in tree.children:
        if scored and child.event.reward is None and child.state == "failed":
            yield child
        else:
            yield from rollouts(child)


class Scoring(NamedTuple):
    success_at: float = 1.0
    optimal_tools: float | None = None

    def succeeded(self, rollout: AgentView) -> bool:
        return rollout.event.reward is not None and rollout.event.reward >= self.success_at

    def json(self, agents: Collection[AgentView], cost_usd: float | None) -> Json:
        """`cost_usd` is what all these rollouts cost, the failed ones and their judges included."""
        successes = sum(map(self.succeeded, agents))
        tools = sum(agent.total.tool_calls for agent in agents) / len(agents)
        return {
            "rollouts": len(agents),
            "successes": successes,
            "success_rate": rounded(successes / len(agents)),
            "tool_calls_per_rollout": rounded(tools),
            "tool_calls_over_optimal": rounded(tools / self.optimal_tools)
            if self.optimal_tools
            else None,
            "cost_per_rollout_usd": rounded(cost_usd and cost_usd / len(agents)),
            "cost_per_success_usd": rounded(cost_usd / successes)
            if successes and cost_usd is not None
            else None,
        }
