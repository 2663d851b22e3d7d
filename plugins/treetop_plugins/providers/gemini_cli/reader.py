"""Reads one Gemini CLI session with its subagents, whose names only the parent's file knows."""

from collections.abc import Iterable
from pathlib import Path

from treetop.api import AgentTracker, Event, EventDiffer, Reader, epoch, join_label
from treetop_plugins.providers.gemini_cli import is_in_session_folder, records
from treetop_plugins.providers.gemini_cli.chat import Chat, Spawn

# Older versions name the project's folder by a hash of this length.
_HASH_LENGTH = 64
_CLOCK_SLACK_S = 1.0


class SessionReader(Reader):
    """Owns a `Chat` for each file of a session. Only the thread that reads the logs calls it."""

    global_ids = True

    def __init__(self) -> None:
        self._chats: dict[Path, Chat] = {}
        self._project: str | None = None
        self._title: str | None = None
        self._unnamed_tools = EventDiffer()

    def read(self, path: Path, line: bytes) -> Iterable[Event]:
        record = records.decode_record(line)
        is_whole_document = record.messages is not None
        if record.session_id is not None and (is_whole_document or path not in self._chats):
            self._open_chat(path, record.session_id, record)
        chat = self._chats.get(path)
        if chat is None:
            raise ValueError("it comes before the session's header")
        for message in record.all_messages():
            chat.read(message)
        if chat.is_root:
            self._title = (record.update or record).summary or self._title
        return ()

    def flush(self) -> list[Event]:
        # A session that a newer version resumed has several files, and so several chats.
        chats = [chat for chat in self._chats.values() if chat.tracker.agent.state is not None]
        chats.sort(key=lambda chat: chat.at)
        spawns = _match_spawns(chats)
        starts = self._starts()
        for chat in chats:
            chat.tracker.agent.started = starts.get(chat.id)
            if chat.is_root:
                chat.tracker.agent.label = self._root_label()
                # Without a folder to go by, the name under which the sessions are kept must do.
                chat.tracker.agent.project = None if chat.tracker.agent.cwd else self._project
            else:
                _describe_subagent(chat.tracker, spawns.get(chat.id))
        latest = {chat.id: chat for chat in chats}
        unnamed = [chat.unnamed_tool for chat in latest.values() if chat.unnamed_tool]
        events = self._unnamed_tools.update(unnamed)
        return events + AgentTracker.events_of(chat.tracker for chat in chats)

    def _root_label(self) -> str:
        return join_label(self._project, self._title) or "main"

    def _open_chat(self, path: Path, session_id: str, header: records.Record) -> None:
        started = epoch(header.start_time) if header.start_time else None
        agent_id, parent = _identify(path, session_id, header.kind)
        earlier = self._chats.get(path)
        if earlier is not None and earlier.id == agent_id:
            tracker = earlier.tracker
            tracker.restart()
        else:
            tracker = AgentTracker(agent_id, parent)
        self._chats[path] = Chat(tracker, started)
        if parent is None:
            tracker.agent.cwd = _project_root(path)

        project = _project_name(path)
        if project and len(project) < _HASH_LENGTH:
            self._project = project

    def _starts(self) -> dict[str, float]:
        """Return the earliest start that any file gives each agent."""
        starts: dict[str, float] = {}
        for chat in self._chats.values():
            if chat.started:
                starts[chat.id] = min(chat.started, starts.get(chat.id, chat.started))
        return starts


def _identify(path: Path, session_id: str, kind: str | None) -> tuple[str, str | None]:
    """Return the id of a file's agent, and that of its parent."""
    if kind != "subagent" and not is_in_session_folder(path):
        return session_id, None
    if path.name.startswith("session-"):
        # Up to 0.36, a subagent's file lies beside the root's and has the root's id.
        return f"{session_id}/{path.stem}", session_id
    return session_id, path.parent.name


def _project_name(path: Path) -> str | None:
    for folder in path.parents[:2]:
        if folder.name == "chats":
            return folder.parent.name
    return None


def _project_root(path: Path) -> str | None:
    """Return the folder of a root's session, which Gemini CLI notes beside its `chats` folder."""
    try:
        return (path.parent.parent / ".project_root").read_text(errors="replace").strip() or None
    except OSError:
        return None


def _describe_subagent(tracker: AgentTracker, spawn: Spawn | None) -> None:
    tracker.agent.label = spawn.label if spawn else "subagent"
    tracker.agent.tags = (spawn.label,) if spawn else None
    # A subagent that fails just stops writing, so only its parent's record can tell.
    if spawn is not None and tracker.agent.state != "done":
        tracker.outcome = spawn.outcome
        tracker.outcome_error = spawn.error
    else:
        tracker.outcome = None
        tracker.outcome_error = None


def _match_spawns(chats: list[Chat]) -> dict[str, Spawn]:
    """Return the spawn of each subagent, by its id. `chats` are in order, with the latest last."""
    spawns: dict[str, Spawn] = {}
    for chat in chats:
        spawns.update(chat.spawns)
    by_id = {spawn.agent_id: spawn for spawn in spawns.values() if spawn.agent_id}
    unnamed = {chat.id: chat for chat in chats if not chat.is_root and chat.id not in by_id}
    return by_id | _match_by_task(unnamed.values(), spawns.values())


def _match_by_task(children: Iterable[Chat], spawns: Iterable[Spawn]) -> dict[str, Spawn]:
    """Until the parent has logged a subagent's id, only the text of its task links the two."""
    matched: dict[str, Spawn] = {}
    unmatched = [spawn for spawn in spawns if spawn.prompt and not spawn.agent_id]
    for child in sorted(children, key=lambda chat: (chat.started or 0, chat.id)):
        candidates = [spawn for spawn in unmatched if _may_have_started(spawn, child)]
        if candidates:
            best = max(candidates, key=lambda spawn: (spawn.at, len(spawn.prompt)))
            matched[child.id] = best
            unmatched.remove(best)
    return matched


def _may_have_started(spawn: Spawn, child: Chat) -> bool:
    came_first = spawn.at <= (child.started or child.at) + _CLOCK_SLACK_S
    # Project memory can come before the task, and built-in agents wrap it.
    return came_first and spawn.prompt in (child.first_text or "")
