"""Follows the sessions of one OpenCode store."""

from collections.abc import Iterator
from pathlib import Path

from treetop.api import Event
from treetop.api.sqlite import SqlitePoller
from treetop_plugins.providers.opencode.session import Session
from treetop_plugins.providers.opencode.tables import READABLE, Layout, SessionRow


class OpenCodePoller(SqlitePoller):
    """Owns a `Session` for each session in the time window. Only the poller's thread calls it."""

    name = "opencode"
    global_ids = True
    tables = READABLE

    def __init__(self, path: Path, since: float | None) -> None:
        super().__init__(path)
        self._since_ms = (since or 0) * 1000

    def reset(self) -> None:
        self._sessions: dict[str, Session] = {}

    def read(self) -> Iterator[Event]:
        layout = Layout.of(self.store)
        if layout is None:
            return
        rows = _in_window(layout.sessions(self.store), self._since_ms)
        # The latest sessions come first, since they are the ones on the screen.
        for row in sorted(rows, key=lambda row: row.time_updated or 0, reverse=True):
            if row.id not in self._sessions:
                self._sessions[row.id] = Session(row, self.store, self.skip)
            session = self._sessions[row.id]
            if session.may_have_changed(row):
                yield from session.read(row, layout)


def _in_window(rows: list[SessionRow], since_ms: float) -> list[SessionRow]:
    """Return the sessions of the trees in which any session has been updated since that time."""
    parents = {row.id: row.parent_id for row in rows}
    roots = {row.id: _root_of(row.id, parents) for row in rows}
    recent_roots = {roots[row.id] for row in rows if (row.time_updated or 0) >= since_ms}
    return [row for row in rows if roots[row.id] in recent_roots]


def _root_of(session_id: str, parents: dict[str, str | None]) -> str:
    visited = {session_id}
    while (parent := parents[session_id]) in parents and parent not in visited:
        session_id = parent
        visited.add(session_id)
    return session_id
