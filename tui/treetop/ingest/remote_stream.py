"""Reads what a remote `treetop events --follow` prints: an event log, with `sync` lines between."""

from collections.abc import Iterator

import msgspec
from msgspec import structs

from treetop.api import Agent, Call, Event, Presence, Problem
from treetop.api._event_log import SCHEMA, TIME_FIELDS
from treetop.ingest.reporting_decoder import ReportingDecoder
from treetop.ingest.tail import MAX_LINE_BYTES

VIEWER_GREETING = b'{"type":"viewer"}\n'
"""A viewer sends this to the remote command's standard input, to be told who is alive and what
each tool does. It cannot be an option, since a host with treetop 0.1.0 would refuse that."""

_HEADER_START = b'{"type":"header"'
_SYNC_START = b'{"type":"sync"'
# A smaller difference between the two clocks is put down to the link's delay.
_LEAST_SKEW_S = 1.0

_EventKey = tuple[type[Event], str]


class Sync(msgspec.Struct, tag="sync", tag_field="type"):
    """Says what time it is there, whether all history has been sent, and what has gone wrong."""

    at: float
    loaded: bool
    problems: tuple[Problem, ...] = ()


class VersionGap(Exception):
    """The remote treetop writes a newer schema than this one reads."""


class _Header(msgspec.Struct):
    """The one field of the header that is checked here."""

    schema: int = SCHEMA


class RemoteStream:
    """Turns the bytes from one host into events on this machine's clock.

    It outlives each link, and remembers what it has emitted. After a reconnect it holds events
    back until the host has sent its whole history again, and then withdraws those that are gone.
    Only the host's poller thread calls it.
    """

    def __init__(self, host: str) -> None:
        self._host = host
        # For each event that stands, its id and its aliases.
        self._emitted: dict[_EventKey, tuple[str, ...]] = {}
        self._presences: dict[str, Presence] = {}
        self.restart()

    def restart(self) -> None:
        """Get ready for a new link, which sends everything again."""
        self.in_sync = False
        self._has_header = False
        self._decoder = ReportingDecoder(f"host {self._host}", is_live=True)
        self._remote_problems: list[Problem] = []
        self._partial_line = b""
        self._skew_s: float | None = None
        self._held_back: list[Event] | None = [] if self._emitted else None

    def problems(self) -> list[Problem]:
        """What this link has sent that could not be read, and the problems on the host itself."""
        return self._decoder.problems() + self._remote_problems

    def feed(self, data: bytes, now: float) -> Iterator[Event]:
        """Yield the events of the lines that `data` completes. It may raise VersionGap."""
        lines = (self._partial_line[-MAX_LINE_BYTES:] + data).split(b"\n")
        self._partial_line = lines.pop()
        for line in lines:
            if not self._has_header:
                self._look_for_header(line)
            elif line.startswith(_SYNC_START):
                yield from self._read_sync(line, now)
            elif (event := self._decoder.decode(line)) is not None:
                yield from self._on_event(event)

    def link_lost(self) -> Iterator[Agent]:
        """Yield events which say that it is unknown whether the host's sessions are still alive."""
        for agent_id, presence in self._presences.items():
            if presence.alive:
                # The status stays, or a prompt would notify again when the link comes back.
                unknown = structs.replace(presence, alive=None, detached=False)
                yield Agent(id=agent_id, presence=unknown)

    def _look_for_header(self, line: bytes) -> None:
        # A login script may print anything first, and need not end its last line.
        start = line.find(_HEADER_START)
        if start < 0:
            return
        header = line[start:]
        try:
            schema = msgspec.json.decode(header, type=_Header).schema
        except (ValueError, RecursionError) as error:
            self._decoder.skip(error)
            return
        if schema > SCHEMA:
            raise VersionGap(
                f"its treetop writes schema {schema} and this one reads {SCHEMA}; "
                "upgrade treetop here"
            )
        self._decoder.decode(header)
        self._has_header = True

    def _on_event(self, event: Event) -> Iterator[Event]:
        if self._skew_s:
            _shift_times(event, self._skew_s)
        if self._held_back is None:
            self._remember(event)
            yield event
        else:
            self._held_back.append(event)

    def _read_sync(self, line: bytes, now: float) -> Iterator[Event]:
        try:
            sync = msgspec.json.decode(line, type=Sync)
        except (ValueError, RecursionError) as error:
            self._decoder.skip(error)
            return
        if self._skew_s is None:
            difference_s = now - sync.at
            self._skew_s = difference_s if abs(difference_s) >= _LEAST_SKEW_S else 0.0
        self._remote_problems = [
            structs.replace(problem, where=f"{self._host}:{problem.where or ''}")
            for problem in sync.problems
        ]
        if not sync.loaded:
            return
        self.in_sync = True
        if self._held_back is not None:
            history = self._held_back
            self._held_back = None
            yield from self._replace_history(history)

    def _replace_history(self, history: list[Event]) -> Iterator[Event]:
        """Withdraw the events that a new link has not sent again, and emit those that it has."""
        # While the link was down, calls in flight ended and placeholders were replaced.
        resent = {(type(event), name) for event in history for name in _ids_of(event)}
        emitted_before = self._emitted
        had_presence = set(self._presences)
        self._emitted = {}
        self._presences = {}
        for (event_type, event_id), ids in emitted_before.items():
            if not any((event_type, name) in resent for name in ids):
                yield event_type(id=event_id, withdrawn=True)
        for event in history:
            if isinstance(event, Agent) and event.id in had_presence and event.presence is None:
                # Only a withdrawal takes a field back.
                yield Agent(id=event.id, withdrawn=True)
            self._remember(event)
            yield event

    def _remember(self, event: Event) -> None:
        key = (type(event), event.id)
        if event.withdrawn:
            self._emitted.pop(key, None)
        else:
            self._emitted[key] = _ids_of(event)
        if isinstance(event, Agent):
            if event.presence is None:
                self._presences.pop(event.id, None)
            else:
                self._presences[event.id] = event.presence


def _shift_times(event: Event, seconds: float) -> None:
    for field in TIME_FIELDS:
        at = getattr(event, field, None)
        if at is not None:
            setattr(event, field, max(0, at + seconds))
    if isinstance(event, Agent):
        _shift_nested_times(event, seconds)


def _shift_nested_times(agent: Agent, seconds: float) -> None:
    # `process_started` identifies a process on the host, and `resets_at` is by a vendor's clock.
    presence = agent.presence
    if presence is not None and presence.since is not None:
        agent.presence = structs.replace(presence, since=max(0, presence.since + seconds))
    if agent.quotas:
        agent.quotas = tuple(
            structs.replace(quota, at=max(0, quota.at + seconds)) for quota in agent.quotas
        )


def _ids_of(event: Event) -> tuple[str, ...]:
    if isinstance(event, Call) and event.aliases:
        return (event.id, *event.aliases)
    return (event.id,)
