"""Follows the agents of one OpenClaw store."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from treetop.api import Event
from treetop.api.sqlite import SqlitePoller
from treetop_plugins.providers.openclaw import tables
from treetop_plugins.providers.openclaw.session import Session, owner_of
from treetop_plugins.providers.openclaw.tables import Archive, Window


@dataclass
class _Listing:
    """What the store holds under one session key. It changes with each write to that agent."""

    updated_ms: float = 0.0
    windows: list[Window] = field(default_factory=list)
    archives: list[Archive] = field(default_factory=list)


class _Cursor(NamedTuple):
    """The last row that was read of a transcript."""

    seq: int
    created_ms: float


def _id_prefix(store: Path) -> str:
    """Return a prefix that is equal for the stores in one state folder, and for no others.

    Keys such as `agent:main:main` recur in every installation. A prefix for each store would not
    do, because a subagent can be in another store than its parent.
    """
    installation = store.parents[2] if store.match("agents/*/agent/*") else store
    return f"{hashlib.sha256(bytes(installation.resolve())).hexdigest()[:12]}::"


class OpenClawPoller(SqlitePoller):
    """Owns a `Session` for each agent in the time window. Only the poller's thread calls it.

    What it has read stays when the rows are deleted, as those of a subagent are after an hour.
    """

    name = "openclaw"
    global_ids = True
    tables = tables.READABLE

    def __init__(self, path: Path, since: float | None) -> None:
        super().__init__(path)
        self._since_ms = (since or 0) * 1000
        self._prefix = _id_prefix(path)

    def reset(self) -> None:
        self._sessions: dict[str, Session] = {}
        self._listings: dict[str, _Listing] = {}
        self._cursors: dict[str, _Cursor] = {}
        self._read_archives: set[Archive] = set()
        self._counted_responses: set[Hashable] = set()

    def read(self) -> Iterator[Event]:
        if not self.store.columns("transcript_events"):
            return  # OpenClaw has not made its tables yet, or still keeps transcripts in files.
        listings = self._list()
        changed = [key for key in listings if listings[key] != self._listings.get(key)]
        changed += [key for key in self._listings if key not in listings]
        due = [
            key for key in changed if key in self._sessions or self._is_recent(listings.get(key))
        ]

        updated = self._read_trees(due, listings)
        for session in updated:
            for key, label in session.spawned.items():
                # A deleted subagent's row is gone, so only its parent's transcript can place it.
                child = self._sessions.get(key)
                if child is not None and child.tracker.agent.parent is None:
                    child.place(session.key, label)
                    yield from child.events(lacks_subagent=self._lacks_subagent(child))
        for session in updated:
            yield from session.events(lacks_subagent=self._lacks_subagent(session))
        self._listings = listings

    def _list(self) -> dict[str, _Listing]:
        """List the agents, the oldest first, so that a response counts where it was made."""
        listings: dict[str, _Listing] = defaultdict(_Listing)
        with self.store.transaction():
            for window in tables.windows(self.store):
                listings[window.key].windows.append(window)
            for key, updated_ms in tables.update_times(self.store).items():
                listings[key].updated_ms = updated_ms
            for archive in tables.archives(self.store):
                listings[archive.key].archives.append(archive)
        return dict(listings)

    def _is_recent(self, listing: _Listing | None) -> bool:
        if listing is None:
            return False
        times = [listing.updated_ms, *(window.updated_ms for window in listing.windows)]
        times += [tables.archived_ms(self.store, archive) for archive in listing.archives]
        return max(times) >= self._since_ms

    def _read_trees(self, keys: list[str], listings: dict[str, _Listing]) -> list[Session]:
        """Read these agents. One that is new brings in its whole tree, however old that is."""
        relatives: dict[str, list[str]] = defaultdict(list)
        if any(key not in self._sessions for key in keys):
            for child, parent in tables.parent_keys(self.store).items():
                relatives[child].append(parent)
                relatives[parent].append(child)

        updated: dict[str, Session] = {}
        queue = deque(keys)
        while queue:
            key = queue.popleft()
            if key in updated:
                continue
            session = updated[key] = self._read_agent(key, listings.get(key, _Listing()))
            for other in (*relatives[key], *session.spawned):
                if other in listings and other not in self._sessions:
                    queue.append(other)
        return list(updated.values())

    def _read_agent(self, key: str, listing: _Listing) -> Session:
        if key not in self._sessions:
            self._sessions[key] = Session(key, self._prefix, self._counted_responses)
        session = self._sessions[key]
        node = tables.node(self.store, key)
        if node is not None:
            session.describe(node)
        for archive in listing.archives:
            if archive not in self._read_archives:
                self._read_archive(session, archive)
                self._read_archives.add(archive)
        for window in listing.windows:
            self._read_window(session, window)
        session.settle(node)
        return session

    def _read_window(self, session: Session, window: Window) -> None:
        cursor = self._cursors.get(window.id)
        if window.last_seq is None and cursor is None:
            if tables.is_in_cold_storage(self.store, window):
                session.has_unlogged_calls = True
            return
        rows = tables.events(self.store, window, cursor.seq if cursor else 0)
        if cursor is not None:
            if rows and (rows[0]["seq"], rows[0]["created_at"]) == cursor:
                rows = rows[1:]
            else:
                # The transcript was rewritten, and numbered anew. The session skips its repeats.
                rows = tables.events(self.store, window, 0)
        while rows:
            for row in rows:
                with self.skipping(f"event {row['seq']} of {window.id}"):
                    session.read(window.id, tables.event_json(row))
            cursor = self._cursors[window.id] = _Cursor(rows[-1]["seq"], rows[-1]["created_at"])
            rows = tables.events(self.store, window, cursor.seq + 1)

    def _read_archive(self, session: Session, archive: Archive) -> None:
        try:
            lines = tables.archived_lines(self.store, archive)
        except ValueError as error:
            self.skip(f"the archive of {archive.id}", error)
            return
        for number, line in enumerate(lines, start=1):
            with self.skipping(f"line {number} in the archive of {archive.id}"):
                session.read(archive.id, line)

    def _lacks_subagent(self, session: Session) -> bool:
        """Return whether a subagent that belongs in this store has gone from it without a trace."""
        owner = owner_of(session.key)
        return any(key not in self._sessions and owner_of(key) == owner for key in session.spawned)
