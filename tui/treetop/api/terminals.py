"""Finds the process and the tmux pane of a session, and makes sure that they are the right ones."""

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
from treetop.api._process_start import has_start

__all__ = ["Pane", "PaneFinder", "pane_of", "verified_process"]

_TMUX_TIMEOUT_S = 2.0
_SERVER_NAMES = ("tmux: server", "tmux")
# The title comes last, because it can hold anything.
_PANE_FORMAT = "#{pane_tty} #{pane_id} #{pane_title}"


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
        if not has_start(process, presence.process_started):
            return None
        return None if process.status() == psutil.STATUS_ZOMBIE else process
    except (psutil.Error, OverflowError):
        return None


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
            socket = self._socket_above(process)
            if socket is None:
                return None
            if socket not in self._panes_by_socket:
                self._panes_by_socket[socket] = _list_panes(socket, self._env)
            return _pane_with_terminal_of(process, self._panes_by_socket[socket])
        except (psutil.Error, OSError):
            return None

    def _socket_above(self, process: psutil.Process) -> str | None:
        server = _server_above(process)
        if server is None:
            return None
        # The variable holds the socket, the server's pid and the number of a session.
        own_socket, *numbers = self._env.get("TMUX", "").rsplit(",", 2)
        if numbers and numbers[0] == str(server.pid):
            return own_socket
        return _socket_of(server)


# Two `Process` objects are equal only if their starts are, so these caches survive a reused pid.
@lru_cache(maxsize=256)
def _server_above(process: psutil.Process) -> psutil.Process | None:
    """Return the nearest tmux server among the ancestors of a process."""
    ancestor = process.parent()
    while ancestor is not None and ancestor.name() not in _SERVER_NAMES:
        ancestor = ancestor.parent()
    return ancestor


@lru_cache(maxsize=32)
def _socket_of(server: psutil.Process) -> str | None:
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
