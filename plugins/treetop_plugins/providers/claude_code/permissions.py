"""Decides whether Claude Code may stop to ask the user before it runs a tool."""

from bisect import bisect_right
from operator import itemgetter
from pathlib import PurePath

_MODES_THAT_NEVER_ASK = ("bypassPermissions", "dontAsk")
_HEADLESS_ENTRYPOINTS = ("sdk-cli", "claude-code-github-action")


class Permissions:
    """Owns the history of a session's permission mode, which its subagents inherit.

    Only the thread that reads the logs calls it.

    Attributes:
        changed: Whether an earlier answer of `may_ask` may be out of date. The reader resets it.
    """

    def __init__(self) -> None:
        self.changed = False
        self._changes: list[tuple[float, str]] = []
        self._folder: str | None = None

    def note_mode(self, at: float | None, mode: str, entrypoint: str | None = None) -> None:
        """Note the mode that holds from `at` on. With nobody to ask, any mode is `dontAsk`."""
        if entrypoint in _HEADLESS_ENTRYPOINTS:
            mode = "dontAsk"
        if not self._changes or self._changes[-1][1] != mode:
            self._changes.append((at or 0, mode))
            self.changed = True

    def note_folder(self, folder: str) -> None:
        """Note the folder in which the session began."""
        self._folder = folder
        self.changed = True

    def may_ask(self, at: float | None, edited_path: str | None) -> bool:
        """Whether a tool that is called at `at`, and perhaps edits a file, can need approval."""
        position = bisect_right(self._changes, at or 0, key=itemgetter(0))
        mode = self._changes[position - 1][1] if position else "default"
        if mode == "acceptEdits" and edited_path is not None:
            return not self._is_project_file(PurePath(edited_path))
        return mode not in _MODES_THAT_NEVER_ASK

    def _is_project_file(self, path: PurePath) -> bool:
        """Edits are accepted only in the session's folder, and not in `.git` or `.claude` there."""
        if self._folder is None or not path.is_relative_to(self._folder):
            return False
        return not any(part.startswith(".") for part in path.relative_to(self._folder).parts)
