"""Knows the names of the user's processes, and reads only those that are new or may yet change."""

import os
import re
import sys
import time
from collections.abc import Collection, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

# A launcher usually turns into the real program within this long, and keeps its pid.
_YOUNG_S = 5.0
# A shell can do that at any age, with `exec`.
_SHELLS = frozenset({"sh", "bash", "dash", "zsh", "fish", "ksh"})
_SHELLS_EVERY_S = 30.0
_INTERPRETER = re.compile(r"node(js)?|bun|deno|python[\d.]*")
_OPTIONS_WITH_A_VALUE = {"-r", "--require", "--import", "--loader", "-W", "-X"}
_OPTIONS_WITH_CODE = {"-c", "-e", "--eval", "-p", "--print"}
_COMMAND_LINE_BYTES = 4096


class ProcessTable:
    """Owns the names that each running process goes by. Only one probe thread calls it."""

    def __init__(self) -> None:
        self._pids: set[int] = set()
        self._names_by_pid: dict[int, frozenset[str]] = {}
        """Only the user's own processes are here."""
        self._young_until: dict[int, float] = {}
        self._process_by_pid: dict[int, psutil.Process] = {}
        self._newest_pid: str | None = None
        self._shells_due_at = time.monotonic() + _SHELLS_EVERY_S

    def refresh(self) -> bool:
        """Brings the table up to date. Returns whether any of the user's processes has changed.

        While no process starts, it does not look for ended ones, which `processes` leaves out.
        """
        now = time.monotonic()
        newest_pid = _newest_pid()
        is_quiet = newest_pid is not None and newest_pid == self._newest_pid
        if is_quiet and not self._young_until and now < self._shells_due_at:
            return False
        self._newest_pid = newest_pid
        pids = _running_pids()
        has_changed = False
        for pid in self._pids - pids:
            self._young_until.pop(pid, None)
            self._process_by_pid.pop(pid, None)
            has_changed |= self._set_names(pid, frozenset())
        self._young_until.update(dict.fromkeys(pids - self._pids, now + _YOUNG_S))
        self._pids = pids
        for pid in self._take_pids_to_read(now):
            has_changed |= self._set_names(pid, _names_of(pid))
        return has_changed

    def pids_named(self, names: Collection[str]) -> set[int]:
        return {pid for pid, known in self._names_by_pid.items() if not known.isdisjoint(names)}

    def processes(self, pids: Collection[int]) -> list["psutil.Process"]:
        """Returns those of the processes that have not ended, oldest first.

        A process stays the same object, so its `create_time` does not move when the clock is set.
        """
        found = filter(None, map(self._process, pids))
        return sorted(found, key=lambda process: (process.create_time(), process.pid))

    def _process(self, pid: int) -> "psutil.Process | None":
        process = running_process(pid)
        if process is None:
            return None
        if self._process_by_pid.get(pid) != process:
            self._process_by_pid[pid] = process
        return self._process_by_pid[pid]

    def _take_pids_to_read(self, now: float) -> set[int]:
        pids = set(self._young_until)
        self._young_until = {pid: until for pid, until in self._young_until.items() if until > now}
        if now >= self._shells_due_at:
            self._shells_due_at = now + _SHELLS_EVERY_S
            pids |= self.pids_named(_SHELLS)
        return pids

    def _set_names(self, pid: int, names: frozenset[str]) -> bool:
        before = self._names_by_pid.pop(pid, frozenset())
        if names:
            self._names_by_pid[pid] = names
        return names != before


def running_process(pid: int) -> "psutil.Process | None":
    """Returns None if the process has ended, which a zombie has."""
    import psutil

    try:
        process = psutil.Process(pid)
        process.create_time()  # This is remembered, and cannot fail later.
        return None if process.status() == psutil.STATUS_ZOMBIE else process
    except (psutil.Error, OverflowError):
        return None


def names_from(name: str, arguments: Sequence[str]) -> frozenset[str]:
    """Returns all that a process goes by, given the kernel's name for it and its command line."""
    program = os.path.basename(arguments[0]) if arguments else name
    names = {name, program}
    if _INTERPRETER.fullmatch(program) and (script := _script_in(arguments[1:])):
        names.add(PurePath(script).stem)
    return frozenset(names - {""})


def _script_in(arguments: Sequence[str]) -> str | None:
    remaining = iter(arguments)
    for argument in remaining:
        if argument in _OPTIONS_WITH_CODE:
            return None
        if argument in _OPTIONS_WITH_A_VALUE:
            next(remaining, None)
        elif not argument.startswith("-"):
            return argument
    return None


if sys.platform == "linux":
    # Reading /proc directly is several times cheaper than psutil, and spares its import.

    def _newest_pid() -> str | None:
        """Returns the pid that was last given out, or None if the kernel does not tell."""
        try:
            return _read("/proc/sys/kernel/ns_last_pid")
        except OSError:
            return None

    def _running_pids() -> set[int]:
        try:
            return set(map(int, filter(str.isdigit, os.listdir("/proc"))))
        except OSError:
            return set()

    def _names_of(pid: int) -> frozenset[str]:
        """Returns no names for a process that has ended or is another user's."""
        try:
            if os.stat(f"/proc/{pid}").st_uid != os.getuid():
                return frozenset()
            name = _read(f"/proc/{pid}/comm").removesuffix("\n")
            return names_from(name, _read(f"/proc/{pid}/cmdline").split("\0"))
        except OSError:
            return frozenset()

    def _read(path: str) -> str:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.read(_COMMAND_LINE_BYTES))

else:

    def _newest_pid() -> str | None:
        return None

    def _running_pids() -> set[int]:
        import psutil

        return set(psutil.pids()) - {0}

    def _names_of(pid: int) -> frozenset[str]:
        """Returns no names for a process that has ended or is another user's."""
        import psutil

        try:
            process = psutil.Process(pid)
            if process.uids().real != os.getuid():
                return frozenset()
            return names_from(process.name(), process.cmdline())
        except psutil.Error:
            return frozenset()
