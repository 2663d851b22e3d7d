"""Works out what was spent from the running totals in `token_count` events."""

from typing import NamedTuple

from treetop_plugins.providers.codex.records import Counts

_ZERO = Counts(0, 0, 0, 0, 0)


class Growth(NamedTuple):
    """What a changed total adds."""

    latest: Counts
    """The counts of the latest response. They are all None if they cannot be told."""
    earlier: Counts | None = None
    """What the total rose by beyond that: responses whose own `token_count` was never written."""


class RunningTotal:
    """Remembers a thread's latest total. It belongs to one `Rollout`."""

    def __init__(self) -> None:
        self.starts_at_zero = True
        """False if the first total can include what another thread or file has spent."""
        self._total: Counts | None = None
        self._has_fallen = False

    def continue_from(self, total: Counts) -> None:
        """Take a total that was copied from another thread, and so counts for nothing."""
        self._total = total

    def is_repeat(self, total: Counts) -> bool:
        """Whether the total is the same as the last one."""
        previous = self._total
        return previous is not None and total.input_and_output() == previous.input_and_output()

    def advance(self, total: Counts, last: Counts | None, *, expects_gap: bool) -> Growth:
        """Take a new total, with the `last` response's counts if the event has them.

        `expects_gap` says that the log has shown a response whose usage is still missing.
        """
        is_first = self._total is None
        rise = self._rise_to(total)
        self._total = total
        if last is None:
            return Growth(rise or Counts())
        # A total that is the first, or that jumps about, may hold what was spent elsewhere.
        is_doubtful = is_first or self._has_fallen
        if rise is None or (is_doubtful and not expects_gap):
            return Growth(last)
        gap = rise.minus(last)
        if gap is None or gap.is_empty:
            return Growth(last)
        return Growth(last, gap)

    def _rise_to(self, total: Counts) -> Counts | None:
        if self._total is None:
            return total.minus(_ZERO) if self.starts_at_zero else None
        rise = total.minus(self._total)
        if rise is None:
            self._has_fallen = True
        return rise
