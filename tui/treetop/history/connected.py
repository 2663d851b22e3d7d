"""Finds the connected parts of a graph."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def connected(items: Iterable[T], links: Iterable[Sequence[T]]) -> list[list[T]]:
    """Divide the items into parts, so that the items of each link lie in one part.

    The parts and their members keep the order of `items`. This is a union-find structure.
    """
    parents = {item: item for item in items}

    def root_of(item: T) -> T:
        while parents[item] != item:
            parents[item] = parents[parents[item]]
            item = parents[item]
        return item

    for link in links:
        for member in link[1:]:
            parents[root_of(member)] = root_of(link[0])
    parts: defaultdict[T, list[T]] = defaultdict(list)
    for item in parents:
        parts[root_of(item)].append(item)
    return list(parts.values())
