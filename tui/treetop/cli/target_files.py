"""Keeps an option that names a file to write from spoiling a log that was meant to be read."""

from pathlib import Path


def holds_something_else(path: Path, expected_start: bytes) -> bool:
    """Whether the path is a file with content that does not begin as treetop's own would."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(len(expected_start))
    return bool(start) and start != expected_start
