"""Finds Gemini CLI's session files.

A session is `PROJECT/chats/session-*.jsonl`, and each run of a subagent is
`PROJECT/chats/SESSION_ID/SUBAGENT_ID.jsonl`. Before 0.39, each is one `.json` document.
"""

import re
from pathlib import Path

from treetop.api import Context, LogProvider, Probe, Reader, head, hookimpl

_SESSION_ID = re.compile(rb'"sessionId"\s*:\s*"([^"/]+)"')
_HEADER_BYTES = 1024


def is_in_session_folder(path: Path) -> bool:
    """Whether the file lies in a folder below `chats`, as a subagent's does."""
    return path.parent.parent.name == "chats"


class GeminiCli(LogProvider):
    """Reads each session together with its subagents, as one tree."""

    name = "gemini-cli"
    patterns = ("*.jsonl", "*.json")
    documents = ("*.json",)

    def __init__(self, context: Context) -> None:
        self._context = context

    def roots(self) -> list[Path]:
        home = Path(self._context.env.get("GEMINI_CLI_HOME") or self._context.home)
        # The second is for the sandbox on macOS.
        return [home / ".gemini/tmp", home / ".cache/.gemini/tmp"]

    def recognise(self, path: Path) -> bool:
        # Looking inside every JSON file near the current folder would cost more than it could find.
        is_likely = path.name.startswith("session-") or "chats" in path.parts[-3:]
        if path.suffix != ".jsonl" and not is_likely:
            return False
        header = head(path, _HEADER_BYTES)
        return b'"projectHash"' in header and _SESSION_ID.search(header) is not None

    def tree(self, path: Path) -> str:
        if is_in_session_folder(path):
            return str(path.parent)
        session = _SESSION_ID.search(head(path, _HEADER_BYTES))
        if session is None:
            return str(path)
        return str(path.parent / session[1].decode(errors="replace"))

    def companions(self, path: Path) -> list[Path]:
        if path.name.startswith("session-"):
            return [Path(self.tree(path))]
        return []

    def reader(self) -> Reader:
        from treetop_plugins.providers.gemini_cli.reader import SessionReader

        return SessionReader()


@hookimpl
def treetop_providers(context: Context) -> list[LogProvider]:
    """Register the provider."""
    return [GeminiCli(context)]


@hookimpl
def treetop_probes(context: Context) -> list[Probe]:
    """Register the probe."""
    from treetop_plugins.providers.gemini_cli.probe import GeminiProbe

    return [GeminiProbe(GeminiCli(context).roots())]
