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

from treetop_plugins.capture.faults import say
from treetop_plugins.capture.wrapper.waker import waking_with

logger = logging.getLogger(__name__)

_KEYBOARD_SIGNALS = (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP)
_FORWARDED_SIGNALS = (
    *_KEYBOARD_SIGNALS,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGUSR1,
    signal.SIGUSR2,
)
_CANCELLING_SIGNALS = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP)
# These are the exit statuses that a shell gives.
_CANNOT_RUN = 126
_NOT_FOUND = 127
_SIGNAL_BASE = 128


class CannotStartError(Exception):
    """The command could not be started, and the user has been told why."""

    def __init__(self, status: int) -> None:
        self.status = status


class Child:
    """Owns the command's process and treetop's signal handlers. Only the main thread calls it.

    The command stays in treetop's process group, so the shell treats the two as one job. The shell
    sees only treetop, which therefore stops when the command stops, and at no other time.
    """

    def __init__(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        """Start the command, or raise `CannotStartError`."""
        self._process: subprocess.Popen[bytes] | None = None
        self._early_signals: list[int] = []
        for number in _FORWARDED_SIGNALS:
            # An ignored signal stays ignored, as under nohup, so that the command inherits that.
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._forward)
        # While this signal is ignored, the kernel throws a child's exit status away.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self._process = _start(command, env)
        self.pid = self._process.pid
        for early_signal in self._early_signals:
            os.kill(self.pid, early_signal)

    def wait(self) -> int:
        """Wait for the command, and return its exit status, or minus the signal that ended it."""
        assert self._process is not None
        _, status = os.waitpid(self.pid, os.WUNTRACED)
        while os.WIFSTOPPED(status):
            self._stop_with_command(os.WSTOPSIG(status))
            status = self._continue_command()
        self._process.returncode = os.waitstatus_to_exitcode(status)
        return self._process.returncode

    def _stop_with_command(self, number: int) -> None:
        """Stop treetop by the signal that stopped the command, and return once it is continued."""
        with waking_with(self.pid):
            if number == signal.SIGSTOP:
                signal.raise_signal(number)
            else:
                handler = signal.signal(number, signal.SIG_DFL)
                signal.raise_signal(number)
                signal.signal(number, handler)

    def _continue_command(self) -> int:
        """Continue the command, unless the shell has done so, and wait for its next status."""
        pid, status = os.waitpid(self.pid, os.WNOHANG | os.WUNTRACED | os.WCONTINUED)
        if pid == 0:
            os.kill(self.pid, signal.SIGCONT)
        elif not os.WIFCONTINUED(status):
            return status
        _, status = os.waitpid(self.pid, os.WUNTRACED)
        return status

    def _forward(self, number: int, _frame: object) -> None:
        if self._process is None:
            self._early_signals.append(number)
        elif self._process.returncode is None and not _came_from_keyboard(number):
            with suppress(ProcessLookupError, PermissionError):
                os.kill(self._process.pid, number)


def exit_like_child(status: int) -> NoReturn:
    """End treetop in the way that `Child.wait` says that the command ended."""
    if status >= 0:
        sys.exit(status)
    number = -status
    # The command has left its own core dump, if one was due.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):  # SIGKILL has no handler to reset.
        signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    sys.exit(_SIGNAL_BASE + number)


def was_cancelled(status: int) -> bool:
    """Say whether this status from `Child.wait` means that someone asked the command to end."""
    # A program that handles the signal usually exits with the status that a shell would give.
    return -status in _CANCELLING_SIGNALS or status - _SIGNAL_BASE in _CANCELLING_SIGNALS


def _start(command: Sequence[str], env: Mapping[str, str]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(command, env=env, close_fds=False)
    except OSError as error:
        logger.info("The command could not be started.", exc_info=True)
        cause = (error.strerror or "").lower()
        say(f"{command[0]} cannot be run: {cause}.")
        status = _NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_RUN
        raise CannotStartError(status) from error


def _came_from_keyboard(number: int) -> bool:
    """The terminal sends such a signal to all its foreground processes, the command included."""
    if number not in _KEYBOARD_SIGNALS:
        return False
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False  # There is no terminal.
