"""Finds the files that providers may want, also in folders that appear later."""

import fnmatch
import logging
import math
import os
import re
import time
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from treetop.api import LogProvider, Problem, StoreProvider
from treetop.ingest.faults import describe
from treetop.ingest.stat_poller import FileId, Stamp, is_same_file, stamp_of
from treetop.ingest.watcher import Changes, Watcher

logger = logging.getLogger(__name__)

FileProvider = LogProvider | StoreProvider
NEARBY_DEPTH = 4
_NEVER_ENTERED = {".git", ".venv", "__pycache__", "node_modules", "site-packages"}
# The work of listing is counted in entries. Opening and watching a folder costs as much as twenty.
_WORK_PER_FOLDER = 20
_NEARBY_WORK_PER_TURN = 10_000
# A large folder that keeps changing is listed again at this pace, which costs about 1% of a core.
_LARGE_FOLDER = 1000
_RELISTED_ENTRIES_PER_S = 5000


class Place(NamedTuple):
    """A file or folder to look in, and the providers to look for."""

    path: Path
    providers: tuple[FileProvider, ...]
    nearby: bool = False
    """Whether it is the current folder, which is searched last, shallowly and not where hidden."""


class Found(Struct, frozen=True, gc=False):
    """A file, and the providers that may want it."""

    path: str
    providers: tuple[FileProvider, ...]
    named: bool = False
    """Whether the place was this very file."""


class _Search(NamedTuple):
    """The reason why a folder is listed. One folder can have several."""

    providers: tuple[FileProvider, ...]
    nearby: bool
    depth: int | None
    """How many more levels to go down, or None for any number."""

    def below(self, name: str) -> "_Search | None":
        """Returns the search for the subfolder of that name, or None to stay out of it."""
        if name in _NEVER_ENTERED:
            return None
        if self.depth is None:
            return self
        if any(name in provider.folders for provider in self.providers):
            return self._replace(depth=None)
        if self.depth == 0 or name.startswith("."):
            return None
        return self._replace(depth=self.depth - 1)

    def wanting(self, name: str) -> tuple[FileProvider, ...]:
        """Returns the providers whose patterns match a file's name."""
        if not _pattern_of(self.providers).match(name):
            return ()
        if len(self.providers) == 1:
            return self.providers
        return tuple(each for each in self.providers if _pattern_of((each,)).match(name))


class Discovery:
    """Knows which folders are searched for which providers, and lists those that are due.

    `add` and `note` queue the work, and `search` does it. Folders near the current one have a queue
    of their own, which is worked off in turns, since there may be very many of them.
    Only the reader thread calls it.
    """

    def __init__(self, watcher: Watcher) -> None:
        self.problems: dict[str, Problem] = {}
        self._watcher = watcher
        self._searches_by_place: dict[str, list[_Search]] = {}
        self._searches_by_folder: dict[str, list[_Search]] = {}
        self._folder_by_id: dict[FileId, str] = {}
        self._queue: dict[tuple[str, _Search], None] = {}
        self._nearby_queue: dict[tuple[str, _Search], None] = {}
        self._changed_folders: dict[str, None] = {}
        self._not_listed_before: dict[str, float] = {}
        self._found: list[Found] = []

    @property
    def has_backlog(self) -> bool:
        """Whether `search` has left folders for its next turn."""
        return bool(self._nearby_queue)

    @property
    def has_postponed(self) -> bool:
        """Whether a large folder has changed, and waits for its time to be listed again."""
        return bool(self._changed_folders)

    def add(self, place: Place, now: float) -> None:
        path = str(place.path)
        search = _Search(place.providers, place.nearby, NEARBY_DEPTH if place.nearby else None)
        searches = self._searches_by_place.setdefault(path, [])
        if search not in searches:
            searches.append(search)
            self._watcher.watch_place(path, now)
            self._check_place(path)

    def note(self, changes: Changes) -> None:
        self._changed_folders.update(dict.fromkeys(changes.folders))
        for folder in list(self._changed_folders):
            if time.monotonic() >= self._not_listed_before.get(folder, 0.0):
                del self._changed_folders[folder]
                for search in self._searches_by_folder.get(folder, ()):
                    self._enqueue(folder, search)
        for path in changes.entries:
            self.check_entry(path)
        for path in changes.places:
            self._check_place(path)

    def search(self, now: float, *, to_the_end: bool) -> list[Found]:
        """Lists the queued folders and returns their files, also those that were found before.

        Without `to_the_end`, it does only one turn's work near the current folder.
        """
        self._work_off(self._queue, math.inf, now)
        self._work_off(self._nearby_queue, math.inf if to_the_end else _NEARBY_WORK_PER_TURN, now)
        found = self._found
        self._found = []
        return found

    def check_entry(self, path: str) -> None:
        """Has the next `search` look at one entry of a searched folder."""
        folder, name = os.path.split(path)
        for search in self._searches_by_folder.get(folder, ()):
            if os.path.isdir(path):
                self._descend(path, name, search)
            elif (providers := search.wanting(name)) and os.path.isfile(path):
                self._found.append(Found(path, providers))

    def would_find(self, path: str) -> bool:
        """Whether a file is found through its folder, and is not a place of its own."""
        folder, name = os.path.split(path)
        searches = self._searches_by_folder.get(folder, ())
        return path not in self._searches_by_place and any(each.wanting(name) for each in searches)

    def _enqueue(self, folder: str, search: _Search) -> None:
        queue = self._nearby_queue if search.nearby else self._queue
        queue[folder, search] = None

    def _check_place(self, path: str) -> None:
        searches = self._searches_by_place[path]
        if os.path.isdir(path):
            for search in searches:
                if not self._is_searched(path, search):
                    self._enqueue(path, search)
            return
        self.problems.pop(path, None)
        if os.path.isfile(path):
            self._found += [Found(path, search.providers, named=True) for search in searches]
            self.check_entry(path)  # It may have been shelved.
        elif os.path.exists(path):
            message = "is neither a file nor a folder; save it to a file first"
            self.problems[path] = Problem(message, path)

    def _descend(self, subfolder: str, name: str, search: _Search) -> None:
        inner = search.below(name)
        if inner is not None and not self._is_searched(subfolder, inner):
            self._enqueue(subfolder, inner)

    def _is_searched(self, folder: str, search: _Search) -> bool:
        return search in self._searches_by_folder.get(folder, ())

    def _work_off(self, queue: dict[tuple[str, _Search], None], work: float, now: float) -> None:
        while queue and work > 0:
            (folder, search), _ = queue.popitem()
            work -= _WORK_PER_FOLDER
            stamp = stamp_of(folder)
            if stamp is None:
                self._forget(folder)
            elif not self._is_searched_under_another_name(folder, stamp, search):
                self._enter(folder, stamp, search, now)
                work -= self._list(folder, search)

    def _is_searched_under_another_name(self, folder: str, stamp: Stamp, search: _Search) -> bool:
        other = self._folder_by_id.get(stamp.file_id, folder)
        return other != folder and self._is_searched(other, search) and is_same_file(other, stamp)

    def _enter(self, folder: str, stamp: Stamp, search: _Search, now: float) -> None:
        self._folder_by_id[stamp.file_id] = folder
        searches = self._searches_by_folder.setdefault(folder, [])
        if search not in searches:
            # A shelved file that this search finds must be offered for the others again too.
            for other in searches:
                self._enqueue(folder, other)
            searches.append(search)
        self._watcher.watch_folder(folder, stamp, now, nearby=all(each.nearby for each in searches))

    def _list(self, folder: str, search: _Search) -> int:
        """Collects a folder's files and queues its subfolders. Returns how many entries it has."""
        self.problems.pop(folder, None)
        try:
            with os.scandir(folder) as listing:
                entries = list(listing)
        except (FileNotFoundError, NotADirectoryError):
            self._forget(folder)
            return 0
        except OSError as error:
            logger.debug("%s cannot be listed.", folder, exc_info=True)
            # Other people's folders near the current one are no concern of ours.
            if search.depth is None:
                self.problems[folder] = Problem(f"cannot be listed: {describe(error)}", folder)
            return 0
        # The queue is worked off from its end, so a folder is entered before a link to it.
        entries.sort(key=lambda entry: (not entry.is_symlink(), entry.name))
        self._sort_out(entries, search)
        if len(entries) > _LARGE_FOLDER:
            pause_s = len(entries) / _RELISTED_ENTRIES_PER_S
            self._not_listed_before[folder] = time.monotonic() + pause_s
        return len(entries)

    def _sort_out(self, entries: Iterable[os.DirEntry[str]], search: _Search) -> None:
        for entry in entries:
            try:
                if entry.is_dir():
                    self._descend(entry.path, entry.name, search)
                elif (providers := search.wanting(entry.name)) and entry.is_file():
                    self._found.append(Found(entry.path, providers))
            except OSError:  # For example, a link that leads in a circle.
                logger.debug("%s is passed over.", entry.path, exc_info=True)

    def _forget(self, folder: str) -> None:
        self._watcher.forget_folder(folder)
        self._searches_by_folder.pop(folder, None)
        self._not_listed_before.pop(folder, None)
        self.problems.pop(folder, None)
        if len(self._folder_by_id) > 2 * len(self._searches_by_folder):
            self._folder_by_id = {
                file_id: path
                for file_id, path in self._folder_by_id.items()
                if path in self._searches_by_folder
            }


@lru_cache(maxsize=256)
def _pattern_of(providers: tuple[FileProvider, ...]) -> re.Pattern[str]:
    globs = [glob for provider in providers for glob in provider.patterns]
    return re.compile("|".join(map(fnmatch.translate, globs)))
