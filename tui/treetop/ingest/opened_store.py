"""What the history needs to know about a store that a poller has been made for."""

import time

from msgspec import Struct, field

from treetop.api import StoreProvider
from treetop.ingest.other_files import Stamps, file_stamp


class OpenedStore(Struct):
    """A store, and the circumstances in which its poller reads it."""

    source: str
    provider: StoreProvider
    path: bytes
    """Its path, without links."""
    since: float | None
    """The poller may leave out the trees that were last active before this."""
    opened_at: float = field(default_factory=time.time)
    files: Stamps = field(default_factory=dict)
    """The files that the poller has looked at, each as it was before the first look."""
    listed_paths: tuple[bytes, ...] | None = None
    """The files that decide its trees, if the history has those and no clock can change them."""

    def __post_init__(self) -> None:
        # These count even if the poller reads them through a library that Python cannot audit.
        for path in (self.path, self.path + b"-wal"):
            self.files[path] = file_stamp(path)
