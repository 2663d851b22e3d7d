"""What differs in OpenCode 2, where one row holds a message with its parts and its usage."""

import sqlite3

from treetop.api import AgentTracker, Call
from treetop.api.sqlite import Store, where_in
from treetop_plugins.providers.opencode import records
from treetop_plugins.providers.opencode.records import Message, Part
from treetop_plugins.providers.opencode.response import Response, Step
from treetop_plugins.providers.opencode.tables import Layout

_PARTS = """
    select message_id, ordinal, type, call_id, cast(data as blob) as json from session_part
    {clause} order by message_id, ordinal
"""


def message_query(layout: Layout) -> str:
    """Select a session's responses and compactions that have changed since a time."""
    has_changed = "time_updated >= ?2"
    if layout.has_session_parts:
        with_changed_parts = "select message_id from session_part where session_id = ?1"
        has_changed += f" or id in ({with_changed_parts} and time_updated >= ?2)"
    query = f"""
        select id, type, time_updated, cast(data as blob) as json from session_message
        where session_id = ?1 and type in ('assistant', 'compaction') and ({has_changed})
    """
    if layout.has_version_1:
        # An upgrade copies messages under their ids. The originals tell more, so those are read.
        query += "and not exists (select 1 from message where message.id = session_message.id)"
    return f"{query} order by seq"


def parts_by_message(store: Store, messages: list[sqlite3.Row]) -> dict[str, list[sqlite3.Row]]:
    """Return the rows that these messages have in `session_part`, in order."""
    parts: dict[str, list[sqlite3.Row]] = {}
    clause, parameters = where_in("message_id", [message["id"] for message in messages])
    for row in store.rows(_PARTS.format(clause=clause), parameters):
        parts.setdefault(row["message_id"], []).append(row)
    return parts


def message_of(row: sqlite3.Row, part_rows: list[sqlite3.Row]) -> Message:
    """Decode an `assistant` or a `compaction` row, with any rows that it has in `session_part`."""
    message = records.decode_message(row["json"])
    message.id = row["id"]
    message.role = "assistant"
    message.content = _all_parts(message.content or [], part_rows)
    if row["type"] == "compaction":
        message.summary = True
        if message.status != "running":
            message.time.completed = max(row["time_updated"], message.time.created or 0)
            message.finish = "error" if message.error else "stop"
    if message.retry is not None:
        # The row is used again for the next attempt, so it has not ended.
        message.error = None
        message.finish = None
        message.time.streamed = None
        message.time.completed = None
    return message


def _all_parts(content: list[Part], part_rows: list[sqlite3.Row]) -> list[Part]:
    """Some builds keep parts in a table of their own, and leave a few or none in the message."""
    for row in part_rows:
        part = records.decode_part(row["json"])
        part.type = row["type"]
        part.id = row["call_id"] or part.id
        if part.type == "tool":
            content = [other for other in content if other.id != part.id]
        content.insert(row["ordinal"], part)
    return content


class Version2Response(Response):
    """Holds a message as the single step that version 1 would have written for it."""

    _first_token_ms: float | None = None

    def set_message(self, message: Message) -> None:
        self.message = message
        content = message.content or []
        message.content = None
        created_ms = message.time.created or 0
        # Text has no times, so the first token is known only if something else comes first.
        self._first_token_ms = content[0].time.created if content and content[0].time else None
        self._parts = {}
        for index, part in enumerate(content):
            part.tool = part.name
            if part.state is not None and part.state.status == "streaming":
                part.state.status = "pending"
            self.set_part(f"{index:06}", part, created_ms)
        if _has_usage(message):
            end = Part(
                type="step-finish", reason=message.finish, cost=message.cost, tokens=message.tokens
            )
            self.set_part("finish", end, message.time.completed or created_ms)

    def report(self, tracker: AgentTracker) -> None:
        call_id = f"{self.message.id}/0"
        earlier = self._reported.get(call_id)
        has_failed = isinstance(earlier, Call) and bool(earlier.error or earlier.failure)
        if has_failed and self.message.error is None and self.message.finish != "error":
            # A retry has reopened the row, and a later event could not unset the failure.
            del self._reported[call_id]
            tracker.record(Call(id=call_id, withdrawn=True))
        super().report(tracker)

    def call_in_flight(self) -> Call | None:
        message = self.message
        if self.is_complete or message.error is not None or message.time.streamed is not None:
            return None
        *finished, step = self._steps()
        if finished:
            return None
        call = self._call(step)
        if message.retry is not None:
            call.error = message.retry.error.summary
        return call

    def _call(self, step: Step) -> Call:
        call = super()._call(step)
        if self._first_token_ms is not None:
            call.first_token = self._first_token_ms / 1000
        return call

    def _finished_call(self, step: Step) -> Call:
        message = self.message
        call = super()._finished_call(step)
        if message.time.streamed is not None:
            call.ended = message.time.streamed / 1000
        if message.error is not None and message.error.is_interruption:
            call.failure = None  # The response arrived, and it was its tools that were stopped.
        return call

    def _tool_id(self, part_id: str, part: Part) -> str:
        return f"{self.message.id}::{part.id or part_id}"


def _has_usage(message: Message) -> bool:
    """A row that was copied from version 1 has counts of zero even if it never finished."""
    if message.tokens is None or message.retry is not None:
        return False
    return any(message.tokens.counts()) or (message.finish is not None and message.error is None)
