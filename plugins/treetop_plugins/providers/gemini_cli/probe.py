"""Ties Gemini CLI's sessions to its processes. Only the title of its pane tells that it asks."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from treetop.api import decoder
from treetop.api.sessions import FolderProbe, Program

_COMMANDS = (
    "extension",
    "extensions",
    "gemma",
    "hook",
    "hooks",
    "mcp",
    "models",
    "skill",
    "skills",
)
# With the first two it serves an editor, in any folder. With the others it prints and exits.
_OPTIONS_WITHOUT_SESSION = frozenset(
    {"--acp", "--experimental-acp", "--help", "-h", "--version", "-v", "--list-sessions"}
)
_TITLE_STATUSES = {
    "✦": "busy",  # It comes first, because the model's own words can follow it.
    "Action Required": "permission",
    "Working…": "busy",
    "Ready (": "prompt",
}


class _Projects(Struct):
    """`projects.json`, which gives the name under which each folder's sessions are kept."""

    projects: dict[str, str] = {}


_decode_projects = decoder(_Projects)


class GeminiProbe(FolderProbe):
    """Looks at Gemini CLI, which is two `node` processes. A signal to the inner one ends both."""

    name = "gemini-cli"
    process_names = ("gemini",)
    interrupt_keys = ("Escape",)
    title_statuses = _TITLE_STATUSES

    def __init__(self, roots: list[Path]) -> None:
        super().__init__()
        self._roots = roots

    def is_session(self, arguments: Sequence[str]) -> bool:
        if arguments and arguments[0] in _COMMANDS:
            return False
        return _OPTIONS_WITHOUT_SESSION.isdisjoint(arguments)

    def is_interactive(self, arguments: Sequence[str]) -> bool:
        return not any(word.partition("=")[0] in ("-p", "--prompt") for word in arguments)

    def logs(self, program: Program) -> list[Path]:
        return [log for root in self._roots for log in _logs_written_by(program, root)]


def _logs_written_by(program: Program, root: Path) -> list[Path]:
    """Return the sessions of a program's folder that have been written to since it started."""
    try:
        names = _decode_projects((root.parent / "projects.json").read_bytes()).projects
        if program.folder not in names:
            return []
        logs = (root / names[program.folder] / "chats").glob("session-*.json*")
        return [log for log in logs if log.stat().st_mtime >= program.started]
    except (OSError, ValueError):
        return []
