"""The question of what a tree has cost on each day."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from msgspec import Struct

from treetop.api import AgentView, CallView, Spent
from treetop.history.days import call_time, calls_in, day_of, figures_of
from treetop.history.questions import Period, Question

UNKNOWN_AMOUNT = Spent(is_lower_bound=True)

DayAmounts = list[tuple[str, Spent]]
"""Amounts, each with its local date. A date can occur more than once."""


def spent_since(amounts: Iterable[tuple[str, Spent]], start: float) -> Spent:
    """Add up the amounts from the day of `start` on."""
    first_day = day_of(start)
    return Spent.sum(spent for day, spent in amounts if day >= first_day)


def summed_by_day(amounts: Iterable[tuple[str, Spent]]) -> DayAmounts:
    """Return one amount for each date."""
    by_day: dict[str, list[Spent]] = {}
    for day, spent in amounts:
        by_day.setdefault(day, []).append(spent)
    return [(day, Spent.sum(parts)) for day, parts in by_day.items()]


def amounts_by_day(agent: AgentView, calls: Sequence[CallView]) -> DayAmounts:
    """Return what some of an agent's calls cost on each day."""
    amounts = []
    for day, group in groupby(calls, key=lambda call: day_of(call_time(agent, call))):
        figures = figures_of(agent, list(group))
        amounts.append((day, Spent.of(figures)))
    if agent.event.partial:
        amounts.append((day_of(agent.last_active), UNKNOWN_AMOUNT))
    return amounts


class LoneCall(Struct, frozen=True, gc=False, array_like=True):
    """A call that is kept out of any sum, so that a later version of it can take its place."""

    id: str
    at: float
    spent: Spent

    @staticmethod
    def of(agent: AgentView, call: CallView) -> "LoneCall":
        return LoneCall(call.event.id, call_time(agent, call), Spent.of(call.figures))


class TreeSpending(Struct, frozen=True, gc=False, array_like=True):
    """What one tree has cost."""

    key: str
    """The id of its root's event, which does not depend on which other trees have been read."""
    days: DayAmounts
    movable: list[LoneCall]
    """The calls whose time can still change. They are not in `days`."""

    def amounts(self) -> DayAmounts:
        """Return all of it by day, with the movable calls where they are at present."""
        return self.days + [(day_of(call.at), call.spent) for call in self.movable]


class DailySpending(Question[TreeSpending]):
    """Asks what a tree has cost on each day."""

    key = "daily spending"
    answer_type = TreeSpending

    def answer(self, tree: AgentView, period: Period, now: float) -> TreeSpending:
        amounts = []
        movable = []
        for agent in tree.walk():
            calls = calls_in(period, agent)
            movable += [LoneCall.of(agent, call) for call in calls if _can_move(call)]
            amounts += amounts_by_day(agent, [call for call in calls if not _can_move(call)])
        return TreeSpending(tree.event.id, summed_by_day(amounts), movable)


def _can_move(call: CallView) -> bool:
    """A call in flight ends later, and a sum over several responses can grow."""
    return call.time is None or call.event.in_flight or not call.event.is_single
