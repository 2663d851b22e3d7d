"""Describes log files, and tells what has become of them since they were read."""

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
        return FileRecord(path, None, 0, 0, 0), False
    size, modified_ns, _, _ = stamp
    start, end = _edges(path, size)
    record = FileRecord(path, stamp, size, zlib.crc32(start.partition(b"\n")[0]), _sum(start, end))
    # A last line without a newline is read only once the file has been left alone for a while.
    is_unfinished = not end.endswith(b"\n") and now - modified_ns / _SECOND_NS <= BEING_WRITTEN_S
    return record, is_settled(stamp, now) and not is_unfinished


def is_settled(stamp: FileStamp, taken_at: float) -> bool:
    """Whether any write after the stamp was taken must change it."""
    _, modified_ns, changed_ns, _ = stamp
    tick_s = _FINE_TICK_S if changed_ns % _SECOND_NS else _COARSE_TICK_S
    return max(modified_ns, changed_ns) / _SECOND_NS < taken_at - tick_s


def begins_with(path: bytes, earlier: FileRecord) -> bool:
    """Whether the file at `path` starts with what was read from the earlier one."""
    return _sum(*_edges(path, earlier.size)) == earlier.edges


def is_deleted(path: bytes) -> bool:
    """A file in a folder that may not be entered is not known to be deleted."""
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


def _sum(start: bytes, end: bytes) -> int:
    return zlib.crc32(start + end)
