"""Checks for a poller that a plugin registers directly."""

from collections.abc import Iterable

from treetop.api import Event, Poller, Problem
from treetop.testing._assertions import require_clean_reading, require_same_figures
from treetop.testing._expected import Expected, require_expected
from treetop.testing._reading import read


class _Accumulating(Poller):
    """Gives all that another poller has given so far, so that each read builds on the last.

    It owns that list of events. The reads take turns, so only one thread calls it at a time.
    """

    interval_s = 3600.0  # This keeps a read from polling again once it has caught up.

    def __init__(self, poller: Poller) -> None:
        self.name = poller.name
        self.global_ids = poller.global_ids
        self.timeout_s = poller.timeout_s
        self._poller = poller
        self._events: list[Event | Problem] = []

    def poll(self) -> Iterable[Event | Problem]:
        self._events += self._poller.poll() or ()
        self.caught_up = self._poller.caught_up
        return list(self._events)


def check_poller(poller: Poller, expected: Expected) -> None:
    """Poll twice, check the figures each time, and close the poller."""
    __tracebackhide__ = True
    accumulating = _Accumulating(poller)
    try:
        first = read(accumulating)
        require_clean_reading(first)
        require_expected(first, expected)
        require_same_figures(
            first, read(accumulating), "A second poll", "Give a call the same id each time."
        )
    finally:
        poller.close()
