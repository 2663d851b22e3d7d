"""Reads one session's rows from `session-store.db`, which all sessions share."""

import logging
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from treetop_plugins.providers.copilot_cli.records import Response
from treetop_plugins.providers.files import Stamp, stamp_of

logger = logging.getLogger(__name__)

_TABLE = "assistant_usage_events"
_NEW_ROWS = f"select * from {_TABLE} where session_id = ? and id > ? order by id"
# The columns are the fields of a usage record, in snake case.
_KEYS_BY_COLUMN = {field.name: field.encode_name for field in msgspec.structs.fields(Response)}


class Row(msgspec.Struct):
    """A row of the store, which stands for one response."""

    id: int
    created_at: datetime
    response: Response
    agent_id: str | None = None

    @property
    def at(self) -> float:
        """When the response ended. SQLite's own times are in UTC, and do not say so."""
        return self.created_at.replace(tzinfo=self.created_at.tzinfo or UTC).timestamp()


class SessionRows:
    """Remembers how far a session's rows have been read. Only the reader's thread calls it."""

    def __init__(self, log: Path, session_id: str) -> None:
        self._path = log.parent.parent.parent / "session-store.db"
        self._wal_path = self._path.with_name(f"{self._path.name}-wal")
        self._session_id = session_id
        self._last_id = 0
        self._stamps: list[Stamp | None] = []

    @property
    def has_any(self) -> bool:
        """Whether any row has been found so far, even a broken one."""
        return bool(self._last_id)

    def store_exists(self) -> bool:
        """Return whether there is a store. A log can have been copied without it."""
        return self._path.exists()

    def expect_more(self) -> None:
        """Make the next `read_new` open the store, even if its files look unchanged."""
        self._stamps = []

    def read_new(self) -> list[Row]:
        """Return the rows since the last look. An unchanged store is not opened."""
        from treetop.api.sqlite import Store, StoreError

        store = Store(self._path, [_TABLE])
        try:
            stamps = [stamp_of(self._path), stamp_of(self._wal_path)]
            if not any(stamps) or stamps == self._stamps:
                return []
            has_table = bool(store.columns(_TABLE))
            rows = store.rows(_NEW_ROWS, [self._session_id, self._last_id]) if has_table else []
        except (StoreError, OSError) as error:
            # The calls stay lower bounds, and the next look tries again.
            logger.warning("Copilot CLI's store cannot be read: %s", error)
            return []
        finally:
            store.close()
        self._stamps = stamps
        if rows:
            self._last_id = rows[-1]["id"]
        return [row for columns in rows if (row := _decode_row(dict(columns))) is not None]


def _decode_row(columns: dict[str, object]) -> Row | None:
    """Return None for a broken row, whose call then stays a lower bound."""
    response = {key: columns.get(column) for column, key in _KEYS_BY_COLUMN.items()}
    response["duration"] = columns.get("duration_ms")
    response["copilotUsage"] = {"totalNanoAiu": columns.get("total_nano_aiu")}
    try:
        return msgspec.convert(columns | {"response": response}, Row, strict=False)
    except msgspec.ValidationError:
        return None
