"""Runs a command as if treetop were not in between: same terminal, same signals, same exit."""

import logging
import os
import resource
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

import click

from treetop.api import printable

logger = logging.getLogger(__name__)

_KEYBOARD_SIGNALS = (signal.SIGINT, signal.SIGQUIT)
_FORWARDED_SIGNALS = (
    *_KEYBOARD_SIGNALS,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGUSR1,
    signal.SIGUSR2,
)
_STOP_SIGNALS = (*_KEYBOARD_SIGNALS, signal.SIGTERM, signal.SIGHUP)
# These are the exit statuses that a shell gives.
_CANNOT_RUN = 126
_NOT_FOUND = 127
_SIGNAL_BASE = 128


def run_child(command: Sequence[str], env: Mapping[str, str]) -> int:
    """Run a command, and return its exit status, or minus the signal that ended it."""
    process: subprocess.Popen[bytes] | None = None
    early_signals: list[int] = []

    def forward(number: int, _frame: object) -> None:
        if process is None:
            early_signals.append(number)
        elif not _came_from_keyboard(number):
            process.send_signal(number)

    for number in _FORWARDED_SIGNALS:
        # An ignored signal stays ignored, as under nohup, so that the command inherits that.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, forward)
    process = _start(command, env)
    for early_signal in early_signals:
        process.send_signal(early_signal)
    return process.wait()


def exit_like_child(status: int) -> NoReturn:
    """End treetop in the way that `run_child` says that the command ended."""
    if status >= 0:
        sys.exit(status)
    number = -status
    # The command has left its own core dump, if one was due.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):  # SIGKILL has no handler to reset.
        signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    sys.exit(_SIGNAL_BASE + number)


def was_stopped(status: int) -> bool:
    """Say whether this status from `run_child` means that someone asked the command to stop."""
    # A program that handles the signal usually exits with the status that a shell would give.
    return -status in _STOP_SIGNALS or status - _SIGNAL_BASE in _STOP_SIGNALS


def _start(command: Sequence[str], env: Mapping[str, str]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(command, env=env, close_fds=False)
    except OSError as error:
        logger.info("The command could not be started.", exc_info=True)
        cause = (error.strerror or "").lower()
        click.echo(f"treetop: {printable(command[0])} cannot be run: {cause}.", err=True)
        sys.exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_RUN)


def _came_from_keyboard(number: int) -> bool:
    """The terminal sends such a signal to all its foreground processes, the command included."""
    if number not in _KEYBOARD_SIGNALS:
        return False
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False  # There is no terminal.
