"""Puts exceptions and lost lines into the words of a problem."""

from treetop.api import Problem, UserError, printable

MAX_LISTED_LINES = 5
"""So many of a log's broken lines get a problem each, and the rest are only counted."""


def describe(error: BaseException) -> str:
    """Describe an exception in a few words, for a problem's message."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    if isinstance(error, UserError | ValueError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def printable_problem(problem: Problem) -> Problem:
    """Returns a copy whose text a terminal can show safely."""
    where = problem.where and printable(str(problem.where))
    return Problem(printable(str(problem.message)), where, problem.line, problem.count)


def internal_error(error: BaseException, where: str) -> Problem:
    """Returns the problem for a fault in treetop itself."""
    message = f"internal error, figures may be missing: {describe(error)}"
    return printable_problem(Problem(message, where))


def unlisted_lines(count: int, where: str) -> Problem:
    """Returns the problem that stands for the broken lines which are not listed one by one."""
    noun = "line" if count == 1 else "lines"
    return Problem(f"{count} more {noun} skipped", where, count=count)
