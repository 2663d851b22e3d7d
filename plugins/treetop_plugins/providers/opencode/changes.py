"""Finds the sessions that a write may have changed, without looking at all the others.

No index tells which sessions have changed, and a store can hold thousands. So after a write, we
look only at the sessions that have new rows and at those that changed last. A sweep of all
sessions catches the rest: an old session's row that was updated in place, with no new row.
"""

from treetop.api.sqlite import Store, SweepSchedule
from treetop_plugins.providers.opencode.tables import Layout, SessionRow

_WATCHED_SESSIONS = 100


class _TableTail:
    """Remembers the last row of a table, to find the rows that are added after it."""

    def __init__(self, store: Store, table: str, session_column: str) -> None:
        self._store = store
        self._select = f"select rowid, id, {session_column} as session from {table}"
        self._last_rows = store.rows(f"{self._select} order by rowid desc limit 1")

    def sessions_with_new_rows(self) -> set[str] | None:
        """Return the sessions that have gained rows, or None if that cannot be told."""
        known = self._last_rows
        first_rowid = known[0]["rowid"] if known else 0
        rows = self._store.rows(f"{self._select} where rowid >= ? order by rowid", [first_rowid])
        if rows[: len(known)] != known:
            # The last row was deleted, so SQLite may have given lower rowids to new rows.
            return None
        self._last_rows = rows[-1:]
        return {row["session"] for row in rows[len(known) :]}


class ChangeFinder:
    """Owns the tails of a store's tables, and the schedule of its sweeps.

    Only the poller's thread calls it.
    """

    def __init__(self, store: Store, layout: Layout) -> None:
        self.layout = layout
        self.sweeps = SweepSchedule(_WATCHED_SESSIONS)
        self._store = store
        self._tails: list[_TableTail] = []

    def quick_look(self) -> list[SessionRow] | None:
        """Return the sessions that are likely to have changed, or None if a sweep is needed."""
        if not self._tails or self.sweeps.is_due():
            return None
        session_ids = set(self.sweeps.watched)
        for tail in self._tails:
            grown = tail.sessions_with_new_rows()
            if grown is None:
                return None
            session_ids |= grown
        self.sweeps.note_quick_look()
        return self.layout.sessions_where(self._store, "id", session_ids)

    def sweep(self) -> list[SessionRow]:
        """Return every session."""
        # The tails come first, so that a row which is added meanwhile is new to them.
        self._tails = [
            _TableTail(self._store, table, session_column)
            for table, session_column in self.layout.session_columns.items()
        ]
        self.sweeps.note_sweep()
        return self.layout.sessions(self._store)
