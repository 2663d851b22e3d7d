"""What a thread's own tool calls say of its subagents, where their rollouts are silent."""

from treetop_plugins.providers.codex import records
from treetop_plugins.providers.codex.records import AgentFields, Item, Meta

_STOPPING_TOOLS = ("close_agent", "interrupt_agent")


class Children:
    """Holds the roles that a thread gave its subagents, and when it stopped them.

    A subagent is named by its id, by its path in the tree or by the last part of that path. This
    belongs to one `Rollout`.
    """

    def __init__(self) -> None:
        self._roles: dict[str, str] = {}
        self._stopped_at: dict[str, float] = {}
        self._open_calls: dict[str | None, Item] = {}

    def read_call(self, call: Item) -> None:
        """Note a tool call, which takes effect only with its output."""
        if call.name == "spawn_agent" or call.name in _STOPPING_TOOLS:
            self._open_calls[call.call_id] = call

    def read_output(self, output: Item, at: float) -> None:
        """Note the output of a tool call."""
        call = self._open_calls.pop(output.call_id, None)
        if call is None:
            return
        arguments = records.agent_fields(call.arguments)
        if call.name in _STOPPING_TOOLS:
            self.stopped(arguments.target or arguments.id, at)
        else:
            self._spawned(arguments, records.agent_fields(output.output))

    def stopped(self, name: str | None, at: float) -> None:
        """The thread closed or interrupted this subagent."""
        if name:
            self._stopped_at[name] = at

    def role_of(self, child: Meta) -> str | None:
        """Return the role that the spawning call asked for."""
        return self._roles.get(child.id) or self._roles.get(child.path)

    def was_stopped_since(self, child: Meta, since: float) -> bool:
        """Whether the thread has closed or interrupted the subagent after this time."""
        names = (child.id, child.path, child.path.rpartition("/")[2])
        return any(self._stopped_at.get(name, 0) > since for name in names)

    def _spawned(self, arguments: AgentFields, result: AgentFields) -> None:
        name = result.agent_id or result.task_name
        if name and arguments.agent_type:
            self._roles[name] = arguments.agent_type
