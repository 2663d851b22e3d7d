"""Muse Code's own limits for its models, from `model-catalog/*.json`."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from treetop.api import Call, Count, decoder
from treetop_plugins.providers.files import Stamp, stamp_of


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
        self._stamps: dict[Path, Stamp | None] = {}
        self.refresh()

    def refresh(self) -> bool:
        """Read the files again if they have changed, and return whether any limit has."""
        stamps = self._current_stamps()
        if stamps == self._stamps:
            return False
        self._stamps = stamps
        before = dict(self._rows)
        for path in sorted(stamps):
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

    def _current_stamps(self) -> dict[Path, Stamp | None]:
        stamps = {}
        for path in self._folder.glob("*.json") if self._folder else ():
            with suppress(OSError):
                stamps[path] = stamp_of(path)
        return stamps
