"""For providers that work out the whole current picture, and want to give only what changed."""

from collections.abc import Iterable

from msgspec import structs

from treetop.api._events import Event


class EventDiffer:
    """Compares each snapshot of events with the last, and returns the updates and withdrawals.

    It owns a copy of the last snapshot, and belongs to the thread of one reader or poller.
    """

    def __init__(self) -> None:
        self._given: dict[tuple[type[Event], str], Event] = {}

    def update(self, events: Iterable[Event]) -> list[Event]:
        """Take a new snapshot. Return withdrawals of what is gone, then what is new or changed."""
        before = self._given
        after = {(type(event), event.id): structs.replace(event) for event in events}
        self._given = after
        withdrawals = [
            withdrawal(old)
            for key, old in before.items()
            if key not in after or loses_fields(old, after[key])
        ]
        changed = [event for key, event in after.items() if before.get(key) != event]
        return [*withdrawals, *changed]

    def release(self, kind: type[Event], name: str) -> bool:
        """Forget an event without withdrawing it. Return whether it was in the last snapshot."""
        return self._given.pop((kind, name), None) is not None


def withdrawal(event: Event) -> Event:
    """Return the event that takes back all that was said under this one's id."""
    return type(event)(id=event.id, origin=event.origin, withdrawn=True)


def loses_fields(old: Event, new: Event) -> bool:
    """Whether `old` must be withdrawn before `new` is given, as an upsert cannot clear a field."""
    if old == new:
        return False
    pairs = zip(structs.astuple(old), structs.astuple(new), strict=True)
    return any(before is not None and after is None for before, after in pairs)
