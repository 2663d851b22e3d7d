"""Describes the files that sources are read from, and tells what has become of them since."""

import os
import time
import zlib

from treetop.history.records import FileRecord
from treetop.ingest.log_file import BEING_WRITTEN_S
from treetop.ingest.other_files import FileStamp, file_stamp

_EDGE_BYTES = 4096
_SECOND_NS = 10**9
# A second write within one tick of a file system's clock leaves the times as they are.
_FINE_TICK_S = 0.02
_COARSE_TICK_S = 2.0


def describe_file(path: bytes) -> tuple[FileRecord, bool]:
    """Return a file's record, and whether it will read the same for as long as its stamp stays."""
    now = time.time()
    stamp = file_stamp(path)
    if stamp is None:
        return FileRecord(path, None), False
    size, modified_ns, _, _ = stamp
    start, end = _edges(path, size)
    first_line, _, _ = start.partition(b"\n")
    record = FileRecord(path, stamp, size, zlib.crc32(first_line), _checksum(start, end))
    # A last line without a newline is read only once the file has been left alone for a while.
    is_unfinished = not end.endswith(b"\n") and now - modified_ns / _SECOND_NS <= BEING_WRITTEN_S
    return record, is_settled(stamp, now) and not is_unfinished


def is_settled(stamp: FileStamp, taken_at: float) -> bool:
    """Whether any write after the stamp was taken must change it."""
    _, modified_ns, changed_ns, _ = stamp
    tick_s = _FINE_TICK_S if changed_ns % _SECOND_NS else _COARSE_TICK_S
    return max(modified_ns, changed_ns) / _SECOND_NS < taken_at - tick_s


def content_stamp(path: bytes, stamp: FileStamp | None) -> FileStamp | None:
    """Return a stamp that changes only if the file's content can have changed.

    Merely reading a SQLite database can make an empty write-ahead log, and set its owner.
    """
    if stamp is None or not path.endswith(b"-wal"):
        return stamp
    size, modified_ns, _, inode = stamp
    return (size, modified_ns, modified_ns, inode) if size else None


def begins_with(path: bytes, earlier: FileRecord) -> bool:
    """Whether the file at `path` starts with what was read from the earlier one."""
    return _checksum(*_edges(path, earlier.size)) == earlier.edges


def was_rewritten(file: FileRecord) -> bool:
    """Whether a file has changed in any way other than by growing."""
    return file_stamp(file.path) != file.stamp and not begins_with(file.path, file)


def is_deleted(path: bytes) -> bool:
    """Whether a file is known to be gone. One in a folder that may not be entered is not."""
    try:
        os.stat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def is_unreadable(path: bytes) -> bool:
    """Whether a file may still be there, although it cannot be read at the moment."""
    return not os.access(path, os.R_OK) and not is_deleted(path)


def _edges(path: bytes, size: int) -> tuple[bytes, bytes]:
    """Return the first and last bytes of a file's first `size` bytes, or nothing on an error."""
    length = min(size, _EDGE_BYTES)
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(length), os.pread(file.fileno(), length, size - length)
    except OSError:
        return b"", b""


def _checksum(start: bytes, end: bytes) -> int:
    return zlib.crc32(start + end)
