"""Decides how long the reader thread sleeps between two steps."""

import time

from treetop.api import View
from treetop.engine.cpu_budget import CpuBudget
from treetop.ingest.watcher import SAFETY_NET_S

TICK_S = 0.1
"""The time between two steps of a loop that polls."""
# After this long with no news, it polls half as often.
_LULL_S = 300.0
# Timed rules run once a second, and a busy agent's state can change with time alone.
_CLOCK_S = 1.0
# Postponed rules, and the failures of notifiers, follow within this long of the last news.
_AFTERMATH_S = 15.0
_SHORTEST_PAUSE_S = 0.01
_LONGEST_PAUSE_S = 0.2
_READING_SHARE = 0.05


class StepPacer:
    """Owns the reader thread's budget of CPU time. Only that thread calls it."""

    def __init__(self) -> None:
        self._budget = CpuBudget(_READING_SHARE, _LONGEST_PAUSE_S)

    def pause_s(self) -> float:
        """Returns how long to let changes gather after a step, however soon the next one comes."""
        return max(self._budget.rest_s(time.monotonic(), time.thread_time()), _SHORTEST_PAUSE_S)


def longest_sleep(view: View, last_news_at: float, *, polls: bool) -> float:
    """Returns how long the reader may sleep if nothing wakes it. `last_news_at` is monotonic."""
    quiet_s = time.monotonic() - last_news_at
    if polls or view.loading is not None:
        return TICK_S if quiet_s < _LULL_S else 2 * TICK_S
    if quiet_s < _AFTERMATH_S or any(tree.busy for tree in view.trees):
        return _CLOCK_S
    return SAFETY_NET_S
