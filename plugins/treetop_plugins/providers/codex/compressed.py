"""Opens a rollout that Codex has compressed."""

import errno
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def decompressing(path: Path) -> Iterator[BinaryIO]:
    """Open a `.zst` file. Damage raises OSError, as it does for any file that cannot be read."""
    import zstandard

    try:
        with zstandard.open(path) as file:
            yield io.BufferedReader(file)
    except zstandard.ZstdError as error:
        raise OSError(errno.EIO, "its compressed data is damaged") from error
