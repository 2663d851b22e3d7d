"""Reads the dates that users write, and finds when they begin in the local time zone."""

import re
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

_DATE = re.compile(r"(?P<year>\d{4})-(?P<month>\d{1,2})(?:-(?P<day>\d{1,2}))?")
_COMPACT_DATE = re.compile(r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)")
_DAYS_AGO = {"today": 0, "yesterday": 1}
_YEARS = range(1970, 9999)


class Days(NamedTuple):
    """The days that a date stands for: one day, or all of a month."""

    first: date
    last: date

    @property
    def start(self) -> float:
        """When the first day begins, in epoch seconds."""
        return _midnight(self.first)

    @property
    def end(self) -> float:
        """When the last day is over. It is the next midnight, since a day can have 23 hours."""
        return _midnight(self.last + timedelta(days=1))


def parse_days(text: str) -> Days | None:
    """Read a day, a month such as `2026-11`, `today` or `yesterday`.

    Returns None for text of any other form. Raises ValueError for a date that does not exist.
    """
    text = text.strip().lower()
    if text in _DAYS_AGO:
        day = date.today() - timedelta(days=_DAYS_AGO[text])
        return Days(day, day)
    match = _DATE.fullmatch(text) or _COMPACT_DATE.fullmatch(text)
    if match is None:
        return None
    try:
        first = date(int(match["year"]), int(match["month"]), int(match["day"] or 1))
    except ValueError as error:
        raise ValueError(f"{text!r} is no date: {error}") from None
    if first.year not in _YEARS:
        raise ValueError(f"{text!r} lies outside the years {_YEARS[0]} to {_YEARS[-1]}")
    if match["day"]:
        return Days(first, first)
    import calendar  # Every command imports this module, and few are given a month.

    _, days_in_month = calendar.monthrange(first.year, first.month)
    return Days(first, first.replace(day=days_in_month))


def _midnight(day: date) -> float:
    return datetime.combine(day, time.min).timestamp()
