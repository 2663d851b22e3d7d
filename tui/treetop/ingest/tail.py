"""Reads one file's new lines, and notices when it is no longer the file that it was."""

import codecs
import os
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec

MAX_LINE_BYTES = 64 * 2**20
_BUFFER_BYTES = 2**18
_EDGE_BYTES = 4096
_NEWLINE = ord("\n")
_SPACE = ord(" ")


class Rewritten(Exception):
    """What was read is no longer the start of the file."""


class Tail:
    """Remembers how far one file has been read. It keeps the file open only while it reads."""

    __slots__ = (
        "_checksum",
        "_in_oversized_line",
        "_inode",
        "_size",
        "line",
        "offset",
        "path",
        "written_at",
    )

    def __init__(self, path: Path) -> None:
        self.path = path
        self.offset = 0
        self.line = 0
        """The number of the line that was last returned."""
        self.written_at = 0.0
        """When the file had last been modified, as of the latest read."""
        self._inode = 0
        self._size = 0
        self._checksum = 0
        self._in_oversized_line = False

    def lines(
        self, *, unfinished: bool = False, copy: Path | None = None
    ) -> Generator[bytes | None, None, None]:
        """Yields each new line that is not blank, and None in place of one that is too long.

        A last line with no newline is yielded once it is whole JSON, or at once with `unfinished`.
        With `copy`, that file is read from the offset in place of this one.
        Raises Rewritten or OSError.
        """
        with (copy or self.path).open("rb", buffering=_BUFFER_BYTES) as file:
            status = os.fstat(file.fileno())
            if copy is None and self.offset and self._was_rewritten(file, status):
                raise Rewritten
            self._remember(status)
            try:
                yield from self._read(file, unfinished)
            finally:
                self._checksum = self._checksum_of(file)

    def whole(self) -> bytes | None:
        """Returns all of the file, or None if it is too long. Raises OSError."""
        with self.path.open("rb") as file:
            status = os.fstat(file.fileno())
            self._remember(status)
            self.offset = status.st_size
            self._checksum = self._checksum_of(file)
            if status.st_size > MAX_LINE_BYTES:
                return None
            return file.read().removeprefix(codecs.BOM_UTF8)

    def is_start_of(self, other: Path) -> bool:
        """Whether something has been read, and another file begins with the same bytes."""
        try:
            with other.open("rb") as file:
                return self.offset > 0 and self._checksum_of(file) == self._checksum
        except OSError:
            return False

    def _read(self, file: BinaryIO, unfinished: bool) -> Iterator[bytes | None]:
        at_line_start = not self.offset or os.pread(file.fileno(), 1, self.offset - 1) == b"\n"
        file.seek(self.offset)
        while raw := file.readline(_BUFFER_BYTES if self._in_oversized_line else MAX_LINE_BYTES):
            # Nearly every line is whole and starts with no blank or byte order mark.
            if raw[-1] == _NEWLINE and at_line_start and self.offset and raw[0] > _SPACE:
                self.offset += len(raw)
                self.line += 1
                yield raw
                continue
            if not (unfinished or self._can_take(raw)):
                return
            if at_line_start:
                self.line += 1
            at_line_start = raw[-1] == _NEWLINE
            yield from self._take_unusual(raw)

    def _can_take(self, raw: bytes) -> bool:
        """False for the start of a line whose rest has still to be written."""
        if raw[-1] == _NEWLINE or len(raw) == MAX_LINE_BYTES or self._in_oversized_line:
            return True
        return _is_whole_json(self._without_mark(raw))

    def _take_unusual(self, raw: bytes) -> list[bytes | None]:
        """Moves past a first, blank, unended or oversized line, and returns what to yield."""
        line = self._without_mark(raw)
        ended = raw[-1] == _NEWLINE
        self.offset += len(raw)
        if self._in_oversized_line:
            self._in_oversized_line = not ended
            return []
        if not ended and len(raw) == MAX_LINE_BYTES:
            self._in_oversized_line = True
            return [None]
        return [line] if line and not line.isspace() else []

    def _without_mark(self, raw: bytes) -> bytes:
        return raw if self.offset else raw.removeprefix(codecs.BOM_UTF8)

    def _was_rewritten(self, file: BinaryIO, status: os.stat_result) -> bool:
        if status.st_ino != self._inode or status.st_size < self.offset:
            return True
        if status.st_size == self._size and status.st_mtime != self.written_at:
            return True  # It was written to without growing, so it was edited in place.
        return self._checksum_of(file) != self._checksum

    def _remember(self, status: os.stat_result) -> None:
        self._inode = status.st_ino
        self._size = status.st_size
        self.written_at = status.st_mtime

    def _checksum_of(self, file: BinaryIO) -> int:
        """A checksum of the first and the last bytes before the offset."""
        size = min(self.offset, _EDGE_BYTES)
        first = os.pread(file.fileno(), size, 0)
        last = os.pread(file.fileno(), size, self.offset - size)
        return zlib.crc32(first + last)


def _is_whole_json(line: bytes) -> bool:
    if not line.rstrip().endswith(b"}"):
        return False
    try:
        msgspec.json.decode(line, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True
