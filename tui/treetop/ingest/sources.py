"""The one door to every source of events: logs, stores and pollers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from treetop.api import Poller, Problem
from treetop.ingest.batch import Batch
from treetop.ingest.discovery import Discovery, Found, Place
from treetop.ingest.log_tree import LogTree
from treetop.ingest.ownership import FileOwners
from treetop.ingest.poller_pool import PollerPool
from treetop.ingest.stat_poller import StatPoller, stamp_of
from treetop.ingest.tree_set import TreeSet

_ALMOST_LOADED = 0.99


class Sources:
    """Joins the parts that find files, give them to providers, read logs and run pollers.

    The reader thread calls `look` to learn what has changed, and then `batches` to read it.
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
        self.places = places
        self._given_pollers = list(pollers)
        self._files = StatPoller(cold_per_round=80)
        self._discovery = Discovery()
        self._trees = TreeSet(since_s)
        self._pollers = PollerPool(since_s)
        self._owners = FileOwners(self._trees, self._pollers, companions=companions)
        self._history: list[LogTree] | None = None
        """The trees that the first look found, until they have all been read."""

    @property
    def found(self) -> Counter[str]:
        """How many files each provider has recognised."""
        return self._owners.counts

    @property
    def loading(self) -> float | None:
        """The share of the history that has been read, or None once all of it has."""
        if self._history is None:
            return 0.0
        if any(tree.unread for tree in self._history):
            size = sum(tree.size for tree in self._history)
            done = sum(tree.bytes_read if tree.unread else tree.size for tree in self._history)
            return min(_ALMOST_LOADED, done / max(size, 1))
        self._history = []
        return None if self._pollers.caught_up else _ALMOST_LOADED

    def problems(self) -> list[Problem]:
        problems = [
            *self._discovery.problems.values(),
            *self._owners.problems(),
            *self._trees.problems(),
            *self._pollers.problems(),
        ]
        return list(dict.fromkeys(problems))

    def links(self) -> tuple[tuple[str, str], ...]:
        """The name and status of each poller that has a status."""
        return self._pollers.links()

    def look(self, now: float) -> None:
        """Finds the files that are new or have changed."""
        if self._history is None:
            self._first_look(now)
            return
        self._offer_all(self._discovery.poll(now), now)
        for path, stamp in self._files.changes(now).items():
            if stamp is None:
                self._files.unwatch(path)
                self._owners.file_deleted(path)
            else:
                self._discovery.prioritise_parents(path, now)
                self._owners.file_changed(path, stamp, now)
        self._search_companions(now)

    def batches(self, *, to_the_end: bool = False) -> Iterator[Batch]:
        """Reads what there is, the most recent trees first. The caller may stop after any batch.

        With `to_the_end`, an abandoned last line is read although it has no newline.
        """
        yield from self._trees.withdrawals()
        yield from self._pollers.batches()
        yield from self._trees.batches(to_the_end=to_the_end)

    def pending_trees(self) -> list[LogTree]:
        """The trees that have something to read, the most recently written first."""
        return self._trees.pending()

    def reread(self, source: str) -> None:
        """Has a source read again from its start."""
        self._trees.reread(source)
        self._pollers.reread(source)

    def is_open(self, source: str) -> bool:
        """Whether the source would go on from where it is, and not from its start."""
        return source in self._pollers or self._trees.is_open(source)

    def close_before(self, cutoff: float) -> None:
        """Frees the readers of trees last written before `cutoff`, and forgets deleted files."""
        self._trees.close_before(cutoff, self._files.stamps)
        self._owners.forget_deleted_files(self._files.stamps)

    def close(self) -> None:
        self._pollers.close()

    def _first_look(self, now: float) -> None:
        for poller, host in self._given_pollers:
            self._pollers.add(poller, host)
        for place in self.places:
            self._offer_all(self._discovery.add(place, now), now)
            self._search_companions(now)
        self._history = self._trees.pending()

    def _search_companions(self, now: float) -> None:
        while self._owners.companions:
            companion = self._owners.companions.pop(0)
            if not any(companion.path.is_relative_to(place.path) for place in self.places):
                self._offer_all(self._discovery.add(companion, now), now)

    def _offer_all(self, candidates: Iterable[Found], now: float) -> None:
        for found in list(candidates):
            if found.path in self._files.stamps and self._history is not None:
                continue
            stamp = stamp_of(found.path)
            if stamp is not None and self._owners.register_name(found.path, stamp):
                self._files.watch(found.path, stamp, now)
                self._owners.offer(found, stamp, now)
