"""Checks for a poller that a plugin registers directly."""

from collections.abc import Callable, Iterable

from treetop.api import Event, Poller, Problem, View
from treetop.testing._assertions import (
    describe_agents,
    require,
    require_clean_reading,
    require_same_figures,
)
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


class PollerCheck:
    """Reads one poller several times. It owns the events so far, and the test's thread calls it."""

    def __init__(self, poller: Poller) -> None:
        self._poller = _Accumulating(poller)

    def require_stable_figures(self, expected: Expected) -> View:
        """Poll twice, require the expected figures both times, and return the view."""
        __tracebackhide__ = True
        view = read(self._poller)
        require_clean_reading(view)
        require_expected(view, expected)
        advice = "Give a call the same id each time."
        require_same_figures(view, read(self._poller), "A second poll", advice)
        return view

    def require_change_noticed(self, change: Callable[[], object]) -> None:
        """Call `change`, and require that the next poll gives other figures."""
        __tracebackhide__ = True
        before = read(self._poller)
        change()
        after = read(self._poller)
        require_clean_reading(after)
        require(
            describe_agents(after) != describe_agents(before),
            "The poller reads only once: the poll after `change` gave no new agent, call or tool. "
            "Ask the source again in each `poll`.",
        )
