"""Turns the messages of one Gemini CLI file into calls, tools and a state.

A `user` message is written just before a request, and a `gemini` message as the response ends.
A response with tool calls is written again under the same id as its tools advance, and some
versions repeat the whole history. So only a message that is the latest so far sets the state.
"""

from dataclasses import dataclass

from treetop.api import AgentTracker, Call, State, Tool, digest, epoch
from treetop_plugins.providers.gemini_cli import records
from treetop_plugins.providers.gemini_cli.records import Message, ToolCall

_FINISHED_STATUSES = ("success", "error", "cancelled")
_CONTEXT_TAGS = ("<session_context>", "<state_snapshot>")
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


class Chat:
    """Follows the agent in one file. Only the thread that reads the logs calls it.

    Attributes:
        tracker: The agent's state, calls and tools.
        started: The time in the file's header.
        first_text: A subagent's first message, which contains its task.
        spawns: The agent's calls of subagents, by the id of the tool call.
    """

    def __init__(self, tracker: AgentTracker, started: float | None) -> None:
        self.tracker = tracker
        self.id = tracker.agent.id
        self.is_root = tracker.agent.parent is None
        self.started = started
        self.first_text: str | None = None
        self.spawns: dict[str, Spawn] = {}
        self._model: str | None = None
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
        # Context starts no call for a root. In a subagent's message, the task can follow it.
        if self.is_root and text.startswith(_CONTEXT_TAGS):
            return
        if self.first_text is None:
            self.first_text = "" if self.is_root else text
        if at >= self.at:
            self._last_input_at = at
            self.tracker.close_tools()
            self.tracker.prompted(at, requested_model=self._model)

    def _read_other(self, message: Message, at: float) -> None:
        if message.type == "error":
            self.tracker.interrupted(at)
        elif message.type == "gemini":
            # With no tokens it is no call, but a placeholder left by a compression or a resume.
            self.tracker.drop_in_flight()
            self.tracker.paused(at)

    def _read_response(self, message_id: str, message: Message, at: float, is_new: bool) -> None:
        tracker = self.tracker
        tools = [self._read_tool_call(call, at) for call in message.tool_calls or ()]
        last_at = max([at, *(tool.ended for tool in tools if tool.ended)])
        is_latest = last_at >= self.at

        if message.tokens is not None:
            usage = message.tokens.usage()
            call = Call(id=message_id, requested_model=message.model, ended=at, usage=usage)
            if is_new:
                call.started = self._input_before(at)
            if is_new and is_latest:
                tracker.responded(call)
            else:
                tracker.record(call)

        if is_latest:
            self._model = message.model
            self._advance_turn(tools, last_at)
        else:
            for tool in tools:
                tracker.record(tool)

    def _input_before(self, at: float) -> float | None:
        if self._last_input_at is not None and self._last_input_at <= at:
            return self._last_input_at
        return None

    def _advance_turn(self, tools: list[Tool], at: float) -> None:
        """Set the state from the tools of the latest response."""
        tracker = self.tracker
        tracker.drop_in_flight()
        tracker.working(at)
        for tool in tools:
            tracker.tool_started(tool)

        # A subagent goes on until it calls `complete_task`.
        if any(tool.name == "complete_task" and tool.ended and not tool.failed for tool in tools):
            tracker.exited(at)
        elif self.is_root and not tools:
            tracker.turn_ended(at)
        # Before 0.44, tool results have no message of their own.
        if tools and all(tool.ended for tool in tools):
            self._last_input_at = at

    def _read_tool_call(self, call: ToolCall, at: float) -> Tool:
        display = call.result_display if isinstance(call.result_display, dict) else {}
        tool = Tool(
            id=f"{self.id}::{call.id}",
            name=call.name,
            started=at,
            # White space is left out, because the old format is indented.
            digest=digest(b"".join(bytes(call.args).split())),
        )
        if call.status in _FINISHED_STATUSES and call.timestamp:
            tool.ended = epoch(call.timestamp)
            # The status of a spawning call says success even when the subagent failed.
            tool.failed = call.status != "success" or display.get("state") in ("error", "cancelled")
        # Before 0.39, the spawning tool is named after the subagent.
        if call.name == "invoke_agent" or display.get("isSubagentProgress"):
            tool.waits = True
            self._note_spawn(call, tool, at)
        elif call.name == "ask_user":
            tool.waits = True
        return tool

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
        )
