"""Finds the files in which a log's earlier lines lie after it has been rotated."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

# What logrotate and logging libraries add to a name, as in .1, .2.gz, -20260131 and .old.
_ROTATION_SUFFIX = re.compile(r"[._-](\d.*|old)")


def rotated_copies(log: Path, written_at: float, patterns: Sequence[str]) -> list[Path]:
    """Returns the copies of a log that are no older than `written_at`, the oldest first.

    A copy whose name matches the provider's `patterns` is left out, because it is read as a log
    of its own. Raises OSError.
    """
    dated = []
    with os.scandir(log.parent) as entries:
        for entry in entries:
            if _is_rotated_name(entry.name, log.name, patterns) and entry.is_file():
                dated.append((entry.stat().st_mtime, Path(entry.path)))
    return [path for modified_at, path in sorted(dated) if modified_at >= written_at]


def _is_rotated_name(name: str, log_name: str, patterns: Sequence[str]) -> bool:
    if not name.startswith(log_name) or not _ROTATION_SUFFIX.fullmatch(name, len(log_name)):
        return False
    return not any(fnmatchcase(name, pattern) for pattern in patterns)


def is_compressed(copy: Path) -> bool:
    return copy.suffix in {".bz2", ".gz", ".lz4", ".xz", ".zip", ".zst"}
