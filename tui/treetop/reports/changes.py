"""Finds what differs between two views of an agent's calls or tools."""

from collections.abc import Sequence
from typing import TypeVar

Item = TypeVar("Item")


def changed_items(before: Sequence[Item], after: Sequence[Item]) -> tuple[list[Item], list[Item]]:
    """Return the objects that only `before` holds, and those that only `after` holds.

    A call or a tool that has not changed stays the same object from one view to the next. For
    one that was revised, the first result has the old object and the second has the new.
    """
    if before is after:
        return [], []
    start = _unchanged_start(before, after)
    old = before[start:]
    new = after[start:]
    kept_ids = set(map(id, old)).intersection(map(id, new))
    removed = [item for item in old if id(item) not in kept_ids]
    added = [item for item in new if id(item) not in kept_ids]
    return removed, added


def _unchanged_start(before: Sequence[Item], after: Sequence[Item]) -> int:
    """Return a length, not always the greatest, up to which the two sequences are equal.

    Changes are nearly always at the end, so it backs away from there in growing steps. Comparing
    two slices passes over identical objects without running any Python code.
    """
    length = min(len(before), len(after))
    step = 1
    while before[:length] != after[:length]:
        length = max(0, length - step)
        step *= 8
    return length
