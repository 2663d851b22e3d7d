"""Turns the messages of one Gemini CLI file into calls, tools and a state.

A `user` message is written just before a request, and a `gemini` message as the response ends.
A response with tool calls is written again under the same id as its tools advance, and some
versions repeat the whole history. So only a message that is the latest so far sets the state.
"""

from dataclasses import dataclass

from treetop.api import AgentTracker, Call, State, Tool, Usage, epoch
from treetop.api.usage import gemini_failure, gemini_stop
from treetop_plugins.providers.gemini_cli import notices, records
from treetop_plugins.providers.gemini_cli.records import Message, ToolCall
from treetop_plugins.providers.gemini_cli.tools import tools_of

_SNAPSHOT_TAG = "<state_snapshot>"
# The program adds messages that begin like this to the history, and sends no request for them.
_UNSENT_STARTS = ("<session_context>", _SNAPSHOT_TAG, "I ran the following shell command:")
# A compression puts these words in the model's mouth, after its summary.
_AFTER_SUMMARY = b"Got it. Thanks for the additional context!"
# A message that was cancelled at once can be logged just after the notice of that.
_LATE_MESSAGE_S = 0.25
# A larger message is a tool's result, and decoding it would only cost time.
_MAX_DECODED_BYTES = 200_000


@dataclass(eq=False)
class Spawn:
    """A parent's call of a subagent."""

    label: str
    prompt: str
    at: float
    agent_id: str | None
    """The subagent's id, which is logged only once the whole batch of calls has ended."""
    outcome: State | None
    error: str | None


class Chat:
    """Follows the agent in one file. Only the thread that reads the logs calls it.

    Attributes:
        tracker: The agent's state, calls and tools.
        started: The time in the file's header.
        first_text: A subagent's first message, which contains its task.
        spawns: The agent's calls of subagents, by the id of the tool call.
        unnamed_tool: A stand-in for the tools at work, if the latest response has called some that
            the log does not show yet.
    """

    def __init__(self, tracker: AgentTracker, started: float | None) -> None:
        self.tracker = tracker
        self.id = tracker.agent.id
        self.is_root = tracker.agent.parent is None
        self.started = started
        self.first_text: str | None = None
        self.spawns: dict[str, Spawn] = {}
        self.unnamed_tool: Tool | None = None
        self._model: str | None = None
        self._last_call: Call | None = None
        self._finish_reason: str | None = None
        self._cancelled_at = -1.0
        self._last_input_at: float | None = None
        self._seen_ids: set[str] = set()

    @property
    def at(self) -> float:
        """The time of the latest message, or 0 before the first."""
        return self.tracker.agent.at or 0.0

    def read(self, message: Message) -> None:
        """Take in a message, which may be a repeat. Raise ValueError if it is broken."""
        if message.id is None or message.timestamp is None:
            return
        at = epoch(message.timestamp)
        if self.started is not None and at < self.started:
            return  # An imported session has copied it from its source.

        is_new = message.id not in self._seen_ids
        if message.type == "gemini" and (message.tokens or message.tool_calls):
            self._read_response(message.id, message, at, is_new)
        elif message.type == "user" and is_new:
            self._read_prompt(message, at)
        elif is_new and at >= self.at:
            self._read_other(message, at)
        self._seen_ids.add(message.id)

    def _read_prompt(self, message: Message, at: float) -> None:
        text = ""
        if self.first_text is None or len(message.content) < _MAX_DECODED_BYTES:
            text = message.text()
        if text.startswith(_SNAPSHOT_TAG):
            self._note_compression(at)
        # In a subagent's message, the task can follow the context.
        if self.is_root and text.startswith(_UNSENT_STARTS):
            return
        if self.first_text is None:
            self.first_text = "" if self.is_root else text
        if at < self.at:
            return
        self._last_input_at = at
        self._last_call = None
        self._finish_reason = None
        self.unnamed_tool = None
        self.tracker.close_tools()
        if at - self._cancelled_at > _LATE_MESSAGE_S:
            self.tracker.prompted(at, requested_model=self._model)

    def _read_other(self, message: Message, at: float) -> None:
        if message.type == "error":
            self._read_error(message.text(), at)
        elif message.type == "info":
            self._read_info(message.text(), at)
        elif message.type == "gemini":
            # With no tokens it is no call, but a placeholder left by a compression or a resume.
            if _AFTER_SUMMARY in bytes(message.content):
                self._note_compression(at)
            self.unnamed_tool = None
            self.tracker.drop_in_flight()
            self.tracker.paused(at)

    def _note_compression(self, at: float) -> None:
        self.tracker.compacted(at)
        self.tracker.agent.partial = True  # Its two calls are not logged.

    def _read_error(self, text: str, at: float) -> None:
        """Other errors than the API's, such as that of a slash command, do not end a turn."""
        if (cause := notices.api_error(text)) is not None:
            self.unnamed_tool = None
            self.tracker.request_failed(at, cause)
            self.tracker.failed(at, cause)

    def _read_info(self, text: str, at: float) -> None:
        if text.startswith(notices.CANCELLED):
            self._cancel(at)
        elif notices.is_halt(text):
            self._stop_turn(at)
        elif (reason := notices.finish_reason(text)) is not None:
            self._read_finish_reason(reason, at)

    def _cancel(self, at: float) -> None:
        """The user pressed Esc. A response under way has spent tokens that are never logged."""
        for request in self.tracker.in_flight():
            request.ended = at
            request.stop = "cancelled"
            request.usage = Usage()
            self.tracker.responded(request)
        self._cancelled_at = at
        self._stop_turn(at)

    def _stop_turn(self, at: float) -> None:
        self.unnamed_tool = None
        self.tracker.close_tools(at)
        self.tracker.interrupted(at)

    def _read_finish_reason(self, reason: str, at: float) -> None:
        """The notice can come before its response or after it. An empty response is not logged."""
        if self._last_call is None:
            self._finish_reason = reason
        else:
            _set_finish_reason(self._last_call, reason)
            self.tracker.record(self._last_call)
        if (failure := gemini_failure(reason)) is not None:
            self.unnamed_tool = None
            self.tracker.failed(at, failure)

    def _read_response(self, message_id: str, message: Message, at: float, is_new: bool) -> None:
        calls = message.tool_calls or []
        tools = tools_of(self.id, calls, at)
        for call, tool in zip(calls, tools, strict=True):
            if call.is_spawn:
                self._note_spawn(call, tool, at)
        last_at = max([at, *(tool.ended for tool in tools if tool.ended)])
        is_latest = last_at >= self.at

        if message.tokens is not None:
            usage = message.tokens.usage()
            model_call = Call(id=message_id, requested_model=message.model, ended=at, usage=usage)
            self._report_call(model_call, is_new=is_new, is_latest=is_latest)
        if is_latest:
            self._model = message.model
            self._advance_turn(message, tools, last_at)
        else:
            for tool in tools:
                self.tracker.record(tool)

    def _report_call(self, call: Call, *, is_new: bool, is_latest: bool) -> None:
        if is_new:
            call.started = self._input_before(call.ended or 0)
        if is_new and is_latest:
            _set_finish_reason(call, self._finish_reason)
            self._finish_reason = None
            self._last_call = call
            self.tracker.responded(call)
        else:
            self.tracker.record(call)

    def _input_before(self, at: float) -> float | None:
        if self._last_input_at is not None and self._last_input_at <= at:
            return self._last_input_at
        return None

    def _advance_turn(self, message: Message, tools: list[Tool], at: float) -> None:
        """Set the state from the latest response and its tools."""
        tracker = self.tracker
        tracker.drop_in_flight()
        tracker.working(at)
        self.unnamed_tool = None
        if not tools:
            self._read_answer(message, at)
            return
        calls = message.tool_calls or []
        for call, tool in zip(calls, tools, strict=True):
            tracker.tool_started(tool, call.args)
        if all(tool.ended for tool in tools):
            self._end_batch(calls, at)

    def _end_batch(self, calls: list[ToolCall], at: float) -> None:
        # Before 0.44, tool results have no message of their own.
        self._last_input_at = at
        # A subagent goes on until it calls `complete_task`.
        if any(call.name == "complete_task" and call.failure is None for call in calls):
            self.tracker.exited(at)
        elif self.is_root and all(call.status == "cancelled" for call in calls):
            self._cancel(at)  # The user refused them all, which ends the turn.

    def _read_answer(self, message: Message, at: float) -> None:
        """Set the state from a response that shows no tool calls."""
        call = self._last_call or Call(id=self.id)
        if call.failure:
            self.tracker.failed(at, call.failure)
        elif bytes(message.content) == b'""' and call.stop != "length":
            # Up to 0.61, tool calls are logged only once they have ended. A response that has
            # neither text nor tool calls is not logged at all, so this one has called tools.
            tool_id = f"{self.id}/{message.id}/unnamed"
            self.unnamed_tool = Tool(id=tool_id, agent=self.id, started=at, may_ask=True)
        elif self.is_root:
            self.tracker.turn_ended(at)

    def _note_spawn(self, call: ToolCall, tool: Tool, at: float) -> None:
        try:
            arguments = records.decode_spawn_arguments(call.args)
        except ValueError:
            return  # The model can write arguments of any shape.
        outcome: State | None = None
        if tool.ended is not None:
            outcome = "failed" if tool.failed else "done"
        self.spawns[call.id] = Spawn(
            label=arguments.agent_name or call.name or "",
            prompt=arguments.prompt or arguments.query or "",
            at=at,
            agent_id=call.agent_id,
            outcome=outcome,
            error=call.failure if tool.failed else None,
        )


def _set_finish_reason(call: Call, reason: str | None) -> None:
    call.stop = gemini_stop(reason)
    call.failure = gemini_failure(reason)
