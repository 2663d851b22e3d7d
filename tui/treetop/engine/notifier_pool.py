"""Hands alerts to notifiers, each in a thread of its own, so that a slow one delays nothing."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Sequence

from treetop.api import Alert, Notifier, Problem, printable
from treetop.engine.details import alerts_without_details
from treetop.ingest.faults import describe

logger = logging.getLogger(__name__)

# A fan-out's workers go wrong together, and one message is better than twenty.
_GATHER_S = 0.5
# This many alerts make about 200 kB of JSON, and servers often refuse more than 1 MB.
_MAX_BATCH = 1000
MAX_WAITING = 20_000
HANG_S = 10.0


class NotifierPool:
    """Owns a thread for each notifier. Any thread may call it, and only `close` blocks."""

    def __init__(
        self,
        notifiers: Iterable[Notifier],
        is_muted: Callable[[str], bool] = lambda kind: False,
        *,
        details: bool = False,
    ) -> None:
        """`is_muted` says whether the user has muted a kind of alert for this run.

        Only with `details` do the notifiers get an alert's `detail`.
        """
        self._sends_details = details
        self._is_muted = is_muted
        self._threads = [_NotifierThread(notifier) for notifier in notifiers]

    def on_alerts(self, alerts: Sequence[Alert], history: bool) -> None:
        """Queue the alerts for every notifier, unless they are history or muted."""
        if history:
            return
        if not self._sends_details:
            alerts = alerts_without_details(alerts)
        wanted = [alert for alert in alerts if not self._is_muted(alert.kind)]
        for thread in self._threads:
            thread.add(wanted)

    def problems(self) -> list[Problem]:
        """The notifiers that hang, whose last delivery failed, or that have lost alerts."""
        return [problem for thread in self._threads for problem in thread.problems()]

    def close(self, timeout_s: float) -> list[Problem]:
        """Allow this long, in all, for the last deliveries. Returns the problems that remain."""
        deadline = time.monotonic() + timeout_s
        for thread in self._threads:
            thread.finish()
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))
        return self.problems()


class _NotifierThread:
    """Owns one notifier, the alerts that wait for it, and the thread that delivers them."""

    def __init__(self, notifier: Notifier) -> None:
        self._notifier = notifier
        self._name = f"notifier {getattr(notifier, 'name', type(notifier).__name__)}"
        # The condition guards `_waiting`, `_dropped` and `_finishing`.
        self._changed = threading.Condition()
        self._waiting: list[Alert] = []
        self._dropped = 0
        self._finishing = False
        self._delivering_since: float | None = None
        self._failure: str | None = None
        self._abandoned = False
        self._thread = threading.Thread(target=self._run, name=self._name, daemon=True)
        self._thread.start()

    def add(self, alerts: Sequence[Alert]) -> None:
        """Queue alerts. If too many are waiting, the oldest are dropped and counted."""
        with self._changed:
            self._waiting += alerts
            excess = len(self._waiting) - MAX_WAITING
            if excess > 0:
                del self._waiting[:excess]
                self._dropped += excess
            self._changed.notify()

    def problems(self) -> list[Problem]:
        messages = []
        since = self._delivering_since
        if self._abandoned:
            messages.append("had not finished when treetop ended, so alerts may not have arrived")
        elif since is not None and time.monotonic() - since > HANG_S:
            messages.append(f"has not answered for over {HANG_S:g} s, so alerts are held up")
        failure = self._failure
        if failure is not None:
            messages.append(f"failed: {failure}")
        if self._dropped:
            verb = "was" if self._dropped == 1 else "were"
            messages.append(f"fell behind, and {self._dropped:,} of its alerts {verb} dropped")
        return [Problem(message, self._name) for message in messages]

    def finish(self) -> None:
        """Ask the thread to deliver what is waiting at once, and then to end."""
        with self._changed:
            self._finishing = True
            self._changed.notify()

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)
        self._abandoned = self._delivering_since is not None or bool(self._waiting)

    def _run(self) -> None:
        while alerts := self._take_waiting():
            failure = None
            for start in range(0, len(alerts), _MAX_BATCH):
                failure = self._deliver(alerts[start : start + _MAX_BATCH]) or failure
            self._failure = failure
            self._delivering_since = None

    def _take_waiting(self) -> list[Alert]:
        """Wait for alerts, and a moment longer for more. There are none once it has finished."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._finishing)
            self._changed.wait_for(lambda: self._finishing, _GATHER_S)
            alerts = self._waiting
            self._waiting = []
        return alerts

    def _deliver(self, batch: list[Alert]) -> str | None:
        """Call the notifier. Returns the cause if it fails."""
        self._delivering_since = time.monotonic()
        try:
            self._notifier.notify(batch)
        except (Exception, SystemExit) as error:
            logger.exception("The %s failed.", self._name)
            return printable(describe(error)) or type(error).__name__
        return None
