"""The `quota` alert: one of a plan's limits is nearly used up."""

from collections.abc import Iterator

from treetop.api import Alert, AlertSettings, Quota, View, format_percent, format_time

# Reports on one window can differ by a little in when they say that it ends.
_SAME_RESET_S = 600.0
# A report that names no reset raises an alert for this long, or the alert would never go.
_UNDATED_LIFE_S = 3600.0


class FullQuotas:
    """Raises one alert for each limit and window, however many sessions report on it.

    It owns the report that first raised each limit's alert. Only the reader thread calls it.
    """

    def __init__(self, settings: AlertSettings) -> None:
        self._threshold = settings.quota
        self._first_reports: dict[str, Quota] = {}

    def check(self, view: View) -> Iterator[Alert]:
        for host, quota in view.quotas:
            if quota.used >= self._threshold and view.now < _window_end(quota):
                yield self._alert(host, quota)

    def _alert(self, host: str | None, quota: Quota) -> Alert:
        limit = f"{quota.provider} {quota.name}"
        if host is not None:
            limit += f" on {host}"
        first = self._first_reports.get(limit)
        if first is None or not _is_same_window(first, quota):
            first = quota
            self._first_reports[limit] = first
        return Alert(
            kind="quota",
            agent="",
            label=limit,
            cause=f"{limit} until {_window_end(first):.0f}",
            at=first.at,
            message=f"The quota {limit} is {format_percent(quota.used)} used. {_reset(quota)}",
        )


def _window_end(quota: Quota) -> float:
    return quota.resets_at or quota.at + _UNDATED_LIFE_S


def _is_same_window(first: Quota, latest: Quota) -> bool:
    if first.resets_at is None or latest.resets_at is None:
        return latest.at < _window_end(first)
    return latest.at < first.resets_at and abs(latest.resets_at - first.resets_at) <= _SAME_RESET_S


def _reset(quota: Quota) -> str:
    if quota.resets_at is None:
        return "When it resets is not known."
    return f"It resets at {format_time(quota.resets_at, quota.at)}."
