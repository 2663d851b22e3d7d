"""Saves what a live monitor reads to the history, so that it outlasts the logs."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from treetop.history import source_files
from treetop.history.archive import Outdated
from treetop.history.file import HistoryUnavailable
from treetop.history.logs import LogIndex
from treetop.history.recordings import Recording
from treetop.history.records import FileRecord, StoredBatch, pack
from treetop.ingest.batch import Batch
from treetop.ingest.log_tree import LogTree

logger = logging.getLogger(__name__)

_SHORTEST_REST_S = 30.0
# The sum of earlier spending relies on the history having every call that is ten minutes old.
_LONGEST_REST_S = 300.0
# Within those limits, the thread rests this many times as long as it took to save.
_REST_PER_WORK = 500
_CLOSING_PATIENCE_S = 2.0


@dataclass
class _Tape:
    """The batches of one tree since it was last read from its start."""

    files: dict[bytes, FileRecord] = field(default_factory=dict)
    packed_batches: list[bytes] = field(default_factory=list)


class Recorder:
    """Owns a packed copy of each open tree's batches, and the thread that saves them.

    The reader thread calls it, and any thread may call `close`. It saves in a thread of its own,
    since the history can be locked by another treetop.
    """

    def __init__(self, open_index: Callable[[], LogIndex | None]) -> None:
        self._open_index = open_index
        self._tapes: dict[str, _Tape] = {}
        self._unsaved: dict[str, Recording] = {}
        self._rest_s = _SHORTEST_REST_S
        self._timer: threading.Timer | None = None
        self._state_lock = threading.RLock()
        self._saving_lock = threading.Lock()

    def note(self, tree: LogTree, batch: Batch) -> None:
        """Take a batch from a tree's logs, before the model can change its events."""
        if batch.restart:
            self._tapes.pop(tree.source, None)
            with self._state_lock:
                self._unsaved.pop(tree.source, None)
        if not batch.path:
            return
        tape = self._tapes.setdefault(tree.source, _Tape())
        file, _ = source_files.describe_file(batch.path)
        if file.stamp is not None:
            tape.files[file.path] = file
        if batch.events:
            tape.packed_batches.append(pack([StoredBatch.of(batch)]))
        if tape.files and not tree.unread:
            self._queue(tree, tape)

    def forget_closed(self, is_open: Callable[[str], bool]) -> None:
        """Free the copies of the trees that will be read from their start if they change."""
        self._tapes = {source: tape for source, tape in self._tapes.items() if is_open(source)}

    def save_now(self) -> threading.Thread:
        """Start to save what is unsaved, and return the thread that does it."""
        with self._state_lock:
            if self._timer is not None:
                self._timer.cancel()
            return self._start_timer(0)

    def close(self) -> None:
        """Save what is unsaved, as far as that can be done in a moment."""
        self.save_now().join(_CLOSING_PATIENCE_S)

    def _queue(self, tree: LogTree, tape: _Tape) -> None:
        recording = Recording(
            tree.source,
            tree.provider,
            tree.modified_at,
            tuple(tape.files.values()),
            tuple(tape.packed_batches),
        )
        with self._state_lock:
            self._unsaved[tree.source] = recording
            if self._timer is None:
                self._start_timer(self._rest_s)

    def _start_timer(self, delay_s: float) -> threading.Timer:
        self._timer = threading.Timer(delay_s, self._save_and_rest)
        self._timer.name = "recorder"
        self._timer.daemon = True
        self._timer.start()
        return self._timer

    def _save_and_rest(self) -> None:
        with self._saving_lock:
            try:
                self._save()
            except (HistoryUnavailable, Outdated):
                logger.debug("What has been read will be saved later.", exc_info=True)
            except Exception:
                logger.exception("What has been read could not be saved.")
        with self._state_lock:
            rest_s = time.thread_time() * _REST_PER_WORK
            self._rest_s = min(max(rest_s, _SHORTEST_REST_S), _LONGEST_REST_S)
            if self._timer is threading.current_thread():
                self._timer = None
                if self._unsaved:
                    self._start_timer(self._rest_s)

    def _save(self) -> None:
        """The latest trees come first, since no other reading is likely to have stored them."""
        with self._state_lock:
            recordings = sorted(self._unsaved.values(), key=lambda each: -each.modified_at)
        index = self._open_index() if recordings else None
        if index is None:
            return
        for recording in recordings:
            if not index.store_recording(recording):
                return
            with self._state_lock:
                if self._unsaved.get(recording.source) is recording:
                    del self._unsaved[recording.source]
