"""A case is one finding in one tree, before it is ranked or merged with others of its kind."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Struct

from treetop.api import CallView, Figures
from treetop.reports.cells import joint_mark


class Charge(NamedTuple):
    """The dollars of one call that a case counts, in the parts that two cases can share."""

    cached_input: float = 0.0
    uncached_input: float = 0.0
    reasoning: float = 0.0
    other: float = 0.0

    @classmethod
    def whole(cls, call: CallView) -> "Charge":
        """Return all that a call cost. For a call without a price, that is nothing."""
        cost = call.cost
        if cost is None:
            return cls()
        return cls(
            cached_input=cost.cache_read,
            uncached_input=cost.fresh_input + cost.cache_write,
            reasoning=cost.reasoning,
            other=cost.answer + cost.search + cost.request + cost.unsplit,
        )

    def shared_with(self, other: "Charge") -> float:
        """Return the most that two charges on the same call can have in common."""
        return sum(map(min, self, other))


Charges = Sequence[tuple[CallView, Charge]]


class Amount(Struct, frozen=True, array_like=True):
    """Dollars, or None if they are unknown, with `~` for an estimate or `≥` for a lower bound."""

    usd: float | None
    mark: str = ""

    @classmethod
    def sum(cls, amounts: Sequence["Amount"]) -> "Amount":
        """Add amounts up. If only some of them are known, the sum is a lower bound."""
        known = [amount.usd for amount in amounts if amount.usd is not None]
        if not known:
            return cls(None)
        if len(known) < len(amounts):
            return cls(sum(known), "≥")
        return cls(sum(known), joint_mark([amount.mark for amount in amounts]))


class Case(Struct, frozen=True, array_like=True):
    """What the history keeps of a case. It holds no argument of any tool."""

    kind: str
    agent: str | None
    amount: Amount
    evidence: str
    """What happened, in sentences that name the agent."""
    next_step: str
    shared_usd: dict[int, float] = {}
    """The most that it shares with each other case of its tree, by that case's position."""


@dataclass(frozen=True)
class ChargedCase:
    """A case with the calls that it counts, from which its overlaps are worked out."""

    case: Case
    charges: Charges


def named(label: str) -> str:
    """Return a label for a sentence. One of several words is quoted, to show where it ends."""
    return f'"{label}"' if " " in label else label


def whole_calls(calls: Sequence[CallView]) -> tuple[Amount, Charges]:
    """Return all that some calls cost, as one amount and call by call."""
    figures = Figures.of_calls(calls)
    amount = Amount(figures.cost_usd, figures.mark("cost_usd"))
    return amount, [(call, Charge.whole(call)) for call in calls]


def shared_usd(charged: Sequence[ChargedCase]) -> list[dict[int, float]]:
    """Return for each case the most that it shares with each other one, by position."""
    shared: list[dict[int, float]] = [{} for _ in charged]
    earlier_charges: dict[int, list[tuple[int, Charge]]] = {}
    for position, case in enumerate(charged):
        for call, charge in case.charges:
            on_this_call = earlier_charges.setdefault(id(call), [])
            for other, other_charge in on_this_call:
                if usd := charge.shared_with(other_charge):
                    shared[position][other] = shared[position].get(other, 0.0) + usd
                    shared[other][position] = shared[position][other]
            on_this_call.append((position, charge))
    return shared
