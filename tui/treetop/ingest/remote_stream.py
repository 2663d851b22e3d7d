"""Reads what a remote `treetop events --follow` prints: an event log, with `sync` lines between."""

from collections.abc import Iterator

import msgspec

from treetop.api import Call, Event, EventDecoder, Problem
from treetop.api._event_log import SCHEMA, TIME_FIELDS
from treetop.ingest.tail import MAX_LINE_BYTES

_HEADER, _SYNC = b'{"type":"header"', b'{"type":"sync"'
# Less than this is the link's delay, and no skew.
_LEAST_SKEW_S = 1.0

Key = tuple[type[Event], str]


class Sync(msgspec.Struct, tag="sync", tag_field="type"):
    """Says what time it is there, whether all history has been sent, and what has gone wrong."""

    at: float
    loaded: bool
    problems: tuple[Problem, ...] = ()


class VersionGap(Exception):
    pass


class _Header(msgspec.Struct):
    schema: int = SCHEMA


class RemoteStream:
    def __init__(self, host: str) -> None:
        self._host = host
        self._given: dict[Key, tuple[str, ...]] = {}
        self.restart()

    def restart(self) -> None:
        """A new link sends everything again."""
        self.in_sync = False
        self.problems: list[Problem] = []
        self._decoder: EventDecoder | None = None
        self._unfinished = b""
        self._skew_s: float | None = None
        self._held: list[Event] | None = [] if self._given else None

    def feed(self, data: bytes, now: float) -> Iterator[Event]:
        *lines, self._unfinished = (self._unfinished[-MAX_LINE_BYTES:] + data).split(b"\n")
        for line in lines:
            try:
                yield from self._read(line, now)
            except (ValueError, RecursionError):
                continue  # a login script's chatter

    def _read(self, line: bytes, now: float) -> Iterator[Event]:
        if self._decoder is None:
            header = line[line.index(_HEADER) :]  # a banner need not end its line
            if (schema := msgspec.json.decode(header, type=_Header).schema) > SCHEMA:
                raise VersionGap(
                    f"its treetop writes schema {schema} and this one reads {SCHEMA}; upgrade treetop here"
                )
            self._decoder = EventDecoder()
            self._decoder.decode(header)
        elif line.startswith(_SYNC):
            yield from self._sync(msgspec.json.decode(line, type=Sync), now)
        elif (event := self._decoder.decode(line)) is not None:
            for name in TIME_FIELDS if self._skew_s else ():
                if (at := getattr(event, name, None)) is not None:
                    setattr(event, name, max(0, at + self._skew_s))
            if self._held is None:
                yield self._note(event)
            else:
                self._held.append(event)

    def _sync(self, sync: Sync, now: float) -> Iterator[Event]:
        if self._skew_s is None:
            self._skew_s = now - sync.at if abs(now - sync.at) >= _LEAST_SKEW_S else 0.0
        self.problems = [
            Problem(each.message, f"{self._host}:{each.where or ''}", each.line, each.count)
            for each in sync.problems
        ]
        self.in_sync = self.in_sync or sync.loaded
        if sync.loaded and self._held is not None:
            held, before, self._held, self._given = self._held, self._given, None, {}
            # While the link was down, calls in flight ended and stand-ins were replaced.
            present = {(type(event), name) for event in held for name in _names(event)}
            for (kind, name), names in before.items():
                if present.isdisjoint((kind, each) for each in names):
                    yield kind(id=name, withdrawn=True)
            yield from map(self._note, held)

    def _note(self, event: Event) -> Event:
        if event.withdrawn:
            self._given.pop((type(event), event.id), None)
        else:
            self._given[type(event), event.id] = _names(event)
        return event


def _names(event: Event) -> tuple[str, ...]:
    return (event.id, *(event.aliases or ())) if isinstance(event, Call) else (event.id,)
