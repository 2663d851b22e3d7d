"""Keeps the garbage collector's pauses away from the keys."""

import gc

from textual.message_pump import MessagePump
from textual.timer import Timer

_KEY_IS_ANSWERED_AFTER_S = 0.1
# Opening a screen makes fewer new objects than this.
_MOST_NEW_OBJECTS = 50_000
_TYPING_ENDS_AFTER_S = 1.5
# Keys that never stop still meet a collection, about once for every twenty screens that open.
_FULL_THRESHOLD = 100


class CollectorDelay:
    """Puts small collections off until a key is answered, and full ones until the keys stop.

    The small ones would take a tenth of a key's time. Beside 100,000 calls a full one takes about
    70 ms, and opening two or three screens sets one off.
    """

    def __init__(self, owner: MessagePump) -> None:
        self._owner = owner
        self._usual = gc.get_threshold()
        self._timer: Timer | None = None

    def note_key(self) -> None:
        """Start the delay, or make it longer."""
        _, middle, _ = self._usual
        gc.set_threshold(_MOST_NEW_OBJECTS, middle, _FULL_THRESHOLD)
        if self._timer is not None:
            self._timer.stop()
        self._timer = self._owner.set_timer(_KEY_IS_ANSWERED_AFTER_S, self._allow_small_ones)

    def end(self) -> None:
        """Leave the collector to its own schedule again."""
        gc.set_threshold(*self._usual)

    def _allow_small_ones(self) -> None:
        young, middle, _ = self._usual
        gc.set_threshold(young, middle, _FULL_THRESHOLD)
        self._timer = self._owner.set_timer(_TYPING_ENDS_AFTER_S, self._catch_up)

    def _catch_up(self) -> None:
        self.end()
        if gc.isenabled() and gc.get_count()[2] > self._usual[2]:
            gc.collect()
