"""Spreads what agents spent over equal steps of time, for charts."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from treetop.api import AgentView, CallView

_MARGIN_S = 0.001


class Steps(NamedTuple):
    """A period that is divided into steps of equal length."""

    start: float
    step_s: float
    number: int

    @classmethod
    def covering(cls, start: float, end: float, number: int) -> "Steps":
        """Divide a period. The steps are a little too long, so that its end is in the last one."""
        return cls(start, (max(end - start, 0) + _MARGIN_S) / number, number)

    def position(self, at: float) -> float:
        """Return a time as a number of steps since the start."""
        return (at - self.start) / self.step_s

    def overlaps(self, first: float, last: float) -> Iterator[tuple[int, float]]:
        """Yield each step between two positions: its index, and how much of it they cover."""
        for index in range(max(0, int(first)), min(self.number, int(last) + 1)):
            yield index, min(last, index + 1) - max(first, index)


class Spending(NamedTuple):
    """The tokens and the dollars that were spent in each step."""

    tokens: list[float]
    usd: list[float]


def spending_by_step(agents: Iterable[AgentView], steps: Steps) -> Spending:
    """Add up the agents' own calls, with each call spread evenly over its duration."""
    spending = Spending(tokens=[0.0] * steps.number, usd=[0.0] * steps.number)
    for agent in agents:
        for call in reversed(agent.calls):
            ended = call.time
            if ended is None or ended < steps.start:
                break
            _add_call(spending, call, ended, steps)
    return spending


def whole_spending_by_step(agents: Iterable[AgentView], steps: Steps) -> Spending:
    """Add up the agents' own calls as `spending_by_step` does, but leave none of them out."""
    spending = Spending(tokens=[0.0] * steps.number, usd=[0.0] * steps.number)
    for agent in agents:
        for call in agent.calls:
            # A call without a time belongs to the total, and so it is put at the start.
            _add_call(spending, call, max(call.time or 0, steps.start), steps)
    return spending


def _add_call(spending: Spending, call: CallView, ended: float, steps: Steps) -> None:
    usage = call.event.usage
    cost = call.cost
    tokens = (usage.input or 0) + (usage.output or 0) if usage else 0
    usd = cost.total if cost else 0.0
    first = steps.position(min(call.event.started or ended, ended))
    last = steps.position(ended)
    for index, covered in steps.overlaps(first, last):
        share = covered / (last - first) if last > first else 1.0
        spending.tokens[index] += share * tokens
        spending.usd[index] += share * usd
