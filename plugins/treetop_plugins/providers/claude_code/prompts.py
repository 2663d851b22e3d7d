"""Reads the text of `user` lines, many of which neither come from the user nor reach the model."""

import re
from collections.abc import Iterator

from treetop_plugins.providers.claude_code.records import Details

INTERRUPTION = "[Request interrupted"

# A command that expands to a prompt begins like this too. The prompt follows as an `isMeta` line.
_COMMANDS = ("<command-name", "<command-message")
_LOCAL_TEXTS = (
    "<local-command",
    "<bash-",
    "<user-memory-input",
    "Caveat: The messages below",
    "Unknown skill:",
    "Unknown slash command:",
    "Unknown command:",
)
_TYPED_COMPACT = re.compile(r"/compact(?:\s|$)")
# All the lines of a local command are written within this time.
_SAME_COMMAND_S = 1.0
_NOTIFICATION = "<task-notification>"
_TASK_ID = re.compile(r"<task-id>([^<]+)</task-id>")
_STATUS = re.compile(r"<status>([^<]+)</status>")


class LocalLines:
    """Picks out the lines of local commands, which start no call. It remembers the latest one.

    Only the thread that reads the logs calls it.
    """

    def __init__(self) -> None:
        self._last_at: float | None = None
        self._expects_prompt = False

    def note_command(self, at: float | None, text: str = "") -> None:
        """Note a line of a local command."""
        self._last_at = at
        self._expects_prompt = text.startswith(_COMMANDS)

    def is_local(self, line: Details, text: str, at: float | None) -> bool:
        """Whether a `user` line that holds no tool's result is never answered by the model."""
        if text.startswith(_COMMANDS + _LOCAL_TEXTS) or _TYPED_COMPACT.match(text):
            self.note_command(at, text)
            return True
        if line.is_meta and line.row_source == "local" and text.startswith("<system-reminder"):
            return True
        if self._follows_command(at) and not self._is_surely_sent(line, text):
            return True
        self._last_at = None
        return False

    def _follows_command(self, at: float | None) -> bool:
        if at is None or self._last_at is None:
            return False
        return abs(at - self._last_at) < _SAME_COMMAND_S

    def _is_surely_sent(self, line: Details, text: str) -> bool:
        if line.permission_mode is not None or text.startswith(_NOTIFICATION):
            return True
        return bool(line.is_meta) and self._expects_prompt


def task_notifications(text: str) -> Iterator[tuple[str, str]]:
    """Yield the id and the status of each background job that the text reports on."""
    for notification in text.split(_NOTIFICATION)[1:]:
        task_id = _TASK_ID.search(notification)
        status = _STATUS.search(notification)
        if task_id and status:
            yield task_id[1], status[1]
