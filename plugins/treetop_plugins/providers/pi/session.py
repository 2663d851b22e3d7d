"""Follows one agent of pi, with the subagents that only its own messages tell of."""

from collections.abc import Iterator

from treetop.api import Agent, AgentTracker, Tool
from treetop_plugins.providers.pi import subagents
from treetop_plugins.providers.pi.subagents import Result
from treetop_plugins.providers.pi_format.conversation import Conversation
from treetop_plugins.providers.pi_format.records import Block, Message

# The `usage` in these tools' results sums the calls of subagents.
_SUBAGENT_TOOLS = ("subagent", "subagent_wait", "bg_wait")


class Session(Conversation):
    """Owns what an agent has logged of its subagents. Only the reader's thread calls it.

    Attributes:
        announced: For each call of `subagent` without a result, the subagents that it names.
        results_by_file: The results of the subagents that have a file, by that file's path.
    """

    def __init__(self, agent_id: str, parent: str | None = None) -> None:
        super().__init__(agent_id, parent)
        self.announced: dict[str, list[Agent]] = {}
        self.results_by_file: dict[str, Result] = {}
        self._embedded: list[Session] = []

    def take_embedded(self) -> Iterator[AgentTracker]:
        """Hand over the subagents, at any depth, that have been read from results. All are over."""
        children, self._embedded = self._embedded, []
        for child in children:
            yield child.tracker
            yield from child.take_embedded()

    def start_tool(self, tool: Tool, block: Block) -> None:
        if tool.name in _SUBAGENT_TOOLS:
            tool.waits = True
        if tool.name == "subagent":
            self.announced[tool.id] = [
                Agent(
                    id=f"{tool.id}/{position}",
                    parent=self.id,
                    label=task.agent or "subagent",
                    # Its silence is normal, so it must not look like a running agent that stalls.
                    state="waiting",
                    waiting_for="children",
                    started=tool.started,
                    at=tool.started,
                    partial=True,
                )
                for position, task in enumerate(subagents.first_tasks(block.arguments))
            ]
        super().start_tool(tool, block)

    def end_tool(self, result: Message, at: float | None) -> Tool | None:
        tool = super().end_tool(result, at)
        if result.tool_name == "subagent":
            call_id = tool.id if tool else f"{self.id}::{result.tool_call_id}"
            self.announced.pop(call_id, None)
            self._read_results(call_id, result, at)
        elif result.tool_name not in _SUBAGENT_TOOLS:
            self.record_side_call(result.usage, result.model, at)
        return tool

    def abandon_tools(self) -> None:
        for tool_id in self.tracker.open_tools:
            for child in self.announced.get(tool_id, ()):
                child.state = "failed"
                child.waiting_for = None
                child.error = "cancelled"
        super().abandon_tools()

    def _read_results(self, call_id: str, message: Message, at: float | None) -> None:
        results = subagents.results_in(message.details)
        if results is None:
            self.has_unlogged_calls = True
            return
        for position, result in enumerate(results):
            if result.session_file:
                result.returned_at = at or 0.0
                self.results_by_file[result.session_file] = result
            elif result.messages is None:
                self.has_unlogged_calls = True
            else:
                child = Session(f"{call_id}/{position}", self.id)
                child._read_whole(result, at)
                self._embedded.append(child)

    def _read_whole(self, result: Result, returned_at: float | None) -> None:
        """Read a subagent's conversation from the result that its parent got at `returned_at`."""
        for message in result.messages or ():
            try:
                self.read_message(message, _end_of(message))
            except ValueError:
                self.has_unlogged_calls = True
        tracker = self.tracker
        at = tracker.agent.at or returned_at
        if result.failure is not None:
            tracker.failed(at, self.last_error or result.failure)
        else:
            tracker.exited(at)
        tracker.agent.label = result.agent or "subagent"
        tracker.agent.tags = (result.agent,) if result.agent else None
        if self.has_unlogged_calls or self.results_by_file or any(self.announced.values()):
            tracker.agent.partial = True


def _end_of(message: Message) -> float | None:
    """Return when a message was complete. A response's own time is that of its request."""
    if message.role == "assistant" and message.time is not None:
        return message.time + (message.duration_ms or 0) / 1000
    return message.time
