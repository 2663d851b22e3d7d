"""Divides a store's events into trees, and tells whether two such trees are the same one."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain

from msgspec import structs

from treetop.api import Agent, Call, Event, Tool
from treetop.history.connected import connected
from treetop.history.events import EventKey, owner_of
from treetop.history.schema import STORE_SEPARATOR
from treetop.ingest.batch import is_undated_progress, scope_of
from treetop.model.agent_ids import without_scope


def split_into_trees(events: Sequence[Event]) -> dict[str, list[Event]]:
    """Return each tree's events in their order, by the id of its root as the store wrote it.

    Trees that share a call or a tool stay together, since the order of their events decides whose
    it is.
    """
    # Only the first event of a call or a tool has to name its agent.
    first_owners: dict[EventKey, str] = {
        (type(event), event.id): event.agent
        for event in reversed(events)
        if not isinstance(event, Agent) and event.agent
    }
    agents = [first_owners.get((type(event), event.id), event.id) for event in events]
    links = _links(events, agents, first_owners)
    parents = {each.id: each.parent for each in events if isinstance(each, Agent) and each.parent}
    named = {*map(owner_of, events), *parents.values()}
    names = {}
    for members in connected({*agents, *chain.from_iterable(links)}, links):
        # The root is an agent that some event names and that has no parent, if there is one.
        root = min(members, key=lambda agent: (agent not in named, agent in parents, agent))
        names.update(dict.fromkeys(members, _name_of(root)))
    trees = defaultdict(list)
    for event, agent in zip(events, agents, strict=True):
        trees[names[agent]].append(event)
    return dict(trees)


def _links(
    events: Sequence[Event], agents: Sequence[str], first_owners: dict[EventKey, str]
) -> set[tuple[str, str]]:
    """Return the pairs of agents that belong to one tree. `agents` has each event's first owner."""
    links = set()
    for event, agent in zip(events, agents, strict=True):
        if isinstance(event, Agent):
            if event.parent:
                links.add((agent, event.parent))
        elif event.agent and event.agent != agent:
            links.add((agent, event.agent))
        if isinstance(event, Call) and event.aliases:
            links.update((agent, first_owners.get((Call, each), each)) for each in event.aliases)
    return links


def is_dated(events: Iterable[Event]) -> bool:
    """Whether every agent and call has a time, so that none takes the time of reading."""
    owners: dict[EventKey, str | None] = {}
    dated: set[EventKey] = set()
    for event in events:
        key = (type(event), event.id)
        if isinstance(event, Call) and event.ended is None and is_undated_progress(event):
            return False
        if event.withdrawn:
            owners.pop(key, None)
            dated.discard(key)
            continue
        owners[key] = owner_of(event) or owners.get(key)
        if any(_times(event)):
            dated.add(key)
    if any(kind is Call for kind, _ in owners.keys() - dated):
        return False
    return {owners[key] for key in dated}.issuperset(owners.values())


def last_time(events: Iterable[Event]) -> float | None:
    """Return the latest time in any of the events."""
    return max(filter(None, chain.from_iterable(map(_times, events))), default=None)


def marks_of(events: Iterable[Event]) -> set[Hashable]:
    """Return what a tree is known by. Two trees that have a mark in common are the same one.

    A global id is enough. Any other can be used again, so it counts only together with its time.
    """
    marks: set[Hashable] = set()
    for event in events:
        bare_id = without_scope(event.id)
        owner = owner_of(event)
        if bare_id == event.id:
            marks.add(owner)
        elif isinstance(event, Agent):
            if event.started:
                marks.add((bare_id, event.started))
        elif owner:
            times = list(filter(None, _times(event))) or [0.0]
            marks.update((without_scope(owner), bare_id, at) for at in times)
    return marks - {None}


def with_own_scope(events: Iterable[Event], source: str) -> list[Event]:
    """Return copies whose ids are scoped to that source, so that the store can use them again."""
    scope = scope_of(source)

    def rescoped(key: str) -> str:
        bare_id = without_scope(key)
        return key if bare_id == key else scope + bare_id

    copies = [structs.replace(event, id=rescoped(event.id)) for event in events]
    for event in copies:
        if isinstance(event, Agent):
            event.parent = event.parent and rescoped(event.parent)
        else:
            event.agent = event.agent and rescoped(event.agent)
        if isinstance(event, Call):
            event.aliases = event.aliases and tuple(map(rescoped, event.aliases))
    return copies


def _name_of(root: str) -> str:
    return without_scope(root).replace(STORE_SEPARATOR, " ")


def _times(event: Event) -> tuple[float | None, ...]:
    if isinstance(event, Call):
        return event.started, event.at, event.ended
    if isinstance(event, Tool):
        return event.started, event.ended
    return event.started, event.at
