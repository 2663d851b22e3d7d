"""Follows the sessions of one Hermes store, and the log beside it."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from treetop.api import Event, Problem
from treetop.api.sqlite import SqlitePoller, SweepSchedule, whole_trees
from treetop_plugins.providers.hermes.log import AgentLog, Entry
from treetop_plugins.providers.hermes.records import Delegation, Message, SessionRow, UsageRow
from treetop_plugins.providers.hermes.session import Session, Stored, parent_of

# A title, an end and a side call add no message. They are looked for at each write in the sessions
# that changed last, and in the others at each sweep.
_WATCHED_SESSIONS = 16
# This keeps transactions short, and a large store's messages out of memory.
_BATCH_SESSIONS = 32
_ACTIVE_SINCE = """
    select id from sessions where max(
        started_at,
        coalesce(ended_at, 0),
        coalesce((select max(timestamp) from messages where session_id = sessions.id), 0)
    ) >= ?
"""


class HermesPoller(SqlitePoller):
    """Owns a `Session` for each session in the time window. Only the poller's thread calls it."""

    name = "hermes"
    global_ids = True
    tables = ("sessions", "session_model_usage", "messages", "async_delegations")
    idle_interval_s = 1.0  # A write to the agent's log does not wake the poller.

    def __init__(self, path: Path, since: float | None) -> None:
        super().__init__(path)
        self._since = since or 0
        self._log_problem: Problem | None = None

    def reset(self) -> None:
        self._log = AgentLog(self.store.path.parent / "logs")
        self._entries: defaultdict[str, list[Entry]] = defaultdict(list)
        self._sessions: dict[str, Session] = {}
        self._sweeps = SweepSchedule(_WATCHED_SESSIONS)
        self._due: set[str] = set()
        self._last_message_id: int | None = None

    def has_changed(self) -> bool:
        return super().has_changed() or self._sweeps.is_due() or self._log_has_changed()

    def poll(self) -> Iterator[Event | Problem]:
        yield from super().poll()
        if self._log_problem is not None:
            yield self._log_problem

    def read(self) -> Iterator[Event]:
        self._find_due_sessions()
        self._read_log()
        due = sorted(self._due | (self._entries.keys() & self._sessions.keys()), key=str)
        # Ids begin with a time, so the newest sessions come last and stay watched.
        for start in range(0, len(due), _BATCH_SESSIONS):
            yield from self._read_sessions(due[start : start + _BATCH_SESSIONS])
        self._due = self._entries.keys() & self._sessions.keys()

    def _read_sessions(self, session_ids: list[str]) -> Iterator[Event]:
        with self.store.transaction():
            snapshots = self._snapshots(session_ids)
        # Hermes logs a call before it adds it to the sums. Reading the log last means that the
        # sums never hold a call whose line is still to come.
        self._read_log()
        entries = {session_id: self._entries.pop(session_id, []) for session_id in session_ids}
        for stored in snapshots:
            session_id = stored.row.id
            events = self._sessions[session_id].read(stored, entries[session_id])
            if events:
                self._sweeps.watch([session_id])
            yield from events

    def _log_has_changed(self) -> bool:
        try:
            return bool(self._due) or self._log.has_changed()
        except OSError:
            return False  # The next read lists it.

    def _read_log(self) -> None:
        self._log_problem = None
        try:
            if self._log.has_changed():
                for session_id, entry in self._log.read():
                    self._entries[session_id].append(entry)
        except OSError as error:
            message = f"cannot be read, so calls are shown as sums: {error.strerror}"
            self._log_problem = Problem(message, error.filename)

    def _find_due_sessions(self) -> None:
        """Add the sessions that may have changed to `_due`, which outlasts a failed read."""
        last_message_id = self.store.rows("select max(id) from messages")[0][0] or 0
        found = set(self._sweeps.watched)
        if self._last_message_id is not None:
            query = "select session_id from messages where id > ?"
            found.update(row[0] for row in self.store.rows(query, [self._last_message_id]))
        is_sweep = self._last_message_id is None or self._sweeps.is_due()
        if is_sweep:
            found |= self._sweep()
        self._due |= self._with_their_trees(found)
        self._last_message_id = last_message_id
        if is_sweep:
            self._sweeps.note_sweep()
        else:
            self._sweeps.note_quick_look()

    def _sweep(self) -> set[str]:
        """Return the sessions in the window that are new, or whose row or sums have changed."""
        active = {row[0] for row in self.store.rows(_ACTIVE_SINCE, [self._since])}
        found = active - self._sessions.keys()
        if not self._sessions:
            return found
        usage = defaultdict(list)
        for sums in self.select(UsageRow, "session_model_usage", "order by rowid"):
            usage[sums.session_id].append(sums)
        for row in self.select(SessionRow, "sessions"):
            session = self._sessions.get(row.id)
            if session is not None and (session.row != row or session.usage != usage[row.id]):
                found.add(row.id)
        return found

    def _with_their_trees(self, session_ids: set[str]) -> set[str]:
        """A session that is new, or is taken up again, brings its whole tree into the window."""
        unknown = session_ids - self._sessions.keys()
        if not unknown:
            return session_ids
        # Branches come along too, which does no harm.
        parents = dict(map(tuple, self.store.rows("select id, parent_session_id from sessions")))
        return session_ids | (whole_trees(parents, unknown) - self._sessions.keys())

    def _snapshots(self, session_ids: list[str]) -> list[Stored]:
        running = self.select(Delegation, "async_delegations", "where state = 'running'")
        delegating = {delegation.parent_session_id for delegation in running}
        snapshots = []
        for session_id in session_ids:
            for row in self.select(SessionRow, "sessions", "where id = ?", [session_id]):
                if row.id not in self._sessions:
                    self._sessions[row.id] = self._new_session(row)
                usage = self.select(
                    UsageRow, "session_model_usage", "where session_id = ? order by rowid", [row.id]
                )
                messages = self._messages(row.id, self._sessions[row.id].last_message_id)
                snapshots.append(Stored(row, usage, row.id in delegating, messages))
        return snapshots

    def _new_session(self, row: SessionRow) -> Session:
        session = Session(row, self.skipping)
        if row.parent_session_id and row.parent_session_id != parent_of(row):
            earlier = self._messages(row.parent_session_id, 0)
            session.inherit([message for message in earlier if message.role == "assistant"])
        return session

    def _messages(self, session_id: str, after_id: int) -> list[Message]:
        clause = "where session_id = ? and id > ? order by id"
        return self.select(Message, "messages", clause, [session_id, after_id])
