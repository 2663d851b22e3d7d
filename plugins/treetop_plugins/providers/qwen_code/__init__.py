"""Finds Qwen Code's transcripts.

A session is `projects/PROJECT/chats/SESSION.jsonl`. Each of its subagents has a transcript,
`projects/PROJECT/subagents/SESSION/agent-ID.jsonl`, and beside it a sidecar, `agent-ID.meta.json`.
"""

import os
import re
from pathlib import Path

from treetop.api import Context, LogProvider, Probe, Reader, head, hookimpl
from treetop_plugins.providers.lookalikes import is_qwen_transcript

_SESSION_ID = re.compile(rb'"sessionId"\s*:\s*"([^"/]+)"')


class QwenCode(LogProvider):
    """Reads each session together with its subagents, as one tree."""

    name = "qwen-code"
    patterns = ("*.jsonl", "agent-*.meta.json")
    documents = ("*.meta.json",)

    def __init__(self, context: Context) -> None:
        self._context = context

    def roots(self) -> list[Path]:
        configured = [self._context.env.get(name) for name in ("QWEN_RUNTIME_DIR", "QWEN_HOME")]
        homes = [Path(folder).expanduser() for folder in configured if folder]
        homes.append(self._context.home / ".qwen")
        return [home / "projects" for home in homes]

    def recognise(self, path: Path) -> bool:
        if path.name.endswith(".meta.json"):
            return _is_subagents(path) and b'"parentSessionId"' in head(path)
        return path.suffix == ".jsonl" and is_qwen_transcript(head(path))

    def tree(self, path: Path) -> str:
        """Return the folder in which the session's subagents lie, or would lie."""
        if _is_subagents(path):
            return str(path.parent)
        for folder in path.parents[:2]:  # An archived session lies one folder deeper.
            if folder.name == "chats":
                return str(folder.parent / "subagents" / path.stem)
        # Files that were copied out of their folders still name their session.
        session = _SESSION_ID.search(head(path))
        return str(path.parent / session[1].decode(errors="replace")) if session else str(path)

    def companions(self, path: Path) -> list[Path]:
        if _is_subagents(path):
            # A subagent's tokens are in the session's transcript alone.
            return [path.parents[2] / "chats" / f"{path.parent.name}.jsonl"]
        return [Path(self.tree(path))]

    def reader(self) -> Reader:
        from treetop_plugins.providers.qwen_code.reader import SessionReader

        return SessionReader()


def _is_subagents(path: Path) -> bool:
    return path.parent.parent.name == "subagents"


@hookimpl
def treetop_providers(context: Context) -> list[LogProvider]:
    """Register the provider."""
    return [QwenCode(context)]


@hookimpl
def treetop_probes(context: Context) -> list[Probe]:
    """Register the probe, if Qwen Code has ever run here."""
    roots = [root for root in QwenCode(context).roots() if os.path.isdir(root)]
    if not roots:
        return []
    from treetop_plugins.providers.qwen_code.probe import QwenProbe

    return [QwenProbe(roots)]
