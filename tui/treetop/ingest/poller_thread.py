"""Runs a poller in a thread of its own, so that one that hangs or raises holds up nothing else."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from queue import Empty, Full, Queue

from treetop.api import Poller, Problem
from treetop.ingest.batch import Batch, admit, scope_of
from treetop.ingest.faults import describe
from treetop.ingest.other_files import Stamps, noting_files

logger = logging.getLogger(__name__)

_BATCH_EVENTS = 2000
_MAX_QUEUED_BATCHES = 8
_CATCH_UP_INTERVAL_S = 0.01
_MAX_BACK_OFF_S = 30.0
_MAX_DOUBLINGS = 16
_CHECK_FOR_STOP_S = 0.2
# The kernel reports a write before SQLite has committed it, and a sweep follows 30 s later.
_DOZE_AFTER_S = 40.0


class PollerThread:
    """Owns one poller, its thread and the queue of batches that the reader thread takes.

    The public methods are for other threads, and the private ones run in the poller's. That thread
    replaces the lists of problems and never changes one, so reading them needs no lock.
    """

    def __init__(
        self, poller: Poller, source: str, host: str | None, on_news: Callable[[], None]
    ) -> None:
        """The poller's thread calls `on_news` when it has a batch, or its condition has changed."""
        self.poller = poller
        self.source = source
        self.name = getattr(poller, "name", type(poller).__name__)
        self.host = host
        self.other_files: Stamps | None = None
        """If it is set, the poller reads only its history, and adds each file that it looks at."""
        self.may_doze = False
        """Whether `note_write` is called for each write to the poller's store."""
        # The demo acts out sessions, with presences that name no real process.
        self._trusts_presence = host is not None or getattr(poller, "gives_presence", False)
        self._on_news = on_news
        self._queue: Queue[Batch] = Queue(maxsize=_MAX_QUEUED_BATCHES)
        self._stopped = threading.Event()
        self._is_roused = threading.Event()
        self._active_at = time.monotonic()
        self._poll_problems: list[Problem] = []
        self._invalid_events: list[Problem] = []
        self._waiting_since: float | None = None
        self._has_polled_history = False
        self._thread = threading.Thread(target=self._run, name=f"poll {source}", daemon=True)

    @property
    def is_hanging(self) -> bool:
        since = self._waiting_since
        return since is not None and time.monotonic() - since > self.poller.timeout_s

    @property
    def caught_up(self) -> bool:
        """Whether all the history that the poller is going to give has been taken."""
        is_done = self._has_polled_history or self.is_hanging or self._stopped.is_set()
        return is_done and self._queue.empty()

    @property
    def has_finished(self) -> bool:
        """Like `caught_up`, but false for a poller that was given up on."""
        return self._has_polled_history and self._queue.empty()

    def problems(self) -> list[Problem]:
        problems = self._poll_problems + self._invalid_events
        if self.is_hanging:
            problems.append(self._problem(f"has not answered for over {self.poller.timeout_s:g} s"))
        return problems

    def batches(self) -> Iterator[Batch]:
        """Takes at most one queue's worth, so that a fast poller cannot keep the caller here."""
        for _ in range(_MAX_QUEUED_BATCHES):
            try:
                yield self._queue.get_nowait()
            except Empty:
                return

    def start(self) -> None:
        self._thread.start()

    def note_write(self) -> None:
        """Has a poller that dozes go back to its usual interval."""
        self._active_at = time.monotonic()
        self._is_roused.set()

    def stop(self) -> None:
        self._stopped.set()
        self._is_roused.set()

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)

    def _run(self) -> None:
        failures = 0
        announced = self._condition()
        while not self._stopped.is_set():
            with nullcontext() if self.other_files is None else noting_files(self.other_files):
                failures = 0 if self._poll() else failures + 1
            self._waiting_since = None
            if failures or self.poller.caught_up:
                self._has_polled_history = True
            if self._condition() != announced:
                announced = self._condition()
                self._on_news()
            if self.other_files is not None and self._has_polled_history:
                break  # A later poll could clear the problems of a reading that is incomplete.
            if failures or not self._doze():
                self._stopped.wait(self._pause_s(failures))
        try:
            self.poller.close()
        except Exception as error:
            logger.exception("The poller %s failed to close.", self.name)
            self._poll_problems = [self._problem(f"failed to close: {describe(error)}")]

    def _condition(self) -> tuple[object, ...]:
        """All that the reader thread shows of the poller, apart from its events."""
        return self._poll_problems, self.poller.status, self._has_polled_history

    def _doze(self) -> bool:
        """Sleeps until the next write if the store has been quiet. Returns whether it did."""
        idle_interval_s = getattr(self.poller, "idle_interval_s", None)
        if idle_interval_s is None or not self.may_doze or not self._has_polled_history:
            return False
        self._is_roused.clear()
        if self._stopped.is_set() or time.monotonic() - self._active_at < _DOZE_AFTER_S:
            return False
        self._is_roused.wait(max(idle_interval_s, self.poller.interval_s))
        return True

    def _pause_s(self, failures: int) -> float:
        """The time until the next poll, which doubles with each failure in a row."""
        if not self._has_polled_history:
            return _CATCH_UP_INTERVAL_S
        interval_s = self.poller.interval_s
        backed_off_s = interval_s * 2.0 ** min(failures, _MAX_DOUBLINGS)
        return min(backed_off_s, max(interval_s, _MAX_BACK_OFF_S))

    def _poll(self) -> bool:
        """Polls once and queues the events. Returns False if the poller raised."""
        problems: list[Problem] = []
        events: list[object] = []
        self._waiting_since = time.monotonic()
        try:
            for item in self.poller.poll() or ():
                if isinstance(item, Problem):
                    problems.append(item)
                else:
                    events.append(item)
                if len(events) >= _BATCH_EVENTS:
                    self._send(events)
                    events = []
        except (Exception, SystemExit) as error:
            logger.exception("The poller %s failed.", self.name)
            problems.append(self._problem(f"failed: {describe(error)}"))
            return False
        finally:
            self._send(events)
            self._poll_problems = problems
        return True

    def _send(self, unchecked: list[object]) -> None:
        if not unchecked:
            return
        # Waiting for room in the queue is not the poller's fault, so it does not count as hanging.
        self._waiting_since = None
        self._enqueue(self._batch_of(unchecked))
        self._active_at = time.monotonic()
        self._waiting_since = time.monotonic()

    def _batch_of(self, unchecked: list[object]) -> Batch:
        now = time.time()
        scope = "" if self.poller.global_ids else scope_of(self.source)
        events, refusals = admit(unchecked, scope, now, with_presence=self._trusts_presence)
        if refusals:
            count = len(refusals) + sum(problem.count for problem in self._invalid_events)
            self._invalid_events = [self._problem(refusals[0], count)]
        return Batch(
            source=self.source,
            provider=self.name,
            written_at=now,
            events=events,
            host=self.host,
        )

    def _enqueue(self, batch: Batch) -> None:
        while not self._stopped.is_set():
            try:
                self._queue.put(batch, timeout=_CHECK_FOR_STOP_S)
            except Full:
                continue
            self._on_news()
            return

    def _problem(self, message: str, count: int = 1) -> Problem:
        return Problem(message, f"provider {self.name}", count=count)
