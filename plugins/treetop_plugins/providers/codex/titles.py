"""Looks up a thread's title in `session_index.jsonl`, which lies beside the rollouts' folder."""

from contextlib import suppress
from pathlib import Path

from treetop_plugins.providers.codex import records
from treetop_plugins.providers.files import Stamp, stamp_of

_ROLLOUT_FOLDERS = ("sessions", "archived_sessions")


class IndexedTitle:
    """Holds the latest title that the index gives one thread. Only the reader's thread calls it."""

    def __init__(self, rollout: Path) -> None:
        folder = next((each for each in rollout.parents if each.name in _ROLLOUT_FOLDERS), None)
        self._index = folder.with_name("session_index.jsonl") if folder else None
        self._stamp: Stamp | None = None
        self._title: str | None = None

    def of(self, thread_id: str) -> str | None:
        """Return the thread's title. The index is read again only when it has changed."""
        if self._index is None:
            return None
        # The index exists only once some thread has been named.
        with suppress(OSError):
            stamp = stamp_of(self._index)
            if stamp != self._stamp:
                self._title = _latest_title(self._index.read_bytes(), thread_id)
                self._stamp = stamp
        return self._title


def _latest_title(index: bytes, thread_id: str) -> str | None:
    """Search from the end, since each renaming appends a line and most are of other threads."""
    end = len(index)
    while (found := index.rfind(f'"{thread_id}"'.encode(), 0, end)) >= 0:
        start = index.rfind(b"\n", 0, found) + 1
        line = index[start:end].partition(b"\n")[0]
        with suppress(ValueError):  # The last line can be half written.
            return records.decode_index_entry(line).thread_name
        end = start
    return None
