"""Recognises a stored log under a new name, so that it does not also count as a deleted one.

A log can be moved, compressed, copied before it is deleted, or read as part of another tree.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from treetop.api import Call
from treetop.history.events import final_events
from treetop.history.records import FileRecord, Reading, Source, StoredBatch
from treetop.history.source_files import begins_with, is_deleted
from treetop.ingest.log_tree import LogTree
from treetop.ingest.other_files import file_stamp
from treetop.model.agent_ids import without_scope


def moved_files(
    stored: Iterable[Source], new_files: Iterable[FileRecord]
) -> dict[Source, set[bytes]]:
    """Return each source's deleted files whose content has turned up in one of the new files."""
    by_first_line: defaultdict[int, list[bytes]] = defaultdict(list)
    for file in new_files:
        by_first_line[file.first_line].append(file.path)
    if not by_first_line:
        return {}

    def has_moved(file: FileRecord) -> bool:
        return any(begins_with(path, file) for path in by_first_line.get(file.first_line, ()))

    moved = {}
    for source in stored:
        files = [file for file in source.record.reading.files if file.size]
        if any(file.first_line in by_first_line for file in files):
            deleted = [file for file in files if is_deleted(file.path)]
            # Small files beside the logs can be equal in trees that have nothing in common.
            if deleted and has_moved(max(deleted, key=lambda file: file.size)):
                moved[source] = {file.path for file in deleted if has_moved(file)}
    return moved


def converted_files(
    old: Sequence[StoredBatch], new: Sequence[StoredBatch], deleted: Iterable[bytes]
) -> set[bytes]:
    """Return the deleted files whose calls are all in the new batches, as after compression."""
    given = final_events(new)
    converted = set()
    for path in deleted:
        events = final_events(batch for batch in old if batch.path == path)
        calls = {key for key, event in events.items() if isinstance(event, Call)}
        if calls and calls <= given.keys():
            converted.add(path)
    return converted


def regrouped_files(
    stored: Mapping[str, Source], readings: Mapping[LogTree, Reading]
) -> dict[Source, set[bytes]]:
    """Return each source's files that its provider now reads in one of these other trees.

    A new release may name its trees differently, and a new link gives a file another name.
    """
    holders: dict[tuple[str, bytes | int], tuple[str, FileRecord]] = {}
    for tree, reading in readings.items():
        earlier = stored.get(tree.source)
        is_new = earlier is None or has_new_path(earlier.record.reading, reading)
        if tree.provider.shared or not is_new:
            continue
        for file in reading.files:
            for key in _path_and_inode(file):
                holders[tree.provider.name, key] = (tree.source, file)
    if not holders:
        return {}
    regrouped: dict[Source, set[bytes]] = {}
    for source in stored.values():
        for file in source.record.reading.files:
            for key in _path_and_inode(file):
                holder, held_file = holders.get((source.provider, key), (source.name, file))
                # The inode of a deleted file is soon used again.
                if holder != source.name and file_stamp(file.path) == held_file.stamp:
                    regrouped.setdefault(source, set()).add(file.path)
    return regrouped


def copied_sources(
    deleted: Iterable[Source],
    present: Iterable[Source],
    batches_of: Callable[[Source], list[StoredBatch]],
) -> list[Source]:
    """Return the deleted sources that would count twice, because all their files have a copy."""
    paths_by_content = {
        (file.size, file.edges): file.path
        for source in present
        for file in source.record.reading.files
        if file.stamp
    }

    def has_copy(file: FileRecord) -> bool:
        path = paths_by_content.get((file.size, file.edges))
        return path is not None and begins_with(path, file)

    copied = (source for source in deleted if all(map(has_copy, source.record.reading.files)))
    return [source for source in copied if _has_scoped_ids(batches_of(source))]


def has_new_path(before: Reading, now: Reading) -> bool:
    """Whether the later reading has a file that the earlier one lacked."""
    return not {file.path for file in now.files} <= {file.path for file in before.files}


def _path_and_inode(file: FileRecord) -> list[bytes | int]:
    if file.stamp is None:
        return []
    _, _, _, inode = file.stamp
    return [file.path, inode]


def _has_scoped_ids(batches: Iterable[StoredBatch]) -> bool:
    """Whether the ids depend on the source's name, so that a copy's calls would count again."""
    events = (event for batch in batches for event in batch.events)
    return any(event.id != without_scope(event.id) for event in events)
