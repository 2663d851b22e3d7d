"""Finds the sessions of GitHub Copilot CLI.

A session and all its subagents are in `session-state/SESSION_ID/events.jsonl`.
"""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from treetop.api import Context, LogProvider, Probe, ProcessLogs, Reader, head, hookimpl

if TYPE_CHECKING:
    import psutil

_SESSION_START = re.compile(rb'"type"\s*:\s*"session\.start"')


class CopilotCli(LogProvider):
    """Reads each session's log as one tree."""

    name = "copilot-cli"
    patterns = ("events.jsonl",)

    def __init__(self, context: Context) -> None:
        home = Path(context.env.get("COPILOT_HOME") or context.home / ".copilot")
        self.sessions_folder = home / "session-state"

    def roots(self) -> list[Path]:
        return [self.sessions_folder]

    def recognise(self, path: Path) -> bool:
        first_line = head(path).lstrip().partition(b"\n")[0]
        return b'"copilotVersion"' in first_line and _SESSION_START.search(first_line) is not None

    def logs_of(self, process: "psutil.Process") -> ProcessLogs | None:
        if not self.sessions_folder.is_dir():
            return None
        from treetop_plugins.providers.copilot_cli.locks import logs_of

        return logs_of(process, self.sessions_folder)

    def reader(self) -> Reader:
        from treetop_plugins.providers.copilot_cli.reader import SessionReader

        return SessionReader()


@hookimpl
def treetop_providers(context: Context) -> list[LogProvider]:
    """Register the provider."""
    return [CopilotCli(context)]


@hookimpl
def treetop_probes(context: Context) -> list[Probe]:
    """Register the probe."""
    from treetop_plugins.providers.copilot_cli.probe import CopilotProbe

    return [CopilotProbe(CopilotCli(context).sessions_folder)]
