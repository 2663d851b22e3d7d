"""Follows one OpenCode session through the rows that have changed since the last look."""

import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import PurePath

from treetop.api import AgentTracker, Event
from treetop.api.sqlite import Store
from treetop_plugins.providers.opencode import records, version2
from treetop_plugins.providers.opencode.labels import label_of, role_of
from treetop_plugins.providers.opencode.records import Message, Part
from treetop_plugins.providers.opencode.response import Response
from treetop_plugins.providers.opencode.states import report_state
from treetop_plugins.providers.opencode.sums import Sums
from treetop_plugins.providers.opencode.tables import Layout, SessionRow

# A row can be committed a little after the time that it carries.
_OVERLAP_MS = 5000
_EVENTS_PER_QUERY = 500
_LATEST_MS = 10**14

_UPDATED_ROWS = """
    select {columns}, time_updated, cast(data as blob) as json from {table}
    where session_id = ? and time_updated >= ?
"""
_MESSAGES = _UPDATED_ROWS.format(table="message", columns="id")
_PARTS = _UPDATED_ROWS.format(table="part", columns="id, message_id, time_created")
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
        skipping: Callable[[str], AbstractContextManager[None]],
        is_old_version: bool,
    ) -> None:
        self._id = row.id
        self._created = row.time_created / 1000
        self._is_old_version = is_old_version
        self._store = store
        self._skipping = skipping
        self._tracker = AgentTracker(row.id, parent=row.parent_id or None)
        self._tracker.agent.started = self._created
        self._responses: dict[str, Response] = {}
        self._changed_ids: set[str] = set()
        self._last_read_row: SessionRow | None = None
        self._read_until_ms = 0
        self._replayed_until_seq = -1
        self._retired_until = 0.0
        self._has_lost_usage = False
        self._sums: Sums | None = None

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
        if row.is_version_2:
            # The sums must be of the same moment as the rows that are taken from them.
            with self._store.transaction():
                row = next(iter(layout.sessions_where(self._store, "id", [self._id])), row)
                self._read_tables(row, layout)
        else:
            self._read_tables(row, layout)
        self._last_read_row = row
        if self._sums is not None and row.is_version_2:
            self._sums.report(row, self._tracker)
        has_begun = self._sums is not None and (row.time_busy or any(row.token_counts()))
        if not self._responses and not has_begun and self._tracker.agent.state is None:
            return []
        self._tracker.agent.label = label_of(row)
        self._tracker.agent.cwd = row.directory
        self._tracker.agent.project = PurePath(row.repository or "").name or None
        role = role_of(row)
        self._tracker.agent.tags = (role,) if role and row.parent_id else None
        self._report_responses(row)
        return self._tracker.events()

    # From rows to responses

    def _read_tables(self, row: SessionRow, layout: Layout) -> None:
        if row.is_version_2 and self._sums is None:
            self._sums = Sums()
            # The session may have been upgraded just now, and its sums include its old rows.
            self._read_until_ms = 0
        until_ms = [self._read_until_ms]
        if layout.has_version_1:
            messages = self._updated(_MESSAGES)
            until_ms.append(self._read_rows("message", messages, self._read_message))
            until_ms.append(self._read_rows("part", self._updated(_PARTS), self._read_part))
        if row.is_version_2:
            until_ms.append(self._read_version_2(row, layout))
        self._read_until_ms = max(until_ms)

    def _updated(self, query: str) -> list[sqlite3.Row]:
        return self._store.rows(query, [self._id, self._read_until_ms - _OVERLAP_MS])

    def _read_rows(
        self, table: str, rows: list[sqlite3.Row], read_row: Callable[[sqlite3.Row], None]
    ) -> int:
        """Read each row, skip those that are broken, and return the time of the latest."""
        latest_ms = 0
        for row in rows:
            with self._skipping(f"{table} {row['id']}"):
                latest_ms = max(latest_ms, _time_in(row, "time_updated"))
                read_row(row)
        return latest_ms

    def _read_message(self, row: sqlite3.Row) -> None:
        message = records.decode_message(row["json"])
        message.id = row["id"]
        self._add_message(message)

    def _read_part(self, row: sqlite3.Row) -> None:
        part = records.decode_part(row["json"])
        part.id = row["id"]
        part.message_id = row["message_id"]
        if self._sums is not None:
            self._sums.note(part.id, part.tokens, part.cost)
        self._add_part(part, _time_in(row, "time_created"), row["time_updated"])

    def _read_version_2(self, session: SessionRow, layout: Layout) -> int:
        rows = self._updated(version2.message_query(layout))
        parts = version2.parts_by_message(self._store, rows) if layout.has_session_parts else {}

        def read_row(row: sqlite3.Row) -> None:
            message = version2.message_of(row, parts.get(row["id"], []))
            # The sums of a fork include its copies only if version 1 made it.
            is_in_sums = not (session.fork_session_id and self._is_copy(message))
            if self._sums is not None and is_in_sums and message.retry is None:
                self._sums.note(message.id, message.tokens, message.cost)
            self._add_message(message, version2.Version2Response)

        return self._read_rows("session_message", rows, read_row)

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
                with self._skipping(f"event {row['seq']} of {self._id}"):
                    self._read_event(row)
            seq = rows[-1]["seq"]
        self._replayed_until_seq = last_removal

    def _read_event(self, row: sqlite3.Row) -> None:
        change = records.decode_change(row["json"])
        if change.info is not None:
            self._add_message(change.info)
        elif change.part is not None:
            self._add_part(change.part, change.time or 0, None)

    def _is_copy(self, message: Message) -> bool:
        """A fork copies its source's messages under new ids, but with their old times."""
        return (message.time.created or 0) / 1000 < self._created

    def _add_message(self, message: Message, kind: type[Response] = Response) -> None:
        if message.role != "assistant" or self._is_copy(message):
            return
        if message.id not in self._responses:
            if (message.time.created or 0) / 1000 <= self._retired_until:
                return
            self._responses[message.id] = kind(self._id, message, self._is_old_version)
        self._responses[message.id].set_message(message)
        self._changed_ids.add(message.id)

    def _add_part(self, part: Part, written_ms: float, updated_ms: float | None) -> None:
        response = self._responses.get(part.message_id)
        if response is not None and not (part.synthetic or part.ignored):
            response.set_part(part.id, part, written_ms, updated_ms)
            self._changed_ids.add(part.message_id)

    # From responses to the tracker

    def _report_responses(self, row: SessionRow) -> None:
        # The latest response tells anew what is in flight.
        self._tracker.drop_in_flight()
        for message_id, response in self._responses.items():
            if message_id in self._changed_ids:
                response.report(self._tracker)
                self._note_compaction(response)
        self._changed_ids = set()
        awaits_usage = any(response.awaits_usage for response in self._responses.values())
        self._tracker.agent.partial = True if awaits_usage or self._has_lost_usage else None
        latest = max(self._responses.values(), key=lambda response: response.started, default=None)
        report_state(self._tracker, row, latest)
        self._retire_before(latest)

    def _note_compaction(self, response: Response) -> None:
        if response.is_compaction and response.is_complete and response.message.error is None:
            earlier = self._tracker.agent.compacted_at or 0
            self._tracker.compacted(max(earlier, response.last_active))

    def _retire_before(self, latest: Response | None) -> None:
        """Earlier messages that are complete change no more, so memory need not hold them."""
        for message_id, response in list(self._responses.items()):
            if response is not latest and response.is_complete:
                self._retired_until = max(self._retired_until, response.started)
                if response.awaits_usage:
                    self._has_lost_usage = True
                del self._responses[message_id]


def _time_in(row: sqlite3.Row, column: str) -> int:
    """Return a column's epoch milliseconds, or raise ValueError. SQLite lets it hold anything."""
    value = row[column]
    if not isinstance(value, int | float) or not 0 <= value <= _LATEST_MS:
        raise ValueError(f"its `{column}` is no time")
    return int(value)
