"""Says in words and in JSON which work a report covers, and how to widen it."""

import time
from collections.abc import Sequence

from msgspec import Struct

from treetop.api import format_count
from treetop.engine.config import parse_duration, window_words
from treetop.history.questions import ALL_TIME, Period
from treetop.reports.figures_json import Json
from treetop.reports.lines import local_time

_MOST_PLACES_NAMED = 2


class Scope(Struct, frozen=True):
    """What the user asked to be read.

    `since` chooses whole trees, and has the form that `--since` takes. `period` chooses calls.
    """

    since: str = "all"
    period: Period = ALL_TIME
    paths: Sequence[str] = ()
    hosts: Sequence[str] = ()
    local: bool = False
    """Whether this machine is read beside the hosts."""

    def words(self) -> str:
        """Return a phrase such as `2026-11-01 to 2026-11-30, in runs/`.

        It holds the paths as the user wrote them, so escape it as you would text from a log.
        """
        parts = [part for part in (self._period_words(), self._window_words()) if part]
        parts = parts or ["all time"]
        if self.paths:
            parts.append(f"in {_listed(self.paths, 'path')}")
        if self.hosts:
            here = " and this machine" if self.local else ""
            parts.append(f"on {_listed(self.hosts, 'host')}{here}")
        return ", ".join(parts)

    def how_to_widen(self) -> str:
        """Return the sentence that says what to try when nothing was found."""
        if self.period != ALL_TIME and self._has_window:
            return "Widen it with --since all, or with other dates for --from and --until."
        if self.period != ALL_TIME:
            limits = {"an earlier --from": self._first_day, "a later --until": self._last_day}
            wider = " or ".join(words for words, day in limits.items() if day)
            return f"Widen it with {wider}, or use --since all instead."
        if self._has_window:
            return "Widen it with --since all, a longer time, or a date such as --from yesterday."
        if self.paths:
            return "Name another PATH, or see what treetop finds there with `treetop doctor PATH`."
        return "Name a PATH, or see where treetop looks with `treetop doctor`."

    def window_start(self) -> float | None:
        """Return the time before which a tree that ended is left out, or None if none is."""
        since_s = parse_duration(self.since)
        if since_s is None:
            return None
        start = max(0, time.time() - since_s)
        is_before_period = self.period.start is not None and start - 1 < self.period.start
        return None if is_before_period else start

    def json(self) -> Json:
        """Return the window and the first and last day. A day is None if there is no limit."""
        return {"since": self.since, "from": self._first_day, "until": self._last_day}

    @property
    def _has_window(self) -> bool:
        return self.since.strip().lower() != "all"

    @property
    def _first_day(self) -> str | None:
        start = self.period.start
        return None if start is None else local_time(start, "%F")

    @property
    def _last_day(self) -> str | None:
        end = self.period.end
        return None if end is None else local_time(end - 1, "%F")

    def _period_words(self) -> str | None:
        first = self._first_day
        last = self._last_day
        if first and last:
            return first if first == last else f"{first} to {last}"
        if first:
            return f"from {first}"
        return f"until {last}" if last else None

    def _window_words(self) -> str | None:
        return f"trees active {window_words(self.since)}" if self._has_window else None


def _listed(names: Sequence[str], noun: str) -> str:
    if len(names) > _MOST_PLACES_NAMED:
        return format_count(len(names), noun)
    return " and ".join(names)
