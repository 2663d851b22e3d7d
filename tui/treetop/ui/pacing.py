"""Decides when the next frame is due."""

POLL_S = 0.1
SSH_REFRESH_S = 1.0
# Frames come less often when they are dear, so that drawing takes at most this share of a core.
# At half of it, an appended line would take more than a quarter of a second to show.
_DRAWING_SHARE = 0.06
_LONGEST_REST_S = 0.5


class FramePacer:
    """Owns the time and the cost of the last frame. The screen's thread calls it at every poll.

    Textual lays out and paints a frame some time after the widgets were filled, so the frame's
    whole cost is known only at the following poll.
    """

    def __init__(self, refresh_s: float) -> None:
        self.poll_s = min(refresh_s, POLL_S)
        self._refresh_s = refresh_s
        self._drawn_at = float("-inf")
        self._cpu_before_frame: float | None = None
        self._rest_s = 0.0

    def note_frame(self, now: float, cpu_s: float) -> None:
        """Note a frame that began at this time, when the thread had used this much CPU time."""
        self._drawn_at = now
        self._cpu_before_frame = cpu_s

    def is_due(self, now: float, cpu_s: float) -> bool:
        """Return whether enough time has passed since the last frame."""
        if self._cpu_before_frame is not None:
            cost_s = cpu_s - self._cpu_before_frame
            self._rest_s = min(cost_s / _DRAWING_SHARE, _LONGEST_REST_S)
            self._cpu_before_frame = None
        # A poll that comes a moment early must not put the frame off until the next one.
        return now - self._drawn_at >= max(self._refresh_s, self._rest_s) - self.poll_s / 2
