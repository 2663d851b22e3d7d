"""Plays events back on a clock of their own."""

import codecs
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from treetop.api import Event, Poller, Problem, UserError
from treetop.engine.replay_schedule import Scheduled, schedule
from treetop.ingest.reporting_decoder import ReportingDecoder


class Replay(Poller):
    """A source that emits recorded events as a clock of its own reaches them.

    It owns that clock and the events still to come. The poller's thread calls `poll`, and any
    thread may call `now` and `set_playback`. Once it is loaded, `first` and `last` are the
    times of the first and the last event.
    """

    name = "replay"
    gives_presence = True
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
        self.speed = speed
        self.paused = False
        self.first = 0.0
        self.last = 0.0
        self._events = events
        self._upcoming: deque[Scheduled] | None = None
        self._problems: list[Problem] = []
        self._wall_clock = wall_clock
        self._lock = threading.Lock()
        # The replay's clock showed `_position` when the wall clock showed `_position_set_at`.
        self._position = start
        self._position_set_at = wall_clock()

    @property
    def finished(self) -> bool:
        return self._upcoming is not None and not self._upcoming

    def now(self) -> float:
        """The replay's time. It stops at the last event, or the end would look like a stall."""
        with self._lock:
            if self._position is None:
                return self.first
            now = self._position
            if not self.paused:
                now += self.speed * (self._wall_clock() - self._position_set_at)
            return min(now, self.last) if self.last else now

    def set_playback(self, *, speed: float | None = None, paused: bool | None = None) -> None:
        """Change the speed, or pause or resume, from the present position on."""
        position = self.now()
        with self._lock:
            self._set_position(position)
            if speed:
                self.speed = speed
            if paused is not None:
                self.paused = paused

    def load(self) -> None:
        """Fetch and schedule the events. The first poll does this if nobody has."""
        items = list(self._events())
        self._problems = [item for item in items if isinstance(item, Problem)]
        scheduled = schedule([item for item in items if not isinstance(item, Problem)])
        times = [item.at for item in scheduled if item.at] or [time.time()]
        self.first = times[0]
        self.last = times[-1]
        if self._position is None:
            self._set_position(self.first)
        self._upcoming = deque(scheduled)

    def poll(self) -> Iterator[Event | Problem]:
        if self._upcoming is None:
            self.load()
        now = self.now()
        while self._upcoming and self._upcoming[0].at <= now:
            yield self._upcoming.popleft().event
        yield from self._problems

    def _set_position(self, position: float) -> None:
        self._position = position
        self._position_set_at = self._wall_clock()


def read_event_log(path: Path) -> list[Event | Problem]:
    """All events of a log, followed by the problems of reading it."""
    decoder = ReportingDecoder(str(path))
    events: list[Event] = []
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            event = decoder.decode(line.removeprefix(codecs.BOM_UTF8), number)
            if event is not None:
                events.append(event)
    if not events:
        raise UserError(
            f"{path} holds no events; "
            "make an event log with `treetop events PATH > run.treetop.jsonl`."
        )
    return [*events, *decoder.problems()]
