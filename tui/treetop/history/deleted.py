"""Decides which stored events outlive their files, and which go with a move or a rewrite."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from msgspec import structs

from treetop.api import Call, Event, Tool
from treetop.history.files import begins_with, is_deleted
from treetop.history.records import FileRecord, Reading, Source, StoredBatch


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


def batches_to_keep(
    batches: list[StoredBatch], before: Reading, now: Reading, deleted: Collection[bytes]
) -> list[StoredBatch]:
    """Return the stored batches that must lie under a new reading of the files that are left.

    Those are the deleted files' own. What the other files said stays too, since a reader may have
    needed a deleted file to understand them, unless they were rewritten or the reader has changed.
    """
    left = {file.path for file in now.files}
    continued = set()
    if before.version == now.version:
        earlier_files = (file for file in before.files if file.path in left)
        continued = {file.path for file in earlier_files if begins_with(file.path, file)}
    has_new_deletion = any(file.stamp for file in before.files if file.path in deleted)
    kept = []
    for batch in batches:
        if batch.path in deleted:
            kept.append(structs.replace(batch, is_earlier=True))
        elif batch.path in continued and (batch.is_earlier or has_new_deletion):
            events = list(filter(_is_fact, batch.events))
            kept.append(structs.replace(batch, events=events, is_earlier=True))
    return kept


def _is_fact(event: Event) -> bool:
    """A new reading would not withdraw a guess or an open call that it never made itself."""
    if event.withdrawn:
        return True
    if isinstance(event, Call):
        is_reported = event.usage is not None and event.basis in (None, "reported")
        return is_reported and not event.in_flight
    if isinstance(event, Tool):
        return event.ended is not None
    return True
