"""Tells a poller when to look at all the sessions of a store, and which to look at otherwise."""

import time
from collections.abc import Iterable


class SweepSchedule:
    """Spares a poller from looking at every session of a large store after each write.

    A quick look covers the sessions in `watched`, and those that have new rows. A sweep covers all
    sessions, and so finds an old one whose row was updated in place. This class owns the list of
    watched sessions and the time of the last sweep. Only the poller's thread calls it.
    """

    interval_s = 30.0
    """How long after one sweep the next is due, if there has been a quick look since."""

    def __init__(self, max_watched: int) -> None:
        self.watched: list[str] = []
        """The `max_watched` sessions that changed last. Include them in each quick look."""
        self._max_watched = max_watched
        self._swept_at = 0.0
        self._has_unswept_writes = False

    def is_due(self) -> bool:
        """Return whether it is time to check what the quick looks since the last sweep missed."""
        return self._has_unswept_writes and time.monotonic() - self._swept_at >= self.interval_s

    def note_quick_look(self) -> None:
        """Note that a write was followed by a look at only some of the sessions."""
        self._has_unswept_writes = True

    def note_sweep(self) -> None:
        """Note that all sessions were looked at."""
        self._swept_at = time.monotonic()
        self._has_unswept_writes = False

    def watch(self, changed_ids: Iterable[str]) -> None:
        """Note the sessions that did change, the latest first. They are likely to change again."""
        latest_first = dict.fromkeys([*changed_ids, *self.watched])
        self.watched = list(latest_first)[: self._max_watched]
