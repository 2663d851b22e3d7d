"""Follows the sessions of one Cline data folder."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from treetop.api import Event, Problem
from treetop.api.sqlite import SqlitePoller, StoreError, where_in
from treetop_plugins.providers.cline.hub import Hub
from treetop_plugins.providers.cline.records import Envelope, Metadata, Row, decode_metadata
from treetop_plugins.providers.cline.session import Session

# A transcript can be written a little after the row that ends its agent.
_LATE_WRITE_S = 10.0
_SESSIONS_PER_LOOK = 10
# A row is not updated during a turn, so one that is in a turn can be of any age.
_VERSIONS = """
    select session_id, status, updated_at from sessions
    where coalesce(parent_session_id, session_id) in (
        select coalesce(parent_session_id, session_id) from sessions
        where updated_at >= ? or status in ('running', 'pending')
    )
"""


class ClinePoller(SqlitePoller):
    """Owns a `Session` for each root in the time window. Only the poller's thread calls it."""

    name = "cline"
    global_ids = True
    tables = ("sessions",)
    idle_interval_s = 1.0  # A write to a transcript or to the hub does not wake the poller.

    def __init__(self, path: Path, transcripts: Path, since: float | None) -> None:
        super().__init__(path)
        self._transcripts = transcripts
        self._since = datetime.fromtimestamp(max(since or 0, 0), UTC).strftime("%Y-%m-%dT%H:%M:%S")
        self._hub = Hub(path.parent, self.skipping)
        self._hub_problem: Problem | None = None
        self._file_problems: dict[str, list[Problem]] = {}
        self._sessions: dict[str, Session] = {}
        self._versions: set[tuple[object, ...]] = set()
        self._rows_have_changed = False
        self._due_ids: set[str] = set()
        self._watched_until: dict[str, float] = {}

    def has_changed(self) -> bool:
        if super().has_changed():
            self._rows_have_changed = True
        self._look_at_hub()
        self._look_at_transcripts()
        return self._rows_have_changed or bool(self._due_ids)

    def read(self) -> Iterator[Event]:
        if self._rows_have_changed:
            self._read_rows()
            self._rows_have_changed = False
        for session_id in sorted(self._due_ids):
            self._due_ids.discard(session_id)
            session = self._sessions[session_id]
            yield from session.read(self._hub_events(session_id))
            self._file_problems.pop(session_id, None)
            if problems := session.problems():
                self._file_problems[session_id] = problems
            if session.is_working() or problems or session.has_changed_files():
                self._watched_until[session_id] = float("inf")
            elif session_id in self._watched_until:
                self._watched_until[session_id] = time.time() + _LATE_WRITE_S

    def poll(self) -> Iterator[Event | Problem]:
        yield from super().poll()
        if self._hub_problem is not None:
            yield self._hub_problem
        for problems in self._file_problems.values():
            yield from problems

    def close(self) -> None:
        super().close()
        self._hub.store.close()

    def _look_at_transcripts(self) -> None:
        """Killed sessions stay in their turn and can pile up, so the watched ones take turns."""
        for session_id in list(islice(self._watched_until, _SESSIONS_PER_LOOK)):
            until = self._watched_until.pop(session_id)
            has_changed = self._sessions[session_id].has_changed_files()
            if has_changed:
                self._due_ids.add(session_id)
            if has_changed or time.time() < until:
                self._watched_until[session_id] = until

    def _read_rows(self) -> None:
        if not self.store.columns("sessions"):
            return
        versions = {tuple(row) for row in self.store.rows(_VERSIONS, [self._since])}
        changed_ids = [str(version[0]) for version in versions - self._versions]
        clause, parameters = where_in("session_id", changed_ids)
        for row in self.select(Row, "sessions", f"{clause} order by started_at", parameters):
            self._take_row(row)
        self._versions = versions

    def _take_row(self, row: Row) -> None:
        metadata = Metadata()
        with self.skipping(f"the metadata of session {row.session_id}"):
            metadata = decode_metadata((row.metadata_json or "{}").encode())
        # It holds the whole system prompt, which memory need not keep.
        row.metadata_json = None
        root_id = row.parent_session_id or row.session_id
        if root_id not in self._sessions:
            self._sessions[root_id] = Session(root_id, self._transcripts / root_id)
        self._sessions[root_id].set_row(row, metadata)
        self._due_ids.add(root_id)
        if time.time() - row.updated_at.timestamp() < _LATE_WRITE_S:
            self._watched_until.setdefault(root_id, 0.0)

    # Without the hub, the transcripts still give lower bounds, so its failures end no read.

    def _look_at_hub(self) -> None:
        try:
            self._due_ids |= self._hub.sessions_with_news() & self._sessions.keys()
        except StoreError as error:
            self._note_hub_failure(error)
            return
        if self._hub_problem is not None:
            self._hub_problem = None
            self._due_ids.update(self._sessions)

    def _hub_events(self, session_id: str) -> Iterator[Envelope]:
        if self._hub_problem is None:
            try:
                yield from self._hub.new_events(session_id)
            except StoreError as error:
                self._note_hub_failure(error)

    def _note_hub_failure(self, error: StoreError) -> None:
        self._hub_problem = Problem(f"cannot be read for now: {error.reason}", str(error.path))
