"""Reads one Gemini CLI session with its subagents, whose names only the parent's file knows."""

from collections.abc import Iterator
from pathlib import Path

from treetop.api import Agent, Call, Event, EventDiffer, Reader, epoch
from treetop_plugins.providers.gemini_cli import records
from treetop_plugins.providers.gemini_cli.chat import Chat, Spawn


class SessionReader(Reader):
    global_ids = True

    def __init__(self) -> None:
        self._chats: dict[Path, Chat] = {}
        self._project: str | None = None
        self._standing = EventDiffer()

    def read(self, path: Path, line: bytes) -> list[Event]:
        record = records.decode_record(line)
        if record.session_id is not None and (
            path not in self._chats or record.messages is not None
        ):
            self._chats[path] = self._open(path, record.session_id, record)
        if (chat := self._chats.get(path)) is None:
            raise ValueError("it comes before the session's header")
        messages = record.messages or (record.update and record.update.messages) or [record]
        events = [event for message in messages for event in chat.read(message)]
        for event in events:
            if isinstance(event, Call) and self._standing.release(
                Call, flight := f"{chat.id}@{event.started}"
            ):
                event.aliases = (flight,)
        return events

    def flush(self) -> list[Event]:
        return self._standing.update(self._present())

    def _present(self) -> Iterator[Event]:
        # A session that was resumed by a newer version has several files. The latest tells its state.
        latest = {
            chat.id: chat
            for chat in sorted(self._chats.values(), key=lambda chat: chat.at)
            if chat.state
        }
        spawns = self._match_spawns([chat for chat in latest.values() if chat.parent])
        for chat in latest.values():
            agent = self._describe(chat, spawns.get(chat.id))
            yield agent
            if chat.prompted_at is not None and agent.state == "running":
                name = f"{chat.id}@{chat.prompted_at}"
                yield Call(
                    id=name, agent=chat.id, started=chat.prompted_at, requested_model=chat.model
                )

    def _open(self, path: Path, session_id: str, header: records.Record) -> Chat:
        started = epoch(header.start_time) if header.start_time else None
        if "chats" in path.parts[-3:-1]:
            self._project = path.parts[-3 if path.parent.name == "chats" else -4]
        if header.kind != "subagent" and path.parts[-3:-2] != ("chats",):
            return Chat(session_id, None, started)
        if path.name.startswith(
            "session-"
        ):  # up to 0.36: beside the root's file, and with the root's id
            return Chat(f"{session_id}/{path.stem}", session_id, started)
        return Chat(session_id, path.parent.name, started)

    def _describe(self, chat: Chat, spawn: Spawn | None) -> Agent:
        agent = chat.agent()
        agent.started = min(
            (each.started for each in self._chats.values() if each.id == chat.id and each.started),
            default=None,
        )
        if chat.parent is None:
            # Older versions name the project's folder by a hash.
            agent.label = self._project if self._project and len(self._project) < 64 else "main"
            return agent
        agent.label = spawn.label if spawn else "subagent"
        # A subagent that fails just stops, so only its parent's record can tell.
        if spawn is not None and spawn.outcome is not None and agent.state != "done":
            agent.state = spawn.outcome
        return agent

    def _match_spawns(self, children: list[Chat]) -> dict[str, Spawn]:
        """By id where the parent has logged it, which is only once the whole batch ends; else by the task."""
        chats = sorted(self._chats.values(), key=lambda chat: chat.at)
        spawns = list(
            {name: spawn for chat in chats for name, spawn in chat.spawns.items()}.values()
        )
        matched = {spawn.agent_id: spawn for spawn in spawns if spawn.agent_id}
        free = [spawn for spawn in spawns if not spawn.agent_id and spawn.prompt]
        for child in sorted(children, key=lambda chat: (chat.started or 0, chat.id)):
            started = child.started or child.at
            fitting = [
                s for s in free if s.at <= started + 1 and s.prompt in (child.first_text or "")
            ]
            if fitting and child.id not in matched:
                matched[child.id] = max(fitting, key=lambda spawn: (spawn.at, len(spawn.prompt)))
                free = [spawn for spawn in free if spawn is not matched[child.id]]
        return matched
