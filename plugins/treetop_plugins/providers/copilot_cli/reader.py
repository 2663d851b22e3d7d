"""Reads the log of one Copilot CLI session."""

from collections.abc import Iterable
from pathlib import Path

from treetop.api import Event, Reader
from treetop_plugins.providers.copilot_cli import records
from treetop_plugins.providers.copilot_cli.session import Session


class SessionReader(Reader):
    """Owns the `Session`, from its first line on. Only the thread that reads the logs calls it."""

    global_ids = True
    reads_other_files = True

    def __init__(self) -> None:
        self._session: Session | None = None

    def read(self, path: Path, line: bytes) -> Iterable[Event]:
        record = records.decode_line(line)
        if self._session is not None:
            self._session.read(record)
        elif record.type == "session.start":
            self._session = Session(path, record)
        else:
            raise ValueError("it comes before the session's start")
        return ()

    def flush(self) -> list[Event]:
        return self._session.events() if self._session else []
