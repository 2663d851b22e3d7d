"""Finds the running copies of an agent program, each of which can be several processes."""

from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

from msgspec import Struct, structs

if TYPE_CHECKING:
    import psutil


class Program(Struct, frozen=True, kw_only=True):
    """One running copy of an agent program.

    Attributes:
        process: The process that does the work, and not a launcher that only waits for it.
        process_started: What `psutil.Process.create_time` gives for that process.
        first_pid: The process that the user started, which is the launcher if there is one.
        started: When that one started.
        folder: The working folder of `process`.
        arguments: The command line after the program's own name.
    """

    process: "psutil.Process"
    process_started: float
    first_pid: int
    started: float
    folder: str
    arguments: tuple[str, ...]


def find_programs(processes: Iterable["psutil.Process"], names: Sequence[str]) -> list[Program]:
    """Return the programs that these processes make up, oldest first.

    A launcher passes its arguments on to a child of the same name. A child with other arguments
    is a program of its own, which an agent has started as a tool.
    """
    by_pid: dict[int, Program] = {}
    parents: dict[int, int] = {}
    for process in processes:
        if (found := _inspect(process, names)) is not None:
            by_pid[process.pid], parents[process.pid] = found

    launchers = {
        pid: parent
        for pid, parent in parents.items()
        if parent in by_pid and by_pid[parent].arguments == by_pid[pid].arguments
    }
    programs: dict[int, Program] = {}
    for pid, worker in by_pid.items():
        if pid in launchers.values():
            continue
        first_pid = pid
        while first_pid in launchers:
            first_pid = launchers[first_pid]
        # For a moment after a fork, a program has a second child that looks like itself.
        programs.setdefault(first_pid, _launched_by(by_pid[first_pid], worker))
    return sorted(programs.values(), key=lambda program: program.started)


def _inspect(process: "psutil.Process", names: Sequence[str]) -> tuple[Program, int] | None:
    """Return a process as a program, with the pid of its parent, or None if it has ended."""
    import psutil

    try:
        program = Program(
            process=process,
            process_started=process.create_time(),
            first_pid=process.pid,
            started=process.create_time(),
            folder=process.cwd(),
            arguments=_arguments(process.cmdline(), names),
        )
        return program, process.ppid()
    except psutil.Error:
        return None


def _arguments(command: list[str], names: Sequence[str]) -> tuple[str, ...]:
    """Leave out the program's name, and an interpreter with its options before that."""
    for index, word in enumerate(command):
        if PurePath(word).stem in names:
            return tuple(command[index + 1 :])
    return tuple(command[1:])


def _launched_by(launcher: Program, worker: Program) -> Program:
    return structs.replace(worker, first_pid=launcher.first_pid, started=launcher.started)
