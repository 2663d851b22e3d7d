"""Repeats a monitor's step in a thread, and carries on after a step that fails."""

import logging
import threading
from collections.abc import Callable

from treetop.api import Problem
from treetop.engine.watchdog import Watchdog
from treetop.ingest.faults import internal_error

logger = logging.getLogger(__name__)

_RETRY_S = 1.0


class ReaderThread:
    """Owns the thread and its latest failure. Any thread may call the public methods."""

    def __init__(
        self,
        watchdog: Watchdog,
        *,
        step: Callable[[], bool],
        sleep: Callable[[], None],
        close: Callable[[], None],
        on_fault: Callable[[], None],
    ) -> None:
        """`step` returns whether there is more to read. `on_fault` is told when `fault` changes."""
        self.stopped = threading.Event()
        self._watchdog = watchdog
        self._step = step
        self._sleep = sleep
        self._close = close
        self._on_fault = on_fault
        self._failure: Problem | None = None
        self._thread = threading.Thread(target=self._run, name="reader", daemon=True)

    @property
    def fault(self) -> Problem | None:
        """What keeps the reader from publishing a newer view, if anything does."""
        return self._watchdog.problem or self._failure

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> None:
        self._thread.start()

    def _run(self) -> None:
        try:
            with self._watchdog.watching(lambda _: self._on_fault()):
                while not self.stopped.is_set():
                    self._step_and_sleep()
        finally:
            self._close()

    def _step_and_sleep(self) -> None:
        try:
            has_more = self._step()
            self._set_failure(None)
            if not has_more:
                self._sleep()
        except (Exception, SystemExit) as error:
            logger.exception("The reader's step failed.")
            self._set_failure(internal_error(error, "treetop"))
            self.stopped.wait(_RETRY_S)

    def _set_failure(self, failure: Problem | None) -> None:
        if failure != self._failure:
            self._failure = failure
            self._on_fault()
