"""Arithmetic for sums that are revised many times and must not drift."""

from bisect import bisect_left, bisect_right, insort
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import repeat
from math import trunc
from operator import mul
from typing import TypeVar

Number = TypeVar("Number", int, float)
Name = TypeVar("Name", bound=str)

# Scaling by a power of two loses nothing, and this one makes a whole number of any real amount.
_SCALE = 2.0**90
# Past this many changes, one pass over a sorted list is cheaper than a search for each.
_FEW_CHANGES = 200


def to_exact(value: float) -> int:
    """Convert a float to a scaled integer, which `to_float` turns back.

    Unlike a sum of floats, a sum of these is the same in any order, and a value that is
    subtracted again leaves no trace.
    """
    return trunc(value * _SCALE)


def exact_sum(values: Iterable[float]) -> int:
    """Add floats up as `to_exact` gives them. It runs for every cost, so the loop stays in C."""
    return sum(map(trunc, map(mul, filter(None, values), repeat(_SCALE))))


def to_float(exact: int) -> float:
    """Convert a scaled integer back. All zeros are one object, which saves memory."""
    return exact / _SCALE if exact else 0.0


def add_sorted(values: list[Number], added: Sequence[Number]) -> None:
    """Insert values into a sorted list."""
    if len(added) > min(len(values), _FEW_CHANGES):
        values.extend(added)
        values.sort()
        return
    for value in added:
        insort(values, value)


def remove_sorted(values: list[Number], removed: Sequence[Number]) -> None:
    """Delete values from a sorted list that holds them."""
    if len(removed) > _FEW_CHANGES:
        remaining = Counter(values)
        remaining.subtract(removed)
        values[:] = remaining.elements()
        return
    for value in removed:
        del values[bisect_left(values, value)]


def sorted_difference(old: list[float], new: list[float]) -> tuple[list[float], list[float]]:
    """Return the values that only `old` has, and those that only `new` has. Both are sorted.

    It halves the lists and skips the halves that are equal, so long lists that differ in a few
    values take only a few steps.
    """
    if not old or not new:
        return old, new
    if old == new:
        return [], []
    pivot = old[len(old) // 2]
    old_start = bisect_left(old, pivot)
    old_end = bisect_right(old, pivot)
    new_start = bisect_left(new, pivot)
    new_end = bisect_right(new, pivot)
    shared = min(old_end - old_start, new_end - new_start)
    old_below, new_below = sorted_difference(old[:old_start], new[:new_start])
    old_above, new_above = sorted_difference(old[old_end:], new[new_end:])
    return (
        old_below + old[old_start + shared : old_end] + old_above,
        new_below + new[new_start + shared : new_end] + new_above,
    )


@cache
def shared_set(names: frozenset[Name]) -> frozenset[Name]:
    """Return equal sets as one object: each takes 216 bytes, and most agents have the same few."""
    return names
