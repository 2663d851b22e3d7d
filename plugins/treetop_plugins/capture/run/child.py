"""Runs a command as if treetop were not in between: same terminal, same signals, same exit."""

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

_FROM_THE_TERMINAL = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (*_FROM_THE_TERMINAL, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
CANNOT_RUN, NOT_FOUND = 126, 127


def run_child(command: Sequence[str], env: Mapping[str, str]) -> int:
    """Its exit status, or minus the signal that ended it."""
    process: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, _frame: object) -> None:
        if process is None:
            early.append(number)
        elif (
            number not in _FROM_THE_TERMINAL or not _in_foreground()
        ):  # else the command has it already
            process.send_signal(number)

    for number in _PASSED_ON:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup, which the command inherits
            signal.signal(number, pass_on)
    try:
        process = subprocess.Popen(command, env=env, close_fds=False)
    except OSError as error:
        click.echo(
            f"treetop: {printable(command[0])} cannot be run: {(error.strerror or '').lower()}.",
            err=True,
        )
        sys.exit(NOT_FOUND if isinstance(error, FileNotFoundError) else CANNOT_RUN)
    for received in early:
        process.send_signal(received)
    return process.wait()


def exit_as(status: int) -> NoReturn:
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the command has left its own core
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(status if status >= 0 else 128 - status)


def _in_foreground() -> bool:
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
