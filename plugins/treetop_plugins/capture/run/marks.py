"""Tells the tap's process whether any descendant of the wrapper is still alive.

A process that daemonises leaves its parent, its session and its descriptors behind, so the
process tree cannot answer this. The wrapper takes on a mark instead, which its descendants inherit.
"""

import os
import resource
import secrets
import select
import sys
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import psutil

from treetop_plugins.capture.wrapper.descendants import Descendants


class Mark(Protocol):
    """The wrapper makes this before it forks the tap's process, and each side calls its methods."""

    def put_on_wrapper(self) -> None:
        """In the wrapper, take on the mark. The tap's process must not have it."""

    def take_off_wrapper(self) -> None:
        """In the wrapper, give the mark up once the command has ended."""

    def refresh(self) -> None:
        """In the tap's process, look at the wrapper's descendants. Call it often."""

    def has_survivors(self) -> bool:
        """In the tap's process, say whether a descendant of the wrapper is alive."""


def new_mark() -> Mark:
    """Return the most reliable mark that this system offers."""
    if sys.platform == "linux":
        _, hard_limit = resource.getrlimit(psutil.RLIMIT_LOCKS)
        if hard_limit == resource.RLIM_INFINITY:
            return LimitMark()
    return PipeMark()


class LimitMark:
    """Marks processes with a huge, random limit on file locks, which Linux does not enforce."""

    def __init__(self) -> None:
        self._limit_before = resource.getrlimit(psutil.RLIMIT_LOCKS)
        self._limit = 2**61 + secrets.randbits(60)
        self._survivor: psutil.Process | None = None

    def put_on_wrapper(self) -> None:
        resource.setrlimit(psutil.RLIMIT_LOCKS, (self._limit, resource.RLIM_INFINITY))

    def take_off_wrapper(self) -> None:
        resource.setrlimit(psutil.RLIMIT_LOCKS, self._limit_before)

    def refresh(self) -> None:
        """Do nothing, since the mark can be found at any time."""

    def has_survivors(self) -> bool:
        if self._survivor is None or not self._is_marked(self._survivor):
            self._survivor = self._find_survivor()
        return self._survivor is not None

    def _find_survivor(self) -> psutil.Process | None:
        checked: set[int] = set()
        # A process can fork and exit during the search, so it goes on while there are new ids.
        while unchecked := set(psutil.pids()) - checked:
            for pid in unchecked:
                with suppress(psutil.Error):
                    process = psutil.Process(pid)
                    if self._is_marked(process):
                        return process
            checked |= unchecked
        return None

    def _is_marked(self, process: psutil.Process) -> bool:
        try:
            # Unlike `prlimit`, this file also shows a process that has changed its user.
            limits = Path(f"/proc/{process.pid}/limits").read_text()
            return str(self._limit) in limits and process.status() != psutil.STATUS_ZOMBIE
        except (OSError, psutil.Error):
            return False


class PipeMark:
    """Marks processes with an open pipe, and follows the process tree for those that close it.

    It misses a process that closes the pipe and leaves its parent between two calls of `refresh`.
    """

    def __init__(self) -> None:
        self._wrapper_pid = os.getpid()
        self._read_end, self._write_end = os.pipe()
        # The tap's process gives up every inheritable descriptor, and so holds no writing end.
        os.set_inheritable(self._write_end, True)
        self._family = Descendants(self._wrapper_pid, lambda process: process.pid == os.getpid())

    def put_on_wrapper(self) -> None:
        os.close(self._read_end)

    def take_off_wrapper(self) -> None:
        os.close(self._write_end)

    def refresh(self) -> None:
        self._family.refresh()

    def has_survivors(self) -> bool:
        is_pipe_closed, _, _ = select.select([self._read_end], [], [], 0)
        others = [each for each in self._family.refresh() if each.pid != self._wrapper_pid]
        return bool(others) or not is_pipe_closed
