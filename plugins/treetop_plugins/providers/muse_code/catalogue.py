"""Muse Code's own limits for its models, from `model-catalog/*.json`."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from treetop.api import Call, Count, decoder


class _Row(Struct):
    """One model's limits, in tokens."""

    model_id: str = ""
    context_limit: Count | None = None
    output_limit: Count | None = None


class _Document(Struct):
    """One file of the catalogue."""

    rows: list[_Row] = []


_decode_document = decoder(_Document)


class Catalogue:
    """Holds the limits in the catalogue beside a log. Only the reader's thread calls it.

    Muse can write the catalogue after a session has begun, and rewrite it later.
    """

    def __init__(self, log: Path) -> None:
        sessions = next((folder for folder in log.parents if folder.name == "sessions"), None)
        self._folder = sessions.with_name("model-catalog") if sessions else None
        self._rows: dict[str, _Row] = {}
        self._file_versions: dict[Path, tuple[int, int]] = {}
        self.refresh()

    def refresh(self) -> bool:
        """Read the files again if they have changed, and return whether any limit has."""
        versions = self._current_file_versions()
        if versions == self._file_versions:
            return False
        self._file_versions = versions
        before = dict(self._rows)
        for path in sorted(versions):
            # Without a model's row, the limits in treetop's own table of models hold.
            with suppress(OSError, ValueError):
                rows = _decode_document(path.read_bytes()).rows
                self._rows.update((row.model_id, row) for row in rows)
        return self._rows != before

    def set_limits(self, call: Call, model: str | None) -> None:
        """Give a call the output cap and the context window of a model, if they are listed."""
        row = self._rows.get(model or "")
        if row is not None:
            call.default_cap = row.output_limit or None
            call.window = row.context_limit or None

    def _current_file_versions(self) -> dict[Path, tuple[int, int]]:
        versions = {}
        for path in self._folder.glob("*.json") if self._folder else ():
            with suppress(OSError):
                status = path.stat()
                versions[path] = (status.st_mtime_ns, status.st_size)
        return versions
