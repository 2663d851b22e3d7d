"""Reads the store in which Cline's hub, its background server, keeps the events of all runs."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from treetop.api.sqlite import Store
from treetop_plugins.providers.cline.records import Envelope, decode_envelope

_FILE_NAME = "hub-events-hub-production.db"
_ROWS_PER_QUERY = 200
# The other events repeat these, or hold sums of them. Most rows are `capability.requested` and
# hold a whole conversation, but only the one that follows a response tells something new.
_EVENTS = f"""
    select sequence, cast(envelope_json as blob) as json from hub_events
    where session_id = ? and sequence > ? and (
        event in (
            'agent.done', 'approval.requested', 'approval.resolved', 'assistant.delta',
            'iteration.started', 'reasoning.delta', 'run.aborted', 'run.failed', 'session.notice',
            'tool.finished', 'tool.started', 'usage.updated'
        )
        or event = 'capability.requested'
        and instr(substr(envelope_json, 1, 1000), '"assistant-message"')
    )
    order by sequence limit {_ROWS_PER_QUERY}
"""


class Hub:
    """Owns the hub's store, which need not exist, and a cursor for each session in it.

    Only the poller's thread calls it. Its methods raise `StoreError`.
    """

    def __init__(
        self, folder: Path, skipping: Callable[[str], AbstractContextManager[None]]
    ) -> None:
        self.store = Store(folder / _FILE_NAME, ["hub_events"])
        self._skipping = skipping
        self._last_sequence: int | None = None
        self._cursors: dict[str, int] = {}
        self._has_table = False

    def sessions_with_news(self) -> set[str]:
        """Return the root sessions that have gained events since the last call."""
        if not self.store.path.exists():
            self.store.close()
            self._has_table = False
            return set()
        if not self.store.has_changed():
            return set()
        self._has_table = bool(self.store.columns("hub_events"))
        if not self._has_table:
            return set()
        newest = self.store.rows("select max(sequence) from hub_events")[0][0] or 0
        if self._last_sequence is not None and newest < self._last_sequence:
            # The store was emptied or replaced, so its numbers may begin again.
            self._last_sequence = None
            self._cursors = {}
        if self._last_sequence is None:
            rows = self.store.rows("select distinct session_id from hub_events")
        else:
            query = "select session_id from hub_events where sequence > ?"
            rows = self.store.rows(query, [self._last_sequence])
        self._last_sequence = newest
        return {row["session_id"] for row in rows}

    def new_events(self, session_id: str) -> Iterator[Envelope]:
        """Yield the events of a root session and all its agents that were not yielded before."""
        while self._has_table:
            rows = self.store.rows(_EVENTS, [session_id, self._cursors.get(session_id, 0)])
            for row in rows:
                self._cursors[session_id] = row["sequence"]
                with self._skipping(f"event {row['sequence']} of the hub"):
                    yield decode_envelope(row["json"] or b"")
            if len(rows) < _ROWS_PER_QUERY:
                return
