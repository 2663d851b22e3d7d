"""Puts the use of a plan's limits into words and gauges."""

from typing import NamedTuple

from treetop.api import UNKNOWN, Quota, View, format_percent, printable
from treetop.reports import chart
from treetop.reports.lines import Line, fit, local_time, width_of

_WARNING_FROM = 0.75
_CRITICAL_FROM = 0.9
_DAY_S = 86_400
# A weekday names a day without doubt only within the next six days.
_WEEKDAY_WITHIN_S = 6 * _DAY_S
_NUMBER_WIDTH = 5
_MIN_BAR_WIDTH = 4


class QuotaNow(NamedTuple):
    """One of a plan's limits at one moment."""

    name: str
    used: float | None
    """It is None once the limit has been reset."""
    reset: str
    """When it resets, in words. It is empty if that is unknown."""


def quotas_now(view: View, now: float) -> list[QuotaNow]:
    """Return the view's quotas, the most used first and the unknown ones last."""
    quotas = [_quota_now(host, quota, now) for host, quota in view.quotas]
    return sorted(quotas, key=lambda quota: (quota.used is None, -(quota.used or 0)))


def _quota_now(host: str | None, quota: Quota, now: float) -> QuotaNow:
    name = printable(" ".join(filter(None, (host, quota.provider, quota.name))))
    if quota.resets_at is None:
        return QuotaNow(name, quota.used, "")
    if quota.used_at(now) is None:
        return QuotaNow(name, None, "was reset")
    return QuotaNow(name, quota.used, f"resets {_reset_time(quota.resets_at, now)}")


def _reset_time(resets_at: float, now: float) -> str:
    if local_time(resets_at, "%F") == local_time(now, "%F"):
        return local_time(resets_at, "%H:%M")
    if resets_at - now < _WEEKDAY_WITHIN_S:
        return local_time(resets_at, "%a %H:%M")
    return local_time(resets_at, "%b %d")


def quota_line(quota: QuotaNow, *, with_reset: bool = True) -> Line:
    """Describe a quota, as in `codex 5h 93%, resets 14:05`."""
    line = [(f"{quota.name} ", "dim"), *_number(quota)]
    if with_reset and quota.reset:
        line.append((f", {quota.reset}", "dim"))
    return line


def quota_gauges(quotas: list[QuotaNow], width: int) -> list[Line]:
    """Draw a gauge for each quota, between its name and the time of its reset."""
    names = [[(f"{quota.name} ", "")] for quota in quotas]
    resets = [[(f"  {quota.reset}", "dim")] for quota in quotas]
    name_width = min(width // 2, max(map(width_of, names), default=0))
    reset_width = max(map(width_of, resets), default=0)
    if name_width + _MIN_BAR_WIDTH + _NUMBER_WIDTH + reset_width > width:
        resets = [[(f"  {quota.reset.removeprefix('resets ')}", "dim")] for quota in quotas]
        reset_width = max(map(width_of, resets), default=0)
    bar_width = max(_MIN_BAR_WIDTH, width - name_width - _NUMBER_WIDTH - reset_width)
    lines = []
    for quota, name, reset in zip(quotas, names, resets, strict=True):
        bar = chart.bar(quota.used or 0, bar_width, _style(quota.used or 0))
        number = fit(_number(quota), _NUMBER_WIDTH, right=True)
        lines.append(fit([*fit(name, name_width), *bar, *number, *reset], width))
    return lines


def _number(quota: QuotaNow) -> Line:
    if quota.used is None:
        return [(UNKNOWN, "dim")]
    style = _style(quota.used)
    return [(format_percent(quota.used), "bold" if style == "good" else f"{style} bold")]


def _style(used: float) -> str:
    if used >= _CRITICAL_FROM:
        return "critical"
    return "warning" if used >= _WARNING_FROM else "good"
