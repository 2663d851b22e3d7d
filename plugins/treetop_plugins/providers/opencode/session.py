"""Follows one OpenCode session through the rows that have changed since the last look."""

import sqlite3
from collections.abc import Callable
from pathlib import PurePath

from treetop.api import AgentTracker, Event
from treetop.api.sqlite import Store
from treetop_plugins.providers.opencode import records
from treetop_plugins.providers.opencode.records import Message, Part
from treetop_plugins.providers.opencode.response import Response, failure_of
from treetop_plugins.providers.opencode.tables import Layout, SessionRow

_LAST_WITH_REASONING_IN_OUTPUT = (1, 3, 15)
# A row can be committed a little after the time that it carries.
_OVERLAP_MS = 5000
_EVENTS_PER_QUERY = 500
_PLACEHOLDER_TITLE = "New session - "

_UPDATED_ROWS = """
    select {columns}, time_updated, cast(data as blob) as json from {table}
    where session_id = ? and time_updated >= ?
"""
_MESSAGES = _UPDATED_ROWS.format(table="message", columns="id")
_PARTS = _UPDATED_ROWS.format(table="part", columns="id, message_id, time_created")
_VERSION_2_MESSAGES = (
    _UPDATED_ROWS.format(table="session_message", columns="id") + "and type = 'assistant'"
)
_LAST_REMOVAL = "select max(seq) from event where aggregate_id = ? and type = 'message.removed.1'"
_EVENTS = f"""
    select seq, cast(data as blob) as json from event
    where aggregate_id = ? and seq > ? and type in ('message.updated.1', 'message.part.updated.1')
    order by seq limit {_EVENTS_PER_QUERY}
"""


class Session:
    """Owns a session's tracker, its cursors, and those of its responses that can still change.

    Only the poller's thread calls it.
    """

    def __init__(
        self,
        row: SessionRow,
        store: Store,
        skip: Callable[[str, Exception], None],
    ) -> None:
        self._id = row.id
        self._created = row.time_created / 1000
        self._is_old_version = _has_reasoning_in_output(row.version)
        self._store = store
        self._skip = skip
        self._tracker = AgentTracker(row.id, parent=row.parent_id or None)
        self._tracker.agent.started = self._created
        self._responses: dict[str, Response] = {}
        self._changed_ids: set[str] = set()
        self._last_read_row: SessionRow | None = None
        self._read_until_ms = 0
        self._replayed_until_seq = -1
        self._retired_until = 0.0
        self._has_lost_usage = False

    def may_have_changed(self, row: SessionRow) -> bool:
        """Return whether the session needs to be read, going by its current row."""
        if row != self._last_read_row:
            return True
        # Without a sequence number, nothing in the row shows that a message has grown.
        is_unfinished = any(not response.is_complete for response in self._responses.values())
        return row.seq is None and is_unfinished

    def read(self, row: SessionRow, layout: Layout) -> list[Event]:
        """Read what has changed in the session, and return the events for it."""
        if layout.has_events:
            self._replay_reverted()
        if layout.is_version_2:
            self._read_until_ms = self._read_updated(
                "session_message", _VERSION_2_MESSAGES, self._read_message
            )
        else:
            messages_until_ms = self._read_updated("message", _MESSAGES, self._read_message)
            parts_until_ms = self._read_updated("part", _PARTS, self._read_part)
            self._read_until_ms = max(messages_until_ms, parts_until_ms)
        self._last_read_row = row
        if not self._responses:
            return []
        self._tracker.agent.label = _label(row)
        self._tracker.agent.cwd = row.directory
        self._tracker.agent.project = PurePath(row.repository or "").name or None
        role = _role(row)
        self._tracker.agent.tags = (role,) if role and row.parent_id else None
        self._report_responses()
        return self._tracker.events()

    # From rows to responses

    def _read_updated(self, table: str, query: str, read_row: Callable[[sqlite3.Row], None]) -> int:
        """Read a table's rows that were updated since the last look, and return the latest time."""
        latest_ms = self._read_until_ms
        for row in self._store.rows(query, [self._id, self._read_until_ms - _OVERLAP_MS]):
            latest_ms = max(latest_ms, row["time_updated"])
            try:
                read_row(row)
            except (ValueError, RecursionError) as error:
                self._skip(f"{table} {row['id']}", error)
        return latest_ms

    def _read_message(self, row: sqlite3.Row) -> None:
        message = records.decode_message(row["json"])
        message.id = row["id"]
        # Version 2 has the role in a column, by which the query has chosen the row.
        message.role = message.role or "assistant"
        self._add_message(message)

    def _read_part(self, row: sqlite3.Row) -> None:
        part = records.decode_part(row["json"])
        part.id = row["id"]
        part.message_id = row["message_id"]
        self._add_part(part, row["time_created"], row["time_updated"])

    def _replay_reverted(self) -> None:
        """A revert deletes rows whose tokens were spent. Only the `event` table keeps them.

        That table can reach gigabytes, so it is read only for a session that has had a revert.
        """
        last_removal = self._store.rows(_LAST_REMOVAL, [self._id])[0][0]
        if last_removal is None or last_removal <= self._replayed_until_seq:
            return
        seq = self._replayed_until_seq
        while rows := self._store.rows(_EVENTS, [self._id, seq]):
            for row in rows:
                self._read_event(row)
            seq = rows[-1]["seq"]
        self._replayed_until_seq = last_removal

    def _read_event(self, row: sqlite3.Row) -> None:
        try:
            change = records.decode_change(row["json"])
        except (ValueError, RecursionError) as error:
            self._skip(f"event {row['seq']} of {self._id}", error)
            return
        if change.info is not None:
            self._add_message(change.info)
        elif change.part is not None:
            self._add_part(change.part, change.time or 0, None)

    def _add_message(self, message: Message) -> None:
        started = (message.time.created or 0) / 1000
        # A fork copies its source's messages under new ids, but with their old times.
        is_copy = started < self._created
        if message.role != "assistant" or is_copy:
            return
        if message.id not in self._responses:
            if started <= self._retired_until:
                return
            self._responses[message.id] = Response(self._id, message, self._is_old_version)
        self._responses[message.id].set_message(message)
        self._changed_ids.add(message.id)

    def _add_part(self, part: Part, written_ms: float, updated_ms: float | None) -> None:
        response = self._responses.get(part.message_id)
        if response is not None:
            response.set_part(part.id, part, written_ms, updated_ms)
            self._changed_ids.add(part.message_id)

    # From responses to the tracker

    def _report_responses(self) -> None:
        # The latest response tells anew what is in flight.
        self._tracker.drop_in_flight()
        for message_id, response in self._responses.items():
            if message_id in self._changed_ids:
                response.report(self._tracker)
                self._note_compaction(response)
        self._changed_ids = set()
        awaits_usage = any(response.awaits_usage for response in self._responses.values())
        self._tracker.agent.partial = True if awaits_usage or self._has_lost_usage else None
        latest = max(self._responses.values(), key=lambda response: response.started)
        self._report_state(latest)
        self._retire_before(latest)

    def _note_compaction(self, response: Response) -> None:
        message = response.message
        if message.summary is True and response.is_complete and message.error is None:
            earlier = self._tracker.agent.compacted_at or 0
            self._tracker.compacted(max(earlier, response.last_active))

    def _report_state(self, latest: Response) -> None:
        tracker = self._tracker
        message = latest.message
        at = latest.last_active
        if message.error is not None and message.error.is_interruption:
            tracker.interrupted(at)
        elif message.error is not None:
            tracker.failed(at, message.error.summary)
        elif latest.is_complete and latest.was_refused:
            tracker.interrupted(at)
        elif not latest.is_complete or message.finish == "tool-calls":
            tracker.working(at)
            if call := latest.call_in_flight():
                tracker.requested(call)
        elif failure := failure_of(message.finish):
            tracker.failed(at, failure)
        elif message.finish == "length" and not tracker.interactive:
            # A subagent that is cut off ends there, although its parent's task says `completed`.
            tracker.failed(at, "max_output_tokens")
        else:
            tracker.turn_ended(at)

    def _retire_before(self, latest: Response) -> None:
        """Earlier messages that are complete change no more, so memory need not hold them."""
        for message_id, response in list(self._responses.items()):
            if response is not latest and response.is_complete:
                self._retired_until = max(self._retired_until, response.started)
                if response.awaits_usage:
                    self._has_lost_usage = True
                del self._responses[message_id]


def _has_reasoning_in_output(version: str | None) -> bool:
    numbers = tuple(int(part) for part in (version or "").split(".") if part.isdecimal())
    # Development builds call themselves `local` or `0.0.0-...`, whatever their age.
    return (0, 1) < numbers <= _LAST_WITH_REASONING_IN_OUTPUT


def _role(row: SessionRow) -> str | None:
    # A subagent's title is `<task> (@<role> subagent)`.
    task, _, suffix = (row.title or "").rpartition(" (@")
    if row.parent_id and task and not row.agent:
        return suffix.removesuffix(" subagent)")
    return row.agent


def _label(row: SessionRow) -> str | None:
    """Return `role: task` for a subagent. A root is `folder: title`, or else `role: folder`."""
    title = row.title or ""
    folder = PurePath(row.directory or "").name
    if row.parent_id:
        parts = (_role(row), title.rpartition(" (@")[0])
    elif title and not title.startswith(_PLACEHOLDER_TITLE):
        parts = (folder, title)
    else:
        parts = (row.agent, folder)
    return ": ".join(part for part in parts if part) or None
