"""Finds the files that providers may want, also in folders that appear later."""

import fnmatch
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from treetop.api import LogProvider, Problem, StoreProvider
from treetop.ingest.plugins import describe
from treetop.ingest.stat_poller import Stamp, StatPoller, is_same_file, stamp_of

FileProvider = LogProvider | StoreProvider
NEARBY_DEPTH = 4
_ANY_DEPTH = sys.maxsize
_NEVER_ENTERED = {".git", ".venv", "__pycache__", "node_modules", "site-packages"}
# File systems date folders coarsely, so one that changed this recently may change again unseen.
_COARSE_S = 2.0


class Place(NamedTuple):
    """Where to look, and for whom."""

    path: Path
    providers: tuple[FileProvider, ...]
    nearby: bool = False
    """Only a few levels down, and not in hidden folders."""


class Found(NamedTuple):
    path: str
    providers: tuple[FileProvider, ...]
    named: bool = False
    """The place was this very file."""


class _Search(NamedTuple):
    providers: tuple[FileProvider, ...]
    depth: int


class Discovery:
    def __init__(self) -> None:
        self._folders = StatPoller(cold_per_round=30)
        self._searches: dict[str, set[_Search]] = {}
        self._places: dict[str, set[_Search]] = {}
        self._visited: dict[tuple[int, int], str] = {}
        self._patterns: dict[FileProvider, re.Pattern[str]] = {}
        self._unsettled: set[str] = set()
        self.problems: dict[str, Problem] = {}

    def add(self, place: Place, now: float) -> Iterator[Found]:
        path, search = (
            str(place.path),
            _Search(place.providers, NEARBY_DEPTH if place.nearby else _ANY_DEPTH),
        )
        if search not in self._places.setdefault(path, set()):
            self._places[path].add(search)
            self._folders.watch(path, stamp_of(path), now)
            yield from self._search_place(path, now)

    def poll(self, now: float) -> Iterator[Found]:
        """Files in the folders that have changed. Those that were found before come again."""
        changed = self._folders.changes(now)
        for path in self._unsettled - changed.keys():
            changed[path] = self._folders.stamps.get(path)
        self._unsettled.clear()
        for path, stamp in changed.items():
            searches = self._searches.get(path)
            if stamp is None:
                self._forget(path)
            elif searches:
                yield from self._scan([(path, search) for search in searches], now)
            else:
                yield from self._search_place(path, now)

    def prioritise_parents(self, path: str, now: float) -> None:
        """New logs tend to appear beside one that is growing, or beside the folders above it."""
        for _ in range(4):
            path = os.path.dirname(path)
            self._folders.mark_hot(path, now)

    def _forget(self, folder: str) -> None:
        self._searches.pop(folder, None)
        if len(self._visited) > 2 * len(self._searches):
            self._visited = {
                key: first for key, first in self._visited.items() if first in self._searches
            }
        self.problems.pop(folder, None)
        if folder not in self._places:
            self._folders.unwatch(folder)

    def _search_place(self, path: str, now: float) -> Iterator[Found]:
        searches = self._places.get(path, ())
        if os.path.isfile(path):
            yield from (Found(path, search.providers, named=True) for search in searches)
        elif os.path.isdir(path):
            yield from self._scan([(path, search) for search in searches], now)
        elif os.path.exists(path):
            self.problems[path] = Problem(
                "is neither a file nor a folder; save it to a file first", path
            )

    def _scan(self, pending: list[tuple[str, _Search]], now: float) -> Iterator[Found]:
        while pending:
            folder, search = pending.pop()
            stamp = stamp_of(folder)
            if stamp is None or not self._enter(folder, stamp, search, now):
                continue
            for entry in self._list(folder):
                try:
                    if entry.is_dir():
                        inner = _search_below(search, entry.name)
                        if inner is not None and inner not in self._searches.get(entry.path, ()):
                            pending.append((entry.path, inner))
                    elif (
                        wanting := self._wanting(search.providers, entry.name)
                    ) and entry.is_file():
                        yield Found(entry.path, wanting)
                except OSError:
                    continue  # a link that leads in a circle

    def _enter(self, folder: str, stamp: Stamp, search: _Search, now: float) -> bool:
        """False for a folder that a link has led to a second time."""
        first = self._visited.setdefault((stamp.device, stamp.inode), folder)
        is_searched_elsewhere = first != folder and search in self._searches.get(first, ())
        if is_searched_elsewhere and is_same_file(first, stamp):
            return False
        self._visited[stamp.device, stamp.inode] = folder
        self._searches.setdefault(folder, set()).add(search)
        self._folders.watch(folder, stamp, now)
        if abs(now - stamp.modified_at) < _COARSE_S:
            self._unsettled.add(folder)
        return True

    def _list(self, folder: str) -> list[os.DirEntry[str]]:
        self.problems.pop(folder, None)
        try:
            with os.scandir(folder) as entries:
                return sorted(entries, key=lambda entry: (not entry.is_symlink(), entry.name))
        except OSError as error:
            # Other people's folders near the current one are no concern of ours.
            if any(search.depth > NEARBY_DEPTH for search in self._searches[folder]):
                self.problems[folder] = Problem(f"cannot be listed: {describe(error)}", folder)
            return []

    def _wanting(self, providers: Sequence[FileProvider], name: str) -> tuple[FileProvider, ...]:
        for provider in providers:
            if provider not in self._patterns:
                self._patterns[provider] = re.compile(
                    "|".join(map(fnmatch.translate, provider.patterns))
                )
        return tuple(provider for provider in providers if self._patterns[provider].match(name))


def _search_below(search: _Search, name: str) -> _Search | None:
    if name in _NEVER_ENTERED:
        return None
    if search.depth == _ANY_DEPTH:
        return search
    if any(name in provider.folders for provider in search.providers):
        return search._replace(depth=_ANY_DEPTH)
    return (
        search._replace(depth=search.depth - 1)
        if search.depth and not name.startswith(".")
        else None
    )
