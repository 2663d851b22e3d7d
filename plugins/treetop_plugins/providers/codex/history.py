"""Tells a thread's own lines from the history that a subagent or a fork copies from its source."""

import re

from treetop_plugins.providers.codex.records import Line, Meta

_UUID_7 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")
# A UUID of version 7 begins with the time at which it was made, in this many characters.
_TIME_PREFIX = 13
# Copies are written in one burst, and no model answers this fast.
_BURST_GAP_S = 0.3
_CLOCK_SLACK_S = 1.0


class History:
    """Remembers whether a rollout is still in its copied lines, which all come first.

    It belongs to one `Rollout`, which shows it every line after the first.
    """

    def __init__(self, meta: Meta, created: float) -> None:
        self._meta = meta
        self._created = created
        self._last_at = created
        self._may_have_more_copies = bool(meta.parent or meta.forked_from_id)
        self._is_copying = bool(meta.forked_from_id)
        self._in_older_turn = False

    def is_copy(self, line: Line, at: float, started_turn: str | None) -> bool:
        """Whether the line is a copy. `started_turn` is the id of a turn that it starts, if any."""
        # Newer versions say where the copies end. For older ones, it has to be inferred.
        first_own = self._meta.subagent_history_start_ordinal
        if first_own is not None and line.ordinal is not None:
            return line.ordinal < first_own
        if not self._may_have_more_copies:
            return False

        follows_pause = at - max(self._last_at, self._created) > _BURST_GAP_S
        self._last_at = at
        if started_turn and _UUID_7.match(started_turn) and _UUID_7.match(self._meta.id):
            # A thread's own turns cannot be older than it is.
            if started_turn[:_TIME_PREFIX] >= self._meta.id[:_TIME_PREFIX]:
                self._may_have_more_copies = False
                return False
            self._is_copying = True
            self._in_older_turn = True
        elif line.type == "session_meta":
            self._is_copying = True  # A second one is the source's.
        elif follows_pause and not self._in_older_turn:
            self._may_have_more_copies = False
            return False
        # Some versions leave the copies their old times.
        return self._is_copying or at < self._created - _CLOCK_SLACK_S
