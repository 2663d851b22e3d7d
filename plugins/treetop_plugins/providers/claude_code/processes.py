"""Ties a process to its session, through the `sessions/PID.json` that Claude Code keeps."""

import glob
import os
import sys
from collections.abc import Iterable
from pathlib import Path

import psutil
from msgspec import Struct

from treetop.api import ProcessLogs, decoder

# In `/proc/PID/stat`, the start time is field 22, and the fields after the name begin with 3.
_START_TICKS_INDEX = 22 - 3
# A process's start time is worked out from the time of boot, which is known only to the second.
_CLOCK_SLACK_S = 1.0


class SessionFile(Struct, rename="camel"):
    """The fields of `sessions/PID.json` that say which process runs which session."""

    session_id: str
    started_at: float = 0
    """In epoch milliseconds."""
    proc_start: str | None = None
    pid_domain: str | None = None


_decode = decoder(SessionFile)


def logs_of(process: psutil.Process, config_folders: Iterable[Path]) -> ProcessLogs | None:
    """Return the transcript of the session that a process runs, if it is Claude Code."""
    for folder in config_folders:
        try:
            session = _decode((folder / "sessions" / f"{process.pid}.json").read_bytes())
            if not _was_written_by(session, process):
                continue
        except (OSError, ValueError):
            continue  # There is no such file, or it is being rewritten.
        projects = glob.escape(str(folder / "projects"))
        return ProcessLogs(globs=(f"{projects}/*/{glob.escape(session.session_id)}.jsonl",))
    return None


def _was_written_by(session: SessionFile, process: psutil.Process) -> bool:
    """A killed session leaves its file behind, and a container can share the folder."""
    if sys.platform != "linux" or session.proc_start is None:
        return session.started_at / 1000 >= process.create_time() - _CLOCK_SLACK_S
    if session.pid_domain and not session.pid_domain.endswith(os.readlink("/proc/self/ns/pid")):
        return False
    after_name = Path(f"/proc/{process.pid}/stat").read_bytes().rpartition(b")")[2]
    return after_name.split()[_START_TICKS_INDEX].decode() == session.proc_start
