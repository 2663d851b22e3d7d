"""Tells which process has a session open, from the `inuse.PID.lock` in the session's folder.

A lock outlasts a kill, and its pid can be one of another machine. So it counts only if that pid is
a Copilot CLI that was running when the lock was made.
"""

import glob
from contextlib import suppress
from pathlib import Path, PurePath

import psutil

from treetop.api import ProcessLogs

# A process's start time is worked out from the time of boot, which is known only to the second.
_CLOCK_SLACK_S = 1.0
# These are the native program, and the launcher that `node` runs.
_PROGRAM_NAMES = ("copilot", "npm-loader")


def holders(session_folder: Path) -> list[psutil.Process]:
    """Return the running processes that have this session open."""
    found = []
    for lock in session_folder.glob("inuse.*.lock"):
        with suppress(psutil.Error, OSError, ValueError, OverflowError):
            process = psutil.Process(int(lock.name.split(".")[1]))
            if _is_copilot(process) and _can_have_made(process, lock):
                found.append(process)
    return found


def logs_of(process: psutil.Process, sessions_folder: Path) -> ProcessLogs | None:
    """Return the logs of the sessions that a process has open, if it is Copilot CLI."""
    if not _is_copilot(process):
        return None
    globs = [
        glob.escape(str(lock.with_name("events.jsonl")))
        for lock in sessions_folder.glob(f"*/inuse.{process.pid}.lock")
        if _can_have_made(process, lock)
    ]
    return ProcessLogs(globs=tuple(globs)) if globs else None


def _is_copilot(process: psutil.Process) -> bool:
    return any(PurePath(word).stem in _PROGRAM_NAMES for word in process.cmdline()[:2])


def _can_have_made(process: psutil.Process, lock: Path) -> bool:
    try:
        return process.create_time() <= lock.stat().st_mtime + _CLOCK_SLACK_S
    except OSError:
        return False  # The session has just been closed.
