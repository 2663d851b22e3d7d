"""Codex CLI's rollouts."""

import re
from pathlib import Path

from treetop.api import Context, LogProvider, Reader, head, hookimpl

PATTERNS = ("rollout-*.jsonl", "rollout-*.jsonl.zst")
_HEAD_BYTES = 4096
# The root's id where the file has it; older files name only the parent, and roots only themselves.
_TREE_KEYS = [
    re.compile(rb'"%s"\s*:\s*"([^"]+)"' % key)
    for key in (b"session_id", b"parent_thread_id", b"id")
]


def rollout_folders(context: Context) -> list[Path]:
    home = Path(context.env.get("CODEX_HOME") or context.home / ".codex")
    return [home / "sessions", home / "archived_sessions"]


def first_line(path: Path) -> bytes:
    """The start of a rollout's first line; nothing until that much of it has been written."""
    if path.suffix == ".zst":
        import zstandard

        with zstandard.open(path) as file:
            start: bytes = file.read(_HEAD_BYTES)
    else:
        start = head(path, _HEAD_BYTES + 3)
    line, newline, _ = start.lstrip().partition(b"\n")
    return line if newline or len(start) >= _HEAD_BYTES else b""


class Codex(LogProvider):
    name = "codex"
    patterns = PATTERNS
    documents = ("*.zst",)

    def __init__(self, context: Context) -> None:
        self._context = context

    def roots(self) -> list[Path]:
        return rollout_folders(self._context)

    def recognise(self, path: Path) -> bool:
        line = first_line(path)
        return b'"session_meta"' in line or (bool(line) and super().recognise(path))

    def tree(self, path: Path) -> str:
        line = first_line(path)
        found = (
            match[1].decode(errors="replace") for key in _TREE_KEYS if (match := key.search(line))
        )
        return next(found, str(path))

    def reader(self) -> Reader:
        from treetop_plugins.providers.codex.reader import RolloutsReader

        return RolloutsReader()


@hookimpl
def treetop_providers(context: Context) -> list[LogProvider]:
    return [Codex(context)]
