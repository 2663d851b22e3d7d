"""Reaches the process of a session on this machine, once it is certain to be the right one."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import psutil

from treetop.api import UserError
from treetop.api.terminals import pane_of, verified_process
from treetop_plugins.actions.targets import Target
from treetop_plugins.actions.tmux import PaneControl

# This subcommand is Codex's daemon, which runs the turns of all its terminals.
_DAEMON_SUBCOMMAND = "app-server"
# The place of `tpgid` among the fields that follow the program's name in /proc/PID/stat.
_FOREGROUND_GROUP_FIELD = 5


def session_process(target: Target) -> psutil.Process:
    """Return the session's verified process, or raise UserError."""
    label = target.session.label
    presence = target.presence
    if target.session.host is not None or presence.process_started is None:
        raise UserError(f"treetop cannot verify that pid {presence.pid} here belongs to {label}.")
    process = verified_process(presence)
    if process is None:
        raise UserError(f"The process of {label} (pid {presence.pid}) has already ended.")
    return process


def session_pane(target: Target, env: Mapping[str, str]) -> PaneControl:
    """Return the tmux pane of the session's verified process, or raise UserError."""
    process = session_process(target)
    pane = pane_of(process, env)
    if pane is None:
        raise UserError(f"No tmux pane was found for {target.session.label} (pid {process.pid}).")
    return PaneControl(pane, env)


def check_takes_keys(target: Target) -> None:
    """Raise UserError unless keys that are typed in the session's terminal go to its process."""
    process = session_process(target)
    if _is_suspended(process) or not _is_foreground_job(process.pid):
        raise UserError(
            f"{target.session.label} (pid {process.pid}) is not the foreground job of its "
            "terminal, so a key would reach another program."
        )


def check_takes_signal(target: Target) -> psutil.Process:
    """Return the session's verified process, or raise UserError if it must not get SIGINT."""
    process = session_process(target)
    described = f"{target.session.label} (pid {process.pid})"
    if process.pid == os.getpid():
        raise UserError(f"{described} is treetop itself.")
    if _is_daemon(process):
        raise UserError(f"{described} is a daemon that other sessions share.")
    if _is_suspended(process):
        raise UserError(f"{described} is suspended, and cannot act on a signal. Resume it first.")
    return process


def send_sigint(target: Target) -> None:
    """Send SIGINT to the session's process, which is verified once more, or raise UserError."""
    process = check_takes_signal(target)
    try:
        # psutil too compares the start time before it signals.
        process.send_signal(signal.SIGINT)
    except psutil.NoSuchProcess:
        raise UserError(f"{target.session.label} has already ended.") from None
    except psutil.AccessDenied:
        raise UserError(f"You are not permitted to signal pid {process.pid}.") from None


def has_ended(target: Target) -> bool:
    """Return whether the session's process has gone."""
    return verified_process(target.presence) is None


def _is_daemon(process: psutil.Process) -> bool:
    try:
        return _DAEMON_SUBCOMMAND in process.cmdline()
    except psutil.Error:
        return False


def _is_suspended(process: psutil.Process) -> bool:
    try:
        return process.status() == psutil.STATUS_STOPPED
    except psutil.Error:
        return False


def _is_foreground_job(pid: int) -> bool:
    try:
        return os.getpgid(pid) == _foreground_group(pid)
    except (OSError, ValueError):
        return False


def _foreground_group(pid: int) -> int:
    """psutil does not give this, and `os.tcgetpgrp` answers only for one's own terminal."""
    if sys.platform == "linux":
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        return int(fields[_FOREGROUND_GROUP_FIELD])
    return int(subprocess.run(["ps", "-o", "tpgid=", "-p", str(pid)], capture_output=True).stdout)
