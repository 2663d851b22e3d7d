"""Gemini CLI's session files."""

import re
from pathlib import Path

from treetop.api import Context, LogProvider, Reader, head, hookimpl

_SESSION_ID = re.compile(rb'"sessionId"\s*:\s*"([^"/]+)"')


class GeminiCli(LogProvider):
    name = "gemini-cli"
    patterns = ("*.jsonl", "*.json")
    documents = ("*.json",)

    def __init__(self, context: Context) -> None:
        self._context = context

    def roots(self) -> list[Path]:
        home = Path(self._context.env.get("GEMINI_CLI_HOME") or self._context.home)
        return [home / ".gemini/tmp", home / ".cache/.gemini/tmp"]

    def recognise(self, path: Path) -> bool:
        # Looking inside every JSON file near the current folder would cost more than it could find.
        if path.suffix != ".jsonl" and not (
            path.name.startswith("session-") or "chats" in path.parts[-3:]
        ):
            return False
        start = head(path, 1024)
        return b'"projectHash"' in start and _SESSION_ID.search(start) is not None

    def tree(self, path: Path) -> str:
        if path.parts[-3:-2] == ("chats",):
            return str(path.parent)
        session = _SESSION_ID.search(head(path, 1024))
        return str(path.parent / session[1].decode(errors="replace")) if session else str(path)

    def companions(self, path: Path) -> list[Path]:
        return [Path(self.tree(path))] if path.name.startswith("session-") else []

    def reader(self) -> Reader:
        from treetop_plugins.providers.gemini_cli.reader import SessionReader

        return SessionReader()


@hookimpl
def treetop_providers(context: Context) -> list[LogProvider]:
    return [GeminiCli(context)]
