"""Notices a remote terminal, and ends the process when its terminal goes or a signal comes."""

import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable

from textual import constants

# Time for a clean exit, which a terminal that is not reading would put off for ever.
_GRACE_S = 2.0
_GRACE_AFTER_HANG_UP_S = 0.2
_LOCAL_ESCAPE_DELAY_S = 0.01


def over_ssh() -> bool:
    """Return whether the terminal is at the far end of an ssh connection."""
    return any(os.environ.get(name) for name in ("SSH_CONNECTION", "SSH_TTY", "SSH_CLIENT"))


def shorten_escape_delay() -> None:
    """Answer the Escape key sooner than Textual's 100 ms, unless the user has set ESCDELAY.

    Only a pause tells that key from the start of an arrow key's sequence. A local terminal sends
    a sequence in one piece, but a network can split it.
    """
    if not over_ssh() and "ESCDELAY" not in os.environ:
        constants.ESCAPE_DELAY = _LOCAL_ESCAPE_DELAY_S  # type: ignore[misc]


def guard(leave: Callable[[int], None], clean_up: Callable[[], None]) -> None:
    """Call `leave` on a signal. End the process on a hang-up, even with SIGHUP ignored."""

    def end(status: int, after_s: float = 0) -> None:
        time.sleep(after_s)
        clean_up()
        os._exit(status)

    def on_signal(number: int, _frame: object) -> None:
        grace_s = _GRACE_AFTER_HANG_UP_S if number == signal.SIGHUP else _GRACE_S
        threading.Thread(target=end, args=(128 + number, grace_s), daemon=True).start()
        leave(128 + number)

    def await_hang_up() -> None:
        watcher = select.poll()
        watcher.register(sys.__stdout__ or 1, select.POLLHUP)
        # macOS cannot poll a terminal, and answers POLLNVAL at once.
        if not any(events & select.POLLNVAL for _, events in watcher.poll()):
            end(128 + signal.SIGHUP)

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, on_signal)
    threading.Thread(target=await_hang_up, name="hang-up", daemon=True).start()
