"""Reads the state of a plan's limits from a response's headers.

The providers and names are those that the programs' own logs give, so one limit is one quota.
"""

import math
from collections.abc import Iterator, Mapping

from treetop.api import Quota

_CLAUDE_PREFIXES = {name: f"anthropic-ratelimit-unified-{name}" for name in ("5h", "7d")}
_CODEX_PREFIXES = {name: f"x-codex-{name}" for name in ("primary", "secondary")}
_LATEST_TIME = 1e11

QUOTA_HEADERS = (
    *(f"{prefix}-utilization" for prefix in _CLAUDE_PREFIXES.values()),
    *(f"{prefix}-reset" for prefix in _CLAUDE_PREFIXES.values()),
    *(f"{prefix}-used-percent" for prefix in _CODEX_PREFIXES.values()),
    *(f"{prefix}-window-minutes" for prefix in _CODEX_PREFIXES.values()),
    *(f"{prefix}-reset-at" for prefix in _CODEX_PREFIXES.values()),
)


def quotas_in(headers: Mapping[str, str], now: float) -> tuple[Quota, ...]:
    """Return the quotas that the headers report. One whose use is no number is left out."""
    return (*_claude_quotas(headers, now), *_codex_quotas(headers, now))


def _claude_quotas(headers: Mapping[str, str], now: float) -> Iterator[Quota]:
    for name, prefix in _CLAUDE_PREFIXES.items():
        used = _number(headers, f"{prefix}-utilization")
        if used is not None:
            resets_at = _time(headers, f"{prefix}-reset")
            yield Quota(
                provider="claude-code", name=name, used=min(used, 1), at=now, resets_at=resets_at
            )


def _codex_quotas(headers: Mapping[str, str], now: float) -> Iterator[Quota]:
    for position, prefix in _CODEX_PREFIXES.items():
        percent = _number(headers, f"{prefix}-used-percent")
        minutes = _number(headers, f"{prefix}-window-minutes")
        resets_at = _time(headers, f"{prefix}-reset-at")
        # Zeros throughout stand for a limit that the plan does not have.
        if percent is None or not (percent or minutes or resets_at):
            continue
        yield Quota(
            provider="codex",
            name=Quota.name_for(round(minutes)) if minutes else position,
            used=min(percent / 100, 1),
            at=now,
            resets_at=resets_at,
        )


def _number(headers: Mapping[str, str], name: str) -> float | None:
    try:
        number = float(headers.get(name, ""))
    except ValueError:
        return None
    return number if 0 <= number < math.inf else None


def _time(headers: Mapping[str, str], name: str) -> float | None:
    seconds = _number(headers, name)
    return seconds if seconds and seconds <= _LATEST_TIME else None
