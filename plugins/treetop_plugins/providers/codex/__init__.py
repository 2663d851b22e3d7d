"""Finds Codex CLI's rollouts.

A rollout is the log of one thread, which is a root or a subagent. It lies in
`sessions/YYYY/MM/DD/` by the day that the thread began, so a tree can span folders. Old rollouts
can be archived, and compressed to `.jsonl.zst`.
"""

import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from treetop.api import Context, LogProvider, Probe, ProcessLogs, Reader, head, hookimpl
from treetop_plugins.providers.codex.compressed import decompressing

if TYPE_CHECKING:
    import psutil

    from treetop_plugins.providers.codex.processes import CodexProcesses

PATTERNS = ("rollout-*.jsonl", "rollout-*.jsonl.zst")
_HEAD_BYTES = 4096
# `session_id` is the root's id. Older files name only the parent, and a root only itself.
_TREE_KEYS = [
    re.compile(rb'"%s"\s*:\s*"([^"]+)"' % key)
    for key in (b"session_id", b"parent_thread_id", b"id")
]


def _codex_home(context: Context) -> Path:
    return Path(context.env.get("CODEX_HOME") or context.home / ".codex")


def rollout_folders(context: Context) -> list[Path]:
    """Return the folders in which Codex keeps rollouts."""
    home = _codex_home(context)
    return [home / "sessions", home / "archived_sessions"]


def first_line(path: Path) -> bytes:
    """Return the start of a rollout's first line, or nothing until that much has been written."""
    if path.suffix == ".zst":
        with decompressing(path) as file:
            start = file.read(_HEAD_BYTES)
    else:
        # `head` drops a byte order mark, which has three bytes.
        start = head(path, _HEAD_BYTES + 3)
    line, newline, _ = start.lstrip().partition(b"\n")
    if newline or len(start) >= _HEAD_BYTES:
        return line
    return b""


class Codex(LogProvider):
    """Reads the rollouts of a root thread and of its subagents as one tree."""

    name = "codex"
    patterns = PATTERNS
    documents = ("*.zst",)

    def __init__(self, context: Context) -> None:
        self._context = context

    def roots(self) -> list[Path]:
        return rollout_folders(self._context)

    def recognise(self, path: Path) -> bool:
        line = first_line(path)
        if not line:
            return False  # Its tree cannot be told yet.
        return b'"session_meta"' in line or super().recognise(path)

    def tree(self, path: Path) -> str:
        line = first_line(path)
        for key in _TREE_KEYS:
            if match := key.search(line):
                return match[1].decode(errors="replace")
        return str(path)

    def reader(self) -> Reader:
        from treetop_plugins.providers.codex.reader import RolloutsReader

        return RolloutsReader()

    def logs_of(self, process: "psutil.Process") -> ProcessLogs | None:
        return self._processes.logs_of(process)

    @cached_property
    def _processes(self) -> "CodexProcesses":
        from treetop_plugins.providers.codex.processes import CodexProcesses

        return CodexProcesses(_codex_home(self._context), self.tree)


@hookimpl
def treetop_providers(context: Context) -> list[LogProvider]:
    """Register the provider."""
    return [Codex(context)]


@hookimpl
def treetop_probes(context: Context) -> list[Probe]:
    """Register the probe."""
    from treetop_plugins.providers.codex.probe import CodexProbe

    return [CodexProbe(_codex_home(context))]
