"""Puts the rows, transcripts and events of one root session together as a tree of agents."""

import re
from collections.abc import Iterable
from heapq import merge
from pathlib import Path, PurePath, PureWindowsPath

from treetop.api import Event, Problem, join_label
from treetop_plugins.providers.cline.member import Member
from treetop_plugins.providers.cline.records import Envelope, Message, Metadata, Row
from treetop_plugins.providers.cline.status import read_status
from treetop_plugins.providers.cline.transcripts import TranscriptFile

_CREATION_TIME = re.compile(r"(\d{13})_")
_TITLE_START = 20


class Session:
    """Owns the agents of one root session, and their transcripts.

    An agent's key is Cline's `agent_id`, and the root's is None. A teammate has a row and a
    transcript for each of its tasks. Only the poller's thread calls this class.
    """

    def __init__(self, root_id: str, folder: Path) -> None:
        self.id = root_id
        self._folder = folder
        self._members: dict[str | None, Member] = {None: Member(root_id, None)}
        self._parent_keys: dict[str | None, str | None] = {}
        self._keys_by_hub_id: dict[str | None, str | None] = {}
        self._rows: dict[str | None, dict[str, Row]] = {}
        self._files: dict[str, TranscriptFile] = {}
        self._read_messages: set[tuple[str, bool]] = set()
        self._approvals: dict[str, str | None] = {}
        self._changed_keys: set[str | None] = set()
        # A resume can renew `started_at`, but an id begins with the time at which it was made.
        created = _CREATION_TIME.match(root_id)
        self._created_at = int(created[1]) / 1000 if created else 0.0

    def set_row(self, row: Row, metadata: Metadata) -> None:
        """Take in a row that is new or has changed."""
        key = (row.agent_id or row.session_id) if row.parent_session_id else None
        member = self._member(key, row.parent_agent_id)
        member.model = row.model
        agent = member.tracker.agent
        started = row.started_at.timestamp()
        agent.started = min(started, agent.started or started)
        agent.cwd = row.cwd or None
        if key is None:
            member.tracker.interactive = row.interactive
            agent.label = _root_label(row, metadata)
            agent.branch = metadata.git.branch if metadata.git else None
            if metadata.fork is not None and metadata.fork.forked_at is not None:
                self._created_at = metadata.fork.forked_at.timestamp()
        self._rows.setdefault(key, {})[row.session_id] = row
        self._changed_keys.add(key)
        # The row has the path under which the file was written, but the folder may have moved.
        name = PureWindowsPath(row.messages_path or "").name
        if name.endswith(".messages.json") and row.session_id not in self._files:
            self._files[row.session_id] = TranscriptFile(self._folder / name)

    def is_working(self) -> bool:
        """Return whether any of its agents is in a turn, and so may write its transcript."""
        return any(row.is_working for rows in self._rows.values() for row in rows.values())

    def has_changed_files(self) -> bool:
        """Return whether any of its transcripts needs to be read."""
        return any(file.has_changed() for file in self._files.values())

    def problems(self) -> list[Problem]:
        """Return what is wrong with its transcripts."""
        return [file.problem for file in self._files.values() if file.problem is not None]

    def read(self, envelopes: Iterable[Envelope]) -> list[Event]:
        """Read the changed transcripts and then the hub's new events, and return what is new."""
        messages = self._new_messages()
        events = ((self._key_of(envelope), envelope) for envelope in envelopes)
        records: Iterable[tuple[str | None, Message | Envelope]]
        records = merge(events, messages, key=lambda pair: pair[1].at)
        for key, record in records:
            self._changed_keys.add(key)
            if isinstance(record, Message):
                self._members[key].read_message(record)
            else:
                self._read_event(key, record)
        changed = [key for key in self._members if key in self._changed_keys]
        self._changed_keys = set()
        return [event for key in changed for event in self._events_of(key)]

    def _member(self, key: str | None, parent_key: str | None) -> Member:
        if key not in self._members:
            member = Member(f"{self.id}__{key}", self.id)
            member.model = self._members[None].model
            member.tracker.agent.label = _child_label(key or "")
            self._members[key] = member
            # Its children can have been read before it.
            children = [child for child, parent in self._parent_keys.items() if parent == key]
            self._changed_keys.update(children)
        if key is not None and parent_key not in (None, key):
            self._parent_keys[key] = parent_key
        return self._members[key]

    def _new_messages(self) -> list[tuple[str | None, Message]]:
        """Leave out what a teammate repeats from earlier tasks, and a fork from its source."""
        found = []
        for key, rows in self._rows.items():
            for row_id in rows:
                file = self._files.get(row_id)
                if file is None or not file.has_changed():
                    continue
                self._changed_keys.add(key)
                for message in file.read():
                    message.ts = message.ts or rows[row_id].started_at.timestamp() * 1000
                    # A message can be given its usage in a later version of the file.
                    version = (message.id, message.metrics is not None)
                    if version not in self._read_messages and message.at >= self._created_at:
                        self._read_messages.add(version)
                        found.append((key, message))
        return sorted(found, key=lambda pair: pair[1].at)

    def _key_of(self, envelope: Envelope) -> str | None:
        payload = envelope.payload
        speaker = payload.agent
        if speaker is not None and speaker.kind != "lead":
            key = speaker.team_agent_id if speaker.kind == "teammate" else None
            key = key or speaker.agent_id
            self._member(key, speaker.parent_agent_id)
            self._keys_by_hub_id[speaker.agent_id] = key
            return key
        # The root has a new `agent_id` in each process, and no row holds it.
        agent_id = (
            payload.payload.context.snapshot.agent_id if payload.payload else payload.agent_id
        )
        return self._keys_by_hub_id.get(agent_id)

    def _read_event(self, key: str | None, envelope: Envelope) -> None:
        if envelope.event == "approval.requested":
            self._approvals[envelope.payload.approval_id] = key
            self._members[key].tracker.paused(envelope.at, "permission")
        elif envelope.event == "approval.resolved":
            self._resolve_approval(envelope.payload.approval_id, envelope.at)
        else:
            self._members[key].read_event(envelope)

    def _resolve_approval(self, approval_id: str, at: float) -> None:
        """The answer names only the request, and not the agent that asked."""
        if approval_id not in self._approvals:
            return
        key = self._approvals.pop(approval_id)
        tracker = self._members[key].tracker
        if key not in self._approvals.values() and tracker.agent.waiting_for == "permission":
            tracker.working(at)
            self._changed_keys.add(key)

    def _events_of(self, key: str | None) -> list[Event]:
        member = self._members[key]
        agent = member.tracker.agent
        if key is not None:
            parent_id = self._parent_keys.get(key)
            parent_key = self._keys_by_hub_id.get(parent_id, parent_id)
            parent = self._members.get(parent_key, self._members[None])
            agent.parent = parent.tracker.agent.id
        rows = self._rows.get(key, {}).values()
        if rows:
            read_status(member, max(rows, key=lambda row: row.started_at))
        has_unlogged_work = any(self._is_unlogged(row, member) for row in rows)
        # The call that writes a compaction's summary is logged nowhere.
        agent.partial = True if has_unlogged_work or member.has_compacted else None
        return member.events()

    def _is_unlogged(self, row: Row, member: Member) -> bool:
        """Return whether a row stands for work that neither the hub nor a transcript shows."""
        file = self._files.get(row.session_id)
        if file is not None and file.has_messages and file.problem is None:
            return False
        return bool(row.prompt) and not member.hub_has_seen(row.started_at.timestamp())


def _root_label(row: Row, metadata: Metadata) -> str | None:
    folder = PurePath(row.cwd or "").name
    title = (metadata.title or "").removesuffix(" (fork)")
    # Until someone renames a session, its title is only the start of its prompt.
    if title[:_TITLE_START] in (row.prompt or title):
        return folder or None
    return join_label(folder, metadata.title)


def _child_label(agent_id: str) -> str:
    """A teammate's id is its name. A subagent has only `agent_` and a UUID."""
    if agent_id.startswith("agent_"):
        return f"subagent {agent_id.removeprefix('agent_')[:8]}"
    return agent_id
