"""Reads a Muse Code session together with its children, and arranges their rows."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from treetop.api import Agent, Call, Event, EventDiffer, Reader, join_label
from treetop_plugins.providers.muse_code import records
from treetop_plugins.providers.muse_code.catalogue import Catalogue
from treetop_plugins.providers.muse_code.children import Child, Children
from treetop_plugins.providers.muse_code.session import Session


class TreeReader(Reader):
    """Owns a session for each log of one tree, and what their parents say of the children.

    Logs come in any order, so labels and parents are worked out anew at each `flush`. Only the
    reader's thread calls it.
    """

    global_ids = True
    reads_other_files = True  # The catalogue of models lies outside the session.

    def __init__(self) -> None:
        self._sessions: dict[Path, Session] = {}
        self._children = Children()
        self._catalogue: Catalogue | None = None
        self._differ = EventDiffer()

    def read(self, path: Path, line: bytes) -> Iterable[Event]:
        if self._catalogue is None:
            self._catalogue = Catalogue(path)
        if path not in self._sessions:
            self._sessions[path] = Session(path, self._catalogue, self._children)
        for envelope in records.envelopes_in(line):
            self._sessions[path].read(envelope)
        return ()

    def flush(self) -> list[Event]:
        if self._catalogue is not None and self._catalogue.refresh():
            for session in self._sessions.values():
                session.revise_limits()
        sessions = {each.id: each for each in self._sessions.values() if each.tracker.agent.at}
        children = self._children.by_id()
        derived = list(_stand_ins(children, sessions))
        for session in sessions.values():
            child = children.get(session.id)
            self._describe(session, child)
            if _is_reminder(session, child):
                derived.append(_move_to_reminders(session.tracker.agent))
        # A child's stand-in must be withdrawn before its own log gives a row with the same id.
        events = self._differ.update(derived)
        for session in sessions.values():
            events += session.tracker.events()
        return events

    def _describe(self, session: Session, child: Child | None) -> None:
        """Set a session's parent, label and outcome. Its parent's log outranks its folder."""
        tracker = session.tracker
        agent = tracker.agent
        agent.parent = child.parent if child else session.folder_parent
        agent.label = _label(session, child)
        if session.id in self._children.parents_of_unlogged:
            agent.partial = True
        has_ended = agent.state in ("done", "failed")
        tracker.outcome = child.outcome if child and not has_ended else None
        tracker.outcome_error = child.error if child else None


def _label(session: Session, child: Child | None) -> str | None:
    if child is not None:
        return child.label or "subagent"
    if session.folder_parent is not None:
        return "subagent"
    if session.tracker.agent.state is None and not session.has_calls:
        # A child's approvals can lie in a top-level log with its id, which must not rename it.
        return None
    return join_label(session.folder, session.title) or "main"


def _is_reminder(session: Session, child: Child | None) -> bool:
    if child is not None:
        return child.is_reminder or session.is_reminder
    return session.is_reminder and session.folder_parent is not None


def _move_to_reminders(agent: Agent) -> Agent:
    """Put a reminder under one folded row with its siblings, and return that row."""
    group_id = f"{agent.parent}/reminders"
    group = Agent(id=group_id, parent=agent.parent, label="reminders", minor=True)
    agent.parent = group_id
    agent.minor = True
    return group


def _stand_ins(children: dict[str, Child], sessions: dict[str, Session]) -> Iterator[Event]:
    """Give a row for each child that has no log, and a roll-up for each that has no calls."""
    for child_id, child in children.items():
        session = sessions.get(child_id)
        if session is None and not child.is_reminder:
            yield Agent(
                id=child_id,
                parent=child.parent,
                label=child.label or "subagent",
                state=child.outcome or "running",
                error=child.error,
                started=child.started,
                at=child.last_active,
                partial=True if child.roll_up is None else None,
            )
        has_calls = session is not None and session.has_calls
        if child.roll_up is not None and not has_calls:
            yield Call(
                id=f"{child_id}/roll-up",
                agent=child_id,
                ended=child.last_active,
                usage=child.roll_up.usage(),
                responses=None,
            )
