"""Burn and its history, remembered between frames: few agents change from one to the next."""

from collections.abc import Iterable
from math import ceil
from typing import NamedTuple

from treetop.api import AgentView, Burn

STEP_S = 5.0
STEPS = 72


class Series(NamedTuple):
    """What was spent in each of some equal steps of time."""

    tokens: list[float]
    usd: list[float]


def series(agents: Iterable[AgentView], start: float, step_s: float, steps: int) -> Series:
    """The agents' own calls, each spread over its duration."""
    spent = Series([0.0] * steps, [0.0] * steps)
    for agent in agents:
        for call in reversed(agent.calls):
            ended, usage = call.time, call.event.usage
            if ended is None or ended < start:
                break
            tokens = (usage.input or 0) + (usage.output or 0) if usage else 0
            usd = cost.total if (cost := call.cost) else 0.0
            first, last = (
                (min(call.event.started or ended, ended) - start) / step_s,
                (ended - start) / step_s,
            )
            for index in range(max(0, int(first)), min(steps, int(last) + 1)):
                share = (
                    (min(last, index + 1) - max(first, index)) / (last - first)
                    if last > first
                    else 1.0
                )
                spent.tokens[index] += share * tokens
                spent.usd[index] += share * usd
    return spent


class BurnCache:
    def __init__(self, now: float) -> None:
        self.now = now
        self._burns: dict[tuple[str, bool], tuple[AgentView, Burn]] = {}
        self._histories: dict[tuple[str, int, bool], tuple[AgentView, list[float]]] = {}

    def advance(self, now: float) -> None:
        if ceil(now) != ceil(self.now):
            self._burns.clear()
        if now // STEP_S != self.now // STEP_S:
            self._histories.clear()
        self.now = now

    def burn(self, agent: AgentView, *, own: bool = False) -> Burn:
        known = self._burns.get((agent.id, own))
        if known is None or known[0] is not agent:
            burn = agent.burn(ceil(self.now), own=True)
            if not own and agent.children and agent.last_active > self.now - STEP_S * STEPS:
                burn = self.total_burn(agent.children, burn)
            known = self._burns[agent.id, own] = agent, burn
        return known[1]

    def total_burn(self, agents: Iterable[AgentView], plus: Burn = Burn()) -> Burn:
        burns = [plus, *map(self.burn, self._recent(agents))]
        return Burn(
            sum(burn.tokens_per_min for burn in burns), sum(burn.usd_per_hour for burn in burns)
        )

    def history(self, agent: AgentView, steps: int, *, own: bool = False) -> list[float]:
        """Tokens in each of the last whole steps. A busy agent's are worked out once a step."""
        known = self._histories.get((agent.id, steps, own))
        if known is None or not (known[0] is agent or agent.busy):
            start = (self.now // STEP_S - steps) * STEP_S
            spent = series(
                [agent] if own else agent.walk() if agent.last_active >= start else (),
                start,
                STEP_S,
                steps,
            )
            known = self._histories[agent.id, steps, own] = agent, spent.tokens
        return known[1]

    def total_history(self, agents: Iterable[AgentView]) -> list[float]:
        histories = (self.history(agent, STEPS) for agent in self._recent(agents))
        return list(map(sum, zip([0.0] * STEPS, *histories, strict=True)))

    def _recent(self, agents: Iterable[AgentView]) -> list[AgentView]:
        return [agent for agent in agents if agent.last_active > self.now - STEP_S * (STEPS + 1)]
