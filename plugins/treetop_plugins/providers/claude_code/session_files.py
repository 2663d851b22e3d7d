"""Reads the file `sessions/PID.json`, in which each Claude Code process describes its session.

Claude Code rewrites the file at each change of status, and deletes it when it exits. A process that
is killed leaves it behind. The folder also holds keys, which are never opened.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from treetop.api import decoder

_FILE_NAME = re.compile(r"[0-9]+\.json")
_REASONS_TO_WAIT = {"permission prompt": "permission", "input needed": "question"}

_Milliseconds = Annotated[float, Meta(ge=0, le=1e14)]


class SessionFile(Struct, frozen=True, rename="camel"):
    """The fields of the file that treetop reads. Older versions lack most of them."""

    pid: Annotated[int, Meta(ge=1, lt=2**31)]
    session_id: Annotated[str, Meta(pattern=r"^[\w-]{1,200}\Z")]
    cwd: str | None = None
    started_at: _Milliseconds = 0
    """When the process began its first session."""
    session_since: _Milliseconds = 0
    """When it changed to this session, as with `/clear`."""
    proc_start: str | None = None
    """On Linux, when the process started, in clock ticks since boot."""
    pid_domain: str | None = None
    """The system, machine and namespace in which the pid has its meaning."""
    kind: str = "interactive"
    entrypoint: str = "cli"
    name: str | None = None
    name_source: str | None = None
    name_since: _Milliseconds = 0
    status: str | None = None
    status_updated_at: _Milliseconds | None = None
    waiting_for: str | None = None

    @property
    def started(self) -> float:
        """When the session was opened, in epoch seconds."""
        return max(self.started_at, self.session_since) / 1000

    @property
    def status_since(self) -> float | None:
        """When the status began, in epoch seconds."""
        if not self.status_updated_at:
            return None
        return max(self.status_updated_at, self.session_since) / 1000

    @property
    def presence_status(self) -> str | None:
        """The status as `Presence` names it, or None if its meaning or its time is unknown."""
        if self.status_since is None:
            return None
        if self.status == "waiting":
            return _REASONS_TO_WAIT.get(self.waiting_for or "")
        if self.status == "idle":
            return "prompt"
        return "busy" if self.status == "busy" else None

    @property
    def shows_dialog(self) -> bool:
        """Whether the user has opened a menu such as `/config`, which hides the real status."""
        return self.status == "waiting" and self.waiting_for == "dialog open"

    @property
    def title(self) -> str | None:
        """The session's name, unless that is a placeholder or was made for the session before."""
        if self.name_source == "auto" and self.name_since < self.session_since:
            return None
        return None if self.name_source == "derived" else self.name

    @property
    def has_terminal(self) -> bool:
        """Whether it takes keys. `claude -p` also calls itself interactive, but takes none."""
        return self.kind == "interactive" and self.entrypoint == "cli"


decode_session_file = decoder(SessionFile)


class SessionFiles:
    """Owns the last good reading of each file. Only the probes' thread calls it."""

    def __init__(self) -> None:
        self._readings: dict[Path, SessionFile] = {}

    def read(self, folders: Iterable[Path]) -> dict[Path, SessionFile]:
        """Return what each file in these folders says."""
        readings = {}
        for folder in folders:
            for path in self._files_in(folder):
                if (reading := self._read_file(path)) is not None:
                    readings[path] = reading
        self._readings = readings
        return readings

    def _files_in(self, folder: Path) -> list[Path]:
        try:
            with os.scandir(folder) as entries:
                return [
                    folder / entry.name
                    for entry in entries
                    if _FILE_NAME.fullmatch(entry.name) and entry.is_file(follow_symlinks=False)
                ]
        except OSError:
            # A folder that cannot be listed is no sign that its sessions have ended.
            return [path for path in self._readings if path.parent == folder]

    def _read_file(self, path: Path) -> SessionFile | None:
        try:
            return decode_session_file(path.read_bytes())
        except (OSError, ValueError, RecursionError):
            return self._readings.get(path)  # It may be half written.
