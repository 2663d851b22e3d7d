"""Feeds one file to a provider's reader, and keeps account of the lines that it could not read."""

import codecs
import json
import time
from contextlib import closing
from pathlib import Path

from treetop.api import Event, Problem, Reader
from treetop.ingest.plugins import describe
from treetop.ingest.tail import MAX_LINE_BYTES, Tail

_BATCH_BYTES = 4 * 2**20
_MAX_LISTED_LINES = 5
_MAX_REASON_LENGTH = 300
# A broken end of a file that changed this recently is taken to be still on its way.
_BEING_WRITTEN_S = 10.0


class LogFile:
    """One file of an open tree: how far it has been read, and what went wrong in it.

    A document is read whole each time. Any other file is read line by line, from where the last
    read stopped. Only the thread that reads its tree calls it.
    """

    __slots__ = (
        "_faults",
        "_is_document",
        "_lines_read",
        "_lines_skipped",
        "_unreadable",
        "tail",
    )

    def __init__(self, path: Path, *, is_document: bool) -> None:
        self.tail = Tail(path)
        self._is_document = is_document
        self._lines_read = 0
        self._lines_skipped = 0
        self._faults: list[Problem] = []
        self._unreadable: str | None = None

    def read(self, reader: Reader, events: list[Event], *, to_the_end: bool) -> bool:
        """Adds the events of the next few megabytes to `events`. Returns whether that was all.

        With `to_the_end`, an abandoned last line is read although it has no newline.
        Raises Rewritten.
        """
        self._unreadable = None
        try:
            if not self._is_document:
                return self._read_lines(reader, events, to_the_end)
            self._read_document(reader, events)
        except FileNotFoundError:
            pass  # The events of a deleted file still count.
        except OSError as error:
            self._unreadable = describe(error)
        return True

    def problems(self, provider_name: str) -> list[Problem]:
        where = str(self.tail.path)
        if self._unreadable:
            return [Problem(f"cannot be read: {self._unreadable}", where)]
        if self._lines_skipped > 1 and not self._lines_read:
            first = self._faults[0]
            message = (
                f"none of its {self._lines_skipped} lines could be read; {first.message}. "
                f"It is damaged, or in a format that {provider_name} does not know"
            )
            return [Problem(message, where, first.line, self._lines_skipped)]
        problems = list(self._faults)
        unlisted = self._lines_skipped - len(self._faults)
        if unlisted:
            problems.append(Problem(f"{unlisted} more lines skipped", where, count=unlisted))
        return problems

    def _read_lines(self, reader: Reader, events: list[Event], to_the_end: bool) -> bool:
        tail = self.tail
        path = tail.path
        stop_after = tail.offset + _BATCH_BYTES
        is_abandoned = to_the_end and path.stat().st_mtime < time.time() - _BEING_WRITTEN_S
        with closing(tail.lines(unfinished=is_abandoned)) as lines:
            for line in lines:
                if line is None:
                    self._skip(f"skipped a line of over {MAX_LINE_BYTES >> 20} MB", tail.line)
                    continue
                try:
                    events += reader.read(path, line)
                    self._lines_read += 1
                except Exception as error:
                    self._skip(f"skipped: {_reason(error, line)}", tail.line)
                if tail.offset > stop_after:
                    return False
        return True

    def _read_document(self, reader: Reader, events: list[Event]) -> None:
        path = self.tail.path
        status = path.stat()
        self.tail.written_at = status.st_mtime
        self.tail.offset = status.st_size
        self._faults = []
        self._lines_skipped = 0
        if status.st_size > MAX_LINE_BYTES:
            self._skip(f"skipped a document of over {MAX_LINE_BYTES >> 20} MB", None)
            return
        data = path.read_bytes().removeprefix(codecs.BOM_UTF8).strip()
        if not data:
            return
        try:
            events += reader.read(path, data)
            self._lines_read += 1
        except Exception as error:
            self._skip(f"skipped: {_reason(error, data)}", None)

    def _skip(self, message: str, line: int | None) -> None:
        self._lines_skipped += 1
        if len(self._faults) < _MAX_LISTED_LINES:
            self._faults.append(Problem(message, str(self.tail.path), line))


def _reason(error: Exception, line: bytes) -> str:
    """Says in a few words why a reader could not read a line."""
    if isinstance(error, RecursionError):
        return "nested too deeply"
    if isinstance(error, UnicodeError):
        return "not UTF-8 text"
    if isinstance(error, json.JSONDecodeError):
        if b"\0" in line[:4]:  # UTF-16 and UTF-32 pad each ASCII character with zeros.
            return "not UTF-8 text"
        return f"not valid JSON ({error.msg.removesuffix(' at').lower()} at column {error.colno})"
    return describe(error)[:_MAX_REASON_LENGTH]
