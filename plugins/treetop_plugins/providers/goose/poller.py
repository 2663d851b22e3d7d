"""Follows the sessions of one Goose store."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from treetop.api import Event
from treetop.api.sqlite import SqlitePoller, where_in, whole_trees
from treetop_plugins.providers.goose.records import LedgerRow, MessageRow, SessionRow
from treetop_plugins.providers.goose.session import Session

_NEW_ROWS = "where session_id = ? and id > ?"
# A fork copies its source's messages with their ids and times, and does not name its source.
_NOT_COPIED = """
    and not exists (
        select 1 from messages as other join sessions as owner on owner.id = other.session_id
        where other.message_id = messages.message_id
        and +other.created_timestamp = messages.created_timestamp
        and owner.rowid < (select rowid from sessions where id = messages.session_id)
    )
"""


class _AddedRow(Struct, gc=False):
    id: int
    session_id: str


class GoosePoller(SqlitePoller):
    """Owns a `Session` for each session in the time window. Only the poller's thread calls it."""

    name = "goose"
    tables = ("sessions", "messages", "usage_ledger")

    def __init__(self, path: Path, since: float | None) -> None:
        super().__init__(path)
        self._since = since or 0

    def reset(self) -> None:
        self._sessions: dict[str, Session] = {}
        self._parents: dict[str, str | None] = {}
        self._last_ids: dict[str, int] = {}
        self._updated_until: float | None = None

    def read(self) -> Iterator[Event]:
        last_ids = {table: self._last_id(table) for table in ("messages", "usage_ledger")}
        changed = self._changed_rows()
        self._parents.update((row.id, row.parent_session_id) for row in changed)
        # Children come first, since a parent's messages can tell how they ended.
        for session in sorted(self._sessions_to_read(changed), key=_order_made, reverse=True):
            yield from self._read_session(session)
        # The cursors move last, so that a read which fails is repeated.
        self._last_ids = last_ids
        self._updated_until = max([self._updated_until or 0, *(row.updated for row in changed)])

    def _last_id(self, table: str) -> int:
        rows = self.select(_AddedRow, table, "order by id desc limit 1")
        return rows[0].id if rows else 0

    def _changed_rows(self) -> list[SessionRow]:
        """Return the sessions that were updated or gained rows. Each query has an index."""
        if self._updated_until is None:
            return self.select(SessionRow, "sessions")
        grown = {
            row.session_id
            for table, last_id in self._last_ids.items()
            for row in self.select(_AddedRow, table, "where id > ?", [last_id])
        }
        is_updated = "where updated_at >= datetime(?, 'unixepoch')"
        updated = self.select(SessionRow, "sessions", is_updated, [self._updated_until])
        return updated + self._rows_of(grown.difference(row.id for row in updated))

    def _rows_of(self, session_ids: Iterable[str]) -> list[SessionRow]:
        return self.select(SessionRow, "sessions", *where_in("id", session_ids))

    def _sessions_to_read(self, changed: list[SessionRow]) -> list[Session]:
        rows = [row for row in changed if row.id in self._sessions]
        # A session that is new, or is taken up again, brings its whole tree into the window.
        entering = [
            row.id for row in changed if row.id not in self._sessions and row.updated >= self._since
        ]
        if entering:
            trees = whole_trees(self._parents, entering)
            rows += self._rows_of(trees.difference(row.id for row in rows))
        for row in rows:
            known = self._sessions.get(row.id)
            # Goose gives the id of a deleted session to the next one.
            if known is None or known.row.created_at != row.created_at:
                self._sessions[row.id] = Session(row)
            self._sessions[row.id].row = row
        for row in rows:
            if parent := self._sessions.get(row.parent_session_id or ""):
                parent.children[row.id] = self._sessions[row.id]
        return [self._sessions[row.id] for row in rows]

    def _read_session(self, session: Session) -> list[Event]:
        # Goose writes the ledger before the messages, so a message that we read has its row.
        messages = self._new_messages(session)
        parameters = [session.row.id, session.ledger.last_id]
        calls = self.select(LedgerRow, "usage_ledger", f"{_NEW_ROWS} order by id", parameters)
        if any(session.ledger.is_late(call) for call in calls):
            session.rewind()
            return self._read_session(session)
        for call in calls:
            session.ledger.add(call)
        with self.skipping(f"the settings of session {session.row.id}"):
            session.describe()
        for message in messages:
            with self.skipping(f"messages {message.id}"):
                session.add_message(message)
        return session.events()

    def _new_messages(self, session: Session) -> list[MessageRow]:
        # A copy is also known by its age, which still holds when its source has been deleted.
        # The plus keeps SQLite on the index that leads straight to the new rows.
        clause = f"{_NEW_ROWS} and +created_timestamp >= ?"
        if "message_id" in self.store.columns("messages"):
            clause += _NOT_COPIED
        parameters = [session.row.id, session.last_message_id, session.row.started]
        return self.select(MessageRow, "messages", f"{clause} order by id", parameters)


def _order_made(session: Session) -> tuple[float, int, str]:
    """An id ends in a count, which tells the order within one second."""
    return session.row.started, len(session.row.id), session.row.id
