"""Divides a store's events into trees, and tells whether two such trees are the same one."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from msgspec import structs

from treetop.api import Agent, Call, Event, Tool
from treetop.history.schema import STORE_SEPARATOR
from treetop.ingest.batch import is_undated_progress, scope_of
from treetop.model.agent_ids import without_scope

_Key = tuple[type[Event], str]


def split_into_trees(events: Sequence[Event]) -> dict[str, list[Event]]:
    """Return each tree's events in their order, by the id of its root as the store wrote it.

    Trees that share a call or a tool stay together, since the order of their events decides whose
    it is.
    """
    links: defaultdict[_Key, list[_Key]] = defaultdict(list)
    children = set()
    for event in events:
        key = (type(event), event.id)
        for other in _linked_to(event):
            links[key].append(other)
            links[other].append(key)
        if isinstance(event, Agent) and event.parent:
            children.add(key)
    root_by_key: dict[_Key, str] = {}
    trees: dict[str, list[Event]] = {}
    for event in events:
        key = (type(event), event.id)
        if key not in root_by_key:
            members = _reachable(key, links)
            _, root = min(members, key=lambda it: (it[0] is not Agent, it in children, it[1]))
            root_by_key.update(dict.fromkeys(members, _name_of(root)))
        trees.setdefault(root_by_key[key], []).append(event)
    return trees


def is_dated(events: Iterable[Event]) -> bool:
    """Whether every agent and call has a time, so that none takes the time of reading."""
    owners: dict[_Key, str | None] = {}
    dated: set[_Key] = set()
    for event in events:
        key = (type(event), event.id)
        if isinstance(event, Call) and event.ended is None and is_undated_progress(event):
            return False
        if event.withdrawn:
            owners.pop(key, None)
            dated.discard(key)
            continue
        owners[key] = _owner(event) or owners.get(key)
        if _times(event):
            dated.add(key)
    if any(key[0] is Call and key not in dated for key in owners):
        return False
    return {owners[key] for key in dated}.issuperset(owners.values())


def last_time(events: Iterable[Event]) -> float | None:
    """Return the latest time in any of the events."""
    return max((at for event in events for at in _times(event)), default=None)


def marks_of(events: Iterable[Event]) -> set[Hashable]:
    """Return what a tree is known by. Two trees that have a mark in common are the same one.

    A global id is enough. Any other can be used again, so it counts only together with its time.
    """
    marks: set[Hashable] = set()
    for event in events:
        bare_id = without_scope(event.id)
        owner = _owner(event)
        if bare_id == event.id:
            marks.add(owner)
        elif isinstance(event, Agent):
            marks.add(event.started and (bare_id, event.started))
        elif owner:
            marks.update((without_scope(owner), bare_id, at) for at in _times(event) or [0.0])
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


def _linked_to(event: Event) -> list[_Key]:
    agent = event.parent if isinstance(event, Agent) else event.agent
    keys: list[_Key] = [(Agent, agent)] if agent else []
    if isinstance(event, Call) and event.aliases:
        keys += [(Call, alias) for alias in event.aliases]
    return keys


def _reachable(start: _Key, links: dict[_Key, list[_Key]]) -> set[_Key]:
    found = {start}
    pending = [start]
    while pending:
        for key in links.get(pending.pop(), ()):
            if key not in found:
                found.add(key)
                pending.append(key)
    return found


def _owner(event: Event) -> str | None:
    return event.id if isinstance(event, Agent) else event.agent


def _times(event: Event) -> list[float]:
    at = None if isinstance(event, Tool) else event.at
    ended = None if isinstance(event, Agent) else event.ended
    return [time for time in (event.started, at, ended) if time]
