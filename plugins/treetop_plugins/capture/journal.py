"""Writes a server's events to an event log, so that a slow or full disk never holds up traffic."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from treetop.api import Context, Event, EventLog, UserError
from treetop_plugins.capture.faults import warn_user
from treetop_plugins.capture.options import ServerSettings

logger = logging.getLogger(__name__)

_MAX_WAITING_EVENTS = 50_000
_RETRY_S = 1.0
_CLOSE_TIMEOUT_S = 5.0
_DAY_S = 86_400
_MB = 2**20
_ROTATE_BYTES = 64 * _MB
# These errors mean that the path is wrong. Others, such as a full disk, may pass.
_PATH_ERRORS = (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError)


class Journal:
    """Owns one server's event log, and the queue of events that are not yet written.

    Any thread may call `add`. Inside a `with` block, the journal's own thread does the writing.
    With a `path`, it writes that one file. Without, its logs lie in the state folder, where it
    rotates and prunes them. A path that can never be written raises `UserError`.
    """

    def __init__(self, name: str, context: Context, path: Path | None = None) -> None:
        self.paths: list[Path] = []
        """Every log that the journal has opened, oldest first."""
        self._name = name
        self._rotates = path is None
        self._folder = context.state_dir / "events"
        self._retention = context.settings(ServerSettings)
        self._queue: deque[Event] = deque(maxlen=_MAX_WAITING_EVENTS)
        self._wake_up = threading.Event()
        self._closing = threading.Event()
        self._is_failing = False
        self._thread = threading.Thread(target=self._run, name=f"{name} log", daemon=True)
        self._open(path or self._next_path())
        self._check_writable()

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._wake_up.set()
        self._thread.join(_CLOSE_TIMEOUT_S)

    def add(self, events: Iterable[Event]) -> None:
        """Queue events for writing. This never waits: a full queue drops its oldest events."""
        self._queue.extend(events)
        self._wake_up.set()

    def _next_path(self) -> Path:
        """Make room in the state folder, and name a new log there."""
        prune(self._folder.glob(f"{self._name}-*.treetop.jsonl"), self._retention, time.time())
        stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
        return self._folder / f"{self._name}-{stamp}-{os.getpid()}.treetop.jsonl"

    def _open(self, path: Path) -> None:
        self._log = EventLog(path, global_ids=True)
        self._opened_at = time.time()
        self.paths.append(self._log.path)

    def _check_writable(self) -> None:
        try:
            self._log.write()
        except _PATH_ERRORS as error:
            raise UserError(f"{self._log.path} cannot be written: {_cause(error)}.") from error
        except OSError as error:
            self._report_failure(error)

    def _run(self) -> None:
        unwritten: deque[Event] = deque(maxlen=_MAX_WAITING_EVENTS)
        is_last_round = False
        while not is_last_round:
            self._wake_up.wait(_RETRY_S if unwritten else None)
            self._wake_up.clear()
            is_last_round = self._closing.is_set()
            for _ in range(len(self._queue)):
                unwritten.append(self._queue.popleft())
            try:
                self._log.write(*unwritten)
                self._rotate_if_due()
            except OSError as error:
                self._report_failure(error)
                self._closing.wait(_RETRY_S)
            else:
                unwritten.clear()
                self._is_failing = False

    def _rotate_if_due(self) -> None:
        if not self._rotates:
            return
        is_old = time.time() - self._opened_at > _DAY_S
        if is_old or self._log.path.stat().st_size > _ROTATE_BYTES:
            self._open(self._next_path())

    def _report_failure(self, error: OSError) -> None:
        """Report only the first failure since the last write that succeeded."""
        if self._is_failing:
            return
        self._is_failing = True
        logger.warning("%s cannot be written.", self._log.path, exc_info=error)
        warn_user(f"{self._log.path} cannot be written ({_cause(error)}); traffic goes on.")


def prune(paths: Iterable[Path], retention: ServerSettings, now: float) -> None:
    """Delete the logs that are too old, and then the oldest of those that take too much room."""
    room = retention.keep_mb * _MB
    oldest_kept = now - retention.keep_days * _DAY_S
    try:
        statuses = {path: path.stat() for path in paths}
        for path in sorted(statuses, key=lambda path: statuses[path].st_mtime, reverse=True):
            room -= statuses[path].st_size
            if room < 0 or statuses[path].st_mtime < oldest_kept:
                path.unlink()
    except OSError:
        # Another server may be deleting the same files.
        logger.debug("Pruning stopped early.", exc_info=True)


def _cause(error: OSError) -> str:
    return (error.strerror or str(error)).lower()
