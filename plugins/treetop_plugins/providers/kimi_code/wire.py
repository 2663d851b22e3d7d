"""Turns the lines of one agent's `wire.jsonl` into calls, tools and a state.

A step is an `llm.request`, the `usage.record` that answers it, its tools, and only then a
`step.end` with the stop reason. Several other lines repeat the usage, and none of them is counted.
"""

from collections.abc import Callable

from treetop.api import AgentTracker, Call, Stop, Tool, digest
from treetop.api.usage import chat_failure, is_unique_id
from treetop_plugins.providers.kimi_code.records import Line, LoopEvent, TurnError
from treetop_plugins.providers.shell import sleeps

_STOPS: dict[str | None, Stop] = {
    "tool_use": "tool",
    "end_turn": "end",
    "max_tokens": "length",
    "filtered": "end",
}
_WAITS_FOR: dict[str | None, str] = {"approval": "permission", "question": "question"}
_WAITING_TOOLS = ("Agent", "AgentSwarm", "AskUserQuestion")
_POLLING_TOOLS = ("TaskList", "TaskOutput")


class Wire:
    """Follows the agent in one file. Only the thread that reads the logs calls it.

    Attributes:
        tracker: The agent's state, calls and tools.
        spawns: The latest `subagent.spawned` for each subagent that it started.
        failures: When it last logged that each of those had failed.
        prompted_at: When its latest turn began.
    """

    def __init__(self, tracker: AgentTracker) -> None:
        self.tracker = tracker
        self.spawns: dict[str, Line] = {}
        self.failures: dict[str, float] = {}
        self.prompted_at = 0.0
        self._request: Call | None = None
        self._step: Call | None = None
        self._failed_attempt: Call | None = None
        self._call_count = 0
        self._is_in_turn = False
        self._interactions: dict[str, Line] = {}

    @property
    def was_truncated(self) -> bool:
        """Whether its latest response reached the cap."""
        return self._step is not None and self._step.stop == "length"

    def read(self, line: Line) -> None:
        """Take in a line whose type is one of `HANDLERS`."""
        HANDLERS[line.type](self, line)

    def _begin_turn(self, line: Line) -> None:
        # Whatever is still open was left by a kill.
        self._abandon_request(None, "cancelled")
        self.tracker.close_tools()
        self._interactions.clear()
        self._failed_attempt = None
        self._is_in_turn = True
        self.prompted_at = line.at
        self.tracker.working(line.at)

    def _end_turn(self, line: Line) -> None:
        cause = line.error.cause if isinstance(line.error, TurnError) else None
        self._abandon_request(line.at, "error" if line.reason == "failed" else "cancelled")
        self.tracker.close_tools(line.at)
        self._interactions.clear()
        self._is_in_turn = False
        if line.reason == "failed":
            self._name_failure(cause)
            self.tracker.failed(line.at, cause)
        elif line.reason == "cancelled":
            self.tracker.interrupted(line.at)
        else:
            self.tracker.turn_ended(line.at)

    def _read_request(self, line: Line) -> None:
        self._abandon_request(line.at, "error")
        self._request = Call(
            id=self._next_call_id(line),
            requested_model=line.model,
            effort=line.thinking_effort if line.thinking_effort not in ("on", "off") else None,
            started=line.at,
            cap=line.max_tokens or None,
            context_tokens=0 if line.kind == "compaction" else None,
        )
        self.tracker.requested(self._request)

    def _read_usage(self, line: Line) -> None:
        if line.usage is None:
            raise ValueError("a usage record has no usage")
        usage = line.usage.usage()
        call = self._request or Call(id=self._next_call_id(line))
        self._request = None
        self._failed_attempt = None
        call.ended = line.at
        call.usage = usage
        if line.usage_scope == "session":
            call.context_tokens = 0  # It is a call outside the steps, and not a running total.
        else:
            self._step = call
        self.tracker.responded(call)
        self._rest_if_between_turns(line)

    def _next_call_id(self, line: Line) -> str:
        """The count begins anew in a fork, and the time keeps its ids apart from the copies'."""
        self._call_count += 1
        return f"{self.tracker.agent.id}#{self._call_count}@{line.at}"

    def _rest_if_between_turns(self, line: Line) -> None:
        """The user can ask for a compaction between turns, and no `turn.ended` follows that."""
        if not self._is_in_turn:
            self.tracker.turn_ended(line.at)

    def _abandon_request(self, at: float | None, stop: Stop) -> None:
        """End the request in flight, if there is one, as an attempt that got no response."""
        call = self._request
        if call is None:
            return
        self._request = None
        call.ended = at
        call.stop = stop
        self._failed_attempt = call if stop == "error" else None
        self.tracker.responded(call)

    def _read_retry(self, line: Line) -> None:
        self._abandon_request(line.at, "error")
        self._name_failure(str(line.status_code) if line.status_code else line.error_name)

    def _name_failure(self, cause: str | None) -> None:
        """The cause of a failed attempt is logged only after its `step.end`."""
        if self._failed_attempt is not None:
            self._failed_attempt.error = cause
            self.tracker.record(self._failed_attempt)
            self._failed_attempt = None

    def _read_loop_event(self, line: Line) -> None:
        event = line.event
        if event is None:
            return
        if event.type == "tool.call":
            self._start_tool(event, line.at)
        elif event.type == "tool.result":
            tool_id = self._tool_id(event.tool_call_id)
            self.tracker.tool_ended(tool_id, line.at, event.result.is_error, event.result.output)
        elif event.type == "step.end":
            self._end_step(event, line.at)

    def _end_step(self, event: LoopEvent, at: float) -> None:
        if self._request is not None:
            # A compaction that is in flight is no part of the step.
            if self._request.context_tokens is None:
                stop: Stop = "error" if event.finish_reason == "error" else "cancelled"
                self._abandon_request(at, stop)
            return
        call = self._step
        if call is None or call.stop is not None or event.finish_reason not in _STOPS:
            return
        call.stop = _STOPS[event.finish_reason]
        call.failure = chat_failure(event.raw_finish_reason)
        if call.started is not None and event.llm_first_token_latency_ms is not None:
            call.first_token = call.started + event.llm_first_token_latency_ms / 1000
        if event.message_id and is_unique_id(event.message_id):
            call.aliases = (event.message_id,)
        self.tracker.record(call)

    def _start_tool(self, event: LoopEvent, at: float) -> None:
        arguments = bytes(event.args)
        tool = Tool(
            id=self._tool_id(event.tool_call_id),
            name=event.name,
            started=at,
            digest=digest(arguments),
            waits=True if event.name in _WAITING_TOOLS else None,
            polls=True if event.name in _POLLING_TOOLS or sleeps(arguments) else None,
        )
        self.tracker.tool_started(tool, arguments)

    def _tool_id(self, vendor_id: str) -> str:
        """Some servers number the tool calls of each response anew."""
        scope = self._step.id if self._step else self.tracker.agent.id
        return f"{scope}::{vendor_id}"

    def _ask_user(self, line: Line) -> None:
        if line.kind in _WAITS_FOR:
            self._interactions[line.id] = line
            self.tracker.paused(line.at, _WAITS_FOR[line.kind])

    def _read_answer(self, line: Line) -> None:
        asked = self._interactions.pop(line.id, None)
        if asked is None:
            return
        tool = self.tracker.open_tools.get(self._tool_id(asked.tool_call_id or ""))
        if tool is not None:
            tool.running_since = line.at
            self.tracker.record(tool)
        if self._interactions:
            still_open = next(iter(self._interactions.values()))
            self.tracker.paused(line.at, _WAITS_FOR[still_open.kind])
        else:
            self.tracker.working(line.at)
            self._rest_if_between_turns(line)

    def _read_compaction(self, line: Line) -> None:
        self.tracker.compacted(line.at, line.tokens_after)

    def _cancel_compaction(self, line: Line) -> None:
        if self._request is not None and self._request.context_tokens == 0:
            self._abandon_request(line.at, "cancelled")
            self._rest_if_between_turns(line)

    def _note_spawn(self, line: Line) -> None:
        self.spawns[line.subagent_id] = line

    def _note_failed_subagent(self, line: Line) -> None:
        self.failures[line.subagent_id] = line.at


HANDLERS: dict[str, Callable[[Wire, Line], None]] = {
    "turn.prompt": Wire._begin_turn,
    "turn.ended": Wire._end_turn,
    "llm.request": Wire._read_request,
    "usage.record": Wire._read_usage,
    "turn.step.retrying": Wire._read_retry,
    "context.append_loop_event": Wire._read_loop_event,
    "interaction.request": Wire._ask_user,
    "interaction.resolved": Wire._read_answer,
    "context.apply_compaction": Wire._read_compaction,
    "context.clear": Wire._read_compaction,
    "full_compaction.cancel": Wire._cancel_compaction,
    "subagent.spawned": Wire._note_spawn,
    "subagent.failed": Wire._note_failed_subagent,
}
