"""Finds the calls that different kinds of source saw without sharing an id."""

from collections.abc import Iterable

from treetop.api import Call
from treetop.model.merge import combine, origins
from treetop.model.table import Entry, Table

# A log's timestamps and the wire's are taken a moment apart.
_SLACK_S = 0.5

Size = tuple[int, int]


class Twins:
    """Finished calls are one if their input and output match and their times overlap."""

    def __init__(self, calls: Table[Call]) -> None:
        self._calls = calls
        self._indexing = False
        self._size_of: dict[Entry[Call], Size] = {}
        self._by_size: dict[Size, dict[Entry[Call], tuple[float, float]]] = {}
        self.groups: dict[Entry[Call], tuple[Entry[Call], ...]] = {}
        """For each entry that has twins: all of them, the one that stands for them first."""

    def update(self) -> None:
        """Match the changed calls again, and mark as changed the entries whose twins that changes."""
        changed: Iterable[Entry[Call]] = list(self._calls.changed)
        if not self._indexing:
            # Most users have only files, and never pay for the index.
            if not self._calls.has_other_origins:
                return
            self._indexing, changed = True, list(self._calls)
        for size in {size for entry in changed for size in self._reindex(entry)}:
            self._match(size)

    def _reindex(self, entry: Entry[Call]) -> Iterable[Size]:
        self._assign(entry, None)
        if (size := self._size_of.pop(entry, None)) is not None:
            del self._by_size[size][entry]
            yield size
        if not entry.parts:
            return
        call = entry.parts[0] if len(entry.parts) == 1 else combine(entry.parts)
        if (
            call.ended is not None
            and call.usage
            and call.usage.input
            and call.usage.output is not None
        ):
            size = self._size_of[entry] = call.usage.input, call.usage.output
            self._by_size.setdefault(size, {})[entry] = call.started or call.ended, call.ended
            yield size

    def _match(self, size: Size) -> None:
        spans = self._by_size[size]
        if not spans:
            del self._by_size[size]
        group_of: dict[Entry[Call], tuple[Entry[Call], ...]] = {entry: (entry,) for entry in spans}
        for *_, first, second in sorted(_candidates(spans), key=lambda pair: pair[:3]):
            if _origins(group_of[first]).isdisjoint(_origins(group_of[second])):
                group = group_of[first] + group_of[second]
                group = tuple(
                    sorted(group, key=lambda entry: ("wire" not in _origins([entry]), entry.key))
                )
                group_of.update(dict.fromkeys(group, group))
        for entry, group in group_of.items():
            self._assign(entry, group if len(group) > 1 else None)

    def _assign(self, entry: Entry[Call], group: tuple[Entry[Call], ...] | None) -> None:
        if self.groups.pop(entry, None) != group:
            self._calls.changed[entry] = None
        if group is not None:
            self.groups[entry] = group


def _origins(entries: Iterable[Entry[Call]]) -> frozenset[str]:
    return origins(part for entry in entries for part in entry.parts)


def _candidates(
    spans: dict[Entry[Call], tuple[float, float]],
) -> Iterable[tuple[float, str, str, Entry[Call], Entry[Call]]]:
    """Overlapping pairs, each with how far apart they lie: alike workers make many equal calls at once."""
    kinds = {entry: _origins([entry]) for entry in spans}
    if len(set(kinds.values())) < 2:
        return
    still_open: list[Entry[Call]] = []
    for entry in sorted(spans, key=spans.__getitem__):
        started, ended = spans[entry]
        still_open = [other for other in still_open if spans[other][1] + _SLACK_S >= started]
        for other in still_open:
            if kinds[entry].isdisjoint(kinds[other]):
                apart = abs(spans[other][0] - started) + abs(spans[other][1] - ended)
                yield apart, min(entry.key, other.key), max(entry.key, other.key), entry, other
        still_open.append(entry)
