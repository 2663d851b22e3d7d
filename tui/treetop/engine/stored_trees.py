"""Gives a monitor the events of unchanged trees from the history, which saves parsing them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from os import fsencode

from treetop.api import AgentView, Tool
from treetop.engine.runtime import Runtime
from treetop.engine.versions import Versions
from treetop.history import source_files
from treetop.history.archive import Archive, Outdated
from treetop.history.file import HistoryUnavailable, open_history
from treetop.history.logs import LogIndex
from treetop.history.records import FileRecord, Source, StoredBatch
from treetop.ingest.batch import Batch, share_small_counts, tidy
from treetop.ingest.log_tree import LogTree

# A tree that was written this recently is likely to change, and would then be read anyway.
_RECENT_S = 600.0


class StoredTrees:
    """Loads trees from the history, and later swaps each for a reading of its logs in one go.

    It owns the index while trees are being loaded, and the batches of the stored trees that are
    being read again. Only the reader thread calls it.
    """

    def __init__(self, open_index: Callable[[], LogIndex | None]) -> None:
        self.wanting_details: deque[AgentView] = deque()
        """The agents whose logs are to be read for their commands. Any thread may add to it."""
        self._open_index = open_index
        self._index: LogIndex | None = None
        self._is_over = False
        self._considered: set[LogTree] = set()
        self._loaded: dict[str, tuple[LogTree, tuple[FileRecord, ...]]] = {}
        self._held: dict[str, list[Batch]] = {}

    def is_standing_in(self, source: str) -> bool:
        """Whether a source's events are the history's, and its logs are not being read yet."""
        if source not in self._loaded:
            return False
        tree, _ = self._loaded[source]
        return tree.is_stored

    def load(self, tree: LogTree, now: float, *, is_live: bool) -> list[Batch]:
        """Return the stored batches of an unread tree and mark it as read, or return nothing.

        `is_live` says that the tree will be followed, and its running commands shown.
        """
        if self._is_over or tree in self._considered:
            return []
        self._considered.add(tree)
        if is_live and tree.modified_at > now - _RECENT_S:
            return []
        try:
            self._index = self._index or self._open_index()
            if self._index is None:
                self.finish_loading()
                return []
            source = self._index.current(tree)
            if source is None or not _can_stand_in(source, is_live=is_live):
                return []
            stored = self._index.archive.batches(source)
        except Outdated:
            return []
        except HistoryUnavailable:
            self.finish_loading()
            return []
        if is_live:
            if _has_open_tool(stored):
                return []
            _share_equal_values(stored)
        reading = source.record.reading
        self._loaded[tree.source] = (tree, reading.files)
        tree.mark_stored(list(reading.problems), partial(_was_moved, reading.files))
        return [
            Batch(
                source=source.name,
                provider=source.provider,
                written_at=batch.written_at,
                events=batch.events,
            )
            for batch in stored
        ]

    def finish_loading(self) -> None:
        """Free the index. Trees that turn up from here on are read from their logs."""
        self._is_over = True
        self._index = None
        self._considered = set()

    def hold(self, batch: Batch) -> bool:
        """Keep back a batch from the logs of a stored tree. Returns whether it did."""
        if batch.source not in self._loaded:
            return False
        if not batch.provider:  # Its file has moved, and is about to be read under the new name.
            del self._loaded[batch.source]
            self._held.pop(batch.source, None)
            return False
        self._held.setdefault(batch.source, []).append(batch)
        return True

    def release(self) -> Iterator[Batch]:
        """Yield the batches that replace the stored events of each tree that is read to its end."""
        for source in list(self._held):
            tree, stored_files = self._loaded[source]
            if tree.unread:
                continue
            del self._loaded[source]
            # What a deleted file said could not be had again, so the new events only revise it.
            if not any(source_files.is_deleted(file.path) for file in stored_files):
                yield Batch(source=source, provider="", written_at=0, restart=True)
            yield from self._held.pop(source)


def _can_stand_in(source: Source, *, is_live: bool) -> bool:
    """Whether a monitor may take a source's stored events in place of its logs."""
    if source.deleted_paths:
        return False
    # Only a reader can follow the other files that it depends on.
    return not (is_live and source.record.reading.other_files)


def _has_open_tool(batches: Iterable[StoredBatch]) -> bool:
    tools = [event for batch in batches for event in batch.events if type(event) is Tool]
    closed = {tool.id for tool in tools if tool.ended is not None or tool.withdrawn}
    return any(tool.id not in closed for tool in tools)


def _share_equal_values(batches: Iterable[StoredBatch]) -> None:
    """Unpacking gives each event its own copy of every name, which a live monitor would keep."""
    for batch in batches:
        tidy(batch.events, "", batch.written_at, with_presence=False)
        share_small_counts(batch.events)


def _was_moved(stored_files: Iterable[FileRecord], old_path: str, new_path: str) -> bool:
    earlier = (file for file in stored_files if file.path == fsencode(old_path) and file.size)
    return any(source_files.begins_with(fsencode(new_path), file) for file in earlier)


def stored_trees(runtime: Runtime, *, is_named: bool) -> StoredTrees:
    """Return a loader that opens the history at the first tree, which is off the main thread."""
    return StoredTrees(partial(open_index, runtime, is_named=is_named, create=False))


def open_index(runtime: Runtime, *, is_named: bool, create: bool) -> LogIndex | None:
    """Return the index of stored logs, or None. Raises `HistoryUnavailable`."""
    file = open_history(runtime.state_dir, runtime.report, create=create)
    if file is None:
        return None
    return LogIndex(Archive(file, is_named=is_named), Versions(runtime).of_provider)
