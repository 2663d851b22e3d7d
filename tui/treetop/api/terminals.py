"""Finds the process and the tmux pane of a session, and makes sure that they are the right ones."""

import math
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import psutil
from msgspec import Struct

from treetop.api._events import Presence

__all__ = ["Pane", "PaneFinder", "pane_of", "verified_process"]

_TMUX_TIMEOUT_S = 2.0
_SERVER_NAMES = ("tmux: server", "tmux")
# The title comes last, because it can hold anything.
_PANE_FORMAT = "#{pane_tty} #{pane_id} #{pane_title}"
# Linux dates the start of a process to a hundredth of a second.
_SAME_START_S = 0.001

# On Linux, `create_time` is the time of the boot plus a count of ticks, and setting the clock moves
# the time of the boot. So a start is compared under every such time that this process has seen.
_boot_times = {psutil.boot_time()}


class Pane(Struct, frozen=True, kw_only=True):
    """A pane of a tmux server.

    Attributes:
        socket: The path of the server's socket, for `tmux -S`.
        id: The pane's id, such as `%3`.
        tty: The path of its terminal.
        title: Its title, which outlives the program that set it.
    """

    socket: str
    id: str
    tty: str
    title: str


def verified_process(presence: Presence) -> psutil.Process | None:
    """Return a session's process, or None if it has ended or its pid now belongs to another.

    A zombie has ended. The answer stays right if the clock is set while treetop runs.
    """
    if presence.pid is None or presence.process_started is None:
        return None
    try:
        process = psutil.Process(presence.pid)
        if not _started_at(process, presence.process_started):
            return None
        return None if process.status() == psutil.STATUS_ZOMBIE else process
    except (psutil.Error, OverflowError):
        return None


def _started_at(process: psutil.Process, started: float) -> bool:
    boot_time = psutil.boot_time()
    _boot_times.add(boot_time)
    since_boot_s = process.create_time() - boot_time
    return any(
        math.isclose(since_boot_s, started - each, abs_tol=_SAME_START_S)
        for each in tuple(_boot_times)
    )


def pane_of(process: psutil.Process, env: Mapping[str, str]) -> Pane | None:
    """Return the tmux pane whose terminal a process uses, or None if there is none.

    It asks only the tmux server that the process descends from, wherever treetop itself runs.
    `env` is treetop's own environment, whose `PATH` leads to tmux.
    """
    return PaneFinder(env).pane_of(process)


class PaneFinder:
    """Finds the panes of several processes at one moment, with one run of tmux for each server."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._panes_by_socket: dict[str, list[Pane]] = {}

    def pane_of(self, process: psutil.Process) -> Pane | None:
        """Do what the function `pane_of` does."""
        try:
            socket = _socket_above(process)
            if socket is None:
                return None
            if socket not in self._panes_by_socket:
                self._panes_by_socket[socket] = _list_panes(socket, self._env)
            return _pane_with_terminal_of(process, self._panes_by_socket[socket])
        except (psutil.Error, OSError):
            return None


@lru_cache(maxsize=256)  # Two `Process` objects are equal only if their starts are.
def _socket_above(process: psutil.Process) -> str | None:
    """Return the socket of the nearest tmux server among the ancestors of a process."""
    server = next((each for each in process.parents() if each.name() in _SERVER_NAMES), None)
    if server is None:
        return None
    addresses: list[object] = [connection.laddr for connection in server.net_connections("unix")]
    path = next((each for each in addresses if each and isinstance(each, str)), None)
    if path is None or os.path.isabs(path):
        return path
    return os.path.join(server.cwd(), path)


def _list_panes(socket: str, env: Mapping[str, str]) -> list[Pane]:
    tmux = shutil.which("tmux", path=env.get("PATH"))
    if tmux is None:
        return []
    # Without -u, tmux replaces every character of a title that the locale lacks.
    command = [tmux, "-u", "-S", socket, "list-panes", "-a", "-F", _PANE_FORMAT]
    try:
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TMUX_TIMEOUT_S
        )
    except subprocess.TimeoutExpired:
        return []
    panes = []
    for line in result.stdout.splitlines():
        tty, _, rest = line.decode(errors="replace").partition(" ")
        pane_id, _, title = rest.partition(" ")
        panes.append(Pane(socket=socket, id=pane_id, tty=tty, title=title))
    return panes


def _pane_with_terminal_of(process: psutil.Process, panes: list[Pane]) -> Pane | None:
    if sys.platform != "linux":
        terminal = process.terminal()
        return next((pane for pane in panes if pane.tty == terminal), None)
    # psutil lists the terminals only once, so its `terminal` misses any that is opened later.
    status = Path(f"/proc/{process.pid}/stat").read_bytes()
    _state, _parent, _group, _session, device, *_ = status.rpartition(b")")[2].split()
    return next((pane for pane in panes if _device_at(pane.tty) == int(device)), None)


def _device_at(path: str) -> int | None:
    try:
        return os.stat(path).st_rdev
    except OSError:
        return None
