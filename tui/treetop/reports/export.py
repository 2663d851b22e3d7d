"""Writes views as an event log, in which every call is already counted once."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from msgspec import structs

from treetop.api import Agent, AgentView, Call, Event, Tool, View

Owned = TypeVar("Owned", Call, Tool)


class Exporter:
    def __init__(self) -> None:
        self._written: dict[str, tuple[AgentView, Agent]] = {}

    def changes(self, view: View) -> list[Event]:
        """What a reader of the earlier events needs to arrive at this view. Withdrawals come first."""
        events: list[Event] = []
        stack: list[tuple[AgentView, str | None]] = [(tree, None) for tree in reversed(view.trees)]
        while stack:
            agent, parent = stack.pop()
            before = self._written.get(agent.event.id)
            if before is None or before[0] is not agent:
                events += self._agent_changes(agent, parent, before)
                stack += ((child, agent.event.id) for child in reversed(agent.children))
        if len(self._written) > sum(tree.size for tree in view.trees):
            for name in self._written.keys() - {agent.event.id for agent in view.walk()}:
                gone = self._written.pop(name)[0]
                events += [
                    Agent(id=name, withdrawn=True),
                    *_differences(_calls(gone), ()),
                    *_differences(gone.tools, ()),
                ]
        return sorted(events, key=lambda event: not event.withdrawn)

    def _agent_changes(
        self, agent: AgentView, parent: str | None, before: tuple[AgentView, Agent] | None
    ) -> Iterator[Event]:
        event = structs.replace(
            agent.event, parent=parent, provider=agent.provider, host=agent.host, claim=None
        )
        if (
            event.at is None
            and event.started is None
            and not any(call.time for call in agent.calls)
        ):
            event.at = agent.last_active  # else only its file's date told this
        self._written[event.id] = agent, event
        if before is None or before[1] != event:
            yield from [Agent(id=event.id, withdrawn=True)] * (
                before is not None and _cleared(before[1], event)
            )
            yield event
        if before is None or before[0].calls is not agent.calls:
            yield from _differences(_calls(before[0]) if before else (), _calls(agent))
            yield from _differences(before[0].tools if before else (), agent.tools)


def _calls(agent: AgentView) -> Iterator[Call]:
    return (call.event for call in agent.calls)


def _cleared(old: Agent, new: Agent) -> bool:
    return any(
        getattr(new, name) is None and getattr(old, name) is not None
        for name in ("parent", "partial", "state")
    )


def _differences(before: Iterable[Owned], after: Iterable[Owned]) -> Iterator[Owned]:
    earlier = {event.id: event for event in before}
    yield from (event for event in after if earlier.pop(event.id, None) != event)
    yield from (type(event)(id=event.id, withdrawn=True) for event in earlier.values())
