"""What a live monitor has read of a tree. It can be stored even after the logs are gone."""

from collections.abc import Sequence
from typing import NamedTuple

from treetop.api import LogProvider
from treetop.history import source_files
from treetop.history.records import FileRecord, Source, StoredBatch, unpack


class Recording(NamedTuple):
    """All that a tree's logs had said at one moment."""

    source: str
    provider: LogProvider
    modified_at: float
    files: tuple[FileRecord, ...]
    packed_batches: Sequence[bytes]

    def batches(self) -> list[StoredBatch]:
        return [batch for packed in self.packed_batches for batch in unpack(packed)]

    def may_replace(self, earlier: Source) -> bool:
        """Whether it has news for a stored source, and would lose nothing of it."""
        reading = earlier.record.reading
        paths = {file.path for file in reading.files}
        if any(map(source_files.is_unreadable, paths)):
            return False
        if not paths.issuperset(file.path for file in self.files):
            return True
        if earlier.modified_at == self.modified_at:
            return not reading.is_final
        return earlier.modified_at < self.modified_at
