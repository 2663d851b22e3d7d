"""Ties pi's sessions to its processes, because neither an exit nor a kill is logged."""

from collections.abc import Sequence
from pathlib import Path

from treetop.api.sessions import FolderProbe, Program


class PiProbe(FolderProbe):
    """Looks at pi, which replaces its whole command line with its name as it starts."""

    name = "pi"
    process_names = ("pi", "pi-rpc")

    def __init__(self, sessions: Path) -> None:
        super().__init__()
        self._sessions = sessions

    def is_interactive(self, arguments: Sequence[str]) -> bool:
        """A screen cannot be told from a subagent or `pi update`, so none gets a row or keys."""
        return False

    def logs(self, program: Program) -> list[Path]:
        name = program.folder.removeprefix("/").replace("/", "-").replace(":", "-")
        try:
            logs = (self._sessions / f"--{name}--").glob("*.jsonl")
            return [log for log in logs if log.stat().st_mtime >= program.started]
        except OSError:
            return []
