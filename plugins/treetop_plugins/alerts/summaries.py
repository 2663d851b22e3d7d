"""Lets a rule read only the new end of an agent's calls or tools, however many there are."""

from collections.abc import Callable, Hashable
from copy import copy
from typing import Generic, Protocol, TypeVar

from treetop.api import CallView, Figures

Item = TypeVar("Item")
Item_contra = TypeVar("Item_contra", contravariant=True)

# Logs often revise their latest entries, so a checkpoint stays this far behind the end.
_RECENT_ITEMS = 64
# A shorter history is quicker to read again than to remember.
_LONG_HISTORY = 2 * _RECENT_ITEMS
_MAX_CHECKPOINTS = 512


class Summary(Protocol[Item_contra]):
    """What a rule has gathered from the items so far.

    A summary is copied shallowly, so `add` must replace its fields and never change them in place.
    """

    def add(self, item: Item_contra, /) -> None:
        """Take in the next item."""


S = TypeVar("S", bound=Summary)  # type: ignore[type-arg]


class Summaries(Generic[S]):
    """Summarises histories, and keeps a checkpoint near the end of each long one.

    A checkpoint is used only while every item before it is unchanged. So the result is always
    that of reading the whole history, also after an old call has been revised.
    """

    def __init__(self) -> None:
        self._checkpoints: dict[Hashable, tuple[tuple[object, ...], S]] = {}

    def of(self, owner: Hashable, items: tuple[object, ...], empty: S) -> S:
        """Return `empty` with all the items added. `owner` says whose history this is."""
        if len(items) < _LONG_HISTORY:
            return _with_items(empty, items)
        covered, summary = self._checkpoints.pop(owner, ((), empty))
        # This compares pointers, since an item that has not changed stays the same object.
        if items[: len(covered)] != covered:
            covered = ()
            summary = empty
        if len(items) - len(covered) >= _LONG_HISTORY:
            summary = _with_items(summary, items[len(covered) : -_RECENT_ITEMS])
            covered = items[:-_RECENT_ITEMS]
        self._checkpoints[owner] = (covered, summary)
        if len(self._checkpoints) > _MAX_CHECKPOINTS:
            least_recently_used = next(iter(self._checkpoints))
            del self._checkpoints[least_recently_used]
        return _with_items(copy(summary), items[len(covered) :])


def _with_items(summary: S, items: tuple[object, ...]) -> S:
    for item in items:
        summary.add(item)
    return summary


class Sum:
    """A summary that adds calls up."""

    def __init__(self) -> None:
        self.figures = Figures()

    def add(self, call: CallView) -> None:
        self.figures = Figures.sum([self.figures, call.figures], samples=False)


class Matches(Generic[Item]):
    """A summary that holds the items which pass a test."""

    def __init__(self, test: Callable[[Item], bool]) -> None:
        self._test = test
        self.items: tuple[Item, ...] = ()

    def add(self, item: Item) -> None:
        if self._test(item):
            self.items += (item,)
