"""Keeps the trees of stores, one in each row, and notices those that a store has lost.

A store is read whole or not at all. Its `Listing` says which rows that reading gave and which files
it depended on. A listing is kept among the results, since losing it only costs another reading.
"""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from treetop.api import Call, Event, Problem, StoreProvider
from treetop.history import source_files
from treetop.history.archive import Archive
from treetop.history.records import FileRecord, Reading, Source, StoredBatch, digest, new_source
from treetop.history.store_names import (
    is_lost_tree,
    lost_tree_name,
    path_of,
    provider_of,
    root_of,
    store_of,
    tree_name,
)
from treetop.history.store_trees import (
    is_dated,
    last_time,
    marks_of,
    split_into_trees,
    with_own_scope,
)
from treetop.ingest.batch import Batch, tidy
from treetop.ingest.discovery import Place
from treetop.ingest.opened_store import OpenedStore
from treetop.ingest.other_files import FileStamp, file_stamp

# A store's own time for a session can lag behind its calls. So pollers are asked for this much more
# than the window, lest a tree at its edge be taken for deleted.
WINDOW_MARGIN_S = 3600.0
# A commit shows only once its pages have reached the disk, which can be long after their write.
_WAL_SETTLES_S = 2.0
_NOT_RECOGNISED = "cannot be read for now: it is locked or damaged, or no longer a store of {}"


class Listing(Struct, frozen=True):
    """What one reading of a store gave."""

    since: float | None
    stamps: dict[bytes, FileStamp | None]
    revisions: dict[str, bytes]
    """The revision of each tree, by its root."""
    undated: set[str]
    """The roots of the trees that take some of their times from the time of reading."""


class StoreIndex:
    """Knows the stored trees of all stores.

    For each store, call `current` and, if that gives None, `store`. Then call `deleted_sources`.
    The caller commits the archive. One thread calls it, and any method may raise
    `HistoryUnavailable` or `Outdated`.
    """

    def __init__(
        self,
        archive: Archive,
        version_of: Callable[[StoreProvider], str],
        places: Sequence[Place],
        cutoff: float | None,
    ) -> None:
        self.problems: list[Problem] = []
        self._archive = archive
        self._version_of = version_of
        self._usual_places = [place for place in places if not place.nearby]
        self._cutoff = cutoff
        self._opened: set[str] = set()
        self._partly_read: set[str] = set()
        self._marks: dict[Source, set[Hashable]] = {}
        self._by_store: defaultdict[str, dict[str, Source]] = defaultdict(dict)
        self._deleted: list[Source] = []
        for source in archive.sources(of_stores=True).values():
            if is_lost_tree(source):
                self._deleted.append(source)
            else:
                self._by_store[store_of(source)][root_of(source)] = source

    def current(self, store: OpenedStore) -> list[Source] | None:
        """Return a store's trees, if reading it would add nothing to them."""
        self._opened.add(store.source)
        kept = self._archive.result(self._listing_key(store))
        if kept is None:
            return None
        with self._archive.decoding():
            listing = msgspec.msgpack.decode(kept, type=Listing)
        if (listing.since or 0) > (store.since or 0):
            return None
        for path, stamp in listing.stamps.items():
            if source_files.content_stamp(path, file_stamp(path)) != stamp:
                return None
        stored = self._by_store[store.source]
        trees = []
        for root, revision in listing.revisions.items():
            if root not in stored or stored[root].record.revision != revision:
                return None
            trees.append(self._read_now(stored[root]) if root in listing.undated else stored[root])
        if not listing.undated:
            store.listed_paths = tuple(listing.stamps)
        return trees

    def store(
        self, store: OpenedStore, batches: Sequence[Batch], problems: Sequence[Problem] | None
    ) -> list[Source]:
        """Return the trees that a poller gave, and keep them if it got through the whole store.

        `problems` is None if the poller did not finish.
        """
        trees = split_into_trees(_without_times_of_reading(batches))
        provider = batches[0].provider if batches else store.provider.name
        version = self._version_of(store.provider)
        fresh = {
            root: _tree_source(store, provider, version, root, events)
            for root, events in trees.items()
        }
        if problems is None or not all(map(_concerns_one_row, problems)):
            self._partly_read.add(store.source)
            return [self._read_now(source) for source in fresh.values()]
        self._note_losses(store, fresh, trees.values())
        stored = self._by_store[store.source]
        for root, source in fresh.items():
            if root in stored and stored[root].record.revision == source.record.revision:
                source.row = stored[root].row
            else:
                self._archive.save(source)
        undated = {root for root in trees if _takes_time_of_reading(fresh[root], trees[root])}
        # A problem can quote the store. It is not kept, so the store is read each time.
        if not problems:
            self._keep_listing(store, fresh, undated)
        return [self._read_now(each) if root in undated else each for root, each in fresh.items()]

    def deleted_sources(self, present: Iterable[Source], enabled: set[str]) -> list[Source]:
        """Return the deleted trees in the window that are not among the `present` ones."""
        for store, trees in self._by_store.items():
            if store not in self._opened and trees and provider_of(store) in enabled:
                self._note_absence(store, list(trees.values()))
        counted = [each for each in self._deleted if self._counts(each, enabled)]
        if not counted:
            return []
        namesakes = defaultdict(list)
        for source in present:
            namesakes[source.provider, root_of(source)].append(source)
        # Of two deleted copies, the one that went on for longer counts.
        counted.sort(key=lambda source: (-source.modified_at, source.name))
        deleted = []
        for source in counted:
            others = namesakes[source.provider, root_of(source)]
            twin = next((each for each in others if self._is_same_tree(source, each)), None)
            if twin is None:
                source.deleted_paths = (path_of(source),)
                others.append(source)
                deleted.append(source)
            elif self._takes_over(twin, source):
                self._archive.delete(source)
                continue
            if source.row is None:
                self._archive.save(source)
        return deleted

    def _listing_key(self, store: OpenedStore) -> bytes:
        version = self._version_of(store.provider)
        return digest("store", os.fsencode(store.source), self._archive.is_named, version)

    def _keep_listing(
        self, store: OpenedStore, trees: dict[str, Source], undated: set[str]
    ) -> None:
        """Keep what this reading gave, unless a write could yet go unseen in the stamps."""
        stamps = {
            path: source_files.content_stamp(path, stamp)
            for path, stamp in dict(store.files).items()
            if not path.endswith(b"-shm")
        }
        if all(_is_settled(path, stamp, store.opened_at) for path, stamp in stamps.items()):
            revisions = {root: source.record.revision for root, source in trees.items()}
            listing = Listing(store.since, stamps, revisions, undated)
            self._archive.save_result(self._listing_key(store), msgspec.msgpack.encode(listing))

    def _note_losses(
        self, store: OpenedStore, fresh: dict[str, Source], trees: Iterable[list[Event]]
    ) -> None:
        """Sort out the stored trees that the new reading lacks, or has another tree in place of."""
        stored = self._by_store[store.source]
        outdated = [
            source
            for root, source in stored.items()
            if (root not in fresh and self._is_in_window(source))
            or (root in fresh and fresh[root].record.revision != source.record.revision)
        ]
        if not outdated:
            return
        marks = marks_of(event for events in trees for event in events)
        # Another version of the provider may give the same tree other ids.
        version = self._version_of(store.provider)
        new_spans = {_span(source) for root, source in fresh.items() if root not in stored}
        for source in outdated:
            is_renamed = source.record.reading.version != version and _span(source) in new_spans
            if is_renamed or not marks.isdisjoint(self._marks_of(source)):
                self._archive.delete(source)
            else:
                self._note_deleted(source)

    def _note_absence(self, store: str, trees: list[Source]) -> None:
        """Deal with a store that no poller was made for."""
        path = path_of(trees[0])
        in_window = list(filter(self._is_in_window, trees))
        if source_files.is_deleted(path):
            for source in trees if self._archive.is_named else in_window:
                self._note_deleted(source)
        elif in_window and not self._archive.is_named and self._is_in_usual_place(trees[0]):
            message = _NOT_RECOGNISED.format(provider_of(store))
            self.problems.append(Problem(message, os.fsdecode(path)))

    def _note_deleted(self, source: Source) -> None:
        """Give a tree a row that no later tree of its store will replace."""
        self._archive.delete(source)
        if self._archive.is_named or not self._marks_of(source):
            return
        name = lost_tree_name(source)
        batches = self._archive.batches(source)
        for batch in batches:
            batch.events = with_own_scope(batch.events, name)
        reading = Reading(files=(FileRecord(path_of(source), None),))
        deleted = new_source(name, source.provider, source.modified_at, batches, reading)
        if self._is_in_window(source):
            self._deleted.append(deleted)
        else:
            self._archive.save(deleted)

    def _counts(self, source: Source, enabled: set[str]) -> bool:
        """Whether this survey would have found a deleted tree if its store still had it."""
        store = store_of(source)
        if provider_of(store) not in enabled or not self._is_in_window(source):
            return False
        if store in self._opened or source_files.is_deleted(path_of(source)):
            return True
        return self._is_in_usual_place(source)

    def _takes_over(self, twin: Source, deleted: Source) -> bool:
        """Whether the twin is stored, and will be found from whatever folder treetop is run."""
        if twin.deleted_paths or store_of(twin) in self._partly_read:
            return False
        return store_of(twin) == store_of(deleted) or self._is_in_usual_place(twin)

    def _is_in_usual_place(self, source: Source) -> bool:
        path = Path(os.fsdecode(path_of(source)))
        provider = provider_of(store_of(source))
        return any(
            path.is_relative_to(os.path.realpath(place.path))
            for place in self._usual_places
            if any(each.name == provider for each in place.providers)
        )

    def _is_in_window(self, source: Source) -> bool:
        return self._cutoff is None or source.modified_at >= self._cutoff

    def _is_same_tree(self, one: Source, other: Source) -> bool:
        return not self._marks_of(one).isdisjoint(self._marks_of(other))

    def _marks_of(self, source: Source) -> set[Hashable]:
        if source not in self._marks:
            self._marks[source] = marks_of(self._archive.batches(source)[0].events)
        return self._marks[source]

    def _read_now(self, source: Source) -> Source:
        """Return the tree as a poller would give it at this moment. No result from it is kept."""
        now = time.time()
        (batch,) = self._archive.batches(source)
        batch.written_at = now
        tidy(batch.events, "", now, with_presence=False)
        live = new_source(source.name, source.provider, now, [batch], source.record.reading)
        live.is_live = True
        self._marks[live] = self._marks_of(source)
        return live


def _tree_source(
    store: OpenedStore, provider: str, version: str, root: str, events: list[Event]
) -> Source:
    """Pack one tree. It is dated by its own events, so that its revision changes only with them."""
    stamp = store.files[store.path]
    reading = Reading(version=version, files=(FileRecord(store.path, stamp),))
    written_at = min(last_time(events) or store.opened_at, store.opened_at)
    batch = StoredBatch(written_at=written_at, events=events, path=store.path)
    name = tree_name(store.source, root)
    return new_source(name, provider, written_at, [batch], reading)


def _concerns_one_row(problem: Problem) -> bool:
    return problem.message.startswith(("skipped ", "gave an invalid event"))


def _without_times_of_reading(batches: Iterable[Batch]) -> list[Event]:
    """Undo the time that `tidy` gives to the undated progress of a call."""
    return [
        structs.replace(event, at=None)
        if isinstance(event, Call) and event.at == batch.written_at
        else event
        for batch in batches
        for event in batch.events
    ]


def _takes_time_of_reading(source: Source, events: list[Event]) -> bool:
    is_ahead = (source.record.last_at or 0) > source.modified_at
    return is_ahead or not is_dated(events)


def _is_settled(path: bytes, stamp: FileStamp | None, taken_at: float) -> bool:
    if path.endswith(b"-wal"):
        taken_at -= _WAL_SETTLES_S
    return stamp is None or source_files.is_settled(stamp, taken_at)


def _span(source: Source) -> tuple[float | None, float | None]:
    return source.record.first_at, source.record.last_at
