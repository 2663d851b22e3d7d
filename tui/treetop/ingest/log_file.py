"""Feeds one file to a provider's reader, and keeps account of the lines that it could not read."""

import json
import logging
import math
import os
import time
from collections.abc import Generator
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path

from treetop.api import Event, LogProvider, Problem, Reader
from treetop.ingest.faults import MAX_LISTED_LINES, describe, printable_problem, unlisted_lines
from treetop.ingest.rotation import is_compressed, rotated_copies
from treetop.ingest.tail import MAX_LINE_BYTES, Rewritten, Tail

logger = logging.getLogger(__name__)

_BATCH_BYTES = 4 * 2**20
_MAX_REASON_LENGTH = 300
# A broken end of a file that changed this recently is taken to be still on its way.
BEING_WRITTEN_S = 10.0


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
        "_provider",
        "_unreadable",
        "tail",
        "was_rotated",
    )

    def __init__(self, path: Path, provider: LogProvider) -> None:
        self.tail = Tail(path)
        self.was_rotated = False
        self._provider = provider
        self._is_document = any(fnmatchcase(path.name, glob) for glob in provider.documents)
        self._lines_read = 0
        self._lines_skipped = 0
        self._faults: list[Problem] = []
        self._unreadable: str | None = None

    @property
    def has_problems(self) -> bool:
        return bool(self._unreadable or self._lines_skipped)

    @property
    def has_lost_lines(self) -> bool:
        """Whether it has given lines that a read from its start would not give again."""
        return self.was_rotated or (self.tail.offset > 0 and not os.path.exists(self.tail.path))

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
            logger.warning("%s cannot be read.", self.tail.path, exc_info=True)
            self._unreadable = describe(error)
        return True

    def problems(self) -> list[Problem]:
        where = str(self.tail.path)
        if self._unreadable:
            return [Problem(f"cannot be read: {self._unreadable}", where)]
        if self._lines_skipped and not self._lines_read and not self._is_document:
            first = self._faults[0]
            loss = f"none of its {self._lines_skipped} lines could be read"
            if self._lines_skipped == 1:
                loss = "its only line could not be read"
            message = (
                f"{loss}; {first.message}. "
                f"It is damaged, or in a format that {self._provider.name} does not know"
            )
            return [Problem(message, where, first.line, self._lines_skipped)]
        problems = list(self._faults)
        unlisted = self._lines_skipped - len(self._faults)
        if unlisted:
            problems.append(unlisted_lines(unlisted, where))
        return problems

    def _read_lines(self, reader: Reader, events: list[Event], to_the_end: bool) -> bool:
        tail = self.tail
        is_abandoned = to_the_end and tail.path.stat().st_mtime < time.time() - BEING_WRITTEN_S
        try:
            return self._feed(tail.lines(unfinished=is_abandoned), reader, events, _BATCH_BYTES)
        except Rewritten:
            copies = rotated_copies(tail.path, tail.written_at, self._provider.patterns)
            if not copies:
                raise
        self.was_rotated = True
        self._read_rotated_copies(copies, reader, events)
        # Until the new file has content, the writer may be going on in the old one.
        if not tail.path.stat().st_size:
            return True
        self.tail = Tail(tail.path)
        return False

    def _read_rotated_copies(self, copies: list[Path], reader: Reader, events: list[Event]) -> None:
        """Reads the rest of the copy that was being read, and then all of any later one."""
        has_found_start = False
        for copy in copies:
            if is_compressed(copy):
                continue
            if has_found_start:
                self.tail = Tail(self.tail.path)
            elif not self.tail.is_start_of(copy):
                continue
            has_found_start = True
            self._feed(self.tail.lines(copy=copy), reader, events, math.inf)

    def _feed(
        self,
        lines: Generator[bytes | None, None, None],
        reader: Reader,
        events: list[Event],
        max_bytes: float,
    ) -> bool:
        """Gives the tail's lines to the reader. Returns False if it stopped at `max_bytes`."""
        tail = self.tail
        path = tail.path
        stop_after = tail.offset + max_bytes
        with closing(lines):
            for line in lines:
                if line is None:
                    self._skip(f"skipped a line of over {MAX_LINE_BYTES >> 20} MB", tail.line)
                    continue
                events_before = len(events)
                try:
                    events += reader.read(path, line)
                    self._lines_read += 1
                except Exception as error:
                    outcome = "skipped"
                    if len(events) > events_before:
                        outcome = "partly read"
                        self._lines_read += 1
                    self._skip(f"{outcome}: {_reason(error, line)}", tail.line, error)
                if tail.offset > stop_after:
                    return False
        return True

    def _read_document(self, reader: Reader, events: list[Event]) -> None:
        data = self.tail.whole()
        self._faults = []
        self._lines_skipped = 0
        if data is None:
            self._skip(f"skipped a document of over {MAX_LINE_BYTES >> 20} MB", None)
            return
        data = data.strip()
        if not data:
            return
        try:
            events += reader.read(self.tail.path, data)
            self._lines_read += 1
        except Exception as error:
            self._skip(f"skipped: {_reason(error, data)}", None, error)

    def _skip(self, message: str, line: int | None, error: Exception | None = None) -> None:
        self._lines_skipped += 1
        if len(self._faults) < MAX_LISTED_LINES:
            problem = Problem(message, str(self.tail.path), line)
            logger.warning("%s", printable_problem(problem), exc_info=error)
            self._faults.append(problem)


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
