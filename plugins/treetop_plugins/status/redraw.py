"""Reads the JSON that Claude Code gives to its status line on each redraw."""

from typing import Annotated, Any, NamedTuple

import msgspec

from treetop.api import Count, Quota, decoder
from treetop_plugins.status.notes import Window

_NAME_BY_LIMIT = {"five_hour": "5h", "seven_day": "7d", "spend_limit": "spend"}
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_Amount = Annotated[float, msgspec.Meta(ge=0, le=1e11)]
_decode = decoder(dict[str, Any])


class Redraw(NamedTuple):
    """What one input says. A field that is missing or of the wrong type is None."""

    session: str | None
    transcript: str | None
    model: str | None
    cost_usd: float | None
    context_tokens: int | None
    context_window: int | None
    percent_of_compaction: float | None
    """Claude Code's `used_percentage`. It is measured against the size at which the context is
    compacted, which can be far less than the window, so it tells nothing about the window."""
    quotas: tuple[Quota, ...]


def parse_redraw(data: bytes, now: float) -> Redraw:
    """Read an input, and date its quotas `now`. Raises ValueError if it is no JSON object."""
    document = _decode(data)
    return Redraw(
        session=_field(document, str, "session_id"),
        transcript=_field(document, str, "transcript_path"),
        model=_field(document, str, "model", "display_name"),
        cost_usd=_field(document, _Amount, "cost", "total_cost_usd"),
        context_tokens=_context_tokens(document),
        context_window=_field(document, Window, "context_window", "context_window_size"),
        percent_of_compaction=_field(document, _Amount, "context_window", "used_percentage"),
        quotas=_quotas(document, now),
    )


def _context_tokens(document: dict[str, Any]) -> int | None:
    """Return the last call's input and output, as treetop's own gauge counts them."""
    counts = [
        _field(document, Count, "context_window", "current_usage", name)
        for name in (*_INPUT_COUNTS, "output_tokens")
    ]
    return sum(count or 0 for count in counts) or None


def _quotas(document: dict[str, Any], now: float) -> tuple[Quota, ...]:
    quotas = []
    for limit, name in _NAME_BY_LIMIT.items():
        percent = _field(document, _Amount, "rate_limits", limit, "used_percentage")
        if percent is None:
            continue
        resets_at = _field(document, _Amount, "rate_limits", limit, "resets_at") or None
        used = min(percent / 100, 1.0)
        quotas.append(
            Quota(provider="claude-code", name=name, used=used, at=now, resets_at=resets_at)
        )
    return tuple(quotas)


def _field(document: Any, shape: Any, *keys: str) -> Any:
    """Return a nested value, or None unless it has this shape. One odd field costs only itself."""
    try:
        for key in keys:
            document = document[key]
        return msgspec.convert(document, shape)
    except (KeyError, TypeError, msgspec.ValidationError):
        return None
