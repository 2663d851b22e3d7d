"""treetop's own event log, which users' programs, the tap and the OTLP receiver write.

Each line is an event already, so the reader only decodes it and passes it on.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from treetop.api import Context, Event, EventDecoder, LogProvider, Reader, head, hookimpl

_EVENT_TYPE = re.compile(rb'"type"\s*:\s*"(?:agent|call|tool|header)"')


class EventLogReader(Reader):
    """Owns the decoder of one log. Only the reader's thread calls it."""

    def __init__(self) -> None:
        self._decoder = EventDecoder()

    def read(self, path: Path, line: bytes) -> Iterator[Event]:
        event = self._decoder.decode(line)
        # The log's header says whether its ids are unique everywhere.
        self.global_ids = self._decoder.global_ids
        if event is not None:
            yield event
        if self._decoder.warnings:
            # The event still counts, because it was yielded first.
            raise ValueError("; ".join(self._decoder.warnings))


class EventLogs(LogProvider):
    """Finds event logs. Each is read by itself."""

    name = "event-log"
    patterns = ("*.treetop.jsonl",)

    def __init__(self, context: Context) -> None:
        self._context = context

    def roots(self) -> list[Path]:
        return [self._context.state_dir / "events"]

    def recognise(self, path: Path) -> bool:
        if super().recognise(path):
            return True
        # A file that the user names can have any name, so its first line decides.
        first_line = head(path).lstrip().partition(b"\n")[0]
        return _EVENT_TYPE.search(first_line) is not None

    def reader(self) -> Reader:
        return EventLogReader()


@hookimpl
def treetop_providers(context: Context) -> list[LogProvider]:
    return [EventLogs(context)]
