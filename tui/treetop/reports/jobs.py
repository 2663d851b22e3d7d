"""Long pieces of work that can be paused, so that a screen can answer keys in between."""

from collections.abc import Generator
from typing import TypeAlias, TypeVar

Result = TypeVar("Result")

Job: TypeAlias = Generator[int, None, Result]
"""A generator that returns a result. Wherever it can be paused, it yields the number of calls,
tools or agents that it has just handled."""


def finish(job: Job[Result]) -> Result:
    """Run a job without a pause, and return its result."""
    try:
        while True:
            next(job)
    except StopIteration as stop:
        result: Result = stop.value
        return result
