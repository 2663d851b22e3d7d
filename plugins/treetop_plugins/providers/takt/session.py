"""Splits the events of one Codex or Claude Code session into turns and subagents.

The program's own provider reads the lines, so the counts and ids are the same as in its reading.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from pathlib import Path

from msgspec import Struct, structs

from treetop.api import Agent, Call, Event, Reader, Tool, decoder
from treetop_plugins.providers.takt.prompts import Marker


@dataclass(eq=False)
class Turn:
    """The work that one prompt sets off. A phase of a step is usually one turn."""

    session_id: str
    started: float
    cwd: str | None
    last_active: float
    prompt: str | None = None
    """A digest of the user's message."""
    agent: Agent | None = None
    """What the session's own row said last during this turn."""
    events: list[Event] = field(default_factory=list)
    """Its calls and tools with their revisions and withdrawals, in the order given."""
    tool_ids: set[str] = field(default_factory=set)

    @property
    def is_running(self) -> bool:
        """Whether the session was last seen at work on this turn, or waiting within it."""
        agent = self.agent
        return agent is None or agent.state == "running" or agent.waiting_for == "children"


@dataclass(eq=False)
class Subagent:
    """An agent that the program started itself, at any depth."""

    parent_id: str | None = None
    started: float | None = None
    spawning_tool_id: str | None = None
    events: list[Event] = field(default_factory=list)


class _Sidecar(Struct, rename="camel"):
    """The file that Claude Code writes beside a subagent's transcript."""

    tool_use_id: str | None = None


_decode_sidecar = decoder(_Sidecar)


class Session:
    """Owns the program's reader for one session, and all the events that it has given.

    They are kept because it can become known only later which step a turn belongs to. Only the
    thread that reads the logs calls it.
    """

    def __init__(
        self, session_id: str, reader: Reader, marker_of: Callable[[bytes], Marker | None]
    ) -> None:
        self.id = session_id
        self.turns: list[Turn] = []
        self.subagents: dict[str, Subagent] = {}
        self._reader = reader
        self._marker_of = marker_of
        self._cwd: str | None = None
        self._holders: dict[tuple[type[Event], str], Turn | Subagent] = {}

    def read(self, path: Path, line: bytes) -> None:
        """Read a line of any of the session's files. Raise ValueError if it is broken."""
        if self.id in path.name:
            # The program's reader decides whether a line is broken, so that it is named once.
            with suppress(ValueError):
                if (marker := self._marker_of(line)) is not None:
                    self._note_marker(marker)
        self._sort_out(self._reader.read(path, line))
        if path.suffix == ".json":
            agent_id = path.name.removeprefix("agent-").partition(".")[0]
            self._subagent(agent_id).spawning_tool_id = _decode_sidecar(line).tool_use_id

    def flush(self) -> None:
        """Bring the turns and subagents up to date with the lines that have been read."""
        self._sort_out(self._reader.flush())

    def turn_of(self, subagent: Subagent) -> Turn | None:
        """Return the turn that started a subagent, or else its topmost ancestor."""
        for _ in self.subagents:  # This ends even if a damaged log has a cycle of parents.
            if subagent.parent_id not in self.subagents:
                break
            subagent = self.subagents[subagent.parent_id]
        for turn in self.turns:
            if subagent.spawning_tool_id in turn.tool_ids:
                return turn
        # A child starts before its spawning tool is logged, and not every log names that tool.
        earlier = [turn for turn in self.turns if turn.started <= (subagent.started or inf)]
        return earlier[-1] if earlier else None

    def _note_marker(self, marker: Marker) -> None:
        self._cwd = marker.cwd or self._cwd
        at = marker.starts_turn_at
        if at is not None:
            self.flush()  # What the reader holds back is of the turn before.
            self.turns.append(Turn(self.id, started=at, cwd=self._cwd, last_active=at))
        if self.turns and self.turns[-1].prompt is None:
            self.turns[-1].prompt = marker.prompt

    def _sort_out(self, events: Iterable[Event]) -> None:
        for event in events:
            # The reader may go on changing the object that it gave.
            event = structs.replace(event)
            if isinstance(event, Agent):
                self._note_agent(event)
            elif isinstance(event, Call | Tool):
                self._note_call_or_tool(event)

    def _note_agent(self, agent: Agent) -> None:
        if agent.id != self.id:
            subagent = self._subagent(agent.id)
            subagent.parent_id = agent.parent or subagent.parent_id
            subagent.started = agent.started or subagent.started
            subagent.events.append(agent)
        elif self.turns and not agent.withdrawn:
            self.turns[-1].agent = agent

    def _note_call_or_tool(self, event: Call | Tool) -> None:
        holder = self._holder_of(event)
        if holder is None:
            return
        holder.events.append(event)
        if isinstance(holder, Turn):
            holder.last_active = max(holder.last_active, event.ended or event.started or 0)
            if isinstance(event, Tool):
                holder.tool_ids.add(event.vendor_id)

    def _holder_of(self, event: Call | Tool) -> Turn | Subagent | None:
        """Return the turn or subagent of an event. A revision stays with the first event's."""
        key = (type(event), event.id)
        if key not in self._holders:
            if event.agent == self.id and self.turns:
                self._holders[key] = self.turns[-1]
            elif event.agent not in (None, self.id):
                self._holders[key] = self._subagent(event.agent)
        return self._holders.get(key)

    def _subagent(self, agent_id: str) -> Subagent:
        if agent_id not in self.subagents:
            self.subagents[agent_id] = Subagent()
        return self.subagents[agent_id]
