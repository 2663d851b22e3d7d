"""Reads the files that belong together with one reader, and turns them into batches."""

import time
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from treetop.api import Event, LogProvider, Problem, Reader
from treetop.ingest.batch import Batch, admit, scope_of
from treetop.ingest.log_file import LogFile
from treetop.ingest.plugins import describe
from treetop.ingest.tail import Rewritten

_MAX_PROVIDER_FAULTS = 5


class LogTree:
    """The files for which a provider returns one `tree` key, and the reader that they share.

    An open tree has a reader and knows how far each file has been read. A closed one knows only
    its paths, and is read from the start if it opens again. Only the reader thread calls it, or a
    worker process that has a copy of its own.
    """

    def __init__(self, provider: LogProvider, key: str) -> None:
        self.provider = provider
        self.source = f"{provider.name}:{key}"
        # Dicts whose values are None serve as sets that keep their order.
        self.paths: dict[str, None] = {}
        self.unread: dict[str, None] = {}
        self.modified_at = 0.0
        self.size = 0
        """The sum of the sizes that its files had when they were found."""
        self.bytes_read = 0
        self.is_open = False
        self._reader: Reader | None = None
        self._files: dict[str, LogFile] = {}
        self._other_problems: list[Problem] = []
        self._must_withdraw = False

    def restart(self) -> None:
        """Opens the tree to read every file from its start, in place of its events so far."""
        if self._reader is not None:
            self._must_withdraw = True
        self.close()
        self.is_open = True
        self.unread = dict(self.paths)

    def close(self) -> None:
        self.is_open = False
        self.unread = {}
        self.bytes_read = 0
        self._reader = None
        self._files = {}
        self._other_problems = []

    def mark_read_by_worker(self, problems: list[Problem]) -> None:
        self.close()
        self._other_problems = problems

    def problems(self) -> list[Problem]:
        problems = []
        for file in self._files.values():
            problems += file.problems(self.provider.name)
        return problems + self._other_problems

    def batches(self, *, to_the_end: bool = False) -> Iterator[Batch]:
        """Reads what is unread. The caller may stop after any batch, and ask again later."""
        for path, batch in self.unchecked_batches(to_the_end=to_the_end):
            batch.events, refusals = admit(batch.events, batch.scope, batch.written_at)
            for refusal in refusals:
                self._blame_provider(refusal, path)
            yield batch

    def unchecked_batches(self, *, to_the_end: bool) -> Iterator[tuple[str, Batch]]:
        """Yields each batch with its file's path. It holds whatever the reader returned."""
        while self.unread:
            path = next(iter(self.unread))
            try:
                batch = self._read(path, to_the_end)
            except Rewritten:
                self.restart()
            except Exception as error:  # The provider failed outside any one line.
                self._blame_provider(f"failed: {describe(error)}", next(iter(self.paths), None))
                self.unread.pop(path, None)
            else:
                yield path, batch

    def _read(self, path: str, to_the_end: bool) -> Batch:
        if self._reader is None:
            self._reader = self.provider.reader()
        file = self._file(path)
        events: list[Event] = []
        offset_before = file.tail.offset
        if file.read(self._reader, events, to_the_end=to_the_end):
            del self.unread[path]
        self.bytes_read += file.tail.offset - offset_before
        events += self._reader.flush()
        now = time.time()
        batch = Batch(
            source=self.source,
            provider=self.provider.name,
            written_at=min(file.tail.written_at or now, now),
            events=events,
            scope="" if self._reader.global_ids else scope_of(self.source),
            restart=self._must_withdraw,
        )
        self._must_withdraw = False
        return batch

    def _file(self, path: str) -> LogFile:
        if path not in self._files:
            location = Path(path)
            is_document = any(fnmatchcase(location.name, glob) for glob in self.provider.documents)
            self._files[path] = LogFile(location, is_document=is_document)
        return self._files[path]

    def _blame_provider(self, fault: str, path: str | None) -> None:
        if len(self._other_problems) < _MAX_PROVIDER_FAULTS:
            self._other_problems.append(Problem(f"provider {self.provider.name} {fault}", path))
