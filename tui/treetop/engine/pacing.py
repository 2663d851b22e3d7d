"""Decides how long the reader thread sleeps between two steps."""

import time

from treetop.api import View
from treetop.ingest.watcher import SAFETY_NET_S

TICK_S = 0.1
"""The time between two steps of a loop that polls."""
# After this long with no news, it polls half as often.
_LULL_S = 300.0
# Timed rules run once a second, and a busy agent's state can change with time alone.
_CLOCK_S = 1.0
# Postponed rules, and the failures of notifiers, follow within this long of the last news.
_AFTERMATH_S = 15.0
_SHORTEST_PAUSE_S = 0.025
_PAUSE_PER_CPU_SECOND = 40


def pause_after(step_cpu_s: float) -> float:
    """Returns how long to let changes gather after a step, however soon the next one comes.

    Light work is picked up almost at once, and heavy work no more often than polling would.
    """
    return min(max(step_cpu_s * _PAUSE_PER_CPU_SECOND, _SHORTEST_PAUSE_S), TICK_S)


def longest_sleep(view: View, last_news_at: float, *, polls: bool) -> float:
    """Returns how long the reader may sleep if nothing wakes it. `last_news_at` is monotonic."""
    quiet_s = time.monotonic() - last_news_at
    if polls or view.loading is not None:
        return TICK_S if quiet_s < _LULL_S else 2 * TICK_S
    if quiet_s < _AFTERMATH_S or any(tree.busy for tree in view.trees):
        return _CLOCK_S
    return SAFETY_NET_S
