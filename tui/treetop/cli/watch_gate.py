"""Applies `--fail-on` to a run that is still going, in which a source may fail and recover."""

from collections.abc import Sequence

from treetop.api import Alert, Problem, View
from treetop.api._gate import Gate, Verdict, is_unread

# A dropped link is tried at least every 30 seconds, and an attempt can take 10.
OUTAGE_S = 60.0


class WatchGate:
    """Remembers what `treetop watch` has seen, and since when each source has been unreadable.

    A source that comes back is read again in full, so a short outage hides nothing. Only the main
    thread calls it.
    """

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._failing_alerts: list[Alert] = []
        self._has_seen_agents = False
        self._has_loaded = False
        self._unread_since: dict[str | None, float] = {}

    def note_alerts(self, alerts: Sequence[Alert]) -> None:
        if self._gate.matches(alerts):
            self._failing_alerts += alerts

    def is_decided(self, view: View, now: float) -> bool:
        """Take note of the latest view, and return whether to stop watching.

        `now` is on a monotonic clock.
        """
        if self._failing_alerts:
            return True
        # An alert is in the view a moment before it is announced, and it should be printed first.
        if not self._gate.is_set or view.loading is not None or self._gate.matches(view.alerts):
            return False
        if view.trees:
            self._has_seen_agents = True
        self._unread_since = {
            problem.where: self._unread_since.get(problem.where, now)
            for problem in view.problems
            if is_unread(problem)
        }
        if not self._has_loaded:
            self._has_loaded = True
            return bool(self._unread_since)
        return any(now - since >= OUTAGE_S for since in self._unread_since.values())

    def verdict(self, view: View) -> Verdict:
        """Judge the whole run, given the view with which it ends."""
        silent_hosts = [
            Problem("has not answered", f"host {name}")
            for name, status in view.links
            if status == "connecting"
        ]
        return self._gate.judge(
            [*self._failing_alerts, *view.alerts],
            [*view.problems, *silent_hosts],
            has_agents=self._has_seen_agents or bool(view.trees),
        )
