"""Follows one Qwen Code agent, from its own lines and from the session's events about it.

Only the events count tokens, and only the agent's own lines show its turns. For a subagent these
are two files, which are read in any order, so times decide whether a call is in flight.
"""

import re

from treetop.api import AgentTracker, Call
from treetop.api.usage import is_unique_id
from treetop_plugins.providers.qwen_code.records import Line, Telemetry
from treetop_plugins.providers.qwen_code.tools import Tools

# The program logs an error for each attempt, and makes this many unless the request was refused.
_MAX_ATTEMPTS = 7
_REFUSED = re.compile(r"4(?!08|29)\d\d")
_MODELS_WITH_LARGER_CAP = re.compile(r"qwen3\.\d|coder-model$")


class Transcript:
    """Owns one agent's calls, tools and state. Only the thread that reads the logs calls it.

    Attributes:
        tracker: The agent's state, calls and tools.
        tools: Its tools.
        last_call: Its latest call or failed attempt, apart from compressions.
        has_answered: Whether its last line is a response that calls no tool.
        has_lines: Whether any line of its own has been read.
    """

    def __init__(self, tracker: AgentTracker) -> None:
        self.tracker = tracker
        self.tools = Tools(tracker)
        self.last_call: Call | None = None
        self.has_answered = False
        self.has_lines = False
        self._is_root = tracker.agent.parent is None
        self._requested_model: str | None = None
        self._calls_without_model: list[Call] = []
        self._asked_at: float | None = None
        self._failed_attempts = 0

    def read_message(self, line: Line, at: float) -> None:
        """Take in a `user`, `assistant` or `tool_result` line of the agent's own."""
        self.has_lines = True
        self.has_answered = False
        self._note_start(at)
        if line.type == "assistant":
            self._read_response(line, at)
            return
        for part in line.parts:
            if part.function_response is not None:
                self.tools.answer(part.function_response, at)
        if line.type == "user" and line.subtype != "mid_turn_user_message":
            self.tracker.close_tools()  # Any that are open were left by a kill.
            self._failed_attempts = 0
        self._asked_at = at
        self._expect_response()

    def read_call(self, event: Telemetry, line_id: str, at: float) -> None:
        """Take in an `api_response` or `api_error` event about the agent."""
        call = _call_of(event, line_id, at)
        self._note_start(call.started or at)
        if event.is_compression:
            call.context_tokens = 0
            self.tracker.record(call)
            self.tracker.seen(at)
            return

        self.last_call = call
        if self._is_root:
            self._calls_without_model = [call]  # The next line names it, and it can change.
        elif self._requested_model is None:
            self._calls_without_model.append(call)
        else:
            _set_requested_model(call, self._requested_model)

        if self._asked_at is not None and self._asked_at < at:
            self.tracker.responded(call)
            self._expect_response()
        else:
            self.tracker.record(call)
            self.tracker.seen(at)
        if self._is_root:
            self._fail_if_given_up(call)

    def set_requested_model(self, model: str | None) -> None:
        """Name the model that was asked for, which the events lack."""
        if model is None or (model == self._requested_model and not self._calls_without_model):
            return
        self._requested_model = model
        for call in self._calls_without_model:
            _set_requested_model(call, model)
            self.tracker.record(call)
        self._calls_without_model = []
        if not self._is_root:
            self._expect_response()

    def _note_start(self, at: float) -> None:
        agent = self.tracker.agent
        agent.started = min(at, agent.started or at)

    def _expect_response(self) -> None:
        """Put a call in flight for the input that has no `assistant` line yet."""
        if self._asked_at is None:
            return
        started = self._asked_at
        last = self.last_call
        if last is not None and last.ended is not None and last.ended > started:
            if last.stop == "error":
                self.tracker.working(last.ended)  # When it tries again is not logged.
                return
            started = last.ended  # That response was cut off, and the program asks again.
        model = self._requested_model
        self.tracker.prompted(started, requested_model=model, default_cap=_default_cap(model))

    def _fail_if_given_up(self, call: Call) -> None:
        if call.stop != "error":
            self._failed_attempts = 0
            return
        self._failed_attempts += 1
        if self._failed_attempts >= _MAX_ATTEMPTS or _REFUSED.fullmatch(call.error or ""):
            self.tracker.failed(call.ended, call.error)

    def _read_response(self, line: Line, at: float) -> None:
        self._asked_at = None
        self.tracker.drop_in_flight()
        self.tracker.working(at)
        self.set_requested_model(line.model)
        if line.context_window_size:
            self.tracker.agent.context_window = line.context_window_size

        calls = [part.function_call for part in line.parts if part.function_call]
        for call in calls:
            self.tools.start(call, line.uuid, at)
        self.has_answered = not calls
        # A subagent's tool calls follow on lines of their own, so only its sidecar ends it.
        if calls or not self._is_root:
            return
        if self._has_filled_cap():
            self._asked_at = at
            self._expect_response()
        else:
            self.tracker.turn_ended(at)

    def _has_filled_cap(self) -> bool:
        """After such a response, the program asks for the rest without a line to say so."""
        call = self.last_call
        if call is None or call.usage is None or call.default_cap is None:
            return False
        return call.usage.output == call.default_cap


def _call_of(event: Telemetry, line_id: str, at: float) -> Call:
    call = Call(id=line_id, ended=at)
    if event.duration_ms is not None:
        call.started = at - event.duration_ms / 1000
        if event.ttft_ms is not None:
            call.first_token = call.started + event.ttft_ms / 1000
    if event.name == "qwen-code.api_error":
        call.requested_model = event.model
        call.stop = "error"
        call.error = str(event.status_code or event.error_type or "error")
        return call
    call.model = event.model
    call.usage = event.usage()
    call.default_cap = _default_cap(event.model)
    if event.response_id and is_unique_id(event.response_id):
        call.id = event.response_id
    return call


def _set_requested_model(call: Call, model: str) -> None:
    call.requested_model = model
    call.default_cap = _default_cap(model) or call.default_cap


def _default_cap(model: str | None) -> int | None:
    """Return the `max_tokens` that the program sends for one of Qwen's own models."""
    name = (model or "").rpartition("/")[2].lower()
    if _MODELS_WITH_LARGER_CAP.match(name):
        return 64_000
    return 32_768 if name.startswith("qwen") else None
