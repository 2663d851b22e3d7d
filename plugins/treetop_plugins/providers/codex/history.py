"""Tells the history that a subagent or a fork copies from its parent from the thread's own lines."""

import re

from treetop_plugins.providers.codex.records import Line, Meta

_UUID_7 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")
# Copies are written in one burst; no model answers this fast.
_BURST_GAP_S = 0.3


class History:
    def __init__(self, meta: Meta, created: float) -> None:
        self._meta, self._created, self._last_at = meta, created, created
        self._may_inherit = bool(meta.parent or meta.forked_from_id)
        self._copying = bool(meta.forked_from_id)
        self._in_older_turn = False

    def is_copy(self, line: Line, at: float, started_turn: str | None) -> bool:
        """`started_turn` is the id of the turn that this line starts, if it starts one."""
        first_own = self._meta.subagent_history_start_ordinal
        if first_own is not None and line.ordinal is not None:
            return line.ordinal < first_own
        if not self._may_inherit:
            return False
        paused, self._last_at = at - max(self._last_at, self._created) > _BURST_GAP_S, at
        if started_turn and _UUID_7.match(started_turn) and _UUID_7.match(self._meta.id):
            # Both ids begin with their time, and a thread's own turns cannot be older than it is.
            self._copying = self._in_older_turn = started_turn[:13] < self._meta.id[:13]
            self._may_inherit = self._copying
        elif line.type == "session_meta":
            self._copying = True
        elif paused and not self._in_older_turn:
            self._copying = self._may_inherit = False
        return self._copying or (self._may_inherit and at < self._created - 1)
