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
    """Holds the limits in the catalogue beside a log. Only the reader's thread calls it."""

    def __init__(self, log: Path) -> None:
        self._rows: dict[str, _Row] = {}
        sessions = next((folder for folder in log.parents if folder.name == "sessions"), None)
        if sessions is None:
            return
        for path in sorted(sessions.parent.glob("model-catalog/*.json")):
            # Without a model's row, the limits in treetop's own table of models hold.
            with suppress(OSError, ValueError):
                rows = _decode_document(path.read_bytes()).rows
                self._rows.update((row.model_id, row) for row in rows)

    def set_limits(self, call: Call) -> None:
        """Give a call the output cap and the context window of its model, if they are listed."""
        row = self._rows.get(call.model or call.requested_model or "")
        if row is not None:
            call.default_cap = row.output_limit or None
            call.window = row.context_limit or None
