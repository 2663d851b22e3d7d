"""Keeps the garbage collector's long pauses away from the keys."""

import gc

from textual.message_pump import MessagePump
from textual.timer import Timer

_TYPING_ENDS_AFTER_S = 1.5
# Keys that never stop still meet a collection, about once for every twenty screens that open.
_PATIENCE = 10


class CollectorDelay:
    """Puts full collections off until the user stops pressing keys.

    Beside 100,000 calls one takes about 70 ms, and opening two or three screens sets one off.
    """

    def __init__(self, owner: MessagePump) -> None:
        self._owner = owner
        self._usual = gc.get_threshold()
        self._timer: Timer | None = None

    def note_key(self) -> None:
        """Start the delay, or make it longer."""
        young, middle, old = self._usual
        gc.set_threshold(young, middle, old * _PATIENCE)
        if self._timer is not None:
            self._timer.stop()
        self._timer = self._owner.set_timer(_TYPING_ENDS_AFTER_S, self._catch_up)

    def end(self) -> None:
        """Leave the collector to its own schedule again."""
        gc.set_threshold(*self._usual)

    def _catch_up(self) -> None:
        self.end()
        if gc.isenabled() and gc.get_count()[2] > self._usual[2]:
            gc.collect()
