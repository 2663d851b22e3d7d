"""Cheap looks at the files that a provider reads by itself, beside its logs."""

import os
from pathlib import Path
from typing import NamedTuple


class Stamp(NamedTuple):
    """What tells one version of a file from the next, without opening it."""

    modified_ns: int
    size: int


def stamp_of(path: Path) -> Stamp | None:
    """Return a file's stamp, or None if it does not exist. Other failures raise OSError."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return Stamp(status.st_mtime_ns, status.st_size)


def tail(path: Path, size: int) -> bytes:
    """Return up to `size` bytes from the end of a file. Raise OSError if it cannot be read."""
    with path.open("rb") as file:
        end = file.seek(0, os.SEEK_END)
        file.seek(max(0, end - size))
        return file.read()
