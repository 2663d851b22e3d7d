"""Sums up the arguments of a tool call in one short line."""

import shlex
from typing import Any

import msgspec

_MAX_LENGTH = 200
# The first of these that a tool has says best what it does. A prompt or a file's text is never one.
_TELLING_KEYS = (
    "command",
    "cmd",
    "file_path",
    "filePath",
    "absolute_path",
    "notebook_path",
    "pattern",
    "path",
    "dir_path",
    "url",
)


def tool_summary(arguments: bytes | str | msgspec.Raw) -> str | None:
    """Return the command or file in a tool's arguments, which are a JSON object, or else None."""
    try:
        fields = msgspec.json.decode(arguments, type=dict[str, Any])
    except (ValueError, RecursionError):
        return None
    for key in _TELLING_KEYS:
        value = fields.get(key)
        if isinstance(value, list) and all(isinstance(word, str) for word in value):
            value = shlex.join(value)
        if isinstance(value, str) and value.strip():
            return _first_line(value)
    return None


def _first_line(text: str) -> str:
    """Cut a text to one short line. Later lines can be a here-document with a file's contents."""
    line, *later_lines = text.replace("\\\n", " ").strip().splitlines() or [""]
    summary = " ".join(line[:_MAX_LENGTH].split())
    if later_lines or len(line) > _MAX_LENGTH:
        return f"{summary} …"
    return summary
