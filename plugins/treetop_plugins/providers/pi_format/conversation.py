"""Turns one agent's entries into calls, tools and a state.

A response is written as it ends, before its tools run. Nothing marks a request, so one is taken to
be in flight after a user's message or a tool's result.
"""

import re

from treetop.api import AgentTracker, Call, Stop, Tool, Usage, digest
from treetop_plugins.providers.pi_format.records import Block, Entry, Message, Tokens
from treetop_plugins.providers.shell import sleeps

_STOPS: dict[str | None, Stop] = {
    "toolUse": "tool",
    "length": "length",
    "error": "error",
    "aborted": "cancelled",
}
_HTTP_STATUS = re.compile(r"(?:[A-Za-z ]{0,30}\(?)([45]\d\d)\b")
# After these errors the program tries again, if need be with a compacted context.
_PASSING_ERROR = re.compile(
    r"\b(?:408|429|5\d\d)\b|overloaded|rate.?limit|connection|network|socket|fetch failed"
    r"|terminated|timed? ?out|too long|context.(?:length|window)",
    re.IGNORECASE,
)
_DEFAULT_RETRIES = 3


class Conversation:
    """Follows one agent. Only the thread of its reader or poller calls it.

    Each program extends `start_tool` and `end_tool` with what it knows of its own tools.

    Attributes:
        tracker: The agent's state, calls and tools.
        model: The model that the agent asks for at present.
        has_unlogged_calls: Whether it has made a call whose tokens no entry shows.
        last_error: Why its latest response since a user's message was a failure, if it was.
    """

    def __init__(self, agent_id: str, parent: str | None = None) -> None:
        self.id = agent_id
        self.tracker = AgentTracker(agent_id, parent)
        self.model: str | None = None
        self.has_unlogged_calls = False
        self.last_error: str | None = None
        self._effort: str | None = None
        self._failures_in_a_row = 0
        self._unnamed_calls = 0
        self._tool_ids: dict[str | None, str] = {}

    def read_settings(self, entry: Entry) -> None:
        """Take only the model and the effort from an entry, which may be a fork's copy."""
        if entry.type == "model_change":
            self.model = entry.model_id or entry.model
        elif entry.type == "thinking_level_change":
            self._effort = entry.thinking_level

    def read_entry(self, entry: Entry, at: float) -> None:
        """Take in an entry that was written at `at`. Raise ValueError if it is broken."""
        self.read_settings(entry)
        if entry.type == "message" and entry.message is not None:
            self.read_message(entry.message, at)
        elif entry.type == "usage":
            self.record_side_call(entry.usage, entry.model, at)
        elif entry.type in ("compaction", "branch_summary"):
            self.record_side_call(entry.usage, self.model, at)
            if entry.usage is None:
                self.has_unlogged_calls = True
        if entry.type in ("compaction", "reset"):
            self.tracker.compacted(at)

    def read_message(self, message: Message, at: float | None) -> None:
        """Take in a message that was complete at `at`."""
        if message.role == "assistant":
            self._read_response(message, at)
        elif message.role == "toolResult":
            self.end_tool(message, at)
            self.tracker.prompted(at, requested_model=self.model)
        elif message.role == "user":
            self._failures_in_a_row = 0
            self.last_error = None
            self.abandon_tools()
            self.tracker.prompted(at, requested_model=self.model)

    def start_tool(self, tool: Tool, block: Block) -> None:
        """Open the tool that a block of a response calls."""
        self.tracker.tool_started(tool, block.arguments)

    def end_tool(self, result: Message, at: float | None) -> Tool | None:
        """Close the tool that a result answers, and return it if it was open."""
        tool_id = self._tool_ids.pop(result.tool_call_id, "")
        tool = self.tracker.tool_ended(tool_id, at, result.is_error, result.content)
        if tool is not None and at is not None and result.duration_ms is not None:
            # Tools can wait for one another, so the time since the response may be longer.
            tool.running_since = max(at - result.duration_ms / 1000, tool.started or 0)
        return tool

    def abandon_tools(self) -> None:
        """No open tool will get a result, as after the program was killed."""
        self._tool_ids.clear()
        self.tracker.close_tools()

    def record_side_call(self, tokens: Tokens | None, model: str | None, at: float | None) -> None:
        """Count tokens that were spent outside the conversation, as on a summary."""
        if tokens is None or (usage := tokens.usage()) is None:
            return
        call = Call(
            id=self._make_call_id(at),
            requested_model=model,
            ended=at,
            stop="end",
            usage=usage,
            cost_usd=tokens.dollars(),
            context_tokens=0,
        )
        self.tracker.record(call)
        self.tracker.seen(at)

    def _make_call_id(self, at: float | None) -> str:
        self._unnamed_calls += 1
        return f"{self.id}@{at}#{self._unnamed_calls}"

    def _read_response(self, message: Message, at: float | None) -> None:
        blocks = message.tool_calls()
        call = self._call_of(message, at)
        self.model = message.model or self.model
        self.abandon_tools()
        self.tracker.seen(call.started)
        self.tracker.responded(call)
        self._failures_in_a_row = self._failures_in_a_row + 1 if call.stop == "error" else 0
        self.last_error = call.error

        if call.stop == "error":
            self._read_failure(message, call)
        elif call.stop == "cancelled":
            self.tracker.interrupted(at)
        elif blocks:
            self.tracker.working(at)
            self._start_tools(blocks, call)
        elif call.stop == "length" and not self.tracker.interactive:
            # A subagent that is cut off ends there, although its parent is told of a success.
            self.last_error = "max_output_tokens"
            self.tracker.failed(at, self.last_error)
        else:
            self.tracker.turn_ended(at)

    def _call_of(self, message: Message, at: float | None) -> Call:
        tokens = message.usage or Tokens()
        call = Call(
            id=message.unique_response_id or self._make_call_id(at),
            requested_model=message.model,
            effort=message.thinking_level or self._effort,
            ended=at,
            stop=_STOPS.get(message.stop_reason, "end"),
            usage=tokens.usage(),
        )
        if message.time is not None and at is not None and message.time < at:
            call.started = message.time
        if call.stop == "error":
            status = _HTTP_STATUS.match(message.error_message or "")
            call.error = status[1] if status else "error"
        if call.usage is not None:
            # The model that answered is logged only if it is another than the one asked for.
            call.model = message.response_model or message.model
            call.cost_usd = tokens.dollars()
        elif call.stop not in ("error", "cancelled"):
            call.usage = Usage()  # The server answered, and gave no counts.
        return call

    def _read_failure(self, message: Message, call: Call) -> None:
        is_passing = _PASSING_ERROR.search(message.error_message or "") is not None
        if is_passing and self._failures_in_a_row <= _DEFAULT_RETRIES:
            self.tracker.working(call.ended)
        else:
            self.tracker.failed(call.ended, call.error)

    def _start_tools(self, blocks: list[Block], call: Call) -> None:
        for position, block in enumerate(blocks):
            arguments = bytes(block.arguments)
            tool = Tool(
                # Some vendors number the tools of each response from the start.
                id=f"{call.id}::{block.id or position}",
                name=block.name,
                started=call.ended,
                digest=digest(arguments),
                polls=True if sleeps(arguments) else None,
            )
            self._tool_ids[block.id] = tool.id
            self.start_tool(tool, block)
