"""Reads the files that belong together with one reader, and turns them into batches."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path

from treetop.api import Event, LogProvider, Problem, Reader
from treetop.ingest.batch import Batch, admit, scope_of
from treetop.ingest.faults import describe
from treetop.ingest.log_file import LogFile
from treetop.ingest.other_files import Stamps, noting_files
from treetop.ingest.tail import Rewritten

logger = logging.getLogger(__name__)

_MAX_PROVIDER_FAULTS = 5


def source_name(provider: LogProvider, key: str) -> str:
    """Returns the name under which the events of the provider's tree with that key are known."""
    return f"{provider.name}:{key}"


class LogTree:
    """The files for which a provider returns one `tree` key, and the reader that they share.

    An open tree has a reader and knows how far each file has been read. A closed one knows only
    its paths, and is read from the start if it opens again. Only the reader thread calls it, or a
    worker process that has a copy of its own.
    """

    def __init__(self, provider: LogProvider, key: str) -> None:
        self.provider = provider
        self.source = source_name(provider, key)
        # Dicts whose values are None serve as sets that keep their order.
        self.paths: dict[str, None] = {}
        self.unread: dict[str, None] = {}
        self.modified_at = 0.0
        self.size = 0
        """The sum of the sizes that its files had when they were found."""
        self.bytes_read = 0
        self.is_open = False
        self.other_files: Stamps | None = None
        """If it is set, reading adds each file that the reader looks at."""
        self._reader: Reader | None = None
        self._was_stored_file_moved: Callable[[str, str], bool] | None = None
        self._files: dict[str, LogFile] = {}
        self._files_with_problems: dict[str, LogFile] = {}
        self._other_problems: list[Problem] = []
        self._must_withdraw = False
        self._has_lost_lines = False

    @property
    def current_path(self) -> str | None:
        """The file that is being read, or is next. The watchdog's thread reads it too."""
        paths = list(self.unread)
        return paths[0] if paths else None

    @property
    def reads_other_files(self) -> bool:
        """Whether its reader can have news although none of the tree's files has changed."""
        return getattr(self._reader, "reads_other_files", False)

    def restart(self) -> None:
        """Opens the tree to read every file from its start, in place of its events so far.

        If some of those came from lines that have been deleted or rotated away, they could not be
        had again. Then all of them stay, and the events that are read again revise them.
        """
        if any(file.has_lost_lines for file in self._files.values()):
            self._has_lost_lines = True
        if self._reader is not None and not self._has_lost_lines:
            self._must_withdraw = True
        self.close()
        self.is_open = True
        self.unread = dict(self.paths)

    def close(self) -> None:
        self.is_open = False
        self.unread = {}
        self.bytes_read = 0
        self._reader = None
        self._was_stored_file_moved = None
        self._files = {}
        self._files_with_problems = {}
        self._other_problems = []

    def was_moved(self, old_path: str, new_path: str) -> bool:
        """Whether the file at `new_path` begins with what was read from `old_path`."""
        if self._was_stored_file_moved is not None:
            return self._was_stored_file_moved(old_path, new_path)
        file = self._files.get(old_path)
        return file is not None and file.tail.is_start_of(Path(new_path))

    def mark_read(self, problems: list[Problem]) -> None:
        """Closes a tree whose events have come from a worker or from the history."""
        self.close()
        self._other_problems = problems

    def mark_stored(self, problems: list[Problem], was_moved: Callable[[str, str], bool]) -> None:
        """Keeps open a tree whose events have come from the history, but without a reader."""
        self.mark_read(problems)
        self.is_open = True
        self._was_stored_file_moved = was_moved

    @property
    def is_stored(self) -> bool:
        """Whether its events are the history's, so that a change has it read from the start."""
        return self._was_stored_file_moved is not None

    def problems(self) -> list[Problem]:
        problems = []
        for file in self._files_with_problems.values():
            problems += file.problems()
        return problems + self._other_problems

    def batches(self, *, to_the_end: bool = False) -> Iterator[Batch]:
        """Reads what is unread. The caller may stop after any batch, and ask again later."""
        for path, batch in self.unchecked_batches(to_the_end=to_the_end):
            batch.events, refusals = admit(
                batch.events, batch.scope, batch.written_at, with_presence=False
            )
            for refusal in refusals:
                self._blame_provider(refusal, path)
            yield batch

    def unchecked_batches(self, *, to_the_end: bool) -> Iterator[tuple[str, Batch]]:
        """Yields each batch with its file's path. It holds whatever the reader returned."""
        while self.unread:
            path = next(iter(self.unread))
            try:
                with nullcontext() if self.other_files is None else noting_files(self.other_files):
                    batch = self._read(path, to_the_end)
            except Rewritten:
                self.restart()
            except Exception as error:  # The provider failed outside any one line.
                logger.exception("The provider %s failed on %s.", self.provider.name, path)
                self._blame_provider(f"failed: {describe(error)}", path)
                self.unread.pop(path, None)
            else:
                yield path, batch

    def _read(self, path: str, to_the_end: bool) -> Batch:
        if self._reader is None:
            self._reader = self.provider.reader()
        if path not in self._files:
            self._files[path] = LogFile(Path(path), self.provider)
        file = self._files[path]
        events: list[Event] = []
        offset_before = file.tail.offset
        if file.read(self._reader, events, to_the_end=to_the_end):
            del self.unread[path]
        size = max(0, file.tail.offset - offset_before)
        self.bytes_read += size
        if file.has_problems:
            self._files_with_problems[path] = file
        else:
            self._files_with_problems.pop(path, None)
        events += self._reader.flush()
        now = time.time()
        batch = Batch(
            source=self.source,
            provider=self.provider.name,
            written_at=min(file.tail.written_at or now, now),
            events=events,
            scope="" if self._reader.global_ids else scope_of(self.source),
            restart=self._must_withdraw,
            path=os.fsencode(path),
            size=size,
        )
        self._must_withdraw = False
        return batch

    def _blame_provider(self, fault: str, path: str) -> None:
        if len(self._other_problems) < _MAX_PROVIDER_FAULTS:
            self._other_problems.append(Problem(f"provider {self.provider.name} {fault}", path))
