"""Follows the sessions of one OpenCode store."""

from collections.abc import Iterator
from pathlib import Path

from treetop.api import Event
from treetop.api.sqlite import SqlitePoller, whole_trees
from treetop_plugins.providers.opencode.changes import ChangeFinder
from treetop_plugins.providers.opencode.session import Session
from treetop_plugins.providers.opencode.tables import READABLE, Layout, SessionRow

_LAST_WITH_REASONING_IN_OUTPUT = (1, 3, 15)


class OpenCodePoller(SqlitePoller):
    """Owns a `Session` for each session in the time window. Only the poller's thread calls it."""

    name = "opencode"
    global_ids = True
    tables = READABLE

    def __init__(self, path: Path, since: float | None) -> None:
        super().__init__(path)
        self._since_ms = (since or 0) * 1000

    def reset(self) -> None:
        self._sessions: dict[str, Session] = {}
        self._finder: ChangeFinder | None = None

    def has_changed(self) -> bool:
        sweep_is_due = self._finder is not None and self._finder.sweeps.is_due()
        return super().has_changed() or sweep_is_due

    def read(self) -> Iterator[Event]:
        layout = Layout.of(self.store, self.skip)
        if layout is None:
            return
        finder = self._finder
        if finder is None or finder.layout != layout:
            finder = ChangeFinder(self.store, layout)
        # If this read fails, the finder has moved past unread rows, so the next starts a new one.
        self._finder = None
        changed_ids = []
        for row in self._rows_to_check(finder):
            if row.id not in self._sessions:
                is_old_version = self.has_reasoning_in_output(row.version)
                self._sessions[row.id] = Session(row, self.store, self.skipping, is_old_version)
            session = self._sessions[row.id]
            if session.may_have_changed(row):
                changed_ids.append(row.id)
                yield from session.read(row, layout)
        finder.sweeps.watch(changed_ids)
        self._finder = finder

    def has_reasoning_in_output(self, version: str | None) -> bool:
        """Return whether this version of the program counted reasoning as part of `output`."""
        numbers = tuple(int(part) for part in (version or "").split(".") if part.isdecimal())
        # Development builds call themselves `local` or `0.0.0-...`, whatever their age.
        return (0, 1) < numbers <= _LAST_WITH_REASONING_IN_OUTPUT

    def _rows_to_check(self, finder: ChangeFinder) -> list[SessionRow]:
        """Return the sessions in the window that may have changed, the latest first."""
        likely = finder.quick_look()
        if likely is None:
            rows = _in_window(finder.sweep(), self._since_ms)
        else:
            rows = [row for row in likely if row.id in self._sessions]
            # A session that is new, or is taken up again, brings its whole tree into the window.
            unknown = [row for row in likely if row.id not in self._sessions]
            trees = finder.layout.whole_trees(self.store, unknown)
            rows += _in_window(trees, self._since_ms)
        return sorted(rows, key=lambda row: row.time_updated or 0, reverse=True)


def _in_window(rows: list[SessionRow], since_ms: float) -> list[SessionRow]:
    """Return the sessions of the trees in which any session has been updated since that time."""
    parents = {row.id: row.parent_id for row in rows}
    recent_ids = [row.id for row in rows if (row.time_updated or 0) >= since_ms]
    wanted = whole_trees(parents, recent_ids)
    return [row for row in rows if row.id in wanted]
