"""Shows the probes the forest's trees, and puts what they find into the forest."""

import math
import threading
import time
import weakref
from collections.abc import Iterable, Sequence
from functools import partial
from operator import attrgetter
from pathlib import Path

from msgspec import structs

from treetop.api import Agent, AgentView, EventDiffer, Probe, Problem
from treetop.ingest.probe_thread import Findings, Offer, ProbeSlot, ProbeThread
from treetop.ingest.sources import Sources
from treetop.model.forest import Forest

HANG_S = 5.0
"""A look that takes longer than this is given up on."""
_CLOSING_PATIENCE_S = 0.2
_NOTHING = Findings()


class _ProbeSource:
    """What the forest holds from one probe."""

    def __init__(self, slot: ProbeSlot, number: int) -> None:
        self.slot = slot
        self.name = f"probe {slot.probe.name}#{number}"
        self.differ = EventDiffer()
        self.taken = _NOTHING
        """The latest findings whose logs have been asked for."""
        self.applied: Findings | None = None
        """The findings that the forest is up to date with."""
        self.own_rows: set[str] = set()
        """The keys of the rows that no log has spoken of."""

    @property
    def is_hanging(self) -> bool:
        since = self.slot.looking_since
        return since is not None and time.monotonic() - since > HANG_S


class Probing:
    """Owns the probes' thread, and one source of events for each probe.

    In each step, the reader thread calls `take_findings` before it reads the logs and `apply`
    afterwards, so a session never gets an empty row while its log waits to be read. No other
    thread calls it.
    """

    def __init__(
        self, probes: Sequence[Probe], paths: Sequence[Path], sources: Sources, forest: Forest
    ) -> None:
        self.follows_changes = True
        """Whether the probes go on looking. Set it before the first `apply`."""
        self._probes = [_ProbeSource(ProbeSlot(each), number) for number, each in enumerate(probes)]
        self._paths = tuple(paths)
        self._sources = sources
        self._forest = forest
        self._thread: ProbeThread | None = None
        self._has_news = threading.Event()
        self._offer = Offer((), frozenset(), 0)
        self._wanted_serial = 1
        """Findings from an earlier offer are passed over, since logs have been read since then."""

    @property
    def has_looked(self) -> bool:
        """Whether the forest holds each probe's findings on the logs that have been read."""
        return all(self._is_up_to_date(probe) for probe in self._probes)

    def problems(self) -> tuple[Problem, ...]:
        problems = []
        for probe in self._probes:
            if probe.is_hanging:
                problems.append(probe.slot.problem(f"has not answered for over {HANG_S:g} s"))
            elif probe.taken.problem is not None:
                problems.append(probe.taken.problem)
        return tuple(problems)

    def take_findings(self, now: float) -> None:
        """Takes what the probes have found, and has the sources read the logs that they keep."""
        self._has_news.clear()
        self._replace_stuck_thread()
        has_news = False
        for probe in self._probes:
            findings = _NOTHING if probe.is_hanging else probe.slot.findings
            if findings is not probe.taken:
                probe.taken = findings
                has_news = True
        if not has_news:
            return
        logs: dict[str, float] = {}
        for probe in self._probes:
            for path, since in probe.taken.requests.logs.items():
                logs[path] = min(since, logs.get(path, math.inf))
        if self._sources.keep(logs, now):
            self.look_again()

    def new_events(self) -> list[Agent]:
        """The events of the findings that the forest is not yet up to date with."""
        unapplied = [probe.taken for probe in self._probes if probe.taken is not probe.applied]
        return [event for each in unapplied for event in each.events]

    def living_keys(self) -> list[str]:
        """The keys of the sessions that are newly said to be alive."""
        return [event.id for event in self.new_events() if _is_alive(event)]

    def look_again(self) -> None:
        """Has every probe look again, once the logs that are waiting have been read."""
        self._wanted_serial = self._offer.serial + 1

    def apply(self, now: float, *, has_read_all: bool) -> None:
        """Puts the findings into the forest, and shows the probes the trees that result."""
        if not self._probes:
            return
        self._forest.trees(now)  # This brings the forest up to date with the logs.
        for probe in self._probes:
            is_current = probe.taken.serial >= self._wanted_serial or probe.is_hanging
            if is_current and self._is_outdated(probe):
                self._apply(probe, now, may_add_rows=has_read_all)
        self._show_trees(now, self._wanted_serial if has_read_all else self._offer.serial)

    def forget(self, keys: set[str]) -> None:
        """Notes that the forest has pruned these agents, with what the probes said of them."""
        for probe in self._probes:
            for key in keys:
                probe.differ.release(Agent, key)

    def await_news(self, timeout_s: float) -> None:
        self._has_news.wait(timeout_s)

    def close(self) -> None:
        if self._thread is not None:
            self._thread.stop()
            self._thread.join(_CLOSING_PATIENCE_S)

    def _is_up_to_date(self, probe: _ProbeSource) -> bool:
        if probe.is_hanging:
            return True
        if self._thread is None:  # It is started as soon as there is something to look at.
            return self._offer.serial >= self._wanted_serial
        return probe.applied is not None and probe.applied.serial >= self._wanted_serial

    def _is_outdated(self, probe: _ProbeSource) -> bool:
        if probe.applied is not probe.taken:
            return True
        return any(self._is_logged(key) for key in probe.own_rows)

    def _is_logged(self, key: str) -> bool:
        return self._forest.knows_apart_from(key, [probe.name for probe in self._probes])

    def _apply(self, probe: _ProbeSource, now: float, *, may_add_rows: bool) -> None:
        events = []
        own_rows = set()
        probe.applied = probe.taken
        for event in probe.taken.events:
            if self._is_logged(event.id):
                # Times and states are the log's to give, or an old tree would seem active.
                events.append(structs.replace(event, state=None, at=None, started=None))
            elif self._paths or not _is_alive(event):
                continue
            elif may_add_rows or event.id in probe.own_rows:
                events.append(_with_start(event, now))
                own_rows.add(event.id)
            else:
                probe.applied = None
        probe.own_rows = own_rows
        changes = probe.differ.update(events)
        self._forest.apply(probe.name, changes, provider=probe.slot.probe.name, written_at=0.0)

    def _show_trees(self, now: float, serial: int) -> None:
        trees = self._forest.trees(now)
        if serial == 0 or (trees is self._offer.trees and serial == self._offer.serial):
            return
        own_rows = frozenset(key for probe in self._probes for key in probe.own_rows)
        self._offer = Offer(trees, own_rows, serial)
        if self._thread is not None:
            self._thread.offer(self._offer)
        elif self._has_work(trees):
            self._start_thread()

    def _has_work(self, trees: Iterable[AgentView]) -> bool:
        """Whether any probe has something to look at.

        If the user named paths, a probe can only add to the trees of its provider.
        """
        names = {probe.slot.probe.name for probe in self._probes}
        return not self._paths or not names.isdisjoint(map(attrgetter("provider"), trees))

    def _start_thread(self) -> None:
        slots = [probe.slot for probe in self._probes]
        on_news = partial(_tell_reader, self._has_news, self._sources)
        self._thread = ProbeThread(
            slots, self._paths, self._offer, on_news, follows_changes=self.follows_changes
        )
        # A monitor that is dropped without being closed must not leave its thread behind.
        weakref.finalize(self, self._thread.stop)

    def _replace_stuck_thread(self) -> None:
        """Leaves a hanging probe its thread, and gives the other probes a new one."""
        if self._thread is None:
            return
        current = self._thread.current
        if any(probe.slot is current and probe.is_hanging for probe in self._probes):
            self._thread.stop()
            for probe in self._probes:
                probe.slot.due_at = 0.0
            self._start_thread()


def _tell_reader(has_news: threading.Event, sources: Sources) -> None:
    has_news.set()
    sources.wake()


def _is_alive(event: Agent) -> bool:
    return event.presence is not None and event.presence.alive is True


def _with_start(event: Agent, now: float) -> Agent:
    """Returns a copy that has a start, which a row needs for its place on the screen."""
    assert event.presence is not None
    return structs.replace(event, started=event.started or event.presence.process_started or now)
