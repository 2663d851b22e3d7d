"""Makes the folder in which a Unix socket is kept private."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# A socket's whole path may have 104 bytes on macOS, and 108 on Linux.
_MAX_PARENT_BYTES = 70


@contextmanager
def socket_folder() -> Iterator[Path]:
    """Yield a temporary folder with a short path, which only this user can enter."""
    parent = tempfile.gettempdir()
    if len(os.fsencode(parent)) > _MAX_PARENT_BYTES:
        parent = "/tmp"
    with tempfile.TemporaryDirectory(
        prefix="treetop-", dir=parent, ignore_cleanup_errors=True
    ) as folder:
        yield Path(folder)
