"""Follows one agent of OpenClaw through all its transcripts, whose entries have pi's format."""

import re
from collections.abc import Hashable

from msgspec import Raw, Struct, structs

from treetop.api import Event, Tool, decoder
from treetop_plugins.providers.openclaw.tables import Node
from treetop_plugins.providers.pi_format.conversation import Conversation
from treetop_plugins.providers.pi_format.records import Block, Message, decode_entry

# The result of `sessions_spawn` is JSON in a string, and the wrapper quotes it once more.
_CHILD_KEY = re.compile(rb'childSessionKey\\*"\s*:\s*\\*"([^"\\]+)')
_POLLING_TOOLS = ("process", "session_status", "sessions_history", "sessions_list", "subagents")
_WAITING_TOOLS = ("agents_wait", "ask_user", "sessions_yield")
_UNATTENDED_KINDS = ("subagent", "cron", "hook")


class _Arguments(Struct):
    """The arguments of the wrapper `tool_call`, which are `id` and `args`, or of a spawn."""

    id: str | None = None
    args: Raw = Raw()
    label: str | None = None


_decode_arguments = decoder(_Arguments)


def _arguments_of(block: Block) -> _Arguments:
    try:
        return _decode_arguments(block.arguments)
    except ValueError:
        return _Arguments()  # A model's arguments can have any shape.


def owner_of(key: str) -> str:
    """Return the configured agent in a key such as `agent:main:subagent:UUID`."""
    return _field(key, 1) or key


def _field(key: str, position: int) -> str | None:
    fields = key.split(":")
    return fields[position] if position < len(fields) else None


class Session(Conversation):
    """Owns what has been read of one session key. Only the poller's thread calls it.

    Attributes:
        spawned: The label of each subagent that it has started, by the subagent's key.
    """

    def __init__(self, key: str, prefix: str, counted_responses: set[Hashable]) -> None:
        """A store's sessions share the `prefix` of their ids, and the responses that they count."""
        super().__init__(prefix + key)
        self.key = key
        self._prefix = prefix
        self.spawned: dict[str, str | None] = {}
        self._counted_responses = counted_responses
        self._seen_entries: set[tuple[str | None, float]] = set()
        self._copies_end_at: dict[str, float] = {}
        self._spawn_labels: dict[str, str | None] = {}
        self._is_fork = False
        kind = _field(key, 2)
        self.tracker.interactive = kind not in _UNATTENDED_KINDS
        # The later fields of a key can be a person's telephone number.
        if kind in (None, "main"):
            self.tracker.agent.label = owner_of(key)
        else:
            self.tracker.agent.label = kind if kind == "subagent" else f"{owner_of(key)}: {kind}"

    def place(self, parent_key: str | None, label: str | None) -> None:
        """Set whichever of the agent's parent and label are known."""
        agent = self.tracker.agent
        agent.label = label or agent.label
        if parent_key and parent_key != self.key:
            agent.parent = self._prefix + parent_key
            self.tracker.interactive = False

    def describe(self, node: Node) -> None:
        """Take from the agent's row what must be known before its transcripts are read."""
        self.place(node.parent_key, node.label)
        self._is_fork = node.fork_source_key is not None
        if isinstance(node.context_window, int) and node.context_window > 0:
            self.tracker.agent.context_window = node.context_window

    def read(self, window_id: str, data: bytes) -> None:
        """Take in an entry, which may be a repeat. Raise ValueError if it is broken."""
        entry = decode_entry(data)
        if entry is None:
            return
        at = entry.time
        if (entry.id, at) in self._seen_entries:
            return
        if entry.type == "session":
            self.tracker.agent.cwd = entry.cwd or self.tracker.agent.cwd
            self.tracker.seen(at)
            if self._is_fork or entry.parent_session:
                self._copies_end_at[window_id] = at
        elif at < self._copies_end_at.get(window_id, 0):
            self.read_settings(entry)
        else:
            self.read_entry(entry, at)
        self._seen_entries.add((entry.id, at))

    def read_message(self, message: Message, at: float | None) -> None:
        if message.role != "assistant":
            super().read_message(message, at)
            return
        # Such a message only echoes what was sent to a chat.
        is_echo = message.provider == "openclaw" and not (message.usage and message.usage.usage())
        traits = (message.response_id, message.timestamp or at, message.usage)
        identity = message.unique_response_id or traits
        if not is_echo and identity not in self._counted_responses:
            super().read_message(message, at)
            self._counted_responses.add(identity)

    def start_tool(self, tool: Tool, block: Block) -> None:
        if block.name == "tool_call" and (wrapped := _arguments_of(block)).id:
            # The id is a name, or has the form `openclaw:core:NAME`.
            tool.name = wrapped.id.rpartition(":")[2]
            block = structs.replace(block, arguments=wrapped.args)
        if tool.name == "sessions_spawn":
            self._spawn_labels[tool.id] = _arguments_of(block).label
        if tool.name in _POLLING_TOOLS:
            tool.polls = True
        if tool.name in _WAITING_TOOLS:
            tool.waits = True
        if tool.name == "ask_user":
            tool.waiting_for = "question"
        super().start_tool(tool, block)

    def end_tool(self, result: Message, at: float | None) -> Tool | None:
        tool = super().end_tool(result, at)
        if tool is not None and tool.id in self._spawn_labels:
            label = self._spawn_labels.pop(tool.id)
            if child := _CHILD_KEY.search(bytes(result.content)):
                self.spawned[child[1].decode(errors="replace")] = label
        return tool

    def settle(self, node: Node | None) -> None:
        """Correct the state by the status of the latest run, or by the agent's deletion."""
        tracker = self.tracker
        last_at = tracker.agent.at or 0
        if node is None:
            tracker.exited(None)
        elif node.status == "running":
            started = (node.started_ms or node.updated_ms) / 1000
            # A run can begin with no message, and can go on with another model after an error.
            if started > last_at or tracker.agent.state in (None, "failed"):
                tracker.working(started)
        elif node.status is not None:
            ended = (node.ended_ms or node.updated_ms) / 1000
            # Entries that are newer than the end belong to a run that the row does not show yet.
            if ended >= last_at or tracker.agent.state != "running":
                self._end_run(node.status, ended)
        elif tracker.agent.state is None and node.parent_key is not None:
            tracker.working(node.updated_ms / 1000)  # It was spawned, and its run is in a queue.
        elif tracker.agent.state is None:
            tracker.turn_ended(None)

    def _end_run(self, status: str, at: float) -> None:
        tracker = self.tracker
        if status == "killed":
            tracker.interrupted(at)
        elif status == "timeout":
            tracker.failed(at, "timeout")
        elif status == "failed":
            tracker.failed(at, self.last_error or "error")
        elif self.last_error is not None and not tracker.interactive:
            tracker.failed(at, self.last_error)
        else:
            tracker.turn_ended(at)

    def events(self, *, lacks_subagent: bool) -> list[Event]:
        """Return what has changed. An agent that has logged nothing yet gives nothing."""
        if self.tracker.agent.at is None:
            return []
        self.tracker.agent.partial = True if lacks_subagent or self.has_unlogged_calls else None
        return self.tracker.events()
