"""Merges lists of problems, without going through them again while they stay the same."""

from collections.abc import Sequence

from treetop.api import Problem
from treetop.ingest.faults import printable_problem


class ProblemList:
    """Holds the latest merged problems, and the parts that they came from.

    A thousand damaged logs are a thousand problems, and no appended line should pay for them.
    Python compares an object with itself at once, so a long part costs nothing while it is the same
    tuple. Only the reader thread calls it.
    """

    def __init__(self) -> None:
        self._parts: tuple[Sequence[Problem], ...] = ()
        self._merged: tuple[Problem, ...] = ()

    def merge(self, *parts: Sequence[Problem]) -> tuple[Problem, ...]:
        """Returns each problem once, with printable text. The parts must not be changed later."""
        if parts != self._parts:
            self._parts = parts
            problems = [printable_problem(problem) for part in parts for problem in part]
            self._merged = tuple(dict.fromkeys(problems))
        return self._merged
