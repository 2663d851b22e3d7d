"""Gives the events of turns and subagents to the steps that they belong to.

A claim outranks the reading that the program's own provider gives of the same ids. So each call
counts once, and a session that is left with none is hidden.
"""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import structs

from treetop.api import Agent, Event
from treetop_plugins.providers.takt.session import Subagent, Turn

Work = Turn | Subagent


class Place(NamedTuple):
    """Where a turn or a subagent goes: the step's row takes the place of the session's."""

    session_id: str
    step_id: str


class _Given(NamedTuple):
    """How many events of a turn or a subagent have been given, and for which place."""

    place: Place
    events: int


class Claims:
    """Remembers what has been claimed for each step. Only the reader's thread calls it."""

    def __init__(self) -> None:
        self._given: dict[Work, _Given] = {}

    def update(self, places: Mapping[Work, Place]) -> list[Event]:
        """Withdraw the work that has lost its place, and then give all that is new."""
        events: list[Event] = []
        for work, given in list(self._given.items()):
            if places.get(work) != given.place:
                del self._given[work]
                names = dict.fromkeys((type(event), event.id) for event in work.events)
                events += [kind(id=name, withdrawn=True) for kind, name in names]
        for work, place in places.items():
            first_new = self._given[work].events if work in self._given else 0
            events += [_moved(event, place) for event in work.events[first_new:]]
            self._given[work] = _Given(place, len(work.events))
        return events


def _moved(event: Event, place: Place) -> Event:
    if isinstance(event, Agent):
        if event.parent == place.session_id:
            return structs.replace(event, parent=place.step_id, claim=True)
    elif event.agent == place.session_id:
        return structs.replace(event, agent=place.step_id, claim=True)
    return event
