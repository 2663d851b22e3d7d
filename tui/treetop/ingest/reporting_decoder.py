"""Decodes an event log that no provider reads: one that is replayed, or that comes over ssh."""

from treetop.api import Event, EventDecoder, Problem
from treetop.ingest.faults import MAX_LISTED_LINES, unlisted_lines


class ReportingDecoder:
    """Wraps an `EventDecoder`, and keeps problems for the lines and the values that it loses.

    One thread gives it the lines of one log, in order.
    """

    def __init__(self, where: str, *, is_live: bool = False) -> None:
        """`where` names the log in the problems, and `is_live` is as for `EventDecoder`."""
        self._where = where
        self._decoder = EventDecoder(is_live=is_live)
        self._listed: list[Problem] = []
        self._lines_skipped = 0

    def decode(self, line: bytes, number: int | None = None) -> Event | None:
        """The event on a line, or None if it holds none or cannot be read."""
        if not line.strip():
            return None
        try:
            event = self._decoder.decode(line)
        except (ValueError, RecursionError) as error:
            self.skip(error, number)
            return None
        for warning in self._decoder.warnings:
            self._listed.append(Problem(warning, self._where, number))
        return event

    def skip(self, error: Exception, number: int | None = None) -> None:
        """Note a line that could not be read. The first few are listed, and the rest counted."""
        self._lines_skipped += 1
        if self._lines_skipped <= MAX_LISTED_LINES:
            self._listed.append(Problem(f"skipped a line: {error}", self._where, number))

    def problems(self) -> list[Problem]:
        problems = list(self._listed)
        unlisted = self._lines_skipped - MAX_LISTED_LINES
        if unlisted > 0:
            problems.append(unlisted_lines(unlisted, self._where))
        return problems
