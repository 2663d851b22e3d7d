"""Divides sources into sets, each of which gives the same trees alone as among all the others.

Sources go together if they share an id, or if one has calls from the wire or a trace and their
times overlap, because such calls are matched without an id.

Comparing all ids takes too long for each report. So the groups of rows that share an id are kept as
a result, and only rows that are newer than that result are compared with the rest.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec
from msgspec import Struct

from treetop.history.archive import Archive, Outdated
from treetop.history.connected import connected
from treetop.history.id_hashes import unpack_ids
from treetop.history.records import Source, digest

# This is more than the slack with which `model/duplicates.py` matches calls.
_SLACK_S = 1.0

Group = frozenset[int]
"""Sources that share an id. A stored one goes by its row, and any other by a negative number."""


class _Links(Struct):
    """The groups among all rows up to `last_row`."""

    last_row: int = 0
    groups: set[Group] = set()


def form_sets(sources: Sequence[Source], archive: Archive) -> list[list[Source]]:
    """Return the sets. Each has its members in the order of `sources`. Raises `Outdated`."""
    with archive.at_one_moment():
        rows = archive.rows()
        by_number = _numbered(sources, rows)
        unstored = {number: each.ids or b"" for number, each in by_number.items() if number < 0}
        groups = _groups(archive, rows, unstored)
    sharing = ([by_number[each] for each in group if each in by_number] for group in groups)
    return connected(sources, [*sharing, *_overlapping(sources)])


def _numbered(sources: Sequence[Source], rows: set[int]) -> dict[int, Source]:
    """Return the sources by the number that each has in a `Group`."""
    by_number = {}
    for position, source in enumerate(sources, start=1):
        if source.row in rows:
            by_number[source.row] = source
        elif source.ids is not None:
            by_number[-position] = source
        else:
            raise Outdated(source.name)
    return by_number


def _groups(archive: Archive, rows: set[int], unstored: Mapping[int, bytes]) -> set[Group]:
    """Return all groups, and have those among the stored rows kept."""
    key = digest("links", archive.is_named)
    kept = archive.result(key)
    links = _Links() if kept is None else msgspec.msgpack.decode(kept, type=_Links)
    new_rows = dict(archive.ids(after_row=links.last_row))
    if not new_rows and not unstored:
        return links.groups
    old_rows = ((row, ids) for row, ids in archive.ids() if row not in new_rows)
    groups = links.groups | _groups_of({**new_rows, **unstored}, old_rows)
    if new_rows:
        links = _Links(max(new_rows), _largest({group & rows for group in groups}))
        archive.save_result(key, msgspec.msgpack.encode(links))
    return groups


def _groups_of(new: Mapping[int, bytes], old: Iterable[tuple[int, bytes]]) -> set[Group]:
    """Return the groups that have a new source in them."""
    new_hashes: set[int] = set()
    holders: dict[int, list[int]] = {}
    for packed in new.values():
        hashes = unpack_ids(packed)
        holders.update((shared, []) for shared in new_hashes.intersection(hashes))
        new_hashes.update(hashes)
    for number, packed in old:
        for shared in new_hashes.intersection(unpack_ids(packed)):
            holders.setdefault(shared, []).append(number)
    # Few ids are shared, so only now are the new sources that hold them looked for.
    shared_hashes = set(holders)
    for number, packed in new.items() if holders else ():
        for shared in shared_hashes.intersection(unpack_ids(packed)):
            holders[shared].append(number)
    return set(map(frozenset, holders.values()))


def _largest(groups: set[Group]) -> set[Group]:
    """Leave out the groups that link nothing, or nothing that a larger one does not."""
    kept_by_member: defaultdict[int, list[Group]] = defaultdict(list)
    kept = set()
    for group in sorted(groups, key=len, reverse=True):
        if len(group) > 1 and not any(group <= other for other in kept_by_member[min(group)]):
            kept.add(group)
            for member in group:
                kept_by_member[member].append(group)
    return kept


def _overlapping(sources: Sequence[Source]) -> Iterator[list[Source]]:
    """Yield the pairs whose times overlap, and of which one has wire or trace calls."""
    if not any(source.record.has_wire_or_trace for source in sources):
        return
    dated = [source for source in sources if source.record.first_at is not None]
    running: list[Source] = []
    for source in sorted(dated, key=lambda each: each.record.first_at or 0):
        start = (source.record.first_at or 0) - _SLACK_S
        running = [each for each in running if (each.record.last_at or 0) >= start]
        for other in running:
            if source.record.has_wire_or_trace or other.record.has_wire_or_trace:
                yield [source, other]
        running.append(source)
