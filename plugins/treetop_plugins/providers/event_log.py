"""treetop's own event log: what users' programs, the tap and the OTLP receiver write."""

import re
from collections.abc import Iterator
from pathlib import Path

from treetop.api import Context, Event, EventDecoder, LogProvider, Reader, head, hookimpl

_EVENT_TYPE = re.compile(rb'"type"\s*:\s*"(?:agent|call|tool|header)"')


class EventLogReader(Reader):
    def __init__(self) -> None:
        self._decoder = EventDecoder()

    def read(self, path: Path, line: bytes) -> Iterator[Event]:
        event = self._decoder.decode(line)
        self.global_ids = self._decoder.global_ids
        if event is not None:
            yield event


class EventLogs(LogProvider):
    name = "event-log"
    patterns = ("*.treetop.jsonl",)

    def __init__(self, context: Context) -> None:
        self._context = context

    def roots(self) -> list[Path]:
        return [self._context.state_dir / "events"]

    def recognise(self, path: Path) -> bool:
        return super().recognise(path) or bool(
            _EVENT_TYPE.search(head(path).lstrip().partition(b"\n")[0])
        )

    def reader(self) -> Reader:
        return EventLogReader()


@hookimpl
def treetop_providers(context: Context) -> list[LogProvider]:
    return [EventLogs(context)]
