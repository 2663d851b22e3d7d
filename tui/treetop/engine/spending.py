"""Keeps today's and this month's spending across all trees, for a monitor's views.

Time is split at a cut that lies inside the window. A survey of all trees gives the calls before
it, and the trees in view give the later ones. A call that two trees share thus counts once, even
if only one of those trees is in view.
"""

import math
import time
from collections.abc import Collection, Iterator
from typing import NamedTuple, Protocol

from msgspec import Struct

from treetop.api import AgentView, CallView, Problem, Spent
from treetop.history.daily_spending import (
    UNKNOWN_AMOUNT,
    DayAmounts,
    LoneCall,
    amounts_by_day,
    spent_since,
)
from treetop.history.days import calls_in, day_of, start_of_day, start_of_month
from treetop.history.questions import Period

Trees = tuple[AgentView, ...]

# A call can reach its log this long after its own time, and still be counted.
_CUT_BEFORE_NOW_S = 600.0
# After adding up, the tracker rests this many times as long as that took.
_REST_PER_WORK = 200
# The monitor keeps stepping for longer than this after the last news.
_LONGEST_REST_S = 10.0


class Past(Struct, frozen=True, kw_only=True):
    """What this machine's trees spent from `start` until `cut`, as far as it is in this month."""

    start: float
    cut: float
    days: DayAmounts
    movable: list[LoneCall]
    tree_keys: frozenset[str]
    has_gaps: bool
    """Whether some logs could not be read."""
    is_last: bool
    """Whether no result that reaches further back will follow."""


class PastSource(Protocol):
    """Where a `SpendingTracker` gets the past from."""

    past: Past | None
    problem: Problem | None
    """Why the latest attempt to get it failed."""

    def refresh(self, cut: float) -> None:
        """Have `past` brought up to this cut, unless that was done a short while ago."""

    def close(self) -> None:
        """End any work that is under way. Any thread may call it."""


class Totals(NamedTuple):
    """Each is None until it is known."""

    today: Spent | None = None
    this_month: Spent | None = None

    def knows_more_than(self, earlier: "Totals") -> bool:
        """Whether fewer of its totals are unknown."""
        return self.count(None) < earlier.count(None)


class SpendingTracker:
    """Adds the calls in view to the past. Only the reader thread calls it, apart from `close`.

    It owns the calls since the cut whose trees have left the window.
    """

    def __init__(
        self, source: PastSource | None, since_s: float | None, hosts: Collection[str] = ()
    ) -> None:
        """Without a `source`, and for the `hosts`, only the trees that come into view count."""
        self.totals = Totals()
        self._source = source
        self._since_s = math.inf if since_s is None else since_s
        self._hosts = hosts
        self._watched_from: float | None = None
        self._trees: Trees = ()
        self._past: Past | None = None
        self._departed: dict[str, LoneCall] = {}
        self._departed_remote: dict[str, LoneCall] = {}
        self._summed_on = ""
        self._rests_until = 0.0

    @property
    def covers_all_trees(self) -> bool:
        """Whether the totals reach beyond the trees in view."""
        return self._source is not None

    def problems(self) -> tuple[Problem, ...]:
        problem = self._source and self._source.problem
        return (problem,) if problem else ()

    def close(self) -> None:
        if self._source is not None:
            self._source.close()

    def update(self, trees: Trees, now: float, *, final: bool = False) -> Totals:
        """Return the totals. Call it only once the trees in the window have been read."""
        if self._watched_from is None:
            self._watched_from = now - self._since_s
        past = self._latest_past(trees, now)
        if self._source is not None and past is None and self._source.problem is None:
            return self.totals
        is_due = final or time.monotonic() >= self._rests_until
        has_new_calls = is_due and trees is not self._trees
        if has_new_calls or past is not self._past or day_of(now) != self._summed_on:
            began_cpu_s = time.thread_time()
            self._take(trees, past, now)
            self.totals = self._add_up(now)
            self._summed_on = day_of(now)
            work_s = time.thread_time() - began_cpu_s
            self._rests_until = time.monotonic() + min(work_s * _REST_PER_WORK, _LONGEST_REST_S)
        return self.totals

    def _latest_past(self, trees: Trees, now: float) -> Past | None:
        """Ask for a newer past only if something has been logged since its cut."""
        if self._source is None:
            return None
        past = self._source.past
        if past is None or self._departed or self._has_local_news(trees, past.cut):
            self._source.refresh(cut_for(now, self._since_s))
        return self._source.past

    def _has_local_news(self, trees: Trees, cut: float) -> bool:
        newest_first = reversed(trees)
        return any(tree.last_active >= cut for tree in newest_first if tree.host not in self._hosts)

    def _take(self, trees: Trees, past: Past | None, now: float) -> None:
        """Keep the calls of the trees that have left the window, until the past has them."""
        self._past = past
        month_start = start_of_month(now)
        present = {tree.event.id for tree in trees}
        for tree in self._trees:
            if tree.event.id not in present and tree.last_active < now - self._since_s:
                kept = self._departed_remote if self._is_remote(tree) else self._departed
                for agent, calls in self._counted_calls(tree, month_start):
                    kept.update((call.event.id, LoneCall.of(agent, call)) for call in calls)
        self._trees = trees
        self._departed = _calls_from(self._departed, self._local_start(month_start))
        self._departed_remote = _calls_from(self._departed_remote, month_start)

    def _is_remote(self, tree: AgentView) -> bool:
        """A host can see the same logs as this machine, and those are in the past already."""
        if tree.host not in self._hosts:
            return False
        return self._past is None or tree.event.id not in self._past.tree_keys

    def _local_start(self, month_start: float) -> float:
        return month_start if self._past is None else max(month_start, self._past.cut)

    def _counted_calls(
        self, tree: AgentView, month_start: float
    ) -> Iterator[tuple[AgentView, list[CallView]]]:
        """Yield the tree's agents, each with those of its calls that the past does not hold."""
        start = month_start if self._is_remote(tree) else self._local_start(month_start)
        if tree.last_active >= start:
            for agent in tree.walk():
                if agent.last_active >= start:
                    yield agent, calls_in(Period(start), agent)

    def _add_up(self, now: float) -> Totals:
        month_start = start_of_month(now)
        amounts: DayAmounts = []
        lone_calls: dict[str, LoneCall] = {}
        if self._past is not None:
            amounts += self._past.days
            lone_calls = {call.id: call for call in self._past.movable}
        lone_calls |= self._departed | self._departed_remote
        for tree in self._trees:
            for agent, calls in self._counted_calls(tree, month_start):
                amounts += amounts_by_day(agent, calls)
                for call in calls:
                    lone_calls.pop(call.event.id, None)
        amounts += [(day_of(call.at), call.spent) for call in lone_calls.values()]
        return Totals(self._total(amounts, start_of_day(now)), self._total(amounts, month_start))

    def _total(self, amounts: DayAmounts, start: float) -> Spent | None:
        past = self._past
        if past is not None and past.start > start and not past.is_last:
            return None
        spent = spent_since(amounts, start)
        return spent if self._is_covered(start) else Spent.sum([spent, UNKNOWN_AMOUNT])

    def _is_covered(self, start: float) -> bool:
        """Whether every call since `start` has been seen."""
        assert self._watched_from is not None
        window_covers = self._watched_from <= start
        if self._source is None:
            return window_covers
        past = self._past
        if past is None or past.has_gaps or past.start > start:
            return False
        return window_covers or not self._hosts


def cut_for(now: float, since_s: float | None) -> float:
    """Return a time so recent that every tree with a later call is in the window."""
    return now - min(_CUT_BEFORE_NOW_S, (since_s or math.inf) / 2)


def _calls_from(calls: dict[str, LoneCall], start: float) -> dict[str, LoneCall]:
    return {call.id: call for call in calls.values() if call.at >= start}
