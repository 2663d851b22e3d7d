"""Feeds the files of one tree to a provider's reader."""

import codecs
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from treetop.api import Event, LogProvider, Problem, Reader
from treetop.ingest.batch import Batch, admit, scope_of
from treetop.ingest.plugins import describe
from treetop.ingest.tail import MAX_LINE_BYTES, Rewritten, Tail

_BATCH_BYTES = 4 * 2**20
_LISTED_PER_FILE = 5
# A broken end of a file that changed this recently is taken to be still on its way.
_BEING_WRITTEN_S = 10.0


@dataclass(slots=True)
class LogFile:
    """One file, and what went wrong in it."""

    tail: Tail
    is_document: bool
    read: int = 0
    skipped: int = 0
    faults: list[Problem] = field(default_factory=list)
    unreadable: str | None = None

    def skip(self, reason: str, line: int | None) -> None:
        self.skipped += 1
        if len(self.faults) < _LISTED_PER_FILE:
            self.faults.append(Problem(reason, str(self.tail.path), line))

    def problems(self, provider: str) -> list[Problem]:
        where = str(self.tail.path)
        if self.unreadable:
            return [Problem(f"cannot be read: {self.unreadable}", where)]
        more = self.skipped - len(self.faults)
        if self.skipped > 1 and not self.read:
            first = self.faults[0]
            cause = f"{first.message}. It is damaged, or in a format that {provider} does not know"
            return [
                Problem(
                    f"none of its {self.skipped} lines could be read; {cause}",
                    where,
                    first.line,
                    self.skipped,
                )
            ]
        return self.faults + [Problem(f"{more} more lines skipped", where, count=more)] * (more > 0)


class LogTree:
    def __init__(self, provider: LogProvider, key: str) -> None:
        self.provider = provider
        self.source = f"{provider.name}:{key}"
        self.paths: dict[str, None] = {}
        self.modified_at = 0.0
        self.size = 0
        self.bytes_read = 0
        self.files: dict[str, LogFile] = {}
        self.unread: dict[str, None] = {}
        self.is_open = False
        self._reader: Reader | None = None
        self._refusals: list[Problem] = []
        self._restarted = False

    def restart(self) -> None:
        """Read every file from its start, in place of all that was said before."""
        self._restarted = self._restarted or self._reader is not None
        self.close()
        self.is_open, self.unread = True, dict(self.paths)

    def close(self) -> None:
        self.is_open, self._reader, self.bytes_read = False, None, 0
        self.files, self.unread, self._refusals = {}, {}, []

    def read_elsewhere(self, problems: list[Problem]) -> None:
        self.close()
        self._refusals = problems

    def problems(self) -> list[Problem]:
        found = [
            problem for file in self.files.values() for problem in file.problems(self.provider.name)
        ]
        return found + self._refusals

    def batches(self, *, to_the_end: bool = False) -> Iterator[Batch]:
        """Read what is unread. The caller may stop after any batch, and ask again later."""
        for path, batch in self.unchecked_batches(to_the_end):
            batch.events, refusals = admit(batch.events, batch.scope, batch.written_at)
            for refusal in refusals:
                self._refuse(refusal, path)
            yield batch

    def unchecked_batches(self, to_the_end: bool) -> Iterator[tuple[str, Batch]]:
        """Each with its file, and with whatever the provider gave in place of events."""
        while self.unread:
            path = next(iter(self.unread))
            try:
                batch = self._read(path, to_the_end)
            except Rewritten:
                self.restart()
                continue
            except Exception as error:  # from the provider, outside any one line
                self._refuse(f"failed: {describe(error)}")
                self.unread.pop(path, None)
                continue
            yield path, batch

    def _read(self, path: str, to_the_end: bool) -> Batch:
        reader = self._reader = self._reader or self.provider.reader()
        if (file := self.files.get(path)) is None:
            is_document = any(
                fnmatchcase(Path(path).name, glob) for glob in self.provider.documents
            )
            file = self.files[path] = LogFile(Tail(Path(path)), is_document)
        given: list[Event] = []
        file.unreadable, finished = None, True
        try:
            if file.is_document:
                self._read_document(reader, file, given)
            else:
                finished = self._read_lines(reader, file, given, to_the_end)
        except FileNotFoundError:
            pass  # what it said stays
        except OSError as error:
            file.unreadable = describe(error)
        if finished:
            del self.unread[path]
        given += reader.flush()
        restart, self._restarted = self._restarted, False
        return Batch(
            source=self.source,
            provider=self.provider.name,
            written_at=min(file.tail.written_at or time.time(), time.time()),
            events=given,
            scope="" if reader.global_ids else scope_of(self.source),
            restart=restart,
        )

    def _read_lines(
        self, reader: Reader, file: LogFile, given: list[Event], to_the_end: bool
    ) -> bool:
        """True if it got to the end of the file."""
        tail, start = file.tail, file.tail.offset
        unfinished = to_the_end and tail.path.stat().st_mtime < time.time() - _BEING_WRITTEN_S
        lines = tail.lines(unfinished=unfinished)
        try:
            for line in lines:
                if line is None:
                    file.skip(f"skipped a line of over {MAX_LINE_BYTES >> 20} MB", tail.line)
                    continue
                try:
                    given += reader.read(tail.path, line)
                    file.read += 1
                except Exception as error:
                    file.skip(f"skipped: {_fault(error, line)}", tail.line)
                if tail.offset - start > _BATCH_BYTES:
                    return False
        finally:
            lines.close()
            self.bytes_read += tail.offset - start
        return True

    def _read_document(self, reader: Reader, file: LogFile, given: list[Event]) -> None:
        status = file.tail.path.stat()
        file.tail.written_at, file.faults, file.skipped = status.st_mtime, [], 0
        self.bytes_read += status.st_size
        if status.st_size > MAX_LINE_BYTES:
            file.skip(f"skipped a document of over {MAX_LINE_BYTES >> 20} MB", None)
        elif data := file.tail.path.read_bytes().removeprefix(codecs.BOM_UTF8).strip():
            try:
                given += reader.read(file.tail.path, data)
                file.read += 1
            except Exception as error:
                file.skip(f"skipped: {_fault(error, data)}", None)

    def _refuse(self, reason: str, path: str | None = None) -> None:
        if len(self._refusals) < _LISTED_PER_FILE:
            self._refusals.append(
                Problem(
                    f"provider {self.provider.name} {reason}", path or next(iter(self.paths), None)
                )
            )


def _fault(error: Exception, line: bytes) -> str:
    if isinstance(error, RecursionError):
        return "nested too deeply"
    if isinstance(error, UnicodeError) or (
        isinstance(error, json.JSONDecodeError) and b"\0" in line[:4]
    ):
        return "not UTF-8 text"
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON ({error.msg.removesuffix(' at').lower()} at column {error.colno})"
    return describe(error)[:300]
