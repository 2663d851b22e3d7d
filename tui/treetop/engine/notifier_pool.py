"""Hands alerts to notifiers, each in a thread of its own, so that a slow one delays nothing."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence

from treetop.api import Alert, Notifier, Problem
from treetop.ingest.plugins import describe

logger = logging.getLogger(__name__)

# A fan-out's workers go wrong together, and one message is better than twenty.
_GATHER_S = 0.5
_MAX_WAITING = 1000


class NotifierPool:
    """Owns a thread for each notifier. The reader thread calls `on_alerts`, which never blocks."""

    def __init__(
        self,
        notifiers: Iterable[Notifier],
        report: Callable[[Problem], None],
        is_muted: Callable[[str], bool] = lambda kind: False,
    ) -> None:
        """`is_muted` says whether the user has muted a kind of alert for this run."""
        self._is_muted = is_muted
        self._threads = [_NotifierThread(notifier, report) for notifier in notifiers]

    def on_alerts(self, alerts: Sequence[Alert], history: bool) -> None:
        """Queue the alerts for every notifier, unless they are history or muted."""
        if history:
            return
        wanted = [alert for alert in alerts if not self._is_muted(alert.kind)]
        for thread in self._threads:
            thread.add(wanted)

    def close(self, timeout_s: float) -> None:
        """Give the notifiers this long, in all, to deliver what is still waiting."""
        deadline = time.monotonic() + timeout_s
        for thread in self._threads:
            thread.finish()
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))


class _NotifierThread:
    """Owns one notifier, the alerts that wait for it, and the thread that delivers them."""

    def __init__(self, notifier: Notifier, report: Callable[[Problem], None]) -> None:
        self._notifier = notifier
        self._report = report
        self._name = f"notifier {getattr(notifier, 'name', type(notifier).__name__)}"
        self._waiting: deque[Alert] = deque(maxlen=_MAX_WAITING)
        self._woken = threading.Event()
        self._finishing = threading.Event()
        self._thread = threading.Thread(target=self._run, name=self._name, daemon=True)
        self._thread.start()

    def add(self, alerts: Sequence[Alert]) -> None:
        self._waiting.extend(alerts)
        self._woken.set()

    def finish(self) -> None:
        """Ask the thread to deliver what is waiting at once, and then to end."""
        self._finishing.set()
        self._woken.set()

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)

    def _run(self) -> None:
        while self._waiting or not self._finishing.is_set():
            self._woken.wait()
            if not self._finishing.wait(_GATHER_S):
                self._woken.clear()
            batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
            if batch:
                self._deliver(batch)

    def _deliver(self, batch: list[Alert]) -> None:
        try:
            self._notifier.notify(batch)
        except (Exception, SystemExit) as error:
            logger.exception("The %s failed.", self._name)
            self._report(Problem(f"failed: {describe(error)}", self._name))
