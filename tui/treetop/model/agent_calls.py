"""One agent's calls, priced and in order, with their sums."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from itertools import filterfalse
from math import inf

from msgspec import Struct

from treetop.api import Call, CallView, PriceAndLimits
from treetop.api._sums import add_sorted, remove_sorted
from treetop.api._tally import Tally
from treetop.api._view import time_of
from treetop.model.changes import KEEP_SUMS_ABOVE, Delta, revise_sorted

TermsOf = Callable[[Call], PriceAndLimits]

# A log can hint at a lost response this long before the wire sees it end.
_HINT_SLACK_S = 1.0


class CallSums:
    """The tally of some calls, and when each of them started."""

    def __init__(self, calls: Sequence[CallView]) -> None:
        self.tally = Tally(calls)
        self.starts = sorted(_starts(calls))

    def update(self, removed: Sequence[CallView], added: Sequence[CallView]) -> None:
        """Take away some calls and add others."""
        if removed:
            self.tally.subtract(Tally(removed))
            remove_sorted(self.starts, _starts(removed))
        if added:
            self.tally.add(Tally(added))
            add_sorted(self.starts, _starts(added))


class AgentCalls(Struct, eq=False, gc=False):
    """Owns the views of one agent's calls. Only the reader thread calls it.

    The work for a change does not depend on how many calls there are, apart from copying the
    tuple. The view of a call that has not changed is never replaced.
    """

    views: tuple[CallView, ...] = ()
    in_flight: tuple[CallView, ...] = ()
    # A hint is a lost response that a log only points to. It is hidden if the wire saw the
    # response itself being cut off.
    _hints: tuple[Call, ...] = ()
    _wire_cutoffs: tuple[Call, ...] = ()
    _sums: CallSums | None = None

    def update(self, delta: Delta[Call], terms_of: TermsOf) -> None:
        """Take in the calls that the agent has lost and gained."""
        removed = list(delta.removed.values())
        added = list(delta.added.values())
        if any(call.stop in ("lost", "length") for call in removed + added):
            hints = self._update_hints(delta)
            removed = [*filterfalse(_is_hint, removed), *hints.removed.values()]
            added = [*filterfalse(_is_hint, added), *hints.added.values()]
        self._replace(
            [self._view_of(call) for call in removed],
            [CallView(call, terms_of(call)) for call in added],
        )

    def reprice(self, terms_of: TermsOf) -> None:
        """Replace the views of the calls whose price or limits have changed."""
        outdated = [view for view in self.views if terms_of(view.event) != view.terms]
        self._replace(outdated, [CallView(view.event, terms_of(view.event)) for view in outdated])

    def sums(self) -> CallSums:
        """Return the sums over all the calls."""
        sums = self._sums or CallSums(self.views)
        self._sums = sums if len(self.views) > KEEP_SUMS_ABOVE else None
        return sums

    def _replace(self, removed: list[CallView], added: list[CallView]) -> None:
        self.views = revise_sorted(self.views, removed, added, _view_order)
        self.in_flight = revise_sorted(
            self.in_flight,
            [view for view in removed if view.event.in_flight],
            [view for view in added if view.event.in_flight],
            _view_order,
        )
        if self._sums is not None:
            self._sums.update(removed, added)

    def _view_of(self, call: Call) -> CallView:
        return self.views[bisect_left(self.views, _call_order(call), key=_view_order)]

    def _update_hints(self, delta: Delta[Call]) -> Delta[Call]:
        """Return the hints that must go from the views, and those that must be added."""
        hints = _revise_kind(self._hints, delta, _is_hint)
        wire_cutoffs = _revise_kind(self._wire_cutoffs, delta, _is_wire_cutoff)
        shown: Delta[Call] = Delta()
        for hint in self._hints:
            if not _was_seen(hint, self._wire_cutoffs):
                shown.remove(hint)
        for hint in hints:
            if not _was_seen(hint, wire_cutoffs):
                shown.add(hint)
        self._hints = hints
        self._wire_cutoffs = wire_cutoffs
        return shown


def _call_order(call: Call) -> tuple[float, str]:
    return time_of(call) or 0, call.id


def _view_order(view: CallView) -> tuple[float, str]:
    return time_of(view.event) or 0, view.event.id


def _starts(calls: Collection[CallView]) -> list[float]:
    return [call.event.started for call in calls if call.event.started]


def _revise_kind(
    calls: tuple[Call, ...], delta: Delta[Call], is_of_kind: Callable[[Call], bool]
) -> tuple[Call, ...]:
    removed = list(filter(is_of_kind, delta.removed.values()))
    added = list(filter(is_of_kind, delta.added.values()))
    return revise_sorted(calls, removed, added, _call_order)


def _is_hint(call: Call) -> bool:
    return call.stop == "lost"


def _is_wire_cutoff(call: Call) -> bool:
    return call.stop == "length" and call.origin == "wire"


def _was_seen(hint: Call, wire_cutoffs: Collection[Call]) -> bool:
    earliest = hint.started or hint.ended or 0
    latest = (hint.ended or inf) + _HINT_SLACK_S
    return any(earliest <= (call.ended or 0) <= latest for call in wire_cutoffs)
