"""Finds the calls that different kinds of source saw without sharing an id."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable, Iterator
from operator import attrgetter

from msgspec import Struct

from treetop.api import Call
from treetop.api._sums import shared_set
from treetop.model.merge import combine
from treetop.model.table import Entry, Table

# A log's timestamps and the wire's are taken a moment apart.
_SLACK_S = 0.5

Size = tuple[int, int]
Origins = frozenset[str]

_span_order = attrgetter("started", "entry.key")


class _Span(Struct, frozen=True, eq=False, gc=False):
    """What a finished call is matched by."""

    entry: Entry[Call]
    size: Size
    origins: Origins
    started: float
    ended: float


class _Timeline:
    """The spans of one size that the same kinds of source saw, in order of their start."""

    __slots__ = ("_longest_s", "spans")

    def __init__(self) -> None:
        self.spans: list[_Span] = []
        self._longest_s = 0.0

    def add(self, span: _Span) -> None:
        insort(self.spans, span, key=_span_order)
        self._longest_s = max(self._longest_s, span.ended - span.started)

    def remove(self, span: _Span) -> None:
        del self.spans[bisect_left(self.spans, _span_order(span), key=_span_order)]

    def overlapping(self, span: _Span) -> list[_Span]:
        by_start = attrgetter("started")
        first = bisect_left(self.spans, span.started - _SLACK_S - self._longest_s, key=by_start)
        last = bisect_right(self.spans, span.ended + _SLACK_S, key=by_start)
        return [other for other in self.spans[first:last] if other.ended + _SLACK_S >= span.started]


class DuplicateMatcher:
    """Groups finished calls whose input and output are equal and whose times overlap.

    A group has at most one call from each kind of source. The matcher owns the groups and an
    index of the calls by size and time. Only the reader thread calls it.
    """

    def __init__(self, calls: Table[Call]) -> None:
        self._calls = calls
        self._indexing = False
        self._spans: dict[Entry[Call], _Span] = {}
        self._timelines: dict[Size, dict[Origins, _Timeline]] = {}
        # For each entry in a group: the whole group, led by the entry that stands for it.
        self.groups: dict[Entry[Call], tuple[Entry[Call], ...]] = {}

    def update(self) -> None:
        """Match the changed calls again, and mark every entry that this affects as changed."""
        # Most users have only files, and never pay for the index.
        if not self._calls.has_wire_or_trace:
            return
        changed = list(self._calls.changed if self._indexing else self._calls)
        self._indexing = True
        affected = dict.fromkeys(changed)
        for entry in changed:
            affected.update(dict.fromkeys(self._unindex(entry)))
        for entry in changed:
            self._index(entry)
        self._match([self._spans[entry] for entry in affected if entry in self._spans])
        for entry in changed:
            self._calls.changed.update(dict.fromkeys(self.groups.get(entry, ())))

    def _index(self, entry: Entry[Call]) -> None:
        span = _span_of(entry)
        if span is not None:
            self._spans[entry] = span
            timelines = self._timelines.setdefault(span.size, {})
            timelines.setdefault(span.origins, _Timeline()).add(span)

    def _unindex(self, entry: Entry[Call]) -> list[Entry[Call]]:
        """Take an entry out of the index, and return those that it could have matched."""
        span = self._spans.pop(entry, None)
        if span is None:
            return []
        self.groups.pop(entry, None)
        candidates = [other.entry for other in self._candidates(span)]
        timelines = self._timelines[span.size]
        timelines[span.origins].remove(span)
        if not timelines[span.origins].spans:
            del timelines[span.origins]
        if not timelines:
            del self._timelines[span.size]
        return candidates

    def _candidates(self, span: _Span) -> Iterator[_Span]:
        for origins, timeline in self._timelines[span.size].items():
            if origins.isdisjoint(span.origins):
                yield from timeline.overlapping(span)

    def _match(self, affected: list[_Span]) -> None:
        """Group these spans afresh, along with all that a chain of candidates ties to them."""
        group_of: dict[_Span, tuple[_Span, ...]] = {span: (span,) for span in affected}
        pairs = []
        unvisited = list(affected)
        while unvisited:
            span = unvisited.pop()
            for other in self._candidates(span):
                if other not in group_of:
                    group_of[other] = (other,)
                    unvisited.append(other)
                if span.entry.key < other.entry.key:
                    pairs.append((span, other))
        # Alike workers make many equal calls at once, so the closest pairs are joined first.
        for first, second in sorted(pairs, key=_pair_rank):
            if _origins(group_of[first]).isdisjoint(_origins(group_of[second])):
                joined = tuple(sorted(group_of[first] + group_of[second], key=_leader_rank))
                group_of.update(dict.fromkeys(joined, joined))
        for span, group in group_of.items():
            self._set_group(span.entry, tuple(member.entry for member in group))

    def _set_group(self, entry: Entry[Call], group: tuple[Entry[Call], ...]) -> None:
        if self.groups.pop(entry, (entry,)) != group:
            self._calls.changed[entry] = None
        if len(group) > 1:
            self.groups[entry] = group


def _span_of(entry: Entry[Call]) -> _Span | None:
    """Return what a call is matched by, or None if it lacks an end or a size."""
    call = combine(entry.parts_in_order()) if entry.others else entry.first
    if call is None or call.ended is None or call.usage is None:
        return None
    if not call.usage.input or call.usage.output is None:
        return None
    origins = shared_set(frozenset[str](part.origin or "file" for part in entry.parts))
    started = min(call.started or call.ended, call.ended)
    return _Span(entry, (call.usage.input, call.usage.output), origins, started, call.ended)


def _origins(spans: Iterable[_Span]) -> set[str]:
    return {origin for span in spans for origin in span.origins}


def _pair_rank(pair: tuple[_Span, _Span]) -> tuple[float, str, str]:
    first, second = pair
    apart_s = abs(first.started - second.started) + abs(first.ended - second.ended)
    return apart_s, first.entry.key, second.entry.key


def _leader_rank(span: _Span) -> tuple[bool, str]:
    return "wire" not in span.origins, span.entry.key
