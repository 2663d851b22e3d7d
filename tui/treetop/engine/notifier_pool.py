"""Hands alerts to notifiers, each in a thread of its own, so that a slow one delays nothing."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence

from treetop.api import Alert, Notifier, Problem
from treetop.ingest.plugins import describe

# A fan-out's workers go wrong together, and one message is better than twenty.
_BATCH_S = 0.5
_MAX_WAITING = 1000


class NotifierPool:
    def __init__(self, notifiers: Iterable[Notifier], report: Callable[[Problem], None]) -> None:
        self.muted: set[str] = set()
        self._lanes = [_Lane(notifier, report) for notifier in notifiers]

    def __call__(self, alerts: Sequence[Alert], history: bool) -> None:
        if not history:
            self.send(alerts)

    def send(self, alerts: Sequence[Alert]) -> None:
        for lane in self._lanes:
            lane.add([alert for alert in alerts if alert.kind not in self.muted])

    def close(self, timeout_s: float) -> None:
        """Give what is waiting a last chance."""
        deadline = time.monotonic() + timeout_s
        for lane in self._lanes:
            lane.closing.set()
            lane.add([])
        for lane in self._lanes:
            lane.thread.join(max(0.0, deadline - time.monotonic()))


class _Lane:
    def __init__(self, notifier: Notifier, report: Callable[[Problem], None]) -> None:
        self._notifier, self._report = notifier, report
        self._name = f"notifier {getattr(notifier, 'name', type(notifier).__name__)}"
        self._waiting: deque[Alert] = deque(maxlen=_MAX_WAITING)
        self._woken = threading.Event()
        self.closing = threading.Event()
        self.thread = threading.Thread(target=self._run, name=self._name, daemon=True)
        self.thread.start()

    def add(self, alerts: Sequence[Alert]) -> None:
        self._waiting.extend(alerts)
        self._woken.set()

    def _run(self) -> None:
        while self._waiting or not self.closing.is_set():
            self._woken.wait()
            self.closing.wait(_BATCH_S)
            if not self.closing.is_set():
                self._woken.clear()
            if batch := [self._waiting.popleft() for _ in range(len(self._waiting))]:
                try:
                    self._notifier.notify(batch)
                except (Exception, SystemExit) as error:
                    self._report(Problem(f"failed: {describe(error)}", self._name))
