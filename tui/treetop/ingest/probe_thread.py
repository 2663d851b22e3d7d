"""Runs the probes in a thread of their own, each only when its answer may have changed."""

import logging
import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from treetop.api import Agent, AgentView, Probe, Problem
from treetop.ingest.desk import ProbeDesk, Requests, Round, local_trees_by_provider, look
from treetop.ingest.faults import describe
from treetop.ingest.probe_triggers import FolderChanges, ProcessEnds
from treetop.ingest.process_table import ProcessTable
from treetop.ingest.wakeup import Wakeup

logger = logging.getLogger(__name__)

# The kernel tells an ordinary user nothing of new processes, so they are searched for.
_SCAN_EVERY_S = 2.0
_POLL_EVERY_S = 0.5
# The longest time between two looks: after a pane's title was read, while a tree is busy or the
# probe fails, and otherwise.
_TITLE_LOOK_S = 0.5
_BUSY_LOOK_S = 2.0
_IDLE_LOOK_S = 60.0
# Changes gather between two rounds, so that looking takes about 0.5% of a core at most.
_PAUSE_PER_CPU_SECOND = 200
_SHORTEST_PAUSE_S = 0.1
_LONGEST_PAUSE_S = 0.7
# Trees change all the time, and a look takes about 2 µs for each, so many trees get fewer looks.
_REST_PER_TREE_S = 0.0003


class Offer(NamedTuple):
    """The trees that the probes are to look at."""

    trees: tuple[AgentView, ...]
    own_rows: frozenset[str]
    """The keys of the trees that only a probe has spoken of. Probes are not shown these."""
    serial: int
    """When this goes up, every probe looks again."""


@dataclass(frozen=True, eq=False)
class Findings:
    """The result of one look."""

    serial: int = 0
    """The serial of the offer that the probe saw."""
    events: Sequence[Agent] = ()
    requests: Requests = field(default_factory=Requests)
    problem: Problem | None = None

    def pids(self) -> set[int]:
        """Returns the processes whose end calls for another look."""
        presences = [event.presence for event in self.events if event.presence is not None]
        return self.requests.pids | {each.pid for each in presences if each.pid and each.alive}


class ProbeSlot:
    """Holds one probe and its latest findings. A probe thread writes it, and the reader reads."""

    def __init__(self, probe: Probe) -> None:
        self.probe = probe
        self.findings = Findings()
        self.looking_since: float | None = None
        self.trees: list[AgentView] = []
        self.due_at = 0.0

    def problem(self, message: str) -> Problem:
        return Problem(message, f"probe {self.probe.name}")


class ProbeThread:
    """Owns the thread that calls the probes, and all that tells it when to.

    The public methods are for other threads, and the private ones run in its own. It passes over
    a probe that an earlier thread is still stuck in.
    """

    def __init__(
        self,
        slots: Sequence[ProbeSlot],
        paths: Sequence[Path],
        offer: Offer,
        on_news: Callable[[], None],
        *,
        follows_changes: bool,
    ) -> None:
        self.current: ProbeSlot | None = None
        """The slot whose probe it is calling."""
        self._slots = slots
        self._paths = paths
        self._offer = offer
        self._seen_offer: Offer | None = None
        self._next_offer_at = 0.0
        self._on_news = on_news
        self._follows_changes = follows_changes
        self._table = ProcessTable()
        self._folders = FolderChanges()
        self._ends = ProcessEnds()
        self._scan_at = 0.0
        self._wakeup = Wakeup()
        self._is_awaited = threading.Event()
        """It is set to cut the pause between two rounds short."""
        self._is_stopped = False
        self._thread = threading.Thread(target=self._run, name="probes", daemon=True)
        self._thread.start()

    def offer(self, offer: Offer) -> None:
        is_urgent = offer.serial != self._offer.serial
        self._offer = offer
        if is_urgent:
            self._is_awaited.set()
        self._wakeup.wake()

    def stop(self) -> None:
        self._is_stopped = True
        self._is_awaited.set()
        self._wakeup.wake()

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)

    def _run(self) -> None:
        with closing(self._wakeup), closing(self._folders), closing(self._ends):
            while not self._is_stopped:
                try:
                    self._work_and_sleep()
                except Exception as error:
                    logger.exception("The probes could not be run.")
                    self._fail(error)

    def _work_and_sleep(self) -> None:
        began_cpu_s = time.thread_time()
        self._is_awaited.clear()
        if self._run_round() and not self._is_stopped:
            pause_s = (time.thread_time() - began_cpu_s) * _PAUSE_PER_CPU_SECOND
            self._is_awaited.wait(min(max(pause_s, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S))
        self._sleep()

    def _fail(self, error: Exception) -> None:
        """Takes back what cannot be kept up to date, and waits before the next try."""
        for slot in self._free_slots():
            problem = slot.problem(f"could not be run: {describe(error)}")
            slot.findings = Findings(self._offer.serial, problem=problem)
            slot.due_at = 0.0
        self._on_news()
        self._is_awaited.wait(_BUSY_LOOK_S)

    def _run_round(self) -> bool:
        """Has the probes look that are due. Returns whether there was anything to do."""
        shared = Round(time.time(), self._paths, os.environ, self._table)
        self._note_changes(shared)
        offer = self._offer
        has_new_offer = offer is not self._seen_offer
        if has_new_offer and self._is_time_for(offer):
            self._take_offer(offer)
        due = self._due_slots()
        for slot in due:
            if not self._is_stopped:
                self._look(slot, shared)
        if self._follows_changes and due:
            self._note_processes(shared)
            self._follow_requests()
        return has_new_offer or bool(due)

    def _free_slots(self) -> list[ProbeSlot]:
        return [slot for slot in self._slots if slot.looking_since is None]

    def _due_slots(self) -> list[ProbeSlot]:
        now = time.monotonic()
        return [slot for slot in self._free_slots() if slot.due_at <= now]

    def _is_time_for(self, offer: Offer) -> bool:
        if self._seen_offer is None or offer.serial != self._seen_offer.serial:
            return True
        return time.monotonic() >= self._next_offer_at or bool(self._due_slots())

    def _take_offer(self, offer: Offer) -> None:
        self._seen_offer = offer
        self._next_offer_at = time.monotonic() + len(offer.trees) * _REST_PER_TREE_S
        names = [slot.probe.name for slot in self._slots]
        groups = local_trees_by_provider(offer.trees, names, offer.own_rows)
        for slot in self._slots:
            trees = groups[slot.probe.name]
            if trees != slot.trees or slot.findings.serial != offer.serial:
                slot.trees = trees
                slot.due_at = 0.0

    def _note_changes(self, shared: Round) -> None:
        self._note_folders(self._folders.take_changed())
        if ended := self._ends.take_ended():
            for slot in self._slots:
                if not ended.isdisjoint(slot.findings.pids()):
                    slot.due_at = 0.0
        if time.monotonic() >= self._scan_at:
            self._scan_at = time.monotonic() + _SCAN_EVERY_S
            if any(slot.findings.requests.names for slot in self._slots):
                shared.scan()
                self._note_processes(shared)

    def _note_folders(self, changed: set[str]) -> None:
        for slot in self._slots:
            if not changed.isdisjoint(slot.findings.requests.folders):
                slot.due_at = 0.0

    def _note_processes(self, shared: Round) -> None:
        if not shared.have_processes_changed:
            return
        for slot in self._slots:
            requests = slot.findings.requests
            if requests.names and self._table.pids_named(requests.names) != requests.pids:
                slot.due_at = 0.0

    def _follow_requests(self) -> None:
        findings = [slot.findings for slot in self._slots]
        folders = {folder for each in findings for folder in each.requests.folders}
        self._note_folders(self._folders.follow(folders))
        self._ends.follow({pid for each in findings for pid in each.pids()})

    def _look(self, slot: ProbeSlot, shared: Round) -> None:
        assert self._seen_offer is not None
        before = slot.findings
        desk = ProbeDesk(shared, tuple(slot.trees))
        slot.looking_since = time.monotonic()
        self.current = slot
        try:
            events, faults = look(slot.probe, desk)
        except (Exception, SystemExit) as error:
            events = []
            faults = [f"failed: {describe(error)}"]
            if slot.problem(faults[0]) != before.problem:
                logger.exception("The probe %s failed.", slot.probe.name)
        problem = slot.problem(faults[0]) if faults else None
        slot.findings = Findings(self._seen_offer.serial, events, desk.requests, problem)
        slot.due_at = time.monotonic() + self._interval_s(slot)
        self.current = None
        slot.looking_since = None
        if _differ(before, slot.findings):
            self._on_news()

    def _interval_s(self, slot: ProbeSlot) -> float:
        if self._is_stopped:  # The look hung, so its findings are old for the next thread.
            return 0.0
        if not self._follows_changes:
            return math.inf
        if slot.findings.requests.has_asked_tmux:
            return _TITLE_LOOK_S
        if slot.findings.problem or any(tree.busy for tree in slot.trees):
            return max(_BUSY_LOOK_S, len(slot.trees) * _REST_PER_TREE_S)
        return _IDLE_LOOK_S

    def _sleep(self) -> None:
        wake_at = min([self._scan_at, *(slot.due_at for slot in self._free_slots())])
        if self._offer is not self._seen_offer:
            wake_at = min(wake_at, self._next_offer_at)
        timeout_s = max(0.0, wake_at - time.monotonic())
        if self._folders.is_polling or self._ends.is_polling:
            timeout_s = min(timeout_s, _POLL_EVERY_S)
        if not self._is_stopped:
            self._wakeup.wait(timeout_s, *self._folders.descriptors, *self._ends.descriptors)


def _differ(old: Findings, new: Findings) -> bool:
    """Whether the reader thread has anything to learn from the new findings."""
    return (
        old.serial != new.serial
        or old.events != new.events
        or old.requests.logs != new.requests.logs
        or old.problem != new.problem
    )
