"""Keeps the threads of all pollers: the providers' own, other hosts' and those of stores."""

import math
import os
import threading
import time
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from pathlib import Path

from treetop.api import Poller, Problem, StoreProvider
from treetop.ingest.batch import Batch
from treetop.ingest.opened_store import OpenedStore
from treetop.ingest.other_files import noting_files
from treetop.ingest.poller_thread import PollerThread

_CLOSING_PATIENCE_S = 0.5


class PollerPool:
    """Owns one `PollerThread` for each source that is polled.

    Any thread may call `close`. Only the reader thread calls the rest.
    """

    def __init__(self, since_s: float | None, on_news: Callable[[], None]) -> None:
        self.stores: dict[str, OpenedStore] = {}
        """The stores by source, once `note_stores` has been called."""
        self._notes_stores = False
        self._since_s = since_s
        self._on_news = on_news
        self._unstarted: list[PollerThread] = []
        self._is_closed = False
        # It guards changes to the threads. It is reentrant because a signal handler may close.
        self._lock = threading.RLock()
        self._threads: dict[str, PollerThread] = {}
        self._store_openers: dict[str, Callable[[], Poller]] = {}
        self._source_by_store: dict[str, str] = {}
        self._read_from: dict[str, float] = {}
        """The time from which each store is being read."""
        self._kept_from: dict[str, float] = {}
        """The time from which a probe wants a store read, whatever the window."""

    def __contains__(self, source: str) -> bool:
        return source in self._threads

    @property
    def is_empty(self) -> bool:
        return not self._threads

    @property
    def has_only_stores(self) -> bool:
        return self._threads.keys() <= self._store_openers.keys()

    @property
    def caught_up(self) -> bool:
        return all(thread.caught_up for thread in self._threads.values())

    @property
    def has_read_local_history(self) -> bool:
        local = [thread for thread in self._threads.values() if thread.host is None]
        return all(thread.caught_up for thread in local)

    def note_stores(self, margin_s: float) -> None:
        """Has each store that is added read once, from this much before the window, and noted."""
        self._notes_stores = True
        if self._since_s is not None:
            self._since_s += margin_s

    def add(self, poller: Poller, host: str | None) -> None:
        """Adds a poller that reads `host`, or this machine if that is None."""
        # Ids are scoped by their source's name. A host's must be the same on every run, while
        # two local pollers of one name must stay apart.
        name = getattr(poller, "name", "")
        source = f"@{name}#{len(self._threads)}" if host is None else f"{host}@{name}#0"
        self._add_thread(poller, source, host)

    def add_store(self, provider: StoreProvider, path: str) -> bool:
        """Adds a poller for a store, unless it has one. Returns whether the store is new."""
        real_path = os.path.realpath(path)
        source = f"{provider.name}:{real_path}"
        self._source_by_store[path] = source

        def open_store() -> Poller:
            since = self._start_of_reading(source)
            if not self._notes_stores:
                return provider.poller(Path(path), since)
            store = OpenedStore(source, provider, os.fsencode(real_path), since)
            with noting_files(store.files):
                poller = provider.poller(Path(path), since)
            self.stores[source] = store
            return poller

        if source in self._threads:
            return False
        self._add_thread(open_store(), source)
        self._store_openers[source] = open_store
        return True

    def has_store(self, path: str) -> bool:
        return path in self._source_by_store

    def note_writes(self, paths: Sequence[str], is_notified: Callable[[str], bool]) -> None:
        """Wakes the pollers of the stores that were written, and tells each whether it may doze.

        A store's files are those whose names start with its own, such as its write-ahead log.
        """
        for store_path, source in self._source_by_store.items():
            if thread := self._threads.get(source):
                thread.may_doze = is_notified(store_path)
                if any(path.startswith(store_path) for path in paths):
                    thread.note_write()

    def skip(self, source: str) -> None:
        """Leaves a store unread, until `reread`. Call it before `start`."""
        self._threads[source].stop()

    def outcome_of(self, source: str) -> list[Problem] | None:
        """The problems with which a poller's history has ended, or None if it has not ended."""
        thread = self._threads[source]
        return thread.problems() if thread.has_finished else None

    def reread(self, source: str) -> None:
        """Reads the store of that source again with a new poller. Other pollers cannot go back."""
        if source in self._store_openers:
            self._threads[source].stop()
            self._add_thread(self._store_openers[source](), source)

    def reread_all_but(self, sources: Container[str]) -> None:
        """Reads every other store again."""
        for source in self._store_openers:
            if source not in sources:
                self.reread(source)

    def reach_back(self, since_by_path: Mapping[str, float]) -> bool:
        """Has the stores among these paths read from those times. Returns whether any restarts."""
        self._kept_from = {
            self._source_by_store[path]: since
            for path, since in since_by_path.items()
            if path in self._source_by_store
        }
        too_short = [
            source
            for source, since in self._kept_from.items()
            if since < self._read_from.get(source, 0.0)
        ]
        for source in too_short:
            self.reread(source)
        return bool(too_short)

    def start(self) -> None:
        """Starts the threads that have been added. After `close`, they only close their pollers."""
        with self._lock:
            while self._unstarted:
                thread = self._unstarted.pop(0)
                if self._is_closed:
                    thread.stop()
                thread.start()

    def batches(self) -> Iterator[Batch]:
        for thread in list(self._threads.values()):
            yield from thread.batches()

    def problems(self) -> list[Problem]:
        return [problem for thread in self._threads.values() for problem in thread.problems()]

    def links(self) -> tuple[tuple[str, str], ...]:
        """The name and status of each poller that has a status."""
        statuses = [(thread.name, thread.poller.status) for thread in self._threads.values()]
        return tuple((name, status) for name, status in statuses if status)

    def close(self) -> None:
        """Stops every poller, and gives them a moment to close their connections."""
        with self._lock:
            self._is_closed = True
            self.start()
            threads = list(self._threads.values())
        for thread in threads:
            thread.stop()
        deadline = time.monotonic() + _CLOSING_PATIENCE_S
        for thread in threads:
            thread.join(max(0.0, deadline - time.monotonic()))

    def _start_of_reading(self, source: str) -> float | None:
        if self._since_s is None:
            return None
        since = min(time.time() - self._since_s, self._kept_from.get(source, math.inf))
        self._read_from[source] = since
        return since or None

    def _add_thread(self, poller: Poller, source: str, host: str | None = None) -> None:
        thread = PollerThread(poller, source, host, self._on_news)
        if source in self.stores:
            thread.other_files = self.stores[source].files
        with self._lock:
            self._threads[source] = thread
            self._unstarted.append(thread)
