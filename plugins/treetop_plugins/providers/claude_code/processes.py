"""Tells whether the process that wrote a `sessions/PID.json` still runs."""

import glob
import os
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import psutil

from treetop.api import Presence, ProcessLogs
from treetop_plugins.providers.claude_code.session_files import SessionFile, decode_session_file

# In `/proc/PID/stat`, the start time is field 22, and the fields after the name begin with 3.
_START_TICKS_INDEX = 22 - 3
# A process's start time is worked out from the time of boot, which is known only to the second.
_CLOCK_SLACK_S = 1.0
# A process that is this much older than a session may just share its pid with another machine's.
_SLOWEST_START_S = 120.0


def logs_of(process: psutil.Process, config_folders: Iterable[Path]) -> ProcessLogs | None:
    """Return the transcript of the session that a process runs, if it is Claude Code."""
    for folder in config_folders:
        try:
            file = decode_session_file((folder / "sessions" / f"{process.pid}.json").read_bytes())
            if _has_other_namespace(file) or _has_other_start(file, process):
                continue
        except (OSError, ValueError):
            continue  # There is no such file, or it is being rewritten.
        projects = glob.escape(str(folder / "projects"))
        return ProcessLogs(globs=(f"{projects}/*/{file.session_id}.jsonl",))
    return None


def liveness(file: SessionFile, *, was_alive: bool = False) -> Presence:
    """Return whether a file's process is alive, with its pid and its start time if it is.

    `was_alive` says that it has been found here before, which shows that the pid is a local one.
    """
    is_local = was_alive or _is_local(file)
    if is_local is False:
        return Presence()
    not_found = Presence(alive=False) if is_local else Presence()
    try:
        process = psutil.Process(file.pid)
        if _has_other_start(file, process) or process.status() == psutil.STATUS_ZOMBIE:
            return not_found
        started = process.create_time()
    except (psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
        return not_found
    except (psutil.Error, OSError):
        return Presence()
    if not _has_start_ticks(file) and file.started_at / 1000 > started + _SLOWEST_START_S:
        return Presence()
    return Presence(pid=file.pid, process_started=started, alive=True)


def _is_local(file: SessionFile) -> bool | None:
    """Whether the file's pid is of this machine and namespace. A container can share the folder."""
    domain = file.pid_domain
    if domain and not domain.startswith(sys.platform):
        return False
    if sys.platform != "linux":
        # These systems have no namespaces, and a session from elsewhere seldom has a folder here.
        return True if file.cwd and os.path.isdir(file.cwd) else None
    own_domain = _own_domain()
    if not domain or own_domain is None:
        return None
    return domain == own_domain


def _has_other_namespace(file: SessionFile) -> bool:
    if sys.platform != "linux" or not file.pid_domain:
        return False
    return not file.pid_domain.endswith(os.readlink("/proc/self/ns/pid"))


@cache
def _own_domain() -> str | None:
    try:
        namespace = os.readlink("/proc/self/ns/pid")
    except OSError:
        return None
    try:
        machine_id = Path("/etc/machine-id").read_text(errors="replace").strip()
    except OSError:
        machine_id = ""  # Many containers have none.
    return f"linux:{machine_id}:{namespace}"


def _has_start_ticks(file: SessionFile) -> bool:
    return sys.platform == "linux" and file.proc_start is not None


def _has_other_start(file: SessionFile, process: psutil.Process) -> bool:
    """Whether the process has only been given the same pid as the one that wrote the file."""
    if not _has_start_ticks(file):
        return file.started_at / 1000 < process.create_time() - _CLOCK_SLACK_S
    after_name = Path(f"/proc/{process.pid}/stat").read_bytes().rpartition(b")")[2]
    return after_name.split()[_START_TICKS_INDEX].decode() != file.proc_start
