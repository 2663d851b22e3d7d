"""Writes treetop's lines to standard error, and never over a full-screen program."""

import os
import termios
import threading
import tty

from treetop.api import Alert
from treetop_plugins.capture.faults import say

_STDOUT = 1
_STDERR = 2


class Console:
    """Owns the warnings that wait for the command to end. Any thread may call it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._seen: set[str] = set()
        self._held: list[str] = []

    def alert(self, alert: Alert) -> None:
        """Print an alert, unless the command owns the terminal. The summary lists it too."""
        shares_terminal = os.isatty(_STDERR) and os.isatty(_STDOUT)
        if shares_terminal or _is_raw_terminal():
            return
        # When a span names the agent of a call, that call's alert fires again in the same words.
        line = f"{alert.severity} {alert.kind}: {alert.message}"
        if self._is_new(line):
            say(line)

    def warn(self, message: str) -> None:
        """Print a warning once. While a program reads single keys, it waits for `release`."""
        if not self._is_new(message):
            return
        with self._lock:
            if _is_raw_terminal():
                self._held.append(message)
                return
        say(message)

    def release(self) -> None:
        """Print the warnings that have waited. Call it once the command has ended."""
        with self._lock:
            held = self._held
            self._held = []
        for message in held:
            say(message)

    def _is_new(self, line: str) -> bool:
        with self._lock:
            is_new = line not in self._seen
            self._seen.add(line)
        return is_new


def _is_raw_terminal() -> bool:
    """Whether standard error is a terminal in the mode that full-screen programs set."""
    try:
        local_modes = termios.tcgetattr(_STDERR)[tty.LFLAG]
    except termios.error:
        return False
    return not local_modes & termios.ICANON
