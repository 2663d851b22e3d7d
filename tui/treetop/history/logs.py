"""Matches today's trees of logs with the stored ones, and stores those that had to be read."""

import os
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from pathlib import Path

from msgspec import structs

from treetop.api import LogProvider
from treetop.history import deleted, moves, source_files
from treetop.history.archive import Archive
from treetop.history.known_sums import without_known_sums
from treetop.history.log_problems import can_be_stored, left_file_unread
from treetop.history.recordings import Recording
from treetop.history.records import FileRecord, Reading, Source, StoredBatch, new_source
from treetop.ingest.log_tree import LogTree
from treetop.ingest.other_files import file_stamp


class LogIndex:
    """Knows the stored sources as they were when it was made, and which of them still hold.

    Call `prepare` before reading trees, and `store` for each afterwards. The caller commits the
    archive. One thread calls it, and any method may raise `HistoryUnavailable` or `Outdated`.
    """

    def __init__(self, archive: Archive, version_of: Callable[[LogProvider], str]) -> None:
        self.archive = archive
        self._version_of = version_of
        self._stored = archive.sources(of_stores=False)
        self._before_reading: dict[LogTree, tuple[Reading, float]] = {}
        # Many trees can depend on one file.
        self._stamp_of_other_file = cache(file_stamp)

    def current(self, tree: LogTree) -> Source | None:
        """Return a tree's stored source, if reading the tree would add nothing to it."""
        source = self._stored.get(tree.source)
        if source is None:
            return None
        reading = source.record.reading
        if not reading.is_final or reading.version != self._version_of(tree.provider):
            return None
        stamps = {path: file_stamp(path) for path in map(os.fsencode, tree.paths)}
        left = [(file.path, file.stamp) for file in reading.files if file.path in stamps]
        if left != list(stamps.items()):
            return None
        missing = [file for file in reading.files if file.path not in stamps]
        if missing and (self.archive.is_named or _lost_files(tree.provider, missing) != missing):
            return None
        if any(self._stamp_of_other_file(each.path) != each.stamp for each in reading.other_files):
            return None
        source.deleted_paths = tuple(file.path for file in missing)
        return source

    def prepare(self, trees: Iterable[LogTree]) -> bool:
        """Describe the files that are about to be read, and forget the old names of moved ones.

        Returns whether any had moved, after which `current` may have another answer.
        """
        readings = {
            tree: self._describe(tree) for tree in trees if tree not in self._before_reading
        }
        if self.archive.is_named:
            return False
        new_files = []
        for tree, reading in readings.items():
            new_files += self._new_files(tree.source, reading)
        regrouped = moves.regrouped_files(self._stored, readings)
        for source, paths in regrouped.items():
            self._forget_files(source, paths)
        return self._forget_moved(new_files) or bool(regrouped)

    def store(self, tree: LogTree, batches: list[StoredBatch]) -> tuple[Source, list[StoredBatch]]:
        """Make a source of a tree that has been read. Returns it with all of its batches."""
        reading = self._finished_reading(tree)
        earlier = self._stored.get(tree.source)
        missing = [] if self.archive.is_named else _missing_files(earlier, reading)
        source, batches = self._with_lost_files(tree, reading, batches, missing)
        if earlier is None or _was_read_whole(tree, missing):
            self.archive.save(source)
            self._stored[source.name] = source
        return source, batches

    def store_recording(self, recording: Recording) -> bool:
        """Commit a recording, if it has news. Returns False if it could not be written.

        Its reading is not final, so it counts only for files that are deleted before the next one.
        """
        earlier = self._stored.get(recording.source)
        if earlier is not None and not recording.may_replace(earlier):
            return True
        reading = Reading(version=self._version_of(recording.provider), files=recording.files)
        self._forget_moved(self._new_files(recording.source, reading))
        missing = _missing_files(self._stored.get(recording.source), reading)
        source, _ = self._with_lost_files(recording, reading, recording.batches(), missing)
        self.archive.save(source)
        self.archive.commit()
        self._stored[source.name] = source
        return source.row is not None

    def deleted_sources(
        self, opened: Collection[str], cutoff: float | None, places: Sequence[Path]
    ) -> list[Source]:
        """Return the sources that count although they are not among the `opened` ones.

        Those are the ones in the window whose files are deleted. Any that are left of them must
        lie in one of today's `places`.
        """
        if self.archive.is_named:
            return []
        counted = []
        for source in list(self._stored.values()):
            is_in_window = cutoff is None or source.modified_at >= cutoff
            if source.name in opened or not is_in_window:
                continue
            if kept := self._if_deleted(source, places):
                counted.append(kept)
        return self._without_originals(counted, opened)

    def drop_useless_rows(self) -> None:
        """Delete the rows of named logs that are gone, since a PATH shows only what is there."""
        if self.archive.is_named:
            for source in self._stored.values():
                if all(source_files.is_deleted(file.path) for file in source.record.reading.files):
                    self.archive.delete(source)

    def _forget_moved(self, new_files: Iterable[FileRecord]) -> bool:
        """Forget the stored files that have become these new ones. Return whether any had."""
        moved = moves.moved_files(self._stored.values(), new_files)
        for source, paths in moved.items():
            self._forget_files(source, paths)
        return bool(moved)

    def _with_lost_files(
        self,
        tree: LogTree | Recording,
        reading: Reading,
        batches: list[StoredBatch],
        missing: Sequence[FileRecord],
    ) -> tuple[Source, list[StoredBatch]]:
        """Make a source of a reading, together with what is stored of its deleted files."""
        modified_at = tree.modified_at
        earlier = self._stored.get(tree.source)
        lost = _lost_files(tree.provider, missing)
        if earlier is not None and lost:
            batches, lost = self._join(earlier, reading, batches, lost)
            unstamped = [structs.replace(file, stamp=None) for file in lost]
            reading = structs.replace(reading, files=(*reading.files, *unstamped))
            modified_at = max(modified_at, _last_written(lost, batches))
        if tree.provider.shared and not self.archive.is_named:
            others = [each for each in self._stored.values() if each.name != tree.source]
            shared = tree.provider.shared
            batches = without_known_sums(batches, shared, others, self.archive.batches)
        source = new_source(tree.source, tree.provider.name, modified_at, batches, reading)
        source.deleted_paths = tuple(file.path for file in lost)
        return source, batches

    def _join(
        self, earlier: Source, reading: Reading, new: list[StoredBatch], lost: list[FileRecord]
    ) -> tuple[list[StoredBatch], list[FileRecord]]:
        """Return the batches of a tree that has lost files, and those of them that it needs."""
        old = self.archive.batches(earlier)
        before = earlier.record.reading
        paths = {file.path for file in lost}
        if moves.has_new_path(before, reading):
            paths -= moves.converted_files(old, new, paths)
        if not paths:
            return new, []
        joined = deleted.with_deleted_files(old, new, before, reading, paths)
        return joined, [file for file in lost if file.path in paths]

    def _describe(self, tree: LogTree) -> Reading:
        """Note the state of a tree's files, and have its reader note any others that it opens."""
        described = [source_files.describe_file(os.fsencode(path)) for path in tree.paths]
        reading = Reading(
            version=self._version_of(tree.provider),
            is_final=all(is_final for _, is_final in described),
            files=tuple(file for file, _ in described),
        )
        self._before_reading[tree] = (reading, time.time())
        tree.other_files = {}
        return reading

    def _new_files(self, source: str, reading: Reading) -> list[FileRecord]:
        """Return the files that do not carry on from a stored one of the same name."""
        earlier = self._stored.get(source)
        known = {file.path: file for file in earlier.record.reading.files} if earlier else {}
        return [
            file
            for file in reading.files
            if file.path not in known or not source_files.begins_with(file.path, known[file.path])
        ]

    def _finished_reading(self, tree: LogTree) -> Reading:
        """Add what came up while the tree was read to the reading that `_describe` began."""
        reading, began_at = self._before_reading.pop(tree)
        own_paths = {file.path for file in reading.files}
        others = [
            FileRecord(path, stamp)
            for path, stamp in (tree.other_files or {}).items()
            if path not in own_paths
        ]
        problems = tuple(tree.problems())
        is_final = (
            reading.is_final
            and all(source_files.is_settled(file.stamp, began_at) for file in others if file.stamp)
            and all(map(can_be_stored, problems))
        )
        if not is_final:
            return structs.replace(reading, is_final=False)
        return structs.replace(reading, other_files=tuple(others), problems=problems)

    def _if_deleted(self, source: Source, places: Sequence[Path]) -> Source | None:
        """Return a source that was not opened, or what is left of it, if it counts as deleted."""
        reading = source.record.reading
        lost = tuple(file.path for file in reading.files if source_files.is_deleted(file.path))
        left = [file for file in reading.files if file.path not in lost]
        if any(source_files.is_unreadable(file.path) for file in left):
            return None
        rewritten = {file.path for file in left if source_files.was_rewritten(file)}
        if rewritten:
            rest = self._forget_files(source, rewritten)
            return None if rest is None else self._if_deleted(rest, places)
        if not lost or not all(_lies_in(file.path, places) for file in left):
            return None
        source.deleted_paths = lost
        return source

    def _without_originals(self, counted: list[Source], opened: Collection[str]) -> list[Source]:
        """Forget the deleted logs that had been copied, which is only a slow way to move them."""
        if not counted:
            return []
        present = [self._stored[name] for name in opened if name in self._stored]
        copied = set(moves.copied_sources(counted, present, self.archive.batches))
        for source in copied:
            self.archive.delete(source)
        return [source for source in counted if source not in copied]

    def _forget_files(self, source: Source, paths: Collection[bytes]) -> Source | None:
        """Take these files' events out of a stored source, and return what is left of it."""
        reading = source.record.reading
        left = tuple(file for file in reading.files if file.path not in paths)
        if not left:
            self.archive.delete(source)
            del self._stored[source.name]
            return None
        batches = [batch for batch in self.archive.batches(source) if batch.path not in paths]
        reading = Reading(version=reading.version, files=left)
        modified_at = _last_written(left, batches)
        rest = new_source(source.name, source.provider, modified_at, batches, reading)
        self.archive.delete(source)
        self.archive.save(rest)
        self._stored[source.name] = rest
        return rest


def _last_written(records: Sequence[FileRecord], batches: Iterable[StoredBatch]) -> float:
    """Return when these files were last written. For a lost one, only its batches may know."""
    paths = {file.path for file in records}
    times = [batch.written_at for batch in batches if batch.path in paths]
    stamps = (file.stamp for file in records if file.stamp)
    times += [modified_ns / 1e9 for _, modified_ns, _, _ in stamps]
    return max(times, default=0.0)


def _missing_files(earlier: Source | None, reading: Reading) -> list[FileRecord]:
    if earlier is None:
        return []
    paths = {file.path for file in reading.files}
    return [file for file in earlier.record.reading.files if file.path not in paths]


def _lost_files(provider: LogProvider, missing: Sequence[FileRecord]) -> list[FileRecord]:
    """Return the missing files that still count for the tree.

    A shared file is one of them if it may have left the tree only because another was deleted.
    """
    gone = [file for file in missing if source_files.is_deleted(file.path)]
    if not gone or not provider.shared:
        return gone
    return [file for file in missing if file in gone or source_files.begins_with(file.path, file)]


def _was_read_whole(tree: LogTree, missing: Iterable[FileRecord]) -> bool:
    """Whether the reader got at every file. If not, its reading must not replace a stored one."""
    return (
        all(map(os.path.exists, tree.paths))
        and not any(source_files.is_unreadable(file.path) for file in missing)
        and not any(map(left_file_unread, tree.problems()))
    )


def _lies_in(path: bytes, places: Sequence[Path]) -> bool:
    return any(Path(os.fsdecode(path)).is_relative_to(place) for place in places)
