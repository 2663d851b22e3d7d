"""Runs treetop's recorder in a child process, for a program that calls `start`.

The child prints one line of JSON with the variables that lead to its socket. It records until it
reads a line or the end of its standard input, so it also ends when the program is killed.
"""

from __future__ import annotations

import atexit
import json
import os
import socket
import subprocess
import sys
import threading
import warnings
from contextlib import suppress

from . import _hooks, _link, environment

_STOP_PATIENCE_S = 10.0
_lock = threading.Lock()


class Capture:
    """Owns the recorder's process, if it started one, and the variables that it set.

    Any thread of the process that made it may call `stop`.
    """

    def __init__(self, recorder: subprocess.Popen[bytes] | None = None) -> None:
        self._recorder = recorder
        self._pid = os.getpid()
        self._earlier_variables: dict[str, str | None] = {}

    def __enter__(self) -> Capture:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Stops recording, and waits until the event log is whole. Calls in flight go on."""
        # A forked child shares the recorder, but does not own it.
        if os.getpid() != self._pid:
            return
        with _lock:
            if self._recorder is None:
                return
            _hooks.destination = None
            self._restore_variables()
            _link.drain()
            _end(self._recorder)
            self._recorder = None

    def _set_variables(self, variables: dict[str, str]) -> None:
        self._earlier_variables = {name: os.environ.get(name) for name in variables}
        os.environ.update(variables)

    def _restore_variables(self) -> None:
        for name, value in self._earlier_variables.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def start_capture(label: str | None, budget_usd: float | None) -> Capture:
    """Does the work of `treetop_capture.start`."""
    if budget_usd is not None and not budget_usd > 0:
        raise ValueError(f"budget_usd must be more than 0, not {budget_usd!r}.")
    with _lock:
        if _is_recording():
            if budget_usd is not None:
                message = "Calls are being recorded already, so this budget is not applied."
                warnings.warn(message, stacklevel=3)
            return Capture()
        recorder, variables = _start_recorder(label or "python", budget_usd)
        capture = Capture(recorder)
        capture._set_variables(variables | environment(os.environ))
        _hooks.install(variables)
        atexit.register(capture.stop)
        return capture


def _is_recording() -> bool:
    """A program can outlive the treetop that it was started under, so the socket is tried."""
    if _hooks.destination is None:
        return False
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(_hooks.destination.socket_path)
        except (FileNotFoundError, ConnectionRefusedError):
            return False
        except BlockingIOError:
            return True
    return True


def _start_recorder(
    label: str, budget_usd: float | None
) -> tuple[subprocess.Popen[bytes], dict[str, str]]:
    # With `-P`, no file in the program's folder can hide one of treetop's modules.
    command = [sys.executable, "-P", "-m", "treetop", "capture-host", f"--label={label}"]
    if budget_usd is not None:
        command.append(f"--budget={budget_usd}")
    # In a session of its own, the recorder survives Ctrl-C and a notebook's interrupt.
    recorder = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    )
    assert recorder.stdout is not None
    with recorder.stdout:
        line = recorder.stdout.readline()
    try:
        return recorder, json.loads(line)
    except ValueError:
        _end(recorder)
        raise RuntimeError(
            f"treetop's recorder did not start, and its standard error says why. "
            f"It needs treetop-tui to be installed for {sys.executable}."
        ) from None


def _end(recorder: subprocess.Popen[bytes]) -> None:
    assert recorder.stdin is not None
    # Closing the pipe would not do, since a forked child may hold it open.
    with suppress(OSError), recorder.stdin:
        recorder.stdin.write(b"\n")
    try:
        recorder.wait(_STOP_PATIENCE_S)
    except subprocess.TimeoutExpired:
        recorder.kill()
        recorder.wait()
