"""For providers that work out what holds now, and want to give only the difference."""

from collections.abc import Iterable

from msgspec import structs

from treetop.api._events import Event


class EventDiffer:
    """Events that hold for now, such as calls in flight, stand-ins and agents' states."""

    def __init__(self) -> None:
        self._given: dict[tuple[type[Event], str], Event] = {}

    def update(self, events: Iterable[Event]) -> list[Event]:
        """Given all that holds now: withdrawals of what no longer does, then what is new or changed."""
        before = self._given
        self._given = {(type(event), event.id): structs.replace(event) for event in events}
        gone = [
            key
            for key, old in before.items()
            if key not in self._given or _loses_fields(old, self._given[key])
        ]
        changed = [event for key, event in self._given.items() if before.get(key) != event]
        return [*(kind(id=name, withdrawn=True) for kind, name in gone), *changed]

    def release(self, kind: type[Event], name: str) -> bool:
        """Stop looking after an event without withdrawing it. True if it had been given."""
        return self._given.pop((kind, name), None) is not None


def _loses_fields(old: Event, new: Event) -> bool:
    """An upsert cannot clear a field."""
    pairs = zip(structs.astuple(old), structs.astuple(new), strict=True)
    return old != new and any(after is None and before is not None for before, after in pairs)
