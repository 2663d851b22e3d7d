"""Ties a Codex process to its rollouts.

`codex exec` holds its own rollouts open. An interactive Codex is only a terminal: one shared daemon
runs the threads of all terminals, and no file says which terminal a thread belongs to.
"""

import glob
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from msgspec import Struct

from treetop.api import ProcessLogs, decoder

INTERACTIVE_CAVEAT = (
    "interactive Codex works in a shared daemon, so --budget cannot brake it, and only the "
    "sessions that no other terminal can have opened are counted. `codex --no-daemon` and "
    "`codex exec` have neither limit."
)
# With any of these words, Codex is no terminal of the daemon.
_NOT_A_TERMINAL = re.compile(
    r"e|exec|review|login|logout|mcp|plugin|(app|exec|mcp)-server|remote-control|completion|update"
    r"|doctor|sandbox|debug|queue|(un)?archive|delete|features|(--)?help|-h|--version|-V"
    r"|migrate-(rollouts|nfs-db)|--no-daemon"
)
_OTHER_FOLDER_OPTIONS = ("-C", "--cd", "--worktree")


class _DaemonFile(Struct):
    """The contents of `daemon.pid`."""

    pid: int


class _Meta(Struct):
    """What a rollout says about its session."""

    cwd: str | None = None


class _FirstLine(Struct):
    """The `session_meta` line with which a rollout begins."""

    payload: _Meta


_decode_daemon_file = decoder(_DaemonFile)
_decode_first_line = decoder(_FirstLine)


def is_interactive(command: Sequence[str]) -> bool:
    """Whether a command line starts a Codex terminal that works through the daemon."""
    is_codex = bool(command) and Path(command[0]).name == "codex"
    return is_codex and not any(_NOT_A_TERMINAL.fullmatch(word) for word in command[1:])


class CodexProcesses:
    """Owns what has been decided about the daemon's threads. One thread at a time calls it.

    `tree_of` gives the key that a rollout shares with the others of its session.
    """

    def __init__(self, codex_home: Path, tree_of: Callable[[Path], str]) -> None:
        self._daemon_file = codex_home / "app-server-daemon" / "daemon.pid"
        self._tree_of = tree_of
        self._is_own_tree: dict[psutil.Process, dict[str, bool]] = {}

    def logs_of(self, process: psutil.Process) -> ProcessLogs | None:
        """Return the rollouts of a process, if it is Codex."""
        command = process.cmdline() if process.name().startswith("codex") else []
        if self._is_daemon(process, command):
            return ProcessLogs(is_shared=True)
        if rollouts := _open_rollouts(process):
            find_rest = partial(self._relatives, rollouts, process.create_time())
            return ProcessLogs(globs=_globs(rollouts), find_rest=find_rest)
        if is_interactive(command) and (daemon := self._daemon()) is not None:
            rollouts = self._rollouts_of_terminal(process, _open_rollouts(daemon))
            return ProcessLogs(globs=_globs(rollouts), caveat=INTERACTIVE_CAVEAT)
        return None

    def _relatives(self, rollouts: list[Path], since: float) -> Iterator[Path]:
        """Yield the rollouts of the same sessions that have been written since that time."""
        trees = set()
        for rollout in rollouts:
            with suppress(OSError):
                trees.add(self._tree_of(rollout))
        # A rollout lies in `sessions/YYYY/MM/DD/`.
        sessions = rollouts[0].parent.parent.parent.parent
        for path in sessions.glob("[0-9]*/[0-9]*/[0-9]*/rollout-*.jsonl"):
            with suppress(OSError):
                if path.stat().st_mtime >= since and self._tree_of(path) in trees:
                    yield path

    def _is_daemon(self, process: psutil.Process, command: Sequence[str]) -> bool:
        if "app-server" not in command:
            return False
        # An app server that talks over its standard streams serves its parent alone.
        is_listening = any("unix://" in word or "daemon" in word for word in command[1:])
        return is_listening or process == self._daemon()

    def _daemon(self) -> psutil.Process | None:
        with suppress(OSError, ValueError, psutil.Error):
            daemon = psutil.Process(_decode_daemon_file(self._daemon_file.read_bytes()).pid)
            if "app-server" in daemon.cmdline():
                return daemon
        return None

    def _rollouts_of_terminal(self, terminal: psutil.Process, rollouts: list[Path]) -> list[Path]:
        """Each session is judged once, when the daemon is first seen to have it open."""
        is_first_look = terminal not in self._is_own_tree
        is_own = self._is_own_tree.setdefault(terminal, {})
        own_rollouts = []
        for path in rollouts:
            with suppress(OSError, ValueError):  # Its first line may not be whole yet.
                tree = self._tree_of(path)
                if tree not in is_own:
                    is_own[tree] = not is_first_look and _is_only_terminal_for(path, terminal)
                if is_own[tree]:
                    own_rollouts.append(path)
        return own_rollouts


def _globs(paths: Sequence[Path]) -> tuple[str, ...]:
    return tuple(glob.escape(str(path)) for path in paths)


def _open_rollouts(process: psutil.Process) -> list[Path]:
    """Return the rollouts that a process has open for writing."""
    return rollouts_among(process.open_files(), process)


def rollouts_among(files: Sequence[Any], process: psutil.Process) -> list[Path]:
    """Return the rollouts that are being written, out of a process's `open_files()`."""
    rollouts = []
    for file in files:
        path = Path(file.path)
        if not fnmatchcase(path.name, "rollout-*.jsonl"):
            continue
        # Only Linux tells how a file was opened.
        is_writer = file.mode != "r" if psutil.LINUX else process.name().startswith("codex")
        if is_writer:
            rollouts.append(path)
    return rollouts


def _is_only_terminal_for(rollout: Path, terminal: psutil.Process) -> bool:
    with rollout.open("rb") as file:
        folder = _decode_first_line(file.readline()).payload.cwd
    candidates = [each for each in psutil.process_iter() if _may_work_in(each, folder)]
    return candidates == [terminal] and terminal.cwd() == folder


def _may_work_in(process: psutil.Process, folder: str | None) -> bool:
    """Whether a process is a Codex terminal that is in this folder, or was sent to another."""
    try:
        if process.name() != "codex" or not is_interactive(process.cmdline()):
            return False
        was_sent = any(word.startswith(_OTHER_FOLDER_OPTIONS) for word in process.cmdline())
        return was_sent or process.cwd() == folder
    except psutil.Error:
        return False
