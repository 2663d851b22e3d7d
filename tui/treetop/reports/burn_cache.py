"""Remembers each agent's burn, which is its rate of spending, from one frame to the next."""

from collections.abc import Iterable
from math import ceil

from treetop.api import AgentView, Burn
from treetop.api._view import BURN_WINDOW_S
from treetop.reports.spending import Steps, spending_by_step

STEP_S = 5.0
"""The length of one step in the history of burn."""
STEPS = 72
"""The number of steps in the longest history."""


class BurnCache:
    """Works out burn and its history, and keeps them until the agent or the clock changes.

    Few agents change between two frames, and the view of one that has not changed stays the same
    object. The cache also holds the time that is being drawn. Only the drawing thread calls it.
    """

    def __init__(self, now: float) -> None:
        self.now = now
        # Each result is stored under the arguments that gave it, beside the view that it is of.
        self._burns: dict[tuple[str, bool], tuple[AgentView, Burn]] = {}
        self._histories: dict[tuple[str, int, bool], tuple[AgentView, list[float]]] = {}

    def advance(self, now: float) -> None:
        """Move the clock. Burns hold for a second, and histories for a step."""
        if ceil(now) != ceil(self.now):
            self._burns.clear()
        if now // STEP_S != self.now // STEP_S:
            self._histories.clear()
        self.now = now

    def burn(self, agent: AgentView, *, own: bool = False) -> Burn:
        """Return the burn of an agent's subtree, or with `own` that of the agent alone."""
        key = (agent.id, own)
        if key in self._burns:
            cached_view, burn = self._burns[key]
            if cached_view is agent:
                return burn
        burn = agent.burn(ceil(self.now), own=True)
        if not own and agent.children and agent.last_active > self.now - BURN_WINDOW_S:
            burn = _sum_burns([burn, self.total_burn(agent.children)])
        self._burns[key] = (agent, burn)
        return burn

    def total_burn(self, trees: Iterable[AgentView]) -> Burn:
        """Return the burn of all these subtrees together."""
        # A tree that has been quiet for longer than the window burns nothing.
        earliest = self.now - BURN_WINDOW_S
        return _sum_burns([self.burn(tree) for tree in trees if tree.last_active > earliest])

    def history(self, agent: AgentView, steps: int, *, own: bool = False) -> list[float]:
        """Return the tokens that were spent in each of the last whole steps, oldest first."""
        key = (agent.id, steps, own)
        if key in self._histories:
            cached_view, tokens = self._histories[key]
            # A busy agent changes with every frame, so its history is worked out once a step.
            if cached_view is agent or agent.busy:
                return tokens
        start = (self.now // STEP_S - steps) * STEP_S
        spenders: Iterable[AgentView] = ()
        if own:
            spenders = [agent]
        elif agent.last_active >= start:
            spenders = agent.walk()
        tokens = spending_by_step(spenders, Steps(start, STEP_S, steps)).tokens
        self._histories[key] = (agent, tokens)
        return tokens

    def total_history(self, trees: Iterable[AgentView]) -> list[float]:
        """Return the tokens of all these trees together, in each of the last `STEPS` steps."""
        histories = [self.history(tree, STEPS) for tree in self._recent(trees)]
        if not histories:
            return [0.0] * STEPS
        return [sum(step) for step in zip(*histories, strict=True)]

    def _recent(self, agents: Iterable[AgentView]) -> list[AgentView]:
        """Return the agents that were active within the longest history."""
        earliest = self.now - STEP_S * (STEPS + 1)
        return [agent for agent in agents if agent.last_active > earliest]


def _sum_burns(burns: list[Burn]) -> Burn:
    return Burn(
        tokens_per_min=sum(burn.tokens_per_min for burn in burns),
        usd_per_hour=sum(burn.usd_per_hour for burn in burns),
    )
