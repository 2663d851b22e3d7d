"""Turns one assistant message and its parts into calls and tools."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Raw

from treetop.api import Call, EventDiffer, State, Stop, Tool, digest
from treetop_plugins.providers.opencode.records import Message, Part, Times

# What OpenCode asks for unless its experimental setting raises it.
DEFAULT_CAP = 32_000
_STOPS: dict[str | None, Stop] = {"length": "length", "tool-calls": "tool", "stop": "end"}


class _Piece(NamedTuple):
    """A part, without the row that it was decoded from."""

    at: float
    part: Part
    digest: str | None


class Response:
    def __init__(self, session_id: str, message: Message, old_version: bool) -> None:
        self.message = message
        self.standing = EventDiffer()
        self._session_id, self._old_version = session_id, old_version
        self._pieces: dict[str, _Piece] = {}

    @property
    def started(self) -> float:
        return (self.message.time.created or 0) / 1000

    @property
    def last_active(self) -> float:
        ends = (_times(piece.part).end or 0 for piece in self._pieces.values())
        return max(
            self.started, (self.message.time.completed or 0) / 1000, max(ends, default=0) / 1000
        )

    @property
    def awaits_usage(self) -> bool:
        """A call that starts subagents is given its usage only when the last of them ends."""
        kinds = {piece.part.tool or piece.part.type for piece in self._pieces.values()}
        return "task" in kinds and "step-finish" not in kinds

    def outcome(self, is_child: bool) -> State:
        message = self.message
        if message.error is not None:
            return (
                "waiting"
                if message.error.name == "MessageAbortedError" and not is_child
                else "failed"
            )
        if message.time.completed is None or message.finish == "tool-calls":
            return "running"
        # The parent's task says `completed` even for a child that was cut off.
        return ("failed" if message.finish == "length" else "done") if is_child else "waiting"

    def add(self, part_id: str, part: Part, at_ms: float) -> None:
        known, arguments = self._pieces.get(part_id), None
        if part.state is not None:
            arguments, part.state.input = digest(bytes(part.state.input)), Raw()
        self._pieces[part_id] = _Piece(
            min(at_ms / 1000, known.at) if known else at_ms / 1000, part, arguments
        )

    def events(self) -> Iterator[Call | Tool]:
        step: list[_Piece] = []
        started, count = self.started, 0
        for name, piece in sorted(self._pieces.items()):  # ids rise with time
            step.append(piece)
            if piece.part.type == "tool":
                yield self._tool(name, piece)
            elif piece.part.type == "step-finish" and piece.part.tokens is not None:
                call = self._call(count, started, step)
                call.usage = piece.part.tokens.usage(self._old_version)
                call.ended, call.stop = _model_end(step), _STOPS.get(piece.part.reason)
                call.cost_usd = piece.part.cost
                yield call
                step, started, count = [], piece.at, count + 1
        yield from self._unfinished(self._call(count, started, step), step, count)

    def _unfinished(self, call: Call, step: list[_Piece], finished: int) -> Iterator[Call]:
        error, completed = self.message.error, self.message.time.completed
        if error is not None and not finished:
            call.stop = "cancelled" if error.name == "MessageAbortedError" else "error"
            call.error = str((error.data and error.data.status_code) or error.name)
            call.ended = self.last_active
            yield call
        elif completed is None and (step or not finished):
            statuses = {piece.part.state.status for piece in step if piece.part.state}
            if not statuses or "pending" in statuses:
                yield call

    def _call(self, index: int, started: float, step: list[_Piece]) -> Call:
        message, first_bytes = (
            self.message,
            [piece.at for piece in step if piece.part.type == "step-start"],
        )
        return Call(
            id=f"{message.id}/{index}",
            agent=self._session_id,
            requested_model=message.model_id or (message.model.id if message.model else None),
            effort=message.variant or (message.model.variant if message.model else None),
            default_cap=DEFAULT_CAP,
            started=started,
            first_token=first_bytes[-1] if first_bytes else None,
            retries=len(first_bytes) - 1 if len(first_bytes) > 1 else None,
        )

    def _tool(self, part_id: str, piece: _Piece) -> Tool:
        part, times = piece.part, _times(piece.part)
        status, name = part.state.status if part.state else "", part.tool or part.name
        return Tool(
            id=f"{self.message.id}/{part_id}::{part.call_id or part.id}",
            agent=self._session_id,
            name=name,
            started=times.start and times.start / 1000,
            ended=times.end and times.end / 1000,
            failed=status == "error" if status in ("completed", "error") else None,
            digest=piece.digest if status != "pending" else None,
            waits=name in ("task", "question") or None,
        )


def _times(part: Part) -> Times:
    times = (part.state and part.state.time) or part.time or Times()
    return Times(start=times.start or times.created, end=times.end or times.completed)


def _model_end(step: list[_Piece]) -> float:
    """`step-finish` is written only after the tools have run, so it tells the model's end only without any."""
    if not any(piece.part.type == "tool" for piece in step):
        return step[-1].at
    marks = (
        _times(piece.part).start if piece.part.type == "tool" else _times(piece.part).end
        for piece in step
    )
    return max(filter(None, marks), default=step[-1].at * 1000) / 1000
