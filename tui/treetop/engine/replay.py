"""Plays events back on a clock of their own."""

import codecs
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from msgspec import structs

from treetop.api import Agent, Call, Event, EventDecoder, Poller, Problem, Tool, UserError

_LISTED_FAULTS = 5


class Replay(Poller):
    name = "replay"
    interval_s = 0.05

    def __init__(
        self,
        events: Callable[[], Iterable[Event | Problem]],
        *,
        speed: float = 1.0,
        start: float | None = None,
        wall_clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`start` is the time to begin at; by default, that of the first event."""
        self._events, self._wall_clock = events, wall_clock
        self._schedule: deque[tuple[float, Event]] | None = None
        self._problems: list[Problem] = []
        self._lock = threading.Lock()
        self._position, self._set_at = start, wall_clock()
        self.speed, self.paused = speed, False
        self.first = self.last = 0.0

    @property
    def finished(self) -> bool:
        return self._schedule is not None and not self._schedule

    def now(self) -> float:
        """It stops with the last event, or the end of the log would look like a stall."""
        with self._lock:
            if self._position is None:
                return self.first
            now = self._position + (not self.paused) * self.speed * (
                self._wall_clock() - self._set_at
            )
            return min(now, self.last) if self.last else now

    def steer(self, *, speed: float | None = None, paused: bool | None = None) -> None:
        position = self.now()
        with self._lock:
            self._position, self._set_at = position, self._wall_clock()
            self.speed, self.paused = speed or self.speed, self.paused if paused is None else paused

    def load(self) -> None:
        given = list(self._events())
        self._problems = [item for item in given if isinstance(item, Problem)]
        schedule = sorted(
            _stage([item for item in given if not isinstance(item, Problem)]),
            key=lambda pair: pair[0],
        )
        self.first = next((at for at, _ in schedule if at), time.time())
        self.last = max(self.first, schedule[-1][0] if schedule else 0)
        if self._position is None:
            self._position, self._set_at = self.first, self._wall_clock()
        self._schedule = deque(schedule)

    def poll(self) -> Iterator[Event | Problem]:
        if self._schedule is None:
            self.load()
        now = self.now()
        while self._schedule and self._schedule[0][0] <= now:
            yield self._schedule.popleft()[1]
        yield from self._problems


def _stage(events: list[Event]) -> Iterator[tuple[float, Event]]:
    """Each event at its time. One that tells a whole story, from start to end, is told in its parts."""
    latest: dict[tuple[type[Event], str], float] = {}
    spans: dict[str, tuple[float, float]] = {}
    for event in events:
        if (
            not isinstance(event, Agent)
            and event.agent
            and (times := [at for at in (event.started, event.ended) if at])
        ):
            first, last = spans.get(event.agent, (times[0], times[-1]))
            spans[event.agent] = min(first, times[0]), max(last, times[-1])
    clock = 0.0
    for event in events:
        key = type(event), event.id
        for at, part in _parts(
            event, key not in latest, spans.get(event.id) if isinstance(event, Agent) else None
        ):
            # An event with no time follows the one before it in the log, and none overtakes its own past.
            clock = latest[key] = max(at or clock, latest.get(key, 0))
            yield clock, part


def _parts(
    event: Event, is_first: bool, span: tuple[float, float] | None
) -> Iterator[tuple[float | None, Event]]:
    if isinstance(event, Agent):
        began = min(filter(None, (event.started, event.at, span and span[0])), default=None)
        over = event.state in ("done", "failed", "waiting")
        at = event.at or (span and span[over]) or began
        if is_first and began and at and began < at:
            yield (
                began,
                structs.replace(
                    event, state=event.state and "running", at=began, reward=None, iterations=None
                ),
            )
        yield at, event
        return
    if (
        is_first
        and event.started
        and event.ended
        and event.started < event.ended
        and not event.withdrawn
    ):
        if isinstance(event, Tool):
            yield event.started, structs.replace(event, ended=None, failed=None)
        else:
            yield event.started, _in_flight(event)
            if event.first_token:
                yield event.first_token, Call(id=event.id, first_token=event.first_token)
    yield event.ended or (event.at if isinstance(event, Call) else None) or event.started, event


def _in_flight(call: Call) -> Call:
    unknown_yet = dict.fromkeys(
        ("ended", "first_token", "at", "stop", "usage", "basis", "cost_usd", "error", "model")
    )
    return structs.replace(call, **unknown_yet, requested_model=call.requested_model or call.model)


def read_event_log(path: Path) -> list[Event | Problem]:
    decoder, faults = EventDecoder(), 0
    given: list[Event | Problem] = []
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                given += filter(
                    None,
                    [decoder.decode(line.removeprefix(codecs.BOM_UTF8))] if line.strip() else [],
                )
            except (ValueError, RecursionError) as error:
                faults += 1
                given += [Problem(f"skipped: {error}", str(path), number)] * (
                    faults <= _LISTED_FAULTS
                )
    if all(isinstance(item, Problem) for item in given):
        raise UserError(
            f"{path} holds no events; make an event log with `treetop events PATH > run.treetop.jsonl`."
        )
    return given
