"""The wrapper's side of `treetop run`: it starts the tap's process, and hears from it."""

import multiprocessing
import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from treetop.api import Context, UserError
from treetop_plugins.capture.faults import say
from treetop_plugins.capture.recording.caller import Ending
from treetop_plugins.capture.run.marks import new_mark
from treetop_plugins.capture.run.routes import claude_code_notice, plan_routes
from treetop_plugins.capture.run.tap_process import (
    START,
    Logs,
    OtherSpending,
    Outcome,
    Ready,
    TapProcess,
)
from treetop_plugins.capture.wrapper.console import Console
from treetop_plugins.capture.wrapper.options import WrapperOptions
from treetop_plugins.capture.wrapper.watcher import Watcher

_NO_CALLS = "no model call came by."
_USUAL_CAUSE = "The command may not read OPENAI_BASE_URL and the like; try `treetop capture`."
_STILL_SERVING = (
    "the command left processes running. The tap serves them until they exit, and `treetop` "
    "shows their calls."
)
_TAP_DIED = "the tap's process ended before the command, so later calls could not get through."


class TapWatcher(Watcher):
    """Owns the connection to the tap's process, and what that process has reported.

    It forks that process at once, so make it before any thread is started. A thread of its own
    prints the process's warnings. The wrapper never calls two of its methods at the same time.
    """

    def __init__(self, context: Context, options: WrapperOptions, console: Console) -> None:
        self._context = context
        self._routes = plan_routes(context, options.command)
        self._mark = new_mark()
        self._console = console
        self._logs: list[Path] = []
        self._outcome = Outcome()
        self._other_usd = 0.0
        self._has_tap_died = False
        self._warnings_fd = self._fork_tap_process(options)
        self._warnings_thread = threading.Thread(
            target=self._print_warnings, name="tap warnings", daemon=True
        )

    def start(self, env: Mapping[str, str]) -> Mapping[str, str]:
        self._warnings_thread.start()
        try:
            self._connection.send(START)
            answer: Ready | UserError = self._connection.recv()
        except (EOFError, OSError):
            raise UserError("The tap's process could not be started.") from None
        if isinstance(answer, UserError):
            raise answer
        self._logs = answer.logs
        self._mark.put_on_wrapper()
        for notice in self._routes.notices:
            say(notice)
        return answer.variables

    def logs(self) -> Sequence[Path]:
        with suppress(EOFError, OSError):  # `finish` finds out that the process has gone.
            while self._connection.poll():
                self._take(self._connection.recv())
        return self._logs

    def count_other_spending(self, usd: float) -> None:
        if usd != self._other_usd:
            self._other_usd = usd
            with suppress(OSError):
                self._connection.send(OtherSpending(usd))

    def finish(self, ending: Ending) -> None:
        self._mark.take_off_wrapper()
        try:
            self._connection.send(ending)
            message = None
            while not isinstance(message, Outcome):
                message = self._connection.recv()
                self._take(message)
        except (EOFError, OSError):
            self._has_tap_died = True
        if not self._outcome.is_still_serving:
            self._warnings_thread.join()
        self._console.release()

    def budget_refused(self) -> bool:
        return self._outcome.budget_refused

    def hints(self, *, saw_calls: bool) -> Sequence[str]:
        hints = list(self._outcome.unread_notices)
        if self._has_tap_died:
            hints.append(_TAP_DIED)
        if self._outcome.is_still_serving:
            hints.append(_STILL_SERVING)
        if not saw_calls and not hints:
            hints.append(f"{_NO_CALLS} {claude_code_notice(self._context) or _USUAL_CAUSE}")
        return hints

    def _fork_tap_process(self, options: WrapperOptions) -> int:
        """Start the tap's process, and return the descriptor on which its warnings arrive."""
        self._connection, their_connection = multiprocessing.Pipe()
        warnings_fd, their_warnings_fd = os.pipe()
        if os.fork() == 0:
            self._connection.close()
            os.close(warnings_fd)
            process = TapProcess(self._context, options, self._routes, self._mark, their_connection)
            process.run(their_warnings_fd)
        their_connection.close()
        os.close(their_warnings_fd)
        return warnings_fd

    def _take(self, message: object) -> None:
        """Keep what a message of the tap's process says."""
        if isinstance(message, Logs):
            self._logs = message.paths
        elif isinstance(message, Outcome):
            self._outcome = message
        elif isinstance(message, UserError):
            self._console.warn(str(message))

    def _print_warnings(self) -> None:
        with os.fdopen(self._warnings_fd, errors="replace") as lines:
            for line in lines:
                self._console.warn(line.rstrip("\n").removeprefix("treetop: "))
