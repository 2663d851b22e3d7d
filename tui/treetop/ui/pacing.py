"""Decides how long the next frame has to wait."""

import math

from treetop.engine.cpu_budget import CpuBudget

LOCAL_REFRESH_S = 0.02
SSH_REFRESH_S = 1.0
# Frames come less often once reading and drawing together take this share of a core.
_PROCESS_SHARE = 0.12
_LONGEST_REST_S = 0.5


class FramePacer:
    """Owns the time of the last frame, and the budget of CPU time. The screen's thread calls it."""

    def __init__(self, refresh_s: float) -> None:
        self._refresh_s = refresh_s
        self._budget = CpuBudget(_PROCESS_SHARE, _LONGEST_REST_S)
        self._drawn_at = -math.inf

    def note_frame(self, now: float) -> None:
        self._drawn_at = now

    def wait_s(self, now: float, cpu_s: float) -> float:
        """Return the time until a frame may be drawn. `cpu_s` is what the process has used."""
        since_frame_s = now - self._drawn_at
        rest_s = min(self._budget.rest_s(now, cpu_s), _LONGEST_REST_S - since_frame_s)
        return max(rest_s, self._refresh_s - since_frame_s, 0.0)
