"""The process that runs a command's taps and its receiver, apart from the wrapper.

The command's base URLs lead here, so this process must outlive the wrapper, even if that is killed,
and every descendant of the command. It talks to the wrapper over one connection:

1. The wrapper sends `START`, and gets `Ready`, or the `UserError` that prevents a start.
2. This process sends `Logs` whenever it begins a new log, and the wrapper sends `OtherSpending`.
3. The wrapper sends the command's `Ending`, and gets the `Outcome`.
"""

import logging
import os
import signal
import sys
import time
from contextlib import ExitStack, suppress
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple, NoReturn

import httpx

from treetop.api import Context, UserError
from treetop_plugins.capture.file_limit import raise_file_limit
from treetop_plugins.capture.options import ServerSettings
from treetop_plugins.capture.otlp.wrapped import receiving_spans
from treetop_plugins.capture.recording import open_recording
from treetop_plugins.capture.recording.caller import Ending
from treetop_plugins.capture.recording.unread import unread_notice
from treetop_plugins.capture.run.marks import Mark
from treetop_plugins.capture.run.routes import Routes
from treetop_plugins.capture.serving import serving
from treetop_plugins.capture.tap import websocket
from treetop_plugins.capture.tap.proxy import Proxy
from treetop_plugins.capture.wrapper.options import WrapperOptions
from treetop_plugins.capture.wrapper.session import label_of

logger = logging.getLogger(__name__)

START = "start"
_CHECK_EVERY_S = 0.5


class Ready(NamedTuple):
    """The servers are listening."""

    variables: dict[str, str]
    logs: list[Path]


class Logs(NamedTuple):
    """All the event logs so far."""

    paths: list[Path]


class OtherSpending(NamedTuple):
    """The cost so far of the calls that only spans or other logs show."""

    usd: float


class Outcome(NamedTuple):
    """What the summary needs to know, besides the logs."""

    unread_notices: tuple[str, ...] = ()
    budget_refused: bool = False
    is_still_serving: bool = False


class TapProcess:
    """Owns the servers and the recording. Only the main thread of the forked process calls it."""

    def __init__(
        self,
        context: Context,
        options: WrapperOptions,
        routes: Routes,
        mark: Mark,
        wrapper: Connection,
    ) -> None:
        self._context = context
        self._options = options
        self._routes = routes
        self._mark = mark
        self._wrapper = wrapper
        self._saw_websocket = False

    def run(self, warnings_fd: int) -> NoReturn:
        """Do the process's whole job, and exit. Warnings for the user go to `warnings_fd`."""
        try:
            _detach(warnings_fd)
            self._wrapper.recv()
            self._serve()
        except UserError as error:
            self._tell_wrapper(error)
        except (EOFError, KeyboardInterrupt):
            logger.info("The tap's process was ended early.")
        except Exception as error:
            logger.exception("The tap's process failed.")
            self._tell_wrapper(UserError(f"The tap failed ({type(error).__name__})."))
        finally:
            # The callers on this stack, and the exit handlers, are the wrapper's.
            os._exit(0)

    def _serve(self) -> None:
        raise_file_limit()
        with ExitStack() as stack:
            variables = self._start_servers(stack)
            self._tell_wrapper(Ready(variables, self._logs()))
            ending = self._wait_for_ending()
            if self._mark.has_survivors():
                ending = self._serve_survivors(ending)
            self._recording.recorder.ending = ending
        self._tell_wrapper(Logs(self._logs()))
        self._tell_wrapper(self._outcome())

    def _start_servers(self, stack: ExitStack) -> dict[str, str]:
        """Start the receiver and a tap for each upstream. Return the variables that lead there."""
        context = self._context
        command = self._options.command
        allowed_hosts = context.settings(ServerSettings).allowed_hosts
        self._recording = stack.enter_context(
            open_recording(context, "run-tap", label_of(command), self._options.budget_usd)
        )
        self._spans = stack.enter_context(receiving_spans(context, "run-otlp", command))

        @cache
        def tap_for(upstream: httpx.URL) -> str:
            recorder = self._recording.recorder
            proxy = Proxy(upstream, recorder, self._routes.network_env, self._note_websocket)
            return stack.enter_context(serving(proxy, allowed_hosts=allowed_hosts))

        return self._spans.variables | self._routes.variables(tap_for)

    def _wait_for_ending(self) -> Ending:
        """Wait until the command has ended, or the wrapper has died."""
        known_logs = self._logs()
        while True:
            message = self._next_message()
            if isinstance(message, Ending):
                return message
            if isinstance(message, OtherSpending):
                self._recording.brake.set_spent_elsewhere(message.usd)
            self._mark.refresh()
            if self._logs() != known_logs:
                known_logs = self._logs()
                self._tell_wrapper(Logs(known_logs))

    def _next_message(self) -> object:
        """Wait briefly for a message. A dead wrapper gives an `Ending` that says nothing."""
        try:
            return self._wrapper.recv() if self._wrapper.poll(_CHECK_EVERY_S) else None
        except (EOFError, OSError):
            return Ending()

    def _serve_survivors(self, ending: Ending) -> Ending:
        """Let the wrapper go, and wait for the last descendant. Return how the work ended."""
        # A helper that is about to follow its parent can exit, and the logs are written meanwhile.
        time.sleep(_CHECK_EVERY_S)
        if not self._mark.has_survivors():
            return ending
        self._tell_wrapper(self._outcome()._replace(is_still_serving=True))
        self._wrapper.close()
        while self._mark.has_survivors():
            time.sleep(_CHECK_EVERY_S)
        # The command's exit status says nothing about the work that went on without it.
        return Ending("done", at=time.time()) if ending.state == "done" else Ending()

    def _logs(self) -> list[Path]:
        return [*self._recording.journal.paths, *self._spans.logs]

    def _note_websocket(self) -> None:
        """A server's thread calls this."""
        self._saw_websocket = True

    def _outcome(self) -> Outcome:
        notices = []
        if names := self._recording.recorder.unread.names:
            notices.append(unread_notice(*names))
        if self._saw_websocket:
            notices.append(websocket.UNREAD_NOTICE)
        return Outcome(tuple(notices), self._recording.brake.has_refused)

    def _tell_wrapper(self, message: object) -> None:
        with suppress(OSError):  # The wrapper has gone.
            self._wrapper.send(message)


def _detach(warnings_fd: int) -> None:
    """Leave the caller's session, and let go of its terminal, its pipes and its other files."""
    os.setsid()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    null = os.open(os.devnull, os.O_RDWR)
    for fd in map(int, os.listdir("/dev/fd")):
        # Python's own descriptors are not inheritable. The listing's own is closed by now.
        with suppress(OSError):
            if os.get_inheritable(fd):
                os.dup2(null, fd)
    sys.stderr = os.fdopen(warnings_fd, "w", buffering=1, errors="backslashreplace")
