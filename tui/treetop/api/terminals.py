"""Finds the process and the tmux pane of a session, and makes sure that they are the right ones."""

import shutil
import subprocess
from collections.abc import Mapping

import psutil
from msgspec import Struct

from treetop.api._events import Presence

__all__ = ["Pane", "pane_of", "verified_process"]

_TMUX_TIMEOUT_S = 2.0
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
    """Return a session's process, or None if it has ended or its pid now belongs to another."""
    if presence.pid is None or presence.process_started is None:
        return None
    try:
        process = psutil.Process(presence.pid)
        if process.create_time() != presence.process_started:
            return None
        return None if process.status() == psutil.STATUS_ZOMBIE else process
    except psutil.Error:
        return None


def pane_of(process: psutil.Process, env: Mapping[str, str]) -> Pane | None:
    """Return the tmux pane whose terminal a process uses, or None if there is none."""
    try:
        terminal = process.terminal()
    except psutil.Error:
        return None
    socket = env.get("TMUX", "").partition(",")[0]
    if terminal is None or not socket:
        return None
    return next((pane for pane in _panes(socket, env) if pane.tty == terminal), None)


def _panes(socket: str, env: Mapping[str, str]) -> list[Pane]:
    tmux = shutil.which("tmux", path=env.get("PATH"))
    if tmux is None:
        return []
    command = [tmux, "-S", socket, "list-panes", "-a", "-F", _PANE_FORMAT]
    try:
        result = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_TMUX_TIMEOUT_S
        )
    except (OSError, subprocess.TimeoutExpired):
        return []
    panes = []
    for line in result.stdout.splitlines():
        tty, _, rest = line.partition(" ")
        pane_id, _, title = rest.partition(" ")
        panes.append(Pane(socket=socket, id=pane_id, tty=tty, title=title))
    return panes
