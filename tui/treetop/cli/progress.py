"""Shows on a terminal how far a long read has got."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from treetop.history.questions import Progress

_SHOW_AFTER_S = 0.5
_BAR_WIDTH = 20


class _ProgressLine:
    """One line on standard error that is written over. One thread calls it at a time."""

    def __init__(self) -> None:
        self._show_at = time.monotonic() + _SHOW_AFTER_S
        self._shown = ""

    def show(self, share: float) -> None:
        if time.monotonic() < self._show_at:
            return
        bar = "#" * round(share * _BAR_WIDTH)
        text = f"Reading logs [{bar:-<{_BAR_WIDTH}}] {share:4.0%}"
        if text != self._shown:
            self._shown = text
            _write(f"\r{text}")

    def erase(self) -> None:
        if self._shown:
            _write(f"\r{' ' * len(self._shown)}\r")


def _write(text: str) -> None:
    sys.stderr.write(text)
    sys.stderr.flush()


@contextmanager
def reading_progress() -> Iterator[Progress | None]:
    """Yield the `progress` for a survey, and erase what it has shown afterwards.

    Nothing is shown for a short read. If standard error is not a terminal, it yields None.
    """
    if not sys.stderr.isatty():
        yield None
        return
    line = _ProgressLine()
    try:
        yield line.show
    finally:
        line.erase()
