"""Lets `treetop status` do without a search for logs, for as long as nothing changes on disk.

A status bar asks every few seconds, mostly of a machine at rest. Handing thousands of files to
their providers would then take most of the time, so the last survey is kept with the files' stamps.
"""

import os
import time
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct

from treetop.api import View
from treetop.engine.runtime import Runtime
from treetop.engine.status import TreeStatus, trees_with_news
from treetop.engine.versions import Versions
from treetop.history import source_files
from treetop.history.archive import Archive
from treetop.history.days import day_of
from treetop.history.file import HistoryUnavailable, open_history
from treetop.history.questions import Survey, TreeAnswer
from treetop.history.records import digest
from treetop.history.store_names import is_from_store
from treetop.ingest.opened_store import OpenedStore
from treetop.ingest.other_files import FileStamp, file_stamp
from treetop.ingest.sources import Sources


class _KeptSurvey(Struct, frozen=True):
    """The trees of a survey, and what they depend on."""

    at: float
    trees: list[TreeAnswer[TreeStatus]]
    models: list[str]
    circumstances: bytes
    """A digest of the day, the code, the settings, the prices and the history's rows."""
    paths: bytes
    """The files and folders that were looked at, separated by zero bytes and compressed."""
    stamps: bytes
    """A digest of their stamps."""


class QuietStatus:
    """Keeps and recalls the survey of the usual places. Make it before that survey begins."""

    def __init__(self, runtime: Runtime, since: str | None) -> None:
        """`since` is the window that the user asked for, if any."""
        self._runtime = runtime
        self._began_at = time.time()
        self._versions = Versions(runtime)
        file = open_history(runtime.state_dir, runtime.report, create=False)
        self._archive = Archive(file, is_named=False)
        places = [
            (os.fsencode(place.path), [provider.name for provider in place.providers])
            for place in runtime.places(())
        ]
        self._key = digest("quiet status", places, since, runtime.config.since)
        self._rows: list[int] | None = None
        with suppress(HistoryUnavailable):
            self._rows = sorted(self._archive.rows())

    def recall(self, since_s: float | None) -> tuple[View, Survey[TreeStatus]] | None:
        """Return what the probes see and the kept survey, or None if a new survey is needed."""
        kept = None
        with suppress(HistoryUnavailable):
            kept = self._load()
        if kept is None or not self._still_holds(kept):
            return None
        sources = _NoLogs(())
        view = self._runtime.monitor_of(sources, since_s, self._runtime.probes).read_once()
        if view.trees or sources.was_asked_for_logs:
            return None
        cutoff = 0 if since_s is None else view.now - since_s
        trees = [tree for tree in kept.trees if tree.last_active >= cutoff]
        return view, Survey(now=view.now, trees=trees, problems=(), load=lambda _: [])

    def keep(
        self,
        survey: Survey[TreeStatus],
        sources: Sources,
        stores: Sequence[OpenedStore],
        since_s: float | None,
    ) -> None:
        """Keep a survey, if only a change to a file or to the circumstances can alter it.

        `stores` are those of the sources, as the survey left them.
        """
        if survey.problems or trees_with_news(survey) or not sources.pollers.has_only_stores:
            return
        found = set(map(os.fsencode, sources.watched_paths()))
        for store in stores:
            if store.listed_paths is None:
                return
            found.update(store.listed_paths)
        with suppress(HistoryUnavailable):
            if self._rows == sorted(self._archive.rows()):
                self._keep(survey, found, since_s)

    def _keep(self, survey: Survey[TreeStatus], found: set[bytes], since_s: float | None) -> None:
        cutoff = 0 if since_s is None else self._began_at - since_s
        paths = set(found)
        models: set[str] = set()
        for source in self._archive.sources().values():
            if source.modified_at < cutoff:
                continue
            reading = source.record.reading
            own_paths = {file.path for file in reading.files}
            is_ahead = (source.record.last_at or 0) > self._began_at
            # The stamps in a store's listing vouch for its trees.
            is_final = reading.is_final or is_from_store(source)
            is_found = not found.isdisjoint(own_paths)
            if is_ahead or (is_found and not is_final):
                return
            # A tree from some other folder begins to count once its logs are deleted.
            paths.update(own_paths, (file.path for file in reading.other_files))
            models.update(source.record.models)
        stamps = {path: _stamp(path) for path in sorted(paths)}
        if not all(
            source_files.is_settled(each, self._began_at) for each in stamps.values() if each
        ):
            return
        kept = _KeptSurvey(
            at=self._began_at,
            trees=list(survey.trees),
            models=sorted(models),
            circumstances=self._circumstances(sorted(models)),
            paths=zlib.compress(b"\0".join(stamps), level=1),
            stamps=digest(list(stamps.values())),
        )
        self._archive.save_result(self._key, msgspec.msgpack.encode(kept))
        self._archive.commit()

    def _load(self) -> _KeptSurvey | None:
        packed = self._archive.result(self._key)
        if packed is None:
            return None
        try:
            return msgspec.msgpack.decode(packed, type=_KeptSurvey)
        except msgspec.DecodeError:
            return None  # Another release has kept it in another shape.

    def _still_holds(self, kept: _KeptSurvey) -> bool:
        if kept.at > self._began_at or kept.circumstances != self._circumstances(kept.models):
            return False
        paths = zlib.decompress(kept.paths).split(b"\0")
        return kept.stamps == digest([_stamp(path) for path in paths])

    def _circumstances(self, models: list[str]) -> bytes:
        return digest(day_of(self._began_at), self._versions.of_results(models), self._rows)


def _stamp(path: bytes) -> FileStamp | None:
    return source_files.content_stamp(path, file_stamp(path))


class _NoLogs(Sources):
    """Sources without any logs, which notice if a probe wants one read."""

    was_asked_for_logs = False

    def keep(self, logs: Mapping[str, float], now: float) -> bool:
        if logs:
            self.was_asked_for_logs = True
        return False
