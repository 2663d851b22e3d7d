"""Finds the running copies of an agent program, each of which can be several processes."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    import psutil

# Linux gives the devices of its pseudo-terminals these major numbers.
_PSEUDO_TERMINALS = range(136, 144)


@dataclass(frozen=True, kw_only=True)
class Program:
    """One running copy of an agent program.

    Attributes:
        process: The process that does the work, and not a launcher that only waits for it.
        process_started: What `psutil.Process.create_time` gives for that process.
        first_pid: The process that the user started, which is the launcher if there is one.
        started: When that one started.
        folder: The working folder of `process`.
        arguments: The command line after the program's own name.
        last_drawn: When its terminal was last written to, if it has a screen and that is known.
    """

    process: "psutil.Process"
    process_started: float
    first_pid: int
    started: float
    folder: str
    arguments: tuple[str, ...]
    last_drawn: float | None = None


class _Entry(Struct, frozen=True):
    """One process, described as if it were a whole program."""

    program: Program
    parent_pid: int
    command: list[str]


def find_programs(processes: Iterable["psutil.Process"], names: Sequence[str]) -> list[Program]:
    """Return the programs that these processes make up, oldest first.

    A launcher passes its arguments on to a child of the same name. A child with other arguments
    is a program of its own, which an agent has started as a tool.
    """
    inspected = (_inspect(process, names) for process in processes)
    entries = {entry.program.first_pid: entry for entry in inspected if entry is not None}
    workers = {pid: entry.program for pid, entry in entries.items()}
    # Oldest first, so that a chain of launchers hands on its first pid and its start.
    for pid, entry in entries.items():
        parent = entries.get(entry.parent_pid)
        if parent is None or parent.program.arguments != entry.program.arguments:
            continue
        # To run any command, a program forks, and for a moment has a child just like itself.
        is_fork = entry.command == parent.command
        if is_fork or entry.parent_pid not in workers:
            del workers[pid]
        else:
            launcher = workers.pop(entry.parent_pid)
            workers[pid] = replace(
                entry.program, first_pid=launcher.first_pid, started=launcher.started
            )
    return sorted(workers.values(), key=lambda program: program.started)


def _inspect(process: "psutil.Process", names: Sequence[str]) -> _Entry | None:
    """Describe a process, or return None if it has ended or has become another program."""
    import psutil

    try:
        command = process.cmdline()
        # An interpreter and its options can come before the program's name.
        position = next((n for n, word in enumerate(command) if PurePath(word).stem in names), None)
        if not command or (position is None and process.name() not in names):
            return None
        program = Program(
            process=process,
            process_started=process.create_time(),
            first_pid=process.pid,
            started=process.create_time(),
            folder=process.cwd(),
            arguments=tuple(command[(position or 0) + 1 :]),
        )
        return _Entry(program, process.ppid(), command)
    except psutil.Error:
        return None


def last_drawn(pid: int) -> float | None:
    """Return when the terminal on a process's standard output was last written to."""
    try:
        status = os.stat(f"/proc/{pid}/fd/1")
    except OSError:
        return None
    return status.st_mtime if os.major(status.st_rdev) in _PSEUDO_TERMINALS else None
