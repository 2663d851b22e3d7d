"""Sees a command's model calls through the shims that its Python and Node programs load."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import treetop_capture
from treetop.api import Context, UserError
from treetop_plugins.capture import node_shim
from treetop_plugins.capture.command.unseen import OPENCODE_SKIPPED_HINT, no_calls_hint
from treetop_plugins.capture.faults import say
from treetop_plugins.capture.node_shim.opencode import plugin_could_delay
from treetop_plugins.capture.recording.caller import Ending
from treetop_plugins.capture.recording.opening import Recording, open_recording
from treetop_plugins.capture.recording.unread import unread_notice
from treetop_plugins.capture.shim_server import ShimServer, tell_outer_capture
from treetop_plugins.capture.wrapper.console import Console
from treetop_plugins.capture.wrapper.options import WrapperOptions
from treetop_plugins.capture.wrapper.session import label_of
from treetop_plugins.capture.wrapper.watcher import Watcher

logger = logging.getLogger(__name__)


class ShimWatcher(Watcher):
    """Owns the recording, the shims' socket and, with `otlp`, the receiver of spans.

    They run in threads of this process. If they cannot be set up, the command runs without them,
    unless there is a budget to enforce.
    """

    def __init__(
        self, context: Context, options: WrapperOptions, console: Console, *, otlp: bool
    ) -> None:
        self._context = context
        self._options = options
        self._console = console
        self._wants_spans = otlp
        self._resources = ExitStack()
        self._recording: Recording | None = None
        self._complaints: Sequence[str] = ()
        self._skips_opencode = False
        # These lists grow when their logs rotate.
        self._call_logs: Sequence[Path] = ()
        self._span_logs: Sequence[Path] = ()

    def start(self, env: Mapping[str, str]) -> Mapping[str, str]:
        variables: dict[str, str] = {}
        try:
            variables |= self._start_shims(env)
            if self._wants_spans:
                variables |= self._start_receiver()
        except (OSError, UserError) as error:
            logger.warning("The capture could not be set up.", exc_info=True)
            self._resources.close()
            self._recording = None
            failure = f"calls cannot be copied: {str(error).rstrip('.')}."
            if self._options.budget_usd is not None:
                raise UserError(f"{failure} The command is not run without its budget.") from error
            say(f"{failure} The command runs all the same.")
            return {}
        return variables

    def logs(self) -> Sequence[Path]:
        return [*self._call_logs, *self._span_logs]

    def count_other_spending(self, usd: float) -> None:
        if self._recording is not None:
            self._recording.brake.set_spent_elsewhere(usd)

    def finish(self, ending: Ending) -> None:
        if self._recording is not None:
            self._recording.recorder.ending = ending
        self._resources.close()

    def budget_refused(self) -> bool:
        return self._recording is not None and self._recording.brake.has_refused

    def hints(self, *, saw_calls: bool) -> Sequence[str]:
        if self._recording is None:
            return []
        hints = list(self._complaints)
        if unread := self._recording.recorder.unread.names:
            hints.append(unread_notice(*unread))
        if not hints and not saw_calls:
            hints.append(self._no_calls_hint())
        return hints

    def _no_calls_hint(self) -> str:
        command = self._options.command
        if self._skips_opencode and any(Path(word).name == "opencode" for word in command):
            return OPENCODE_SKIPPED_HINT
        return no_calls_hint(command, self._context.env.get("PATH"))

    def _start_shims(self, env: Mapping[str, str]) -> dict[str, str]:
        label = label_of(self._options.command)
        budget_usd = self._options.budget_usd
        self._recording = self._resources.enter_context(
            open_recording(self._context, "capture", label, budget_usd, warn=self._console.warn)
        )
        self._call_logs = self._recording.journal.paths
        # A library that is not copied escapes the budget, which the user should hear at once.
        on_complaint = None if budget_usd is None else self._console.warn
        server = self._resources.enter_context(ShimServer(self._recording.recorder, on_complaint))
        self._complaints = server.complaints
        tell_outer_capture(env)
        return server.environment() | treetop_capture.environment(env) | self._node_variables(env)

    def _node_variables(self, env: Mapping[str, str]) -> dict[str, str]:
        options = self._options
        # A user who asks for something to be done about the calls would rather wait than miss them.
        needs_calls = options.budget_usd is not None or options.fail_on or options.notify
        self._skips_opencode = not needs_calls and plugin_could_delay(env)
        return node_shim.environment(env, options.command, for_opencode=not self._skips_opencode)

    def _start_receiver(self) -> dict[str, str]:
        # The receiver's libraries are slow to import, and few commands need it.
        from treetop_plugins.capture.otlp.wrapped import receiving_spans

        receiver = self._resources.enter_context(
            receiving_spans(self._context, "capture-otlp", self._options.command)
        )
        self._span_logs = receiver.logs
        return receiver.variables
