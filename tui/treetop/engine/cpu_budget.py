"""Keeps recurring work to a share of a core, without delaying it while there is little."""

# This much time at rest can be saved up, so that a burst of work goes through at once.
_MOST_SAVED_S = 2.0


class CpuBudget:
    """Owns the balance between the CPU time that was used and the time that has passed.

    Only one thread calls it, always with readings of the same two clocks.
    """

    def __init__(self, share: float, longest_rest_s: float) -> None:
        self._share = share
        self._longest_rest_s = longest_rest_s
        self._owed_s = 0.0
        self._last_reading: tuple[float, float] | None = None

    def rest_s(self, now: float, cpu_s: float) -> float:
        """Returns how long to rest in order to keep to the share.

        Work beyond what the longest rest makes up for is forgiven, so a backfill leaves no debt.
        """
        last_at, last_cpu_s = self._last_reading or (now, cpu_s)
        self._last_reading = (now, cpu_s)
        owed_s = self._owed_s + (cpu_s - last_cpu_s) / self._share - (now - last_at)
        self._owed_s = min(max(owed_s, -_MOST_SAVED_S), self._longest_rest_s)
        return max(self._owed_s, 0.0)
