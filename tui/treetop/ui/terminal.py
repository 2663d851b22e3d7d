"""What Textual leaves undone for a terminal at the far end of a link.

Its private API is used only here.
"""

import codecs
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from textual.app import App

# Time for a clean exit, which a terminal that is not reading would put off for ever.
_GRACE_S = 2.0


def over_ssh() -> bool:
    return any(os.environ.get(name) for name in ("SSH_CONNECTION", "SSH_TTY", "SSH_CLIENT"))


def is_keeping_up(app: App[Any]) -> bool:
    """Textual's event loop freezes once thirty writes wait, so frames are skipped before then."""
    writer = getattr(app._driver, "_writer_thread", None)
    return writer is None or writer._queue.qsize() < 4


def write(app: App[Any], sequence: str) -> None:
    if app._driver is not None and sequence:
        app._driver.write(sequence)


def offer(app: App[Any], sequence: str) -> None:
    """Write it, unless the terminal has fallen behind."""
    if is_keeping_up(app):
        write(app, sequence)


def accept_any_input() -> None:
    """A byte that is no UTF-8, such as a Latin-1 key, would end the program."""
    from textual.drivers import linux_driver

    lenient = partial(codecs.getincrementaldecoder("utf-8"), errors="replace")
    linux_driver.getincrementaldecoder = lambda _: lenient  # type: ignore[attr-defined]


def guard(leave: Callable[[int], None], clean_up: Callable[[], None]) -> None:
    """Call `leave` on a signal. End the process on a hang-up, even with SIGHUP ignored."""

    def end(status: int, after_s: float = 0) -> None:
        time.sleep(after_s)
        clean_up()
        os._exit(status)

    def on_signal(number: int, _frame: object) -> None:
        threading.Thread(
            target=end,
            args=(128 + number, 0.2 if number == signal.SIGHUP else _GRACE_S),
            daemon=True,
        ).start()
        leave(128 + number)

    def await_hang_up() -> None:
        watcher = select.poll()
        watcher.register(sys.__stdout__ or 1, select.POLLHUP)
        if not any(
            events & select.POLLNVAL for _, events in watcher.poll()
        ):  # macOS cannot poll a terminal
            end(128 + signal.SIGHUP)

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, on_signal)
    threading.Thread(target=await_hang_up, name="hang-up", daemon=True).start()
