"""Writes each kind of figure in the same way for the screen, reports and alert messages.

The limits in this file lie just below round numbers, because a figure is rounded after its unit is
chosen: 999.6 tokens must read `1.0k` and not `1000`.
"""

import re
import time

from treetop.api._events import Quota

UNKNOWN = "–"
"""The dash that the `format_` functions give for an unknown figure."""

# A terminal would obey or fail on controls, line separators, direction overrides and surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]+")
_MINUTE_S = 60
_HOUR_S = 3600
_DAY_S = 86_400
# Below this share of a quota, few people care when it resets.
_RESET_MATTERS_FROM = 0.75


def printable(text: str) -> str:
    """Return the text on one line, with a space in place of anything that a terminal would obey."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(" ", text).strip()


def format_count(count: int | None, noun: str, plural: str = "") -> str:
    """Return a count with its noun, such as `1 call` or `1,200 calls`.

    Give `plural` for a noun that does not simply take an s. None gives the dash `UNKNOWN`.
    """
    if count == 1:
        return f"1 {noun}"
    number = UNKNOWN if count is None else f"{count:,}"
    return f"{number} {plural or noun + 's'}"


def format_tokens(count: float | None) -> str:
    """Return a count in at most four characters, such as `950`, `1.5k`, `412k` or `3.2M`.

    None gives the dash `UNKNOWN`.
    """
    if count is None:
        return UNKNOWN
    if count < 999.5:
        return f"{count:.0f}"
    for unit in ("k", "M", "G", "T"):
        count /= 1000
        if count < 9.95:
            return f"{count:.1f}{unit}"
        if count < 999.5:
            return f"{count:.0f}{unit}"
    return f"{count / 1000:.0f}P"


def format_usd(usd: float | None) -> str:
    """Return an amount of dollars, such as `$412`, `$1.27`, `$0.011` or `$0.0007`.

    A fraction of a cent is never rounded to nothing. None gives the dash `UNKNOWN`.
    """
    if usd is None:
        return UNKNOWN
    if usd < 0:
        return "-" + format_usd(-usd)
    if usd == 0:
        return "$0"
    if usd < 0.00005:
        return "<$0.001"
    if usd >= 99_999.5:
        return "$" + format_tokens(usd)
    return f"${usd:,.{_decimal_places(usd)}f}"


def _decimal_places(usd: float) -> int:
    if usd < 0.00995:
        return 4
    if usd < 0.0995:
        return 3
    if usd < 99.995:
        return 2
    return 0


def format_seconds(seconds: float | None) -> str:
    """Return a duration in at most five characters, such as `0.8s`, `3m11s`, `12m` or `3h24m`.

    It is written in the largest unit that it fills, and the next smaller unit follows where there
    is room. None gives the dash `UNKNOWN`.
    """
    if seconds is None:
        return UNKNOWN
    if seconds < 59.95:
        return f"{seconds:.1f}s"
    if seconds < _HOUR_S - _MINUTE_S / 2:
        return _in_two_units(seconds, "m", "s", 60)
    if seconds < _DAY_S - _HOUR_S / 2:
        return _in_two_units(seconds / _MINUTE_S, "h", "m", 60)
    return _in_two_units(seconds / _HOUR_S, "d", "h", 24)


def _in_two_units(amount: float, large_unit: str, small_unit: str, ratio: int) -> str:
    """Write an amount of the small unit, of which `ratio` make one of the large unit."""
    if amount >= 10 * ratio - 0.5:
        return f"{amount / ratio:.0f}{large_unit}"
    large, small = divmod(round(amount), ratio)
    return f"{large}{large_unit}{small:02}{small_unit}"


def format_percent(share: float | None) -> str:
    """Return a share of 1 in whole percent, such as `42%`.

    A share under 99.9% is never rounded up to `100%`. None gives the dash `UNKNOWN`.
    """
    if share is None:
        return UNKNOWN
    if 0.99 < share < 0.999:
        return "99%"
    return f"{share:.0%}"


def format_time(at: float, now: float) -> str:
    """Return a local time, such as `14:05`, or `14:05 on Mon 28 Dec` if `now` is another day."""
    moment = time.localtime(at)
    if time.strftime("%F", moment) == time.strftime("%F", time.localtime(now)):
        return time.strftime("%H:%M", moment)
    return time.strftime("%H:%M on %a %d %b", moment)


def format_quota(quota: Quota, now: float, name: str | None = None) -> str:
    """Return a quota's name and use, such as `7d 61%`, or `5h 93%, resets 14:05` if it is high.

    `name` replaces the quota's own. After the reset, the use is the dash `UNKNOWN`.
    """
    used = quota.used_at(now)
    text = f"{name or quota.name} {format_percent(used)}"
    if used is None or used < _RESET_MATTERS_FROM or quota.resets_at is None:
        return text
    return f"{text}, resets {format_time(quota.resets_at, now)}"


def join_label(*parts: str | None) -> str | None:
    """Return a label such as `api: Clean the build folder`, for `Agent.label`.

    Parts that are None or empty are left out. The result is None if no part is left.
    """
    return ": ".join(part for part in parts if part) or None
