"""Decides which providers read each file that is found."""

from collections import Counter
from collections.abc import Container
from pathlib import Path

from treetop.api import LogProvider, Problem
from treetop.ingest.discovery import FileProvider, Found, Place
from treetop.ingest.plugins import describe
from treetop.ingest.poller_pool import PollerPool
from treetop.ingest.stat_poller import FileId, Stamp, stamp_of
from treetop.ingest.tree_set import TreeSet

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
        self._unrecognised: dict[str, Found] = {}
        self._path_by_id: dict[FileId, str] = {}
        self._problems: dict[tuple[str, str], Problem] = {}
        self.counts: Counter[str] = Counter()
        """How many files each provider has recognised."""
        self.companions: list[Place] = []
        """Further places that providers have asked for. The caller takes them out."""

    def problems(self) -> list[Problem]:
        return list(self._problems.values())

    def register_name(self, path: str, stamp: Stamp) -> bool:
        """Notes the name of a file. Returns False if the file is read under another name."""
        known_path = self._path_by_id.get(stamp.file_id, path)
        if known_path != path:
            known_stamp = stamp_of(known_path)
            if known_stamp is None:
                self._trees.file_moved(known_path)
            elif known_stamp.file_id == stamp.file_id:
                return False
        self._path_by_id[stamp.file_id] = path
        return True

    def offer(self, found: Found, stamp: Stamp, now: float) -> None:
        """Asks each provider that may want the file."""
        path = found.path
        answers = [self._offer_to(provider, path, stamp, now) for provider in found.providers]
        self._problems.pop(("unknown", path), None)
        if any(answers) or self._trees.has_file(path):
            return
        self._unrecognised[path] = found
        if found.named and stamp.size and len(found.providers) > 1:
            self._problems["unknown", path] = Problem(_UNKNOWN_FORMAT, path)

    def file_changed(self, path: str, stamp: Stamp, now: float) -> None:
        self._path_by_id[stamp.file_id] = path
        if path in self._unrecognised:
            self.offer(self._unrecognised.pop(path), stamp, now)
        self._trees.file_changed(path, stamp, now)

    def file_deleted(self, path: str) -> None:
        self._unrecognised.pop(path, None)
        self._trees.file_deleted(path)

    def forget_deleted_files(self, existing_paths: Container[str]) -> None:
        """Forgets the names of deleted files, once no tree holds their events."""
        for file_id, path in list(self._path_by_id.items()):
            if path not in existing_paths and not self._trees.has_file(path):
                del self._path_by_id[file_id]

    def _offer_to(self, provider: FileProvider, path: str, stamp: Stamp, now: float) -> bool:
        """Returns whether the provider took the file."""
        try:
            if not provider.recognise(Path(path)):
                return False
            self._hand_over(provider, path, stamp, now)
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

    def _hand_over(self, provider: FileProvider, path: str, stamp: Stamp, now: float) -> None:
        if not isinstance(provider, LogProvider):
            if self._pollers.add_store(provider, path):
                self.counts[provider.name] += 1
            return
        if self._trees.add_file(provider, provider.tree(Path(path)), path, stamp, now):
            self.counts[provider.name] += 1
        if self._wants_companions:
            for companion in provider.companions(Path(path)):
                self.companions.append(Place(Path(companion), (provider,)))
