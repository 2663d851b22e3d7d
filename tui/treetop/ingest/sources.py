"""Every source of events: which files belong to whom, and which to read next."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from treetop.api import LogProvider, Poller, Problem, StoreProvider
from treetop.ingest.batch import Batch
from treetop.ingest.discovery import Discovery, FileProvider, Found, Place
from treetop.ingest.log_tree import LogTree
from treetop.ingest.plugins import describe
from treetop.ingest.poller_thread import PollerThread
from treetop.ingest.rota import Rota, Stamp, stamp_of


class Sources:
    def __init__(
        self,
        places: Sequence[Place],
        pollers: Iterable[tuple[Poller, str | None]] = (),
        *,
        since_s: float | None = None,
        companions: bool = False,
    ) -> None:
        """`pollers` come with the host that they read, if it is another."""
        self.places = places
        self._since_s, self._companions = since_s, companions
        self._discovery = Discovery()
        self._files = Rota(cold_per_round=80)
        self._offers: dict[str, Found] = {}
        self._trees_of: dict[str, tuple[LogTree, ...]] = {}
        self._path_of: dict[tuple[int, int], str] = {}
        self._trees: dict[str, LogTree] = {}
        self._due: dict[LogTree, None] = {}
        self._faulty: dict[LogTree, None] = {}
        self._bereft: dict[LogTree, None] = {}
        self._dropped: list[str] = []
        self._pollers = list(pollers)
        self._pollings: dict[str, PollerThread] = {}
        self._reopeners: dict[str, Callable[[], Poller]] = {}
        self._problems: dict[tuple[str, str], Problem] = {}
        self._history: list[LogTree] | None = None
        self.found: Counter[str] = Counter()
        """How many files each provider has recognised."""

    @property
    def loading(self) -> float | None:
        """How much of the history has been read, or None if all of it."""
        if self._history is None:
            return 0.0
        if not any(tree.unread for tree in self._history):
            self._history = []
            return None if all(polling.caught_up for polling in self._pollings.values()) else 0.99
        size = sum(tree.size for tree in self._history)
        return min(
            0.99,
            sum(tree.bytes_read if tree.unread else tree.size for tree in self._history)
            / max(size, 1),
        )

    def problems(self) -> list[Problem]:
        found = [*self._discovery.problems.values(), *self._problems.values()]
        found += (problem for tree in self._faulty for problem in tree.problems())
        found += (problem for polling in self._pollings.values() for problem in polling.problems())
        return list(dict.fromkeys(found))

    def links(self) -> tuple[tuple[str, str], ...]:
        return tuple(
            (each.name, each.poller.status)
            for each in self._pollings.values()
            if each.poller.status
        )

    def look(self, now: float) -> None:
        """Find what is new or has changed."""
        if self._history is None:
            for poller, host in self._pollers:
                source = f"{host or ''}@{getattr(poller, 'name', '')}#{len(self._pollings) * (host is None)}"
                self._pollings[source] = PollerThread(poller, source, host)
            for place in self.places:
                self._offer_all(self._discovery.add(place, now), now)
            self._history = list(self._due)
            return
        self._offer_all(self._discovery.poll(now), now)
        for path, stamp in list(self._files.changes(now)):
            if stamp is None:
                self._files.unwatch(path)
                self._offers.pop(path, None)
                self._bereft.update(dict.fromkeys(self._trees_of.get(path, ())))
                continue
            self._discovery.expect_news(path, now)
            self._path_of[stamp.device, stamp.inode] = path
            if path in self._offers:
                self._offer(self._offers.pop(path), stamp, now)
            for tree in self._trees_of.get(path, ()):
                self._note(tree, path, stamp, now)

    def batches(self, *, to_the_end: bool = False) -> Iterator[Batch]:
        """What there is to read, the most recent trees first. The caller may stop after any batch."""
        while self._dropped:
            yield Batch(source=self._dropped.pop(), provider="", written_at=0, restart=True)
        for polling in list(self._pollings.values()):
            yield from polling.batches()
        for tree in self.due_trees():
            try:
                yield from tree.batches(to_the_end=to_the_end)
            finally:
                self._faulty.pop(tree, None)
                if tree.problems():
                    self._faulty[tree] = None
            del self._due[tree]

    def due_trees(self) -> list[LogTree]:
        """The most recent first."""
        return sorted(self._due, key=lambda tree: -tree.modified_at)

    def reread(self, source: str) -> None:
        """Read a source again from its start."""
        if (tree := self._trees.get(source)) is not None:
            tree.restart()
            self._due[tree] = None
        elif source in self._reopeners:
            self._pollings[source].stop()
            self._pollings[source] = PollerThread(self._reopeners[source](), source)

    def is_open(self, source: str) -> bool:
        return source in self._pollings or (source in self._trees and self._trees[source].is_open)

    def close_before(self, cutoff: float) -> None:
        """Let go of the readers of trees last written before `cutoff`, and forget those whose files are gone."""
        for tree in self._trees.values():
            if tree.is_open and tree.modified_at < cutoff:
                tree.close()
                self._faulty.pop(tree, None)
        gone = [tree for tree in self._bereft if not tree.is_open]
        for tree in gone:
            del self._bereft[tree]
            for path in [path for path in tree.paths if path not in self._files.stamps]:
                del tree.paths[path]
                self._trees_of.pop(path, None)
            if not tree.paths:
                self._trees.pop(tree.source, None)
        if gone:
            self._path_of = {
                key: path for key, path in self._path_of.items() if path in self._files.stamps
            }

    def close(self) -> None:
        for polling in self._pollings.values():
            polling.stop()
        deadline = time.monotonic() + 0.5
        for polling in self._pollings.values():
            polling.join(max(0.0, deadline - time.monotonic()))

    def _offer_all(self, candidates: Iterable[Found], now: float) -> None:
        for found in list(candidates):
            if found.path in self._files.stamps and self._history is not None:
                continue
            if (stamp := stamp_of(found.path)) is not None and self._is_distinct(found.path, stamp):
                self._files.watch(found.path, stamp, now)
                self._offer(found, stamp, now)

    def _is_distinct(self, path: str, stamp: Stamp) -> bool:
        """False for a second name of a file. A file that has moved is read anew under its new name."""
        before = self._path_of.get((stamp.device, stamp.inode), path)
        if before != path:
            if (other := stamp_of(before)) is not None and other[2:] == stamp[2:]:
                return False
            for tree in self._trees_of.get(before, ()) if other is None else ():
                tree.paths.pop(before, None)
                self._dropped.append(tree.source)
                self.reread(tree.source)
        self._path_of[stamp.device, stamp.inode] = path
        return True

    def _offer(self, found: Found, stamp: Stamp, now: float) -> None:
        taken = [
            provider
            for provider in found.providers
            if self._takes(provider, found.path, stamp, now)
        ]
        self._problems.pop(("", found.path), None)
        if taken or found.path in self._trees_of:
            return
        self._offers[found.path] = found
        if found.named and stamp.size and len(found.providers) > 1:
            hint = "an event log's name ends in .treetop.jsonl"
            self._problems["", found.path] = Problem(
                f"is no log that a provider knows ({hint})", found.path
            )

    def _takes(self, provider: FileProvider, path: str, stamp: Stamp, now: float) -> bool:
        try:
            if not provider.recognise(Path(path)):
                return False
            if isinstance(provider, LogProvider):
                self._add_log(provider, path, stamp, now)
            else:
                self._add_store(provider, path)
        except FileNotFoundError:
            return False
        except OSError as error:
            self._problems["unreadable", path] = Problem(f"cannot be read: {describe(error)}", path)
            return False
        except Exception as error:
            problem = Problem(f"failed on {path}: {describe(error)}", f"provider {provider.name}")
            self._problems["provider", provider.name] = problem
            return False
        self._problems.pop(("unreadable", path), None)
        return True

    def _add_log(self, provider: LogProvider, path: str, stamp: Stamp, now: float) -> None:
        tree = LogTree(provider, provider.tree(Path(path)))
        tree = self._trees.setdefault(tree.source, tree)
        if path not in tree.paths:
            self.found[provider.name] += 1
            tree.paths[path] = None
            tree.size += stamp.size
        if tree not in self._trees_of.get(path, ()):
            self._trees_of[path] = (*self._trees_of.get(path, ()), tree)
        self._note(tree, path, stamp, now)
        for companion in provider.companions(Path(path)) if self._companions else ():
            if not any(companion.is_relative_to(place.path) for place in self.places):
                self._offer_all(self._discovery.add(Place(companion, (provider,)), now), now)

    def _add_store(self, provider: StoreProvider, path: str) -> None:
        def reopen() -> Poller:
            return provider.poller(
                Path(path), None if self._since_s is None else time.time() - self._since_s
            )

        source = f"{provider.name}:{os.path.realpath(path)}"
        if source not in self._pollings:
            self.found[provider.name] += 1
            self._pollings[source], self._reopeners[source] = PollerThread(reopen(), source), reopen

    def _note(self, tree: LogTree, path: str, stamp: Stamp, now: float) -> None:
        tree.modified_at = max(tree.modified_at, stamp.modified_at)
        if not tree.is_open:
            if self._since_s is not None and tree.modified_at < now - self._since_s:
                return
            tree.restart()
        tree.unread[path] = self._due[tree] = None
