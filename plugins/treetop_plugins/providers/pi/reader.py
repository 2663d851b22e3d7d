"""Reads the files of one session of pi and of its subagents, and links them."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePath

from treetop.api import Agent, AgentTracker, Event, EventDiffer, Reader, join_label
from treetop_plugins.providers.pi import SESSION_NAME, root_folder
from treetop_plugins.providers.pi.session import Session
from treetop_plugins.providers.pi.subagents import Result
from treetop_plugins.providers.pi_format.records import Entry, decode_entry

_SESSION_NAME = re.compile(SESSION_NAME)
_SUBAGENT_NAME = re.compile(
    r"subagent-(?P<agent>.+?)-[0-9a-f]{8}(?:(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})?-\d+"
)


def _place(path: str) -> str:
    """Return a session's path from its root's name on, which stays the same if the logs move."""
    root = _SESSION_NAME.search(path)
    return path[root.start() if root else 0 :].removesuffix(".jsonl")


class SessionFile:
    """Owns the session in one file, and what its header says. Only the reader's thread calls it."""

    def __init__(self, path: Path, header: Entry) -> None:
        if not header.id:
            raise ValueError("the header has no id")
        self.started = header.time
        self.place = _place(str(path))
        self.root_folder = root_folder(path, header.parent_session)
        self.parent_place = _place(header.parent_session or "")
        self.name: str | None = None
        self.session = Session(header.id)
        tracker = self.session.tracker
        tracker.agent.cwd = header.cwd
        tracker.interactive = self.root_folder is None
        if tracker.interactive:
            tracker.turn_ended(self.started)
        else:
            tracker.working(self.started)

    def read(self, entry: Entry) -> None:
        """Take in an entry. Raise ValueError if it is broken."""
        at = entry.time
        if at < self.started:
            # It was copied from another session. A fork keeps that one's model, and a subagent
            # that inherits the history can have another.
            if self.root_folder is None:
                self.session.read_settings(entry)
        elif entry.type == "session_info":
            self.name = entry.name
        else:
            self.session.read_entry(entry, at)


class TreeReader(Reader):
    """Owns a `SessionFile` for each file of a tree. Only the thread that reads logs calls it."""

    global_ids = True

    def __init__(self) -> None:
        self._files: dict[Path, SessionFile] = {}
        self._announced = EventDiffer()

    def read(self, path: Path, line: bytes) -> Iterable[Event]:
        entry = decode_entry(line)
        if entry is None:
            return ()
        if path in self._files:
            self._files[path].read(entry)
        elif entry.type == "session":
            self._files[path] = SessionFile(path, entry)
        else:
            raise ValueError("it comes before the session's header")
        return ()

    def flush(self) -> list[Event]:
        by_place = {file.place: file for file in self._files.values()}
        results: dict[str, Result] = {}
        for file in self._files.values():
            own = {_place(path): result for path, result in file.session.results_by_file.items()}
            results.update(own)
            lacks_subagent = not own.keys() <= by_place.keys()
            is_partial = lacks_subagent or file.session.has_unlogged_calls
            file.session.tracker.agent.partial = True if is_partial else None

        trackers = []
        for file in self._files.values():
            if file.root_folder is None:
                _describe_root(file)
            else:
                file.session.tracker.agent.parent = _parent_id(file, file.root_folder, by_place)
                _describe_subagent(file, results.get(file.place))
            trackers += [file.session.tracker, *file.session.take_embedded()]
        # A result's subagents have the ids of those that were announced, so these must go first.
        events = self._announced.update(self._subagents_without_logs())
        return events + AgentTracker.events_of(trackers)

    def _subagents_without_logs(self) -> list[Agent]:
        """Return the subagents that a call has named, unless they have turned up in files."""
        latest_child: dict[str | None, float] = {}
        for file in self._files.values():
            parent = file.session.tracker.agent.parent
            latest_child[parent] = max(file.started, latest_child.get(parent, 0))
        return [
            child
            for file in self._files.values()
            for children in file.session.announced.values()
            for child in children
            if latest_child.get(child.parent, 0) < (child.started or 0)
        ]


def _parent_id(file: SessionFile, root: Path, by_place: dict[str, SessionFile]) -> str:
    """The parent is the session that the header names, or else the nearest that has its folder."""
    for place in (file.parent_place, *map(str, PurePath(file.place).parents)):
        if place in by_place and place != file.place:
            return by_place[place].session.id
    named = _SESSION_NAME.fullmatch(root.name)
    return named["id"] if named else str(root)


def _describe_root(file: SessionFile) -> None:
    agent = file.session.tracker.agent
    agent.label = join_label(PurePath(agent.cwd or "").name, file.name) or "main"


def _describe_subagent(file: SessionFile, result: Result | None) -> None:
    tracker = file.session.tracker
    # Any other name of a subagent's session can quote its task.
    named = _SUBAGENT_NAME.fullmatch(file.name or "")
    role = named["agent"] if named else None
    if result is not None and result.agent:
        role = result.agent
    tracker.agent.label = role or "subagent"
    tracker.agent.tags = (role,) if role else None

    # A subagent that is stopped writes nothing more, so only its parent's result can tell.
    tracker.outcome = None
    tracker.outcome_error = None
    if result is not None and tracker.agent.state == "running":
        has_resumed = (tracker.agent.at or 0) > result.returned_at
        if result.failure and not has_resumed:
            tracker.outcome = "failed"
            tracker.outcome_error = result.failure
