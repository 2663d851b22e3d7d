"""Questions that are answered one tree at a time, so that each tree's answer can be kept."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from msgspec import Struct

from treetop.api import AgentView, Problem

T = TypeVar("T")


class Period(Struct, frozen=True):
    """The time from `start` up to but not including `end`, in epoch seconds. None is no limit."""

    start: float | None = None
    end: float | None = None

    def __contains__(self, at: float) -> bool:
        if self.start is not None and at < self.start:
            return False
        return self.end is None or at < self.end

    def overlaps(self, first: float, last: float) -> bool:
        """Whether any of the time from `first` to `last`, both included, lies in the period."""
        if self.start is not None and last < self.start:
            return False
        return self.end is None or first < self.end


ALL_TIME = Period()


class Question(ABC, Generic[T]):
    """Something to work out for each tree. The caller then puts the answers together.

    An answer may depend only on the tree, the period, the `key`, and what the history takes care
    of: the logs, the prices, the settings, the time zone and the versions of treetop and plugins.

    Attributes:
        key: A text that differs whenever two questions can give different answers.
        answer_type: The type of an answer, which msgspec must be able to encode and decode.
    """

    key: str
    answer_type: type[T]

    @abstractmethod
    def answer(self, tree: AgentView, period: Period, now: float) -> T:
        """Work out the answer from the tree's calls whose own time lies in the period.

        A call without a time has that of `last_active` of its agent. For a tree that lies wholly
        in the period, the answer must equal that for `ALL_TIME`, which may be asked for instead.
        """


class TreeAnswer(Struct, Generic[T], frozen=True):
    """One tree's answer, with what is needed to place the tree."""

    tree_id: str
    started: float
    last_active: float
    answer: T
    is_deleted: bool = False
    """Whether some or all of its logs are gone, so that only the history still knows them."""


class Survey(Struct, Generic[T], frozen=True, kw_only=True):
    """The answers of all trees that lie in the window of time and overlap the period."""

    now: float
    trees: Sequence[TreeAnswer[T]]
    """In order of their start, and then of their id."""
    problems: tuple[Problem, ...]
    load: Callable[[Sequence[TreeAnswer[T]]], list[AgentView]]
    """Returns the full views of some of these trees. It can be slow for many."""
    sources_of: Callable[[Sequence[TreeAnswer[T]]], set[str]] | None = None
    """Returns the sources that these trees are made of. Only a survey of the history has it."""


Progress = Callable[[float], None]
"""Is told now and then how much has been read, from 0 to 1."""
