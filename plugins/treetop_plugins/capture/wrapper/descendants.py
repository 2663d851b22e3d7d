"""Keeps track of the processes that a command has started."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

_GRACE_S = 5.0
_CHECK_EVERY_S = 0.05


class Descendants:
    """Owns the set of a command's living processes. One thread at a time calls it.

    A process joins when it is seen as the child of a member, and stays if that parent exits.
    psutil knows a process by its id and its start time, so a reused id is never taken for a member.
    `is_shared` picks out a daemon that serves other commands too. It never joins.
    """

    def __init__(self, command_pid: int, is_shared: Callable[[psutil.Process], bool]) -> None:
        self._is_shared = is_shared
        self._members: dict[int, psutil.Process] = {}
        self._seen_pids = {command_pid}
        with suppress(psutil.Error):
            self._members[command_pid] = psutil.Process(command_pid)

    def refresh(self) -> list[psutil.Process]:
        """Return the command's processes that are alive, parents first."""
        self._members = {pid: each for pid, each in self._members.items() if _is_alive(each)}
        pids = set(psutil.pids())
        # Looking only at new ids is far cheaper than `Process.children`, which reads them all.
        children = _children_by_parent(pids - self._seen_pids)
        self._seen_pids = pids
        unvisited = list(self._members.values())
        while unvisited:
            process = unvisited.pop()
            if self._is_shared(process):
                self._members.pop(process.pid, None)
                continue
            self._members[process.pid] = process
            unvisited += children.pop(process.pid, [])
        return list(self._members.values())

    def end(self) -> bool:
        """Ask every process to end, and kill those that remain after five seconds.

        Returns whether there was any process to end.
        """
        processes = self.refresh()
        # Parents go first, so that a script cannot go on to its next command.
        for process in processes:
            _send(process, signal.SIGTERM)
        deadline = time.monotonic() + _GRACE_S
        while self.refresh() and time.monotonic() < deadline:
            time.sleep(_CHECK_EVERY_S)
        for process in self.refresh():
            _send(process, signal.SIGKILL)
        return bool(processes)


def _children_by_parent(pids: set[int]) -> dict[int, list[psutil.Process]]:
    children: dict[int, list[psutil.Process]] = {}
    for pid in pids:
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            children.setdefault(process.ppid(), []).append(process)
    return children


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _send(process: psutil.Process, number: int) -> None:
    # psutil checks the start time again before it signals.
    with suppress(psutil.Error):
        process.send_signal(number)
