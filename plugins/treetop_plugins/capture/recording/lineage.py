"""Remembers whose child each agent is, and which agents the user has stopped."""

from collections.abc import Iterable

_MAX_AGENTS = 50_000


class Lineage:
    """Owns the parents of the agents seen lately, and the ids of the stopped ones.

    An agent that waits for its children can be quiet for long, so this outlasts its `Caller`. It
    is used only under the recorder's lock.
    """

    def __init__(self) -> None:
        self._parents: dict[str, str | None] = {}
        self._stopped: set[str] = set()

    def __contains__(self, agent_id: str) -> bool:
        return agent_id in self._parents

    @property
    def has_stopped_agents(self) -> bool:
        """Whether any agent is stopped."""
        return bool(self._stopped)

    def add(self, agent_id: str, parent: str | None) -> None:
        """Take note of an agent, and of its parent if that is known."""
        known_parent = self._parents.pop(agent_id, None)
        self._parents[agent_id] = parent or known_parent
        if parent is not None:
            self._parents.setdefault(parent, None)
        while len(self._parents) > _MAX_AGENTS:
            del self._parents[next(iter(self._parents))]

    def parent_of(self, agent_id: str) -> str | None:
        """Return the id of an agent's parent, if that is known."""
        return self._parents.get(agent_id)

    def stop(self, agent_ids: Iterable[str]) -> None:
        """Stop these agents, and so their descendants, for good."""
        self._stopped.update(agent_ids)

    def is_stopped(self, agent_id: str) -> bool:
        """Say whether the agent, or one of its ancestors, is stopped."""
        return self.has_stopped_agents and self.is_within(agent_id, self._stopped)

    def is_within(self, agent_id: str, roots: set[str]) -> bool:
        """Say whether the agent is one of `roots`, or descends from one."""
        line: set[str] = set()
        current: str | None = agent_id
        # Headers can name two agents as each other's parent.
        while current is not None and current not in line:
            line.add(current)
            current = self._parents.get(current)
        return not line.isdisjoint(roots)
