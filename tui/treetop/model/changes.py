"""Changes to a collection, and how a sorted tuple takes them in without being sorted again."""

from bisect import bisect_left, insort
from collections.abc import Callable, Collection
from typing import Generic, TypeVar

from treetop.api import Call, Tool

T = TypeVar("T")
Owned = TypeVar("Owned", Call, Tool)

# Running sums take memory, so they are kept only for more calls, tools or children than this.
# Fewer are quick to add up afresh.
KEEP_SUMS_ABOVE = 48
# A search costs about as much as sorting this many items that are nearly in order.
_ITEMS_PER_SEARCH = 12


class Delta(Generic[Owned]):
    """The calls or tools that one agent has lost and gained, by id.

    A revised one is in both `removed` and `added`. One that came back unchanged is in neither.
    """

    __slots__ = ("added", "removed")

    def __init__(self) -> None:
        self.removed: dict[str, Owned] = {}
        self.added: dict[str, Owned] = {}

    def remove(self, event: Owned) -> None:
        """Record that the agent has lost this event."""
        if self.added.get(event.id) == event:
            del self.added[event.id]
        else:
            self.removed[event.id] = event

    def add(self, event: Owned) -> None:
        """Record that the agent has gained this event."""
        if self.removed and self.removed.get(event.id) == event:
            del self.removed[event.id]
        else:
            self.added[event.id] = event


def revise_sorted(
    items: tuple[T, ...],
    removed: Collection[T],
    added: Collection[T],
    key: Callable[[T], tuple[float, str] | tuple[float, int]],
) -> tuple[T, ...]:
    """Return `items` without `removed` and with `added`, still sorted by a key that is unique."""
    changes = len(removed) + len(added)
    if not changes:
        return items
    if changes * _ITEMS_PER_SEARCH > len(items):
        gone = set(map(key, removed))
        kept = [item for item in items if key(item) not in gone] if gone else items
        return tuple(sorted([*kept, *added], key=key))
    revised = list(items)
    for item in removed:
        del revised[bisect_left(revised, key(item), key=key)]
    for item in added:
        insort(revised, item, key=key)
    return tuple(revised)
