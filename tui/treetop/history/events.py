"""Small questions about stored events, which several parts of the history ask."""

from collections.abc import Iterable

from treetop.api import Agent, Call, Event
from treetop.history.records import StoredBatch
from treetop.model.merge import revise

EventKey = tuple[type[Event], str]
"""The kind and the id of an event. A later event with the same key revises an earlier one."""


def key_of(event: Event) -> EventKey:
    """Return what identifies the agent, call or tool that an event is about."""
    return type(event), event.id


def owner_of(event: Event) -> str | None:
    """Return the id of the agent that an event is about, if the event names it."""
    return event.id if isinstance(event, Agent) else event.agent


def agents_named(batches: Iterable[StoredBatch]) -> set[str]:
    """Return the ids of the agents that the batches' events are about."""
    owners = (owner_of(event) for batch in batches for event in batch.events)
    return {owner for owner in owners if owner is not None}


def final_events(batches: Iterable[StoredBatch]) -> dict[EventKey, Event]:
    """Return what the batches say in the end about each agent, call and tool."""
    events: dict[EventKey, Event] = {}
    for batch in batches:
        for event in batch.events:
            key = key_of(event)
            if event.withdrawn:
                events.pop(key, None)
            elif key in events:
                events[key] = revise(events[key], event)
            else:
                events[key] = event
    return events


def final_calls(batches: Iterable[StoredBatch]) -> list[Call]:
    """Return each call once, as the batches leave it."""
    return [event for event in final_events(batches).values() if isinstance(event, Call)]
