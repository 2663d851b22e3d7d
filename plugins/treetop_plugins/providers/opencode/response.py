"""Turns one assistant message and its parts into calls and tools.

A call is a step: the parts up to and including a `step-finish`, which has the usage. A message
normally has one step. OpenCode writes `step-finish` only after the step's tools have run.
"""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import structs

from treetop.api import AgentTracker, Call, Stop, Tool, Usage
from treetop.api.usage import chat_failure
from treetop_plugins.providers.opencode.parts import SPAWNING_TOOLS, StoredPart, store_part, tool_of
from treetop_plugins.providers.opencode.records import Error, Message, Model, Part

# This is what OpenCode asks for, unless an experimental setting raises it.
DEFAULT_CAP = 32_000
_STOPS: dict[str | None, Stop] = {"length": "length", "tool-calls": "tool", "stop": "end"}


class Step(NamedTuple):
    """The parts of one call. `number` counts the steps before it in the message."""

    number: int
    started: float
    parts: list[StoredPart]


class Response:
    """Holds the latest version of an assistant message and of each of its parts.

    OpenCode updates these rows in place, so the calls and tools are worked out anew after each
    change. Only the poller's thread calls it.
    """

    def __init__(self, session_id: str, message: Message, is_old_version: bool) -> None:
        self.message = message
        self._session_id = session_id
        self._is_old_version = is_old_version
        self._parts: dict[str, StoredPart] = {}
        self._reported: dict[str, Call | Tool] = {}
        self._arguments: dict[str, bytes] = {}  # By the tool's id, and only until the next report.

    @property
    def started(self) -> float:
        """When the message was created, which is just before the request."""
        return (self.message.time.created or 0) / 1000

    @property
    def is_complete(self) -> bool:
        """Whether OpenCode has finished with the message. After a kill, it never does."""
        return self.message.time.completed is not None

    @property
    def is_compaction(self) -> bool:
        """Whether it sums up the session, to make room in the context."""
        return self.message.summary is True

    @property
    def failure(self) -> str | None:
        """The status or the kind of its error, if it had one."""
        error = self.message.error
        return error.summary if error else failure_of(self.message.finish)

    @property
    def last_active(self) -> float:
        """When the message or one of its parts last ended, or else its start."""
        ends_ms = [stored.part.ended_ms or 0 for stored in self._parts.values()]
        ends_ms.append(self.message.time.completed or 0)
        return max(self.started, max(ends_ms) / 1000)

    @property
    def awaits_usage(self) -> bool:
        """Whether it has started subagents, and so gets its usage only when they have ended."""
        parts = [stored.part for stored in self._parts.values()]
        has_subagents = any(part.tool in SPAWNING_TOOLS for part in parts)
        return has_subagents and not any(part.type == "step-finish" for part in parts)

    @property
    def was_refused(self) -> bool:
        """Whether the user turned down one of its tools, which ends the turn."""
        return any(stored.was_refused for stored in self._parts.values())

    def set_message(self, message: Message) -> None:
        """Take a new version of the message."""
        self.message = message

    def set_part(
        self, part_id: str, part: Part, written_ms: float, updated_ms: float | None = None
    ) -> None:
        """Take a new part, or a new version of one. `updated_ms` is when its row last changed."""
        if part.state is not None:
            self._arguments[self._tool_id(part_id, part)] = bytes(part.state.input)
        self._parts[part_id] = store_part(part, self._parts.get(part_id), written_ms, updated_ms)

    def report(self, tracker: AgentTracker) -> None:
        """Tell the tracker of the tools and the ended calls that are new or have changed."""
        events: list[Call | Tool] = [*self._tools(), *self._ended_calls()]
        for event in events:
            if event == self._reported.get(event.id):
                continue
            self._reported[event.id] = event
            if isinstance(event, Tool):
                tracker.tool_started(structs.replace(event), self._arguments.get(event.id))
            else:
                tracker.responded(event)
        self._arguments = {}

    def call_in_flight(self) -> Call | None:
        """Return the call whose response is awaited or is streaming, if there is one."""
        if self.is_complete or self.message.error is not None:
            return None
        step = self._steps()[-1]
        if step.number > 0 and not step.parts:
            return None
        # Once every tool call has streamed in, it is the tools that are at work.
        statuses = {stored.part.state.status for stored in step.parts if stored.part.state}
        if statuses and "pending" not in statuses:
            return None
        return self._call(step)

    def _steps(self) -> list[Step]:
        """Split the parts into steps. The last step is unfinished, and often empty."""
        steps = [Step(0, self.started, [])]
        # The ids of parts rise with time.
        for part_id in sorted(self._parts):
            stored = self._parts[part_id]
            steps[-1].parts.append(stored)
            if stored.part.type == "step-finish" and stored.part.tokens is not None:
                steps.append(Step(len(steps), stored.created, []))
        return steps

    def _ended_calls(self) -> list[Call]:
        *finished, unfinished = self._steps()
        if self.message.error is not None and not finished:
            return [self._failed_call(unfinished, self.message.error)]
        return [self._finished_call(step) for step in finished]

    def _call(self, step: Step) -> Call:
        message = self.message
        model = message.model or Model()
        variant = message.variant or model.variant
        # Each attempt writes a `step-start` at its first byte.
        first_bytes = [stored.created for stored in step.parts if stored.part.type == "step-start"]
        return Call(
            id=f"{message.id}/{step.number}",
            agent=self._session_id,
            requested_model=message.model_id or model.id,
            effort=None if variant == "default" else variant,
            default_cap=DEFAULT_CAP,
            started=step.started,
            first_token=first_bytes[-1] if first_bytes else None,
            retries=len(first_bytes) - 1 if len(first_bytes) > 1 else None,
            context_tokens=0 if self.is_compaction else None,
        )

    def _finished_call(self, step: Step) -> Call:
        finish = step.parts[-1].part
        call = self._call(step)
        call.ended = _end_of_stream(step)
        call.stop = _STOPS.get(finish.reason)
        call.failure = failure_of(finish.reason)
        call.usage = finish.tokens.usage(self._is_old_version) if finish.tokens else None
        call.cost_usd = finish.cost
        if finish.model is not None and finish.model.model_id:
            # The request named a router, so another model's answer is no mismatch.
            call.model = finish.model.model_id
            call.requested_model = None
        return call

    def _failed_call(self, step: Step, error: Error) -> Call:
        call = self._call(step)
        call.ended = self.last_active
        call.stop = "cancelled" if error.is_interruption else "error"
        call.error = error.summary
        if step.parts:
            call.usage = Usage()  # The response had begun, so it spent tokens.
        return call

    def _tools(self) -> Iterator[Tool]:
        for part_id in sorted(self._parts):
            stored = self._parts[part_id]
            if stored.part.type == "tool":
                yield tool_of(stored, self._tool_id(part_id, stored.part), self._session_id)

    def _tool_id(self, part_id: str, part: Part) -> str:
        return f"{self.message.id}/{part_id}::{part.call_id or part.id}"


def failure_of(finish_reason: str | None) -> str | None:
    """Return the `Call.failure` for one of OpenCode's finish reasons, such as `content-filter`."""
    if finish_reason == "error":
        return finish_reason
    return chat_failure((finish_reason or "").replace("-", "_"))


def _end_of_stream(step: Step) -> float:
    """Return when the model stopped writing. With tools, `step-finish` is written much later."""
    finished_at = step.parts[-1].created
    parts = [stored.part for stored in step.parts[:-1]]
    if not any(part.type == "tool" for part in parts):
        return finished_at
    marks_ms = [part.started_ms if part.type == "tool" else part.ended_ms for part in parts]
    return max((mark / 1000 for mark in marks_ms if mark), default=finished_at)
