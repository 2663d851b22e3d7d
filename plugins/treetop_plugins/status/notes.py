"""Stores what the status line has learned, in one small file for each session."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec

from treetop.api import Quota

MAX_NOTES = 200
_SUFFIX = ".json"
# A session's id becomes the name of a file, so it must not be able to name a path.
_SESSION_ID = re.compile(r"[\w-]{1,100}", re.ASCII)

Window = Annotated[int, msgspec.Meta(ge=1, le=10**12)]


class Note(msgspec.Struct, frozen=True, omit_defaults=True):
    """All that is kept of one session. It holds no text of the user's."""

    context_window: Window | None = None
    quotas: tuple[Quota, ...] = ()


class Notes:
    """The folder of notes, which several processes may read and write at once."""

    def __init__(self, state_dir: Path) -> None:
        self.folder = state_dir / "claude-code-status"

    def versions(self) -> dict[str, tuple[int, int]]:
        """Return, for each session that has a note, a value that changes when the note does."""
        return {
            name.removesuffix(_SUFFIX): (status.st_ino, status.st_mtime_ns)
            for name, status in self._files().items()
            if name.endswith(_SUFFIX)
        }

    def read(self, session: str) -> Note:
        """Return a session's note. One that is missing or damaged is empty until it is written."""
        try:
            return msgspec.json.decode(self._path(session).read_bytes(), type=Note)
        except (OSError, ValueError, RecursionError):
            return Note()

    def write(self, session: str, note: Note) -> None:
        """Replace a session's note in one step. Raises OSError, or ValueError for a bad id."""
        import tempfile  # Most redraws write nothing, and need not pay for this import.

        path = self._path(session)
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=self.folder, suffix=".tmp")
        try:
            with open(descriptor, "wb") as file:
                file.write(msgspec.json.encode(note))
            os.replace(draft, path)
        finally:
            self._delete_oldest()

    def _path(self, session: str) -> Path:
        if not _SESSION_ID.fullmatch(session):
            raise ValueError(f"{session!r} is no session's id")
        return self.folder / f"{session}{_SUFFIX}"

    def _delete_oldest(self) -> None:
        """The drafts of writers that were killed count too, so that they cannot pile up."""
        files = self._files()
        newest_first = sorted(files, key=lambda name: files[name].st_mtime_ns, reverse=True)
        for name in newest_first[MAX_NOTES:]:
            (self.folder / name).unlink(missing_ok=True)

    def _files(self) -> dict[str, os.stat_result]:
        files = {}
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(self.folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):  # Another process has just deleted it.
                    files[entry.name] = entry.stat()
        return files
