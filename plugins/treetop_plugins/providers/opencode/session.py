"""Follows one session through the rows that changed since the last look."""

import sqlite3
from collections.abc import Callable, Iterator
from pathlib import PurePath

from treetop.api import Agent, Event, EventDiffer
from treetop_plugins.providers.opencode import records
from treetop_plugins.providers.opencode.records import Message, Part
from treetop_plugins.providers.opencode.response import Response

_LAST_WITH_REASONING_IN_OUTPUT = (1, 3, 15)
# A row can be committed a little after the time that it carries.
_OVERLAP_MS = 5000
_COLUMNS = {
    "message": "id, time_updated",
    "part": "id, message_id, time_created, time_updated",
    "session_message": "id, type, time_updated",
}


class Session:
    def __init__(self, row: dict[str, object], skip: Callable[[str, Exception], None]) -> None:
        self.id, self.row, self._skip = str(row["id"]), row, skip
        self.stamp: object = None
        self._responses: dict[str, Response] = {}
        self._retired_before = 0.0
        self._changed: dict[Response, None] = {}
        self._since_ms = 0
        self._replayed = -1
        self._standing = EventDiffer()

    @property
    def is_unfinished(self) -> bool:
        return any(response.message.time.completed is None for response in self._responses.values())

    def read(self, connection: sqlite3.Connection, tables: set[str]) -> None:
        if "event" in tables and "session_v2" not in tables:
            self._replay_reverted(connection)
        since = latest = self._since_ms
        for table in ("session_message",) if "session_v2" in tables else ("message", "part"):
            query = f"""select {_COLUMNS[table]}, cast(data as blob) as json from {table}
                        where session_id = ? and time_updated >= ?"""
            for row in connection.execute(query, (self.id, since - _OVERLAP_MS)):
                latest = max(latest, row["time_updated"])
                try:
                    self._read_row(table, row)
                except (ValueError, RecursionError) as error:
                    self._skip(f"{table} {row['id']}", error)
        self._since_ms = latest

    def events(self) -> Iterator[Event]:
        for response in self._changed:
            yield from response.standing.update(response.events())
        self._changed = {}
        if self._responses:
            latest = max(self._responses.values(), key=lambda response: response.started)
            yield from self._standing.update([self._agent(latest)])
            self._retire(latest)

    def _agent(self, latest: Response) -> Agent:
        parent, role = self.row.get("parent_id"), self.row.get("agent")
        title = str(self.row.get("title") or "")
        task = (
            title.rpartition(" (@")[0]
            if parent
            else PurePath(str(self.row.get("directory") or "")).name
        )
        role = role or title.rpartition(" (@")[2].removesuffix(" subagent)") * bool(task and parent)
        return Agent(
            id=self.id,
            parent=str(parent) if parent else None,
            label=": ".join(filter(None, map(str, (role or "", task)))) or None,
            state=latest.outcome(is_child=bool(parent)),
            started=self._created,
            at=latest.last_active,
            partial=any(response.awaits_usage for response in self._responses.values()) or None,
        )

    @property
    def _created(self) -> float:
        return float(str(self.row["time_created"])) / 1000

    def _retire(self, latest: Response) -> None:
        """Earlier messages that are complete change no more, so memory need not hold them."""
        for name, response in list(self._responses.items()):
            if response is not latest and response.message.time.completed is not None:
                self._retired_before = max(self._retired_before, response.started)
                del self._responses[name]

    def _replay_reverted(self, connection: sqlite3.Connection) -> None:
        """A revert deletes rows whose tokens were spent. Only the `event` table, which is huge, keeps them."""
        query = "select max(seq) from event where aggregate_id = ? and type = 'message.removed.1'"
        removed = connection.execute(query, (self.id,)).fetchone()[0]
        if removed is None or removed <= self._replayed:
            return
        query = """select seq, cast(data as blob) from event where aggregate_id = ? and seq > ?
                   and type in ('message.updated.1', 'message.part.updated.1') order by seq"""
        for seq, data in connection.execute(query, (self.id, self._replayed)):
            try:
                change = records.decode_change(data)
            except (ValueError, RecursionError) as error:
                self._skip(f"event {seq} of {self.id}", error)
                continue
            if change.info is not None:
                self._add_message(change.info)
            elif change.part is not None:
                self._add_part(change.part, change.time or 0)
        self._replayed = removed

    def _read_row(self, table: str, row: sqlite3.Row) -> None:
        if table == "part":
            part = records.decode_part(row["json"])
            part.id, part.message_id = row["id"], row["message_id"]
            self._add_part(part, row["time_created"])
        elif table == "message" or row["type"] == "assistant":
            message = records.decode_message(row["json"])
            message.id, message.role = row["id"], message.role or "assistant"
            self._add_message(message)

    def _add_message(self, message: Message) -> None:
        started = (message.time.created or 0) / 1000
        # A fork copies its source's messages under new ids, with their old times.
        if message.role != "assistant" or started < self._created:
            return
        if message.id not in self._responses:
            if started <= self._retired_before:
                return
            version = tuple(
                int(part) for part in str(self.row.get("version")).split(".") if part.isdecimal()
            )
            old_version = (0, 1) < version <= _LAST_WITH_REASONING_IN_OUTPUT
            self._responses[message.id] = Response(self.id, message, old_version)
        response = self._responses[message.id]
        response.message, self._changed[response] = message, None
        if message.content is not None:
            _unpack(response, message)

    def _add_part(self, part: Part, at_ms: float) -> None:
        if (response := self._responses.get(part.message_id)) is not None:
            response.add(part.id, part, at_ms)
            self._changed[response] = None


def _unpack(response: Response, message: Message) -> None:
    """Version 2 keeps the parts and the usage in the message."""
    parts, message.content = message.content or [], None
    for index, part in enumerate(parts):
        response.add(f"{index:06}", part, message.time.created or 0)
    tokens = message.tokens
    if tokens is not None and (tokens.input or tokens.output or tokens.reasoning):
        finish = Part(type="step-finish", reason=message.finish, cost=message.cost, tokens=tokens)
        response.add("finish", finish, message.time.completed or message.time.created or 0)
