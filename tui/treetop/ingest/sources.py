"""The one door to every source of events: logs, stores and pollers."""

from collections import Counter, deque
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

from msgspec import structs

from treetop.api import Poller, Problem
from treetop.ingest.batch import Batch
from treetop.ingest.discovery import Discovery, Found, Place
from treetop.ingest.log_tree import LogTree
from treetop.ingest.ownership import FileOwners
from treetop.ingest.poller_pool import PollerPool
from treetop.ingest.problem_list import ProblemList
from treetop.ingest.stat_poller import stamp_of
from treetop.ingest.tree_set import TreeSet
from treetop.ingest.wakeup import Wakeup
from treetop.ingest.watcher import Watcher

ALMOST_LOADED = 0.99


class Sources:
    """Joins the parts that watch paths, find files, give them to providers and run pollers.

    The reader thread calls `look` to learn what has changed, `batches` to read it, and `wait` to
    sleep until there may be more. Other threads may use `places`, `found`, `wake` and `interrupt`.
    """

    def __init__(
        self,
        places: Sequence[Place],
        pollers: Iterable[tuple[Poller, str | None]] = (),
        *,
        since_s: float | None = None,
        companions: bool = False,
    ) -> None:
        """Each of `pollers` comes with the host that it reads, or None for this machine.

        With `companions`, the further places that a provider names for a file are searched too.
        """
        self.places = tuple(places)
        self._watcher = Watcher()
        self._discovery = Discovery(self._watcher)
        self._trees = TreeSet(since_s)
        self._pollers = PollerPool(since_s, on_news=self.wake)
        self._owners = FileOwners(self._trees, self._pollers, companions=companions)
        self._problems = ProblemList()
        self._wakeup: Wakeup | None = None
        self._has_looked = False
        self._has_found_history = False
        self._history: set[LogTree] = set()
        """The trees that were there from the start, until they have all been read."""
        self._polled: list[Batch] | None = None
        """Copies of the pollers' batches, which are kept only for `rewind`."""
        self._to_repeat: deque[Batch] = deque()
        for poller, host in pollers:
            self._pollers.add(poller, host)

    @property
    def pollers(self) -> PollerPool:
        return self._pollers

    @property
    def found(self) -> Counter[str]:
        """A copy of the count of files that each provider has recognised."""
        found_twice = Counter(dict.copy(self._trees.shelf.taken_down))
        return Counter(dict.copy(self._owners.counts)) - found_twice

    @property
    def loading(self) -> float | None:
        """The share of the history that has been read, or None once all of it has."""
        if not self._has_found_history or any(tree.unread for tree in self._history):
            size = sum(tree.size for tree in self._history)
            done = sum(tree.bytes_read if tree.unread else tree.size for tree in self._history)
            return min(ALMOST_LOADED, done / max(size, 1))
        self._history = set()
        return None if self._pollers.caught_up else ALMOST_LOADED

    @property
    def has_read_all(self) -> bool:
        """Whether the history of this machine has been read. Other hosts may still be loading."""
        return self._has_found_history and self._pollers.has_read_local_history

    @property
    def is_searching(self) -> bool:
        """Whether `look` has left folders for its next call."""
        return self._discovery.has_backlog

    @property
    def needs_polling(self) -> bool:
        """Whether there can be a change that does not end `wait`."""
        return self._watcher.is_polling or self._discovery.has_postponed or self._owners.has_retries

    def problems(self) -> tuple[Problem, ...]:
        """Returns the same tuple for as long as the problems stay the same."""
        return self._problems.merge(
            tuple(self._discovery.problems.values()),
            self._owners.problems(),
            self._trees.problems(),
            self._pollers.problems(),
        )

    def links(self) -> tuple[tuple[str, str], ...]:
        """The name and status of each poller that has a status."""
        return self._pollers.links()

    def look(self, now: float, *, once: bool = False) -> None:
        """Finds the files that are new or have changed.

        With `once`, no other look follows, so this one searches to the end and sets up no watches.
        """
        if self._has_looked:
            self._take_changes(now)
        else:
            self._add_places(now, once=once)
        self._search(now, to_the_end=once)
        self._owners.match_shared_files(now)
        if not self._has_found_history:
            self._history.update(self._trees.pending())
            self._has_found_history = not self.is_searching

    def add_place(self, place: Place, now: float) -> None:
        """Has the next `look` search one more place. Call it only after the first `look`."""
        self.places += (place,)
        self._discovery.add(place, now)

    def start_pollers(self) -> None:
        """Starts the pollers' threads. Until then, the process is free to fork."""
        self._pollers.start()

    def batches(self, *, to_the_end: bool = False) -> Iterator[Batch]:
        """Reads what there is, the most recent trees first. The caller may stop after any batch.

        With `to_the_end`, an abandoned last line is read although it has no newline.
        """
        self.start_pollers()
        yield from self._trees.withdrawals()
        while self._to_repeat:
            yield self._to_repeat.popleft()
        for batch in self._pollers.batches():
            if self._polled is not None:
                events = [structs.replace(event) for event in batch.events]
                self._polled.append(structs.replace(batch, events=events))
            yield batch
        yield from self._trees.batches(to_the_end=to_the_end)

    def wait(self, timeout_s: float) -> None:
        """Sleeps until the kernel or a poller has news, or `interrupt` is called."""
        if self._wakeup is not None:
            self._wakeup.wait(timeout_s, self._watcher.descriptor)

    def pending_trees(self) -> list[LogTree]:
        """The trees that have something to read, the most recently written first."""
        return self._trees.pending()

    def tree_of(self, source: str) -> LogTree | None:
        """The tree of logs with that source, or None if the source is a poller."""
        return self._trees.tree_of(source)

    def deleted_files(self) -> dict[str, str]:
        """The source of each log that has been deleted since it was found, by its path."""
        return self._trees.deleted_files(self._watcher.files)

    def watched_paths(self) -> list[str]:
        """The places, folders and files that decide what is found."""
        return self._watcher.paths() + self._owners.wal_paths()

    def allow_rewind(self) -> None:
        """Call it before the first `batches`. A poller cannot go back, so its batches are kept."""
        self._polled = []

    def rewind(self, sources: Container[str]) -> None:
        """Starts over with the files that have been found, which saves searching again.

        It repeats what the pollers gave, and reads only these trees and those that `keep` asks for.
        """
        assert self._polled is not None
        self._to_repeat = deque(self._polled)
        self._pollers.reread_all_but({batch.source for batch in self._polled})
        self._polled = None
        self._trees.rewind(sources)

    def reread(self, source: str) -> None:
        """Has a source read again from its start."""
        self._trees.reread(source)
        self._pollers.reread(source)
        self.wake()

    def keep(self, logs: Mapping[str, float], now: float) -> bool:
        """Reads these logs, and these stores from the times given, however old they are.

        It replaces the last request. Returns whether it leaves more to read.
        """
        if self._trees.shelf:
            for path in logs:
                if path not in self._watcher.files:
                    self._discovery.check_entry(path)
            self._search(now, to_the_end=False)
        has_opened_tree = self._trees.keep(logs.keys(), now)
        has_reopened_store = self._pollers.reach_back(logs)
        return has_opened_tree or has_reopened_store

    def is_open(self, source: str) -> bool:
        """Whether the source would go on from where it is, and not from its start."""
        return source in self._pollers or self._trees.is_open(source)

    def close_before(self, cutoff: float) -> None:
        """Closes and shelves the trees last written before `cutoff`, and forgets deleted files."""
        self._trees.close_before(cutoff, self._watcher.files)
        for path in self._trees.shelve_before(cutoff, self._can_shelve):
            self._watcher.files.remove(path)
            self._owners.file_shelved(path)
        self._owners.forget_deleted_files(self._watcher.files)

    def interrupt(self) -> None:
        """Stops the pollers and ends `wait`. It is safe whatever the reader thread is doing."""
        self.wake()
        self._pollers.close()

    def close(self) -> None:
        """Stops the pollers and gives the watches back to the kernel."""
        self._pollers.close()
        self._watcher.release_kernel()
        if self._wakeup is not None:
            self._wakeup.close()

    def wake(self) -> None:
        """Ends the current `wait`, or else the next one."""
        if self._wakeup is not None:
            self._wakeup.wake()

    def _add_places(self, now: float, *, once: bool) -> None:
        if not once:
            self._wakeup = Wakeup()
            self._watcher.use_kernel()
        self._has_looked = True
        for place in self.places:
            self._discovery.add(place, now)
            if not place.nearby:
                # A file with two names is read under the one in the earlier place.
                self._search(now, to_the_end=once)

    def _take_changes(self, now: float) -> None:
        changes = self._watcher.changes(now)
        for path, stamp in changes.files.items():
            if stamp is None:
                self._owners.file_deleted(path)
            else:
                self._owners.file_changed(path, stamp, now)
        self._pollers.note_writes(
            [*changes.files, *changes.written], self._watcher.files.is_notified
        )
        self._owners.retry_stores(now)
        self._discovery.note(changes)
        self._trees.flush_if_due(now)

    def _search(self, now: float, *, to_the_end: bool) -> None:
        paths_to_find = self._trees.shelf.take_paths_to_find()
        while True:
            for path in paths_to_find:
                self._discovery.check_entry(path)
            for found in self._discovery.search(now, to_the_end=to_the_end):
                self._offer(found, now)
            companions = [each for each in self._owners.take_companions() if self._is_outside(each)]
            paths_to_find = self._trees.shelf.take_paths_to_find()
            if not (companions or paths_to_find):
                return
            for companion in companions:
                self._discovery.add(companion, now)

    def _can_shelve(self, path: str) -> bool:
        """Whether a write to the file would be noticed through its folder alone."""
        return (
            self._watcher.files.is_notified(path)
            and self._discovery.would_find(path)
            and self._owners.is_plain_log(path)
        )

    def _is_outside(self, companion: Place) -> bool:
        """Whether no place has it searched in full for its provider already."""
        return not any(
            companion.path.is_relative_to(place.path)
            for place in self.places
            if not place.nearby and companion.providers[0] in place.providers
        )

    def _offer(self, found: Found, now: float) -> None:
        if self._owners.was_offered(found):
            return
        if found.path in self._watcher.files:
            stamp = stamp_of(found.path)
        else:
            stamp = self._watcher.watch_file(found.path, now)
        if stamp is not None:
            self._owners.offer(found, stamp, now)
