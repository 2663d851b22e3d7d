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


class Rewritten(Exception):
    """What was read is no longer the start of the file."""


class Tail:
    __slots__ = ("_edges", "_oversized", "_stamp", "line", "offset", "path", "written_at")

    def __init__(self, path: Path) -> None:
        self.path = path
        self.offset = 0
        self.line = 0
        """The number of the line that was last given."""
        self.written_at = 0.0
        self._stamp = (0, 0, 0)
        self._edges = 0
        self._oversized = False

    def lines(self, *, unfinished: bool = False) -> Generator[bytes | None, None, None]:
        """Each new line that is not blank; None for one that is too long. Raises Rewritten or OSError.

        A last line with no newline is given once it is whole JSON, or at once with `unfinished`.
        """
        with self.path.open("rb", buffering=_BUFFER_BYTES) as file:
            self._check(file)
            at_line_start = not self.offset or os.pread(file.fileno(), 1, self.offset - 1) == b"\n"
            file.seek(self.offset)
            try:
                yield from self._read(file, at_line_start, unfinished)
            finally:
                self._edges = self._fingerprint(file)

    def _read(
        self, file: BinaryIO, at_line_start: bool, unfinished: bool
    ) -> Iterator[bytes | None]:
        while raw := file.readline(_BUFFER_BYTES if self._oversized else MAX_LINE_BYTES):
            ended = raw[-1] == 10
            if ended and at_line_start and self.offset and raw[0] > 32:  # nearly every line
                self.offset += len(raw)
                self.line += 1
                yield raw
                continue
            line = raw if self.offset else raw.removeprefix(codecs.BOM_UTF8)
            too_long = not ended and len(raw) == MAX_LINE_BYTES
            if not (ended or too_long or self._oversized or unfinished or _is_whole(line)):
                return
            self.offset += len(raw)
            self.line += at_line_start
            at_line_start, skipping = ended, self._oversized
            self._oversized = too_long or (skipping and not ended)
            if too_long:
                del raw, line
                yield None
            elif not skipping and line and not line.isspace():
                yield line

    def _check(self, file: BinaryIO) -> None:
        status = os.fstat(file.fileno())
        (inode, size, modified), self._stamp = (
            self._stamp,
            (status.st_ino, status.st_size, status.st_mtime_ns),
        )
        self.written_at = status.st_mtime
        edited = status.st_size == size and status.st_mtime_ns != modified
        shorter = status.st_size < self.offset
        if self.offset and (
            status.st_ino != inode or edited or shorter or self._fingerprint(file) != self._edges
        ):
            raise Rewritten

    def _fingerprint(self, file: BinaryIO) -> int:
        """A checksum of the first and the last bytes read."""
        size = min(self.offset, _EDGE_BYTES)
        return zlib.crc32(
            os.pread(file.fileno(), size, 0) + os.pread(file.fileno(), size, self.offset - size)
        )


def _is_whole(line: bytes) -> bool:
    try:
        return (
            line.rstrip().endswith(b"}") and msgspec.json.decode(line, type=msgspec.Raw) is not None
        )
    except (msgspec.DecodeError, RecursionError):
        return False
