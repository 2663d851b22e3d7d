"""Reads a plan's limits from the `rate_limits` of `token_count` events.

Codex learns them from the headers of each response, and repeats the latest in every event.
"""

from contextlib import suppress
from dataclasses import dataclass

from msgspec import Raw, Struct, convert, structs

from treetop.api import Count, Quota, decoder, epoch

_MAIN_LIMIT = "codex"


class _Window(Struct):
    """The use of a limit in one span of time."""

    used_percent: float
    window_minutes: Count | None = None
    resets_at: float | str | None = None
    resets_in_seconds: float | None = None


class _Limit(Struct):
    """One of a plan's limits. Each window is decoded apart, so an odd one costs only itself."""

    limit_id: str | None = None
    limit_name: str | None = None
    primary: Raw = Raw(b"null")
    secondary: Raw = Raw(b"null")


_decode_limit = decoder(_Limit)
_decode_window = decoder(_Window)


@dataclass
class _Report:
    """The latest figures for one limit, and when a response first and last gave them."""

    limit: _Limit
    first_at: float
    last_at: float


class Quotas:
    """Holds the latest report on each limit. It belongs to one `Rollout`."""

    def __init__(self) -> None:
        self._reports: dict[str, _Report] = {}
        self._copied: dict[str, _Limit] = {}

    def read(self, rate_limits: Raw, at: float, *, is_new_response: bool) -> None:
        """Take the limits of an event. Unchanged figures are news only after a new response."""
        limit = _limit_in(rate_limits)
        if limit is None:
            return
        limit_id = limit.limit_id or _MAIN_LIMIT
        report = self._reports.get(limit_id)
        if report is not None and report.limit == limit:
            if is_new_response:
                report.last_at = at
        elif is_new_response or limit != self._copied.get(limit_id):
            self._reports[limit_id] = _Report(limit, first_at=at, last_at=at)

    def read_copy(self, rate_limits: Raw) -> None:
        """Note limits that were copied from another thread, and so are of an unknown age."""
        if (limit := _limit_in(rate_limits)) is not None:
            self._copied[limit.limit_id or _MAIN_LIMIT] = limit

    def latest(self) -> tuple[Quota, ...]:
        """Return a quota for each window whose figures make sense."""
        quotas = []
        for report in self._reports.values():
            windows = {"primary": report.limit.primary, "secondary": report.limit.secondary}
            for rank, data in windows.items():
                with suppress(ValueError):
                    window = _decode_window(data)
                    # Zeros throughout stand for a limit that the plan does not have.
                    if any(structs.astuple(window)):
                        quotas.append(_quota(report, window, rank))
        return tuple(quotas)


def _limit_in(rate_limits: Raw) -> _Limit | None:
    """Return the limit, unless it is missing, is broken or has no window, as with an API key."""
    if len(rate_limits) <= len(b"null"):
        return None
    try:
        limit = _decode_limit(rate_limits)
    except ValueError:
        return None
    has_window = bytes(limit.primary) != b"null" or bytes(limit.secondary) != b"null"
    return limit if has_window else None


def _quota(report: _Report, window: _Window, rank: str) -> Quota:
    """Return the quota of one window. Raise ValueError if a figure is out of its range."""
    limit = report.limit
    name = Quota.name_for(window.window_minutes) if window.window_minutes else rank
    if limit.limit_id and limit.limit_id != _MAIN_LIMIT:
        name = f"{limit.limit_name or limit.limit_id} {name}"
    fields = {
        "provider": "codex",
        "name": name,
        "used": min(window.used_percent / 100, 1.0),
        "at": report.last_at,
        "resets_at": _reset_time(window, report.first_at),
    }
    return convert(fields, Quota)  # Unlike the constructor, this checks the ranges.


def _reset_time(window: _Window, reported_at: float) -> float | None:
    if isinstance(window.resets_at, str):
        return epoch(window.resets_at)
    if window.resets_at:
        return window.resets_at
    if window.resets_in_seconds is not None:
        return reported_at + window.resets_in_seconds
    return None
