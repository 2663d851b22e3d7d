"""Gives the status line's notes to the sessions that they are about."""

from collections.abc import Iterator

from treetop.api import Agent, Desk, Probe
from treetop_plugins.status.notes import Note, Notes


class StatusLineProbe(Probe):
    """Owns the notes as it last read them. Only the probes' thread calls it."""

    name = "claude-code"

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._versions: dict[str, tuple[int, int]] = {}
        self._by_session: dict[str, Note] = {}

    def look(self, desk: Desk) -> Iterator[Agent]:
        desk.watch(self._notes.folder)
        self._read_changed_notes()
        if not self._by_session:
            return
        sessions = {tree.event.id for tree in desk.trees}
        if not desk.paths:
            # A quota still holds when the session that heard of it has left the window of time.
            sessions |= self._sessions_with_latest_quotas()
        for session in sorted(sessions & self._by_session.keys()):
            note = self._by_session[session]
            yield Agent(id=session, context_window=note.context_window, quotas=note.quotas or None)

    def _sessions_with_latest_quotas(self) -> set[str]:
        reports = [
            (quota.at, quota.name, session)
            for session, note in self._by_session.items()
            for quota in note.quotas
        ]
        latest_by_name = {name: session for _, name, session in sorted(reports)}
        return set(latest_by_name.values())

    def _read_changed_notes(self) -> None:
        versions = self._notes.versions()
        for session in self._versions.keys() - versions.keys():
            del self._by_session[session]
        for session, version in versions.items():
            if version != self._versions.get(session):
                self._by_session[session] = self._notes.read(session)
        self._versions = versions
