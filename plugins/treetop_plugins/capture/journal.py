"""Writes a server's events in a thread of its own, so that a slow or full disk never holds up traffic."""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

from treetop.api import Context, Event, EventLog, UserError
from treetop_plugins.capture.options import Retention

_MAX_WAITING = 50_000
_RETRY_S = 1.0
_DAY_S = 86_400
_ROTATE_BYTES = 64 * 2**20


class Journal:
    def __init__(self, name: str, context: Context, path: Path | None = None) -> None:
        """Without `path`, logs go to the state folder, where they are rotated and pruned."""
        self._name, self._rotates = name, path is None
        self._folder, self._retention = context.state_dir / "events", context.settings(Retention)
        self.paths: list[Path] = []
        self._waiting: deque[Event] = deque(maxlen=_MAX_WAITING)
        self._woken, self._closing = threading.Event(), threading.Event()
        self._failing = False
        self._open(path)
        try:
            self._log.write()
        except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
            raise UserError(
                f"{self._log.path} cannot be written: {(error.strerror or '').lower()}."
            ) from None
        except OSError as error:
            self._complain(error)
        self._thread = threading.Thread(target=self._run, name=f"{name} log", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._woken.set()
        self._thread.join(5.0)

    def add(self, events: Iterable[Event]) -> None:
        self._waiting.extend(events)
        self._woken.set()

    def _open(self, path: Path | None) -> None:
        if path is None:
            prune(self._folder.glob(f"{self._name}-*.treetop.jsonl"), self._retention, time.time())
            stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
            path = self._folder / f"{self._name}-{stamp}-{os.getpid()}.treetop.jsonl"
        self._log, self._opened_at = EventLog(path, global_ids=True), time.time()
        self.paths.append(self._log.path)

    def _run(self) -> None:
        unwritten: list[Event] = []
        while True:
            self._woken.wait(_RETRY_S if unwritten else None)
            self._woken.clear()
            closing = self._closing.is_set()
            unwritten = [*unwritten, *(self._waiting.popleft() for _ in range(len(self._waiting)))][
                -_MAX_WAITING:
            ]
            try:
                self._write(unwritten)
                unwritten, self._failing = [], False
            except OSError as error:
                self._complain(error)
                self._closing.wait(_RETRY_S)
            if closing:
                return

    def _write(self, events: list[Event]) -> None:
        self._log.write(*events)
        is_due = (
            time.time() - self._opened_at > _DAY_S or self._log.path.stat().st_size > _ROTATE_BYTES
        )
        if self._rotates and is_due:
            self._open(None)

    def _complain(self, error: OSError) -> None:
        if not self._failing:
            self._failing = True
            with suppress(OSError):  # standard error may lie on the same disk
                cause = (error.strerror or str(error)).lower()
                print(
                    f"treetop: {self._log.path} cannot be written ({cause}); traffic goes on.",
                    file=sys.stderr,
                )


def prune(paths: Iterable[Path], retention: Retention, now: float) -> None:
    """Delete the logs that are too old, and then the oldest of those that take too much room."""
    with suppress(OSError):  # another server may be pruning too
        room = retention.keep_mb * 2**20
        for status, path in sorted(
            ((path.stat(), path) for path in paths), key=lambda pair: -pair[0].st_mtime
        ):
            room -= status.st_size
            if room < 0 or status.st_mtime < now - retention.keep_days * _DAY_S:
                path.unlink()
