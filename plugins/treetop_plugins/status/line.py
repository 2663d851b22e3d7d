"""What `treetop status --claude-code` prints and learns. It reads no log, so it stays quick."""

import logging
import os
from pathlib import Path

from msgspec import structs

from treetop.api import Quota, format_percent, format_quota, format_tokens, format_usd
from treetop_plugins.status.notes import Note, Notes
from treetop_plugins.status.redraw import Redraw, parse_redraw

logger = logging.getLogger(__name__)

# `used_percentage` is rounded and leaves the output out, so a small gap means the same window.
_SAME_SHARE = 0.03


def status_line(data: bytes, state_dir: Path, now: float) -> str:
    """Learn from one input of Claude Code's, and return the line to show."""
    try:
        redraw = parse_redraw(data, now)
    except (ValueError, RecursionError):
        return "treetop: expected Claude Code's JSON on standard input"
    parts = _describe(redraw, now)
    try:
        _learn(redraw, Notes(state_dir))
    except (OSError, ValueError):
        logger.exception("The status line's note could not be written.")
        parts.append("not saved for treetop")
    return " · ".join(parts) or "no figures yet"


def _describe(redraw: Redraw, now: float) -> list[str]:
    parts = [redraw.model, _context(redraw)]
    if redraw.cost_usd:
        parts.append(format_usd(redraw.cost_usd))
    parts += [format_quota(quota, now) for quota in redraw.quotas if quota.used_at(now) is not None]
    return [part for part in parts if part]


def _context(redraw: Redraw) -> str | None:
    tokens = redraw.context_tokens
    window = redraw.context_window
    if tokens is None:
        return None
    text = f"context {format_tokens(tokens)}"
    if window is None:
        return text
    text += f" of {format_tokens(window)}"
    share_of_compaction = (redraw.percent_of_compaction or 0) / 100
    if share_of_compaction > tokens / window + _SAME_SHARE:
        return f"{text}, {format_percent(share_of_compaction)} of auto-compact"
    return f"{text}, {format_percent(tokens / window)}"


def _learn(redraw: Redraw, notes: Notes) -> None:
    """Write only a note that has changed, so that an idle session wakes no reader."""
    if redraw.session is None:
        return
    before = notes.read(redraw.session)
    quotas = {quota.name: quota for quota in before.quotas}
    for quota in redraw.quotas:
        quotas[quota.name] = _dated(quota, quotas.get(quota.name), redraw.transcript)
    after = Note(redraw.context_window or before.context_window, tuple(quotas.values()))
    if after != before:
        notes.write(redraw.session, after)


def _dated(quota: Quota, earlier: Quota | None, transcript: str | None) -> Quota:
    """Date a figure by when it changed, or an idle session would outrank one that is at work."""
    if earlier is None:
        # It came with the session's last response, which may be long ago.
        return structs.replace(quota, at=_last_write(transcript, quota.at))
    if (quota.used, quota.resets_at) == (earlier.used, earlier.resets_at):
        return earlier
    return quota


def _last_write(transcript: str | None, now: float) -> float:
    try:
        return min(os.path.getmtime(transcript or ""), now)
    except (OSError, ValueError):
        return now
