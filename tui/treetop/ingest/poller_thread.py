"""Runs a poller in a thread of its own, so that one that hangs or raises holds up nothing else."""

import threading
import time
from collections.abc import Iterator
from queue import Empty, Full, Queue

from treetop.api import Poller, Problem
from treetop.ingest.batch import Batch, admit, scope_of
from treetop.ingest.plugins import describe

_BATCH_EVENTS = 2000
_MAX_BACK_OFF_S = 30.0


class PollerThread:
    def __init__(self, poller: Poller, source: str, host: str | None = None) -> None:
        self.poller, self.source, self._host = poller, source, host
        self.name = getattr(poller, "name", type(poller).__name__)
        self._queue: Queue[Batch] = Queue(maxsize=8)
        self._stopped = threading.Event()
        self._problems: list[Problem] = []
        self._refusals: list[Problem] = []
        self._waiting_since: float | None = None
        self._polled = False
        self._thread = threading.Thread(target=self._run, name=f"poll {source}", daemon=True)
        self._thread.start()

    @property
    def hanging(self) -> bool:
        since = self._waiting_since
        return since is not None and time.monotonic() - since > self.poller.timeout_s

    @property
    def caught_up(self) -> bool:
        return (self._polled or self.hanging) and self._queue.empty()

    def problems(self) -> list[Problem]:
        hang = Problem(
            f"has not answered for over {self.poller.timeout_s:g} s", f"provider {self.name}"
        )
        return self._problems + self._refusals + [hang] * self.hanging

    def batches(self) -> Iterator[Batch]:
        for _ in range(self._queue.maxsize):
            try:
                yield self._queue.get_nowait()
            except Empty:
                return

    def stop(self) -> None:
        self._stopped.set()

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)

    def _run(self) -> None:
        failures = 0
        while not self._stopped.is_set():
            failures = 0 if self._poll() else min(failures + 1, 16)
            self._waiting_since = None
            self._polled = self._polled or bool(failures) or self.poller.caught_up
            interval_s = self.poller.interval_s if self._polled else 0.01
            self._stopped.wait(min(interval_s * 2**failures, max(interval_s, _MAX_BACK_OFF_S)))
        try:
            self.poller.close()
        except Exception as error:
            self._problems = [
                Problem(f"failed to close: {describe(error)}", f"provider {self.name}")
            ]

    def _poll(self) -> bool:
        """False if it raised."""
        problems: list[Problem] = []
        given: list[object] = []
        self._waiting_since = time.monotonic()
        try:
            for item in self.poller.poll() or ():
                if isinstance(item, Problem):
                    problems.append(item)
                else:
                    given.append(item)
                if len(given) >= _BATCH_EVENTS:
                    self._send(given)
                    given = []
        except (Exception, SystemExit) as error:
            problems.append(Problem(f"failed: {describe(error)}", f"provider {self.name}"))
            return False
        finally:
            self._send(given)
            self._problems = problems
        return True

    def _send(self, given: list[object]) -> None:
        if not given:
            return
        now, self._waiting_since = time.time(), None
        events, refusals = admit(
            given, "" if self.poller.global_ids else scope_of(self.source), now
        )
        if refusals:
            count = len(refusals) + sum(problem.count for problem in self._refusals)
            self._refusals = [Problem(refusals[0], f"provider {self.name}", count=count)]
        batch = Batch(
            source=self.source, provider=self.name, written_at=now, events=events, host=self._host
        )
        while not self._stopped.is_set():
            try:
                self._queue.put(batch, timeout=0.2)
                break
            except Full:
                continue
        self._waiting_since = time.monotonic()
