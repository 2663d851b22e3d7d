"""Describes a running Codex process: its kind, its folder and the threads that it holds open."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from treetop_plugins.providers.codex.locks import LOCK_FOLDER
from treetop_plugins.providers.codex.processes import is_interactive, rollouts_among
from treetop_plugins.providers.codex.records import thread_id_in
from treetop_plugins.providers.codex.ties import Kind, Program

_SERVER_COMMANDS = ("app-server", "mcp-server", "exec-server")
_REMOTE_OPTIONS = ("--remote", "--cloud")


def describe(processes: Sequence[psutil.Process]) -> list[Program]:
    """Return the processes as programs, without launchers and those that have ended."""
    programs: dict[int, Program] = {}
    for process in processes:
        with suppress(psutil.Error):
            program = _describe(process)
            parent = programs.get(process.ppid())
            # For a moment after a fork, a child looks like its parent.
            is_fork = parent is not None and parent.command == program.command
            if process.name().startswith("codex") and not is_fork:
                programs[process.pid] = program
    return list(programs.values())


def _describe(process: psutil.Process) -> Program:
    command = process.cmdline()
    files = process.open_files()
    paths = [Path(file.path) for file in files]
    return Program(
        process=process,
        started=process.create_time(),
        command=tuple(command),
        kind=_kind(command),
        folder=str(Path(process.cwd(), _folder_option(command)).resolve()),
        home=_home_among(paths),
        rollouts={thread_id_in(path): path for path in rollouts_among(files, process)},
        locks={path.stem: path for path in paths if path.parent.name == LOCK_FOLDER},
    )


def _kind(command: Sequence[str]) -> Kind:
    if any(word in _SERVER_COMMANDS for word in command):
        is_listening = any("unix://" in word for word in command)
        return "daemon" if is_listening else "server"
    if any(word.partition("=")[0] in _REMOTE_OPTIONS for word in command):
        return "other"
    if is_interactive([word for word in command if word != "--no-daemon"]):
        return "terminal"
    return "other"


def _folder_option(command: Sequence[str]) -> str:
    """Return the folder that `-C` or `--cd` names, or else `.`. Codex does not change into it."""
    for word, next_word in zip(command, [*command[1:], "."], strict=False):
        if word in ("-C", "--cd"):
            return next_word
        for prefix in ("--cd=", "-C=", "-C"):
            if word.startswith(prefix):
                return word.removeprefix(prefix)
    return "."


def _home_among(paths: Sequence[Path]) -> Path | None:
    """Return the process's `CODEX_HOME`, in which newer versions keep a scratch folder locked."""
    for path in paths:
        if path.match("*/tmp/arg0*/*/.lock"):
            return path.parents[3]
    return None
