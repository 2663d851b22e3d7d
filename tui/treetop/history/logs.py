"""Matches today's trees of logs with the stored ones, and stores those that had to be read."""

import os
import re
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from pathlib import Path

from msgspec import structs

from treetop.api import LogProvider, Problem
from treetop.history import deleted, source_files
from treetop.history.archive import Archive
from treetop.history.known_sums import without_known_sums
from treetop.history.recordings import Recording
from treetop.history.records import FileRecord, Reading, Source, StoredBatch, new_source
from treetop.ingest.log_tree import LogTree
from treetop.ingest.other_files import file_stamp

# Any other problem may quote the log. It is not stored, and its tree is read each time.
_QUOTES_NOTHING = r"""(?x)
    \d+\ more\ lines?\ skipped | skipped\ a\ (line|document)\ of\ over\ \d+\ MB
    | ((none\ of\ its\ \d+\ lines\ could|its\ only\ line\ could\ not)\ be\ read;\ )?
      (skipped|partly\ read):\ (
        nested\ too\ deeply | not\ UTF-8\ text | not\ valid\ JSON\ \([^()]*\ at\ column\ \d+\)
        | (Expected\ `[^`]*`,\ got\ `\w+` | Object\ missing\ required\ field\ `\w+`)
          (\ -\ at\ `\$[\w.\[\]]*`)?
      )
      (\.\ It\ is\ damaged,\ or\ in\ a\ format\ that\ \S+\ does\ not\ know)?
    """
_COULD_NOT_READ = re.compile(r"cannot be read: |provider \S+ failed: ")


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
        new_trees = [tree for tree in trees if tree not in self._before_reading]
        new_files = []
        for tree in new_trees:
            new_files += self._new_files(tree.source, self._describe(tree))
        if self.archive.is_named:
            return False
        regrouped = self._regrouped_files(new_trees)
        for source, paths in regrouped.items():
            self._forget_files(source, paths)
        return self._forget_moved(new_files) or bool(regrouped)

    def _forget_moved(self, new_files: Iterable[FileRecord]) -> bool:
        moved = deleted.moved_files(self._stored.values(), new_files)
        for source, paths in moved.items():
            self._forget_files(source, paths)
        return bool(moved)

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
            if source.name not in opened and (cutoff is None or source.modified_at >= cutoff):
                counted += self._if_deleted(source, places)
        return self._without_originals(counted, opened)

    def drop_useless_rows(self) -> None:
        """A named PATH shows only what is there, so its deleted logs will never be asked for."""
        if self.archive.is_named:
            for source in self._stored.values():
                if all(source_files.is_deleted(file.path) for file in source.record.reading.files):
                    self.archive.delete(source)

    def _join(
        self, earlier: Source, reading: Reading, new: list[StoredBatch], lost: list[FileRecord]
    ) -> tuple[list[StoredBatch], list[FileRecord]]:
        """Return the batches of a tree that has lost files, and those of them that it needs."""
        old = self.archive.batches(earlier)
        before = earlier.record.reading
        paths = {file.path for file in lost}
        if _has_new_path(before, reading):
            paths -= deleted.converted_files(old, new, paths)
        if not paths:
            return new, []
        joined = deleted.with_deleted_files(old, new, before, reading, paths)
        return joined, [file for file in lost if file.path in paths]

    def _regrouped_files(self, trees: Iterable[LogTree]) -> dict[Source, set[bytes]]:
        """Return each source's files that its provider now reads in one of these other trees.

        A new release may name its trees differently, and a new link gives a file another name.
        """
        holders: dict[tuple[str, bytes | int], tuple[str, FileRecord]] = {}
        for tree in trees:
            reading, _ = self._before_reading[tree]
            earlier = self._stored.get(tree.source)
            is_new = earlier is None or _has_new_path(earlier.record.reading, reading)
            if tree.provider.shared or not is_new:
                continue
            for file in reading.files:
                for key in _path_and_inode(file):
                    holders[tree.provider.name, key] = (tree.source, file)
        regrouped: dict[Source, set[bytes]] = {}
        for source in self._stored.values() if holders else ():
            for file in source.record.reading.files:
                for key in _path_and_inode(file):
                    name, now = holders.get((source.provider, key), (source.name, file))
                    # The inode of a deleted file is soon used again.
                    if name != source.name and file_stamp(file.path) == now.stamp:
                        regrouped.setdefault(source, set()).add(file.path)
        return regrouped

    def _describe(self, tree: LogTree) -> Reading:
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
            and all(map(_can_be_stored, problems))
        )
        if not is_final:
            return structs.replace(reading, is_final=False)
        return structs.replace(reading, other_files=tuple(others), problems=problems)

    def _if_deleted(self, source: Source, places: Sequence[Path]) -> list[Source]:
        reading = source.record.reading
        lost = tuple(file.path for file in reading.files if source_files.is_deleted(file.path))
        left = [file for file in reading.files if file.path not in lost]
        if any(source_files.is_unreadable(file.path) for file in left):
            return []
        rewritten = {file.path for file in left if source_files.was_rewritten(file)}
        if rewritten:
            rest = self._forget_files(source, rewritten)
            return [] if rest is None else self._if_deleted(rest, places)
        if not lost or not all(_lies_in(file.path, places) for file in left):
            return []
        source.deleted_paths = lost
        return [source]

    def _without_originals(self, counted: list[Source], opened: Collection[str]) -> list[Source]:
        """Forget the deleted logs that had been copied, which is only a slow way to move them."""
        if not counted:
            return []
        paths_by_content = {
            (file.size, file.edges): file.path
            for name in opened
            if name in self._stored
            for file in self._stored[name].record.reading.files
            if file.stamp
        }

        def has_copy(file: FileRecord) -> bool:
            path = paths_by_content.get((file.size, file.edges))
            return path is not None and source_files.begins_with(path, file)

        rest = []
        for source in counted:
            is_copied = all(map(has_copy, source.record.reading.files))
            if is_copied and deleted.has_scoped_ids(self.archive.batches(source)):
                self.archive.delete(source)
            else:
                rest.append(source)
        return rest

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


def _has_new_path(before: Reading, now: Reading) -> bool:
    return not {file.path for file in now.files} <= {file.path for file in before.files}


def _path_and_inode(file: FileRecord) -> list[bytes | int]:
    if file.stamp is None:
        return []
    _, _, _, inode = file.stamp
    return [file.path, inode]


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
    """A reading that could not get at some file must not replace one that could."""
    return (
        all(map(os.path.exists, tree.paths))
        and not any(source_files.is_unreadable(file.path) for file in missing)
        and not any(_COULD_NOT_READ.match(problem.message) for problem in tree.problems())
    )


def _can_be_stored(problem: Problem) -> bool:
    # A path that is not UTF-8 cannot be encoded, and is not printable either.
    is_printable = (problem.where or "").isprintable()
    return is_printable and bool(re.fullmatch(_QUOTES_NOTHING, problem.message))


def _lies_in(path: bytes, places: Sequence[Path]) -> bool:
    return any(Path(os.fsdecode(path)).is_relative_to(place) for place in places)
