"""The question of what a tree has cost on each day, and the calendar that goes with it."""

import time
from collections.abc import Iterable, Sequence
from itertools import groupby

from msgspec import Struct

from treetop.api import AgentView, CallView, Figures, Spent
from treetop.history.questions import Period, Question

UNKNOWN_AMOUNT = Spent(is_lower_bound=True)

DayAmounts = list[tuple[str, Spent]]
"""Amounts, each with its local date. A date can occur more than once."""


def day_of(at: float) -> str:
    """Return the local date of a time, such as `2026-12-02`."""
    return time.strftime("%F", time.localtime(at))


def start_of_day(now: float) -> float:
    """Return the last local midnight."""
    today = time.localtime(now)
    return time.mktime((today.tm_year, today.tm_mon, today.tm_mday, 0, 0, 0, 0, 0, -1))


def start_of_month(now: float) -> float:
    """Return the local midnight with which this month began."""
    today = time.localtime(now)
    return time.mktime((today.tm_year, today.tm_mon, 1, 0, 0, 0, 0, 0, -1))


def spent_since(amounts: Iterable[tuple[str, Spent]], start: float) -> Spent:
    """Add up the amounts from the day of `start` on."""
    first_day = day_of(start)
    return Spent.sum(spent for day, spent in amounts if day >= first_day)


def time_in(agent: AgentView, call: CallView) -> float:
    """Return the time that decides which day one of an agent's calls counts for."""
    return call.time or agent.last_active


def calls_in(agent: AgentView, period: Period) -> list[CallView]:
    return [call for call in agent.calls if time_in(agent, call) in period]


def amounts_by_day(agent: AgentView, calls: Sequence[CallView]) -> DayAmounts:
    """Return what some of an agent's calls cost on each day."""
    amounts = []
    for day, group in groupby(calls, key=lambda call: day_of(time_in(agent, call))):
        days_calls = list(group)
        if len(days_calls) == len(agent.calls):
            figures = agent.own
        else:
            figures = Figures.of_calls(days_calls, partial=bool(agent.event.partial))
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
        return LoneCall(call.event.id, time_in(agent, call), Spent.of(call.figures))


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
        by_day: dict[str, list[Spent]] = {}
        movable = []
        for agent in tree.walk():
            calls = calls_in(agent, period)
            movable += [LoneCall.of(agent, call) for call in calls if _can_move(call)]
            for day, spent in amounts_by_day(agent, [c for c in calls if not _can_move(c)]):
                by_day.setdefault(day, []).append(spent)
        days = [(day, Spent.sum(amounts)) for day, amounts in by_day.items()]
        return TreeSpending(tree.event.id, days, movable)


def _can_move(call: CallView) -> bool:
    """A call in flight ends later, and a sum over several responses can grow."""
    return call.time is None or call.event.in_flight or not call.event.is_single
