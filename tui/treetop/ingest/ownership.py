"""Decides which providers read each file that is found."""

import logging
from collections import Counter
from collections.abc import Container
from fnmatch import fnmatchcase
from functools import lru_cache
from os.path import basename
from pathlib import Path

from msgspec import structs

from treetop.api import LogProvider, Problem, StoreProvider
from treetop.ingest.discovery import FileProvider, Found, Place
from treetop.ingest.faults import describe
from treetop.ingest.poller_pool import PollerPool
from treetop.ingest.refused_stores import RefusedStores
from treetop.ingest.shared_files import SharedFiles
from treetop.ingest.stat_poller import FileId, Stamp, is_same_file, stamp_of
from treetop.ingest.tree_set import TreeSet

logger = logging.getLogger(__name__)

_UNKNOWN_FORMAT = "is no log that a provider knows (an event log's name ends in .treetop.jsonl)"


class FileOwners:
    """Offers files to providers, and hands logs to the tree set and stores to the poller pool.

    It remembers the files that no provider took, to offer them again when they change, and the
    name under which each file is read, so that none is read twice. Only the reader thread calls it.
    """

    def __init__(self, trees: TreeSet, pollers: PollerPool, *, companions: bool) -> None:
        self._trees = trees
        self._pollers = pollers
        self._wants_companions = companions
        self._asked: dict[str, tuple[FileProvider, ...]] = {}
        self._unrecognised: dict[str, Found] = {}
        self._refused_stores = RefusedStores()
        self._path_by_id: dict[FileId, str] = {}
        self._may_name_deleted_files = False
        self._problems: dict[tuple[str, str], Problem] = {}
        self.counts: Counter[str] = Counter()
        """How many files each provider has recognised."""
        self._companions: list[Place] = []
        self._shared_files: dict[LogProvider, SharedFiles] = {}

    @property
    def has_retries(self) -> bool:
        """Whether `retry_stores` will have work to do, even if no file changes."""
        return self._refused_stores.has_retries

    def wal_paths(self) -> list[str]:
        """The write-ahead logs of the refused stores."""
        return self._refused_stores.wal_paths()

    def problems(self) -> list[Problem]:
        return list(self._problems.values())

    def take_companions(self) -> list[Place]:
        """Returns the further places that providers have asked for since the last call."""
        companions = self._companions
        self._companions = []
        return companions

    def was_offered(self, found: Found) -> bool:
        asked = self._asked.get(found.path)
        return asked is not None and all(provider in asked for provider in found.providers)

    def offer(self, found: Found, stamp: Stamp, now: float) -> None:
        """Offers a file to those of its providers that have not seen it through another place."""
        asked = self._asked.get(found.path, ())
        if asked:
            others = tuple(provider for provider in found.providers if provider not in asked)
            found = structs.replace(found, providers=others)
        self._asked[found.path] = asked + found.providers
        self._offer_to_all(found, stamp, now)

    def file_changed(self, path: str, stamp: Stamp, now: float) -> None:
        for files in self._shared_files.values():
            files.file_changed(path, stamp)
        if path in self._unrecognised:
            found = structs.replace(self._unrecognised[path], providers=self._asked[path])
            self._offer_to_all(found, stamp, now)
        else:
            self._register_name(path, stamp)
            self._trees.file_changed(path, stamp, now)

    def retry_stores(self, now: float) -> None:
        """Offers the refused stores again that may have changed although their files have not."""
        for path in self._refused_stores.due():
            self._refused_stores.discard(path)
            stamp = stamp_of(path)
            if stamp is not None:
                self.file_changed(path, stamp, now)

    def file_deleted(self, path: str) -> None:
        self._may_name_deleted_files = True
        self._refused_stores.discard(path)
        self._asked.pop(path, None)
        self._unrecognised.pop(path, None)
        self._problems.pop(("unknown", path), None)
        self._problems.pop(("unreadable", path), None)
        self._trees.file_deleted(path)
        for files in self._shared_files.values():
            files.file_deleted(path)

    def is_plain_log(self, path: str) -> bool:
        """Whether only its tree depends on a file, and neither a store nor a sharing provider."""
        if path not in self._asked or self._pollers.has_store(path):
            return False
        return not any(provider in self._shared_files for provider in self._asked[path])

    def file_shelved(self, path: str) -> None:
        """Has a file offered afresh when it is next found."""
        del self._asked[path]
        self._may_name_deleted_files = True

    def match_shared_files(self, now: float) -> None:
        """Gives the trees their shared files. Call it once the new files have been offered."""
        for provider, files in self._shared_files.items():
            while (changed := files.next_changed()) is not None:
                path, stamp = changed
                try:
                    files.match(path, stamp, now)
                except Exception as error:
                    self._note_failure(provider, path, error)

    def forget_deleted_files(self, existing_paths: Container[str]) -> None:
        """Forgets the names of deleted files, once no tree holds their events."""
        if not self._may_name_deleted_files:
            return
        self._may_name_deleted_files = False
        for file_id, path in list(self._path_by_id.items()):
            if path in existing_paths:
                continue
            if self._trees.has_file(path):
                self._may_name_deleted_files = True
            else:
                del self._path_by_id[file_id]

    def _register_name(self, path: str, stamp: Stamp) -> bool:
        """Notes the name of a file. Returns False if the file is read under another name."""
        known_path = self._path_by_id.get(stamp.file_id, path)
        if known_path != path:
            if is_same_file(known_path, stamp):
                return False
            self._trees.withdraw_if_moved(known_path, path)
        self._path_by_id[stamp.file_id] = path
        return True

    def _offer_to_all(self, found: Found, stamp: Stamp, now: float) -> None:
        path = found.path
        self._unrecognised.pop(path, None)
        self._refused_stores.discard(path)
        self._problems.pop(("unknown", path), None)
        if not self._register_name(path, stamp):
            self._unrecognised[path] = found  # It may outlive its other name.
            return
        answers = [self._offer_to(provider, path, stamp, now) for provider in found.providers]
        if any(answers) or self._trees.has_file(path):
            return
        self._unrecognised[path] = found
        if self._pollers.has_store(path):
            return
        if any(isinstance(provider, StoreProvider) for provider in self._asked[path]):
            self._refused_stores.add(path, stamp)
        if found.named and stamp.size and len(found.providers) > 1:
            self._problems["unknown", path] = Problem(_UNKNOWN_FORMAT, path)

    def _offer_to(self, provider: FileProvider, path: str, stamp: Stamp, now: float) -> bool:
        """Returns whether the provider took the file."""
        if isinstance(provider, LogProvider) and provider.shared and _is_shared(provider, path):
            # It does not count as taken, so that its own provider is asked again when it grows.
            self._shared_files_of(provider).add_shared_file(path, stamp)
            return False
        try:
            file = _as_path(path)
            if not provider.recognise(file):
                return False
            if isinstance(provider, LogProvider):
                self._add_log(provider, file, path, stamp, now)
            elif self._pollers.add_store(provider, path):
                self.counts[provider.name] += 1
        except Exception as error:
            self._note_failure(provider, path, error)
            return False
        self._problems.pop(("unreadable", path), None)
        return True

    def _note_failure(self, provider: FileProvider, path: str, error: Exception) -> None:
        if isinstance(error, FileNotFoundError):
            return
        if isinstance(error, OSError):
            logger.warning("%s cannot be read.", path, exc_info=error)
            self._problems["unreadable", path] = Problem(f"cannot be read: {describe(error)}", path)
        else:
            logger.error("The provider %s failed on %s.", provider.name, path, exc_info=error)
            problem = Problem(f"failed on {path}: {describe(error)}", f"provider {provider.name}")
            self._problems["provider", provider.name] = problem

    def _add_log(
        self, provider: LogProvider, file: Path, path: str, stamp: Stamp, now: float
    ) -> None:
        """Puts a log into its tree.

        It takes the path in both forms, since making either from the other is slow.
        """
        key = provider.tree(file)
        if self._trees.add_file(provider, key, path, stamp, now):
            self.counts[provider.name] += 1
        if provider.shared:
            self._shared_files_of(provider).add_own_file(path, key, stamp)
        if self._wants_companions or provider.shared:
            for companion in provider.companions(file):
                self._companions.append(Place(Path(companion), (provider,)))

    def _shared_files_of(self, provider: LogProvider) -> SharedFiles:
        if provider not in self._shared_files:
            self._shared_files[provider] = SharedFiles(provider, self._trees)
        return self._shared_files[provider]


def _is_shared(provider: LogProvider, path: str) -> bool:
    name = basename(path)
    return any(fnmatchcase(name, glob) for glob in provider.shared)


def _as_path(path: str) -> Path:
    """Returns `Path(path)`, but parses each folder only once.

    Files come folder by folder, and parsing each one's whole path would take twice as long.
    """
    folder, _, name = path.rpartition("/")
    return _folder_path(folder) / name if folder else Path(path)


_folder_path = lru_cache(maxsize=1)(Path)
