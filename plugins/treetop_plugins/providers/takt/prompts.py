"""Finds the lines at which the turns of Codex and of Claude Code begin."""

from typing import Any, NamedTuple

from msgspec import Struct

from treetop.api import decoder, digest, epoch

# Claude Code writes these as the user's messages, within a turn that goes on.
_NOT_PROMPTS = ("<task-notification>", "[Request interrupted")


class Marker(NamedTuple):
    """What one line says about turns."""

    starts_turn_at: float | None = None
    prompt: str | None = None
    """A digest of the user's message."""
    cwd: str | None = None


class _Payload(Struct):
    """The body of a line of Codex."""

    type: str = ""
    message: Any = None
    cwd: str | None = None


class _CodexLine(Struct):
    """A line of a rollout."""

    type: str = ""
    timestamp: str | None = None
    payload: _Payload | None = None


class _Block(Struct):
    """A part of a Claude message. A tool's result has no `text`."""

    text: str | None = None


class _Message(Struct):
    """A Claude message."""

    content: str | list[_Block] = ""


class _ClaudeLine(Struct, rename="camel"):
    """A line of a transcript."""

    type: str = ""
    timestamp: str | None = None
    cwd: str | None = None
    is_meta: bool | None = None
    is_sidechain: bool | None = None
    is_compact_summary: bool | None = None
    message: _Message | None = None


_decode_codex_line = decoder(_CodexLine)
_decode_claude_line = decoder(_ClaudeLine)


def codex_marker(data: bytes) -> Marker | None:
    """Return what a rollout's line says about turns. Raise ValueError if it is broken."""
    if not any(word in data for word in (b'"task_started"', b'"user_message"', b'"session_meta"')):
        return None
    line = _decode_codex_line(data)
    payload = line.payload or _Payload()
    if line.type == "session_meta":
        return Marker(cwd=payload.cwd)
    if payload.type == "task_started" and line.timestamp:
        return Marker(starts_turn_at=epoch(line.timestamp))
    if payload.type == "user_message" and isinstance(payload.message, str):
        return Marker(prompt=digest(payload.message))
    return None


def claude_marker(data: bytes) -> Marker | None:
    """Return what a transcript's line says about turns. Raise ValueError if it is broken."""
    if b'"user"' not in data:
        return None
    line = _decode_claude_line(data)
    if line.type != "user" or line.message is None or not line.timestamp:
        return None
    if line.is_meta or line.is_sidechain or line.is_compact_summary:
        return None
    text = _text_of(line.message)
    if text is None or text.startswith(_NOT_PROMPTS):
        return None
    return Marker(epoch(line.timestamp), digest(text), line.cwd)


def _text_of(message: _Message) -> str | None:
    if isinstance(message.content, str):
        return message.content
    return message.content[0].text if message.content else None
