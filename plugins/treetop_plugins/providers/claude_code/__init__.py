"""Finds Claude Code's transcripts.

A session is `projects/PROJECT/SESSION.jsonl`. Each of its subagents has a transcript,
`SESSION/subagents/agent-ID.jsonl`, and beside it a sidecar, `agent-ID.meta.json`, that names it.
"""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from treetop.api import Context, LogProvider, Probe, ProcessLogs, Reader, head, hookimpl
from treetop_plugins.providers.lookalikes import may_be_qwen_transcript

if TYPE_CHECKING:
    import psutil

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TELLTALE_KEYS = re.compile(
    rb'"(?:parentUuid|isSidechain|leafUuid)"\s*:|"type"\s*:\s*"(?:queue-operation|api-request)'
)
_DESKTOP_SESSIONS = "Library/Application Support/Claude/local-agent-mode-sessions"
_SESSION_ID = re.compile(rb'"sessionId"\s*:\s*"([^"]+)"')


class ClaudeCode(LogProvider):
    """Reads each session together with its subagents, as one tree."""

    name = "claude-code"
    patterns = ("*.jsonl", "agent-*.meta.json")
    documents = ("*.meta.json",)

    def __init__(self, context: Context) -> None:
        self._context = context

    def roots(self) -> list[Path]:
        projects = [folder / "projects" for folder in _config_folders(self._context)]
        return [*projects, self._context.home / _DESKTOP_SESSIONS]

    def recognise(self, path: Path) -> bool:
        # This and `tree` run for every file at every start, and `parts` is pathlib's quickest way.
        *folders, name = path.parts
        # A workflow's agents lie two folders deeper, beside a journal that is no transcript.
        if "subagents" in folders[-3:]:
            if folders[-2:-1] == ["subagents"] and _UUID.fullmatch(folders[-1]):
                return False  # Qwen Code puts the session's folder inside `subagents`.
            return name.startswith("agent-") and name.endswith((".jsonl", ".meta.json"))
        if not name.endswith(".jsonl"):
            return False
        if folders[-2:-1] == ["projects"] and _UUID.fullmatch(name.removesuffix(".jsonl")):
            # Claude Code names a project by its path. Any other name can be a folder of copies.
            return folders[-1].startswith("-") or not may_be_qwen_transcript(head(path))
        start = head(path)
        return bool(_TELLTALE_KEYS.search(start)) and not may_be_qwen_transcript(start)

    def tree(self, path: Path) -> str:
        *folders, name = path.parts
        if "subagents" in folders[-3:]:
            return str(path).rpartition("/subagents/")[0]
        # Before 2.1.2, a subagent's file lies beside its session's.
        if name.startswith("agent-") and (session := _SESSION_ID.search(head(path))):
            return str(path.parent / session[1].decode(errors="replace"))
        return str(path).removesuffix(".jsonl")

    def companions(self, path: Path) -> list[Path]:
        if path.name.startswith("agent-"):
            return []
        return [path.with_suffix("")]

    def reader(self) -> Reader:
        from treetop_plugins.providers.claude_code.reader import SessionReader

        return SessionReader()

    def logs_of(self, process: "psutil.Process") -> ProcessLogs | None:
        from treetop_plugins.providers.claude_code.processes import logs_of

        return logs_of(process, _config_folders(self._context))


def _config_folders(context: Context) -> list[Path]:
    configured = context.env.get("CLAUDE_CONFIG_DIR", "").split(",")
    folders = [Path(folder).expanduser() for folder in configured if folder]
    folders.append(context.home / ".claude")
    folders.append(context.home / ".config/claude")
    return folders


@hookimpl
def treetop_providers(context: Context) -> list[LogProvider]:
    """Register the provider."""
    return [ClaudeCode(context)]


@hookimpl
def treetop_probes(context: Context) -> list[Probe]:
    """Register the probe."""
    from treetop_plugins.providers.claude_code.probe import SessionProbe

    return [SessionProbe(_config_folders(context))]
