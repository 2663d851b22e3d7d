"""Runs the survey of past spending in a child process, away from the screen and its memory."""

import logging
import math
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec import structs

from treetop.api import Problem
from treetop.engine.config import Config
from treetop.engine.spending import Past
from treetop.ingest.faults import describe

logger = logging.getLogger(__name__)

_EVERY_S = 3600.0
# Without the history, each survey reads the logs again, and there is no index to keep up.
_EVERY_S_WITHOUT_HISTORY = 86_400.0
_LOWEST_PRIORITY = 19
_STDOUT = 1
_STDERR = 2


class PastProcess:
    """Owns the child process, and the thread that waits for its results.

    The reader thread calls `refresh` and reads `past` and `problem`, which that thread replaces.
    """

    def __init__(self, config: Config, on_news: Callable[[], None]) -> None:
        self.past: Past | None = None
        self.problem: Problem | None = None
        self._config = config
        self._on_news = on_news
        self._started_at = -math.inf
        self._thread: threading.Thread | None = None
        self._child: subprocess.Popen[bytes] | None = None
        self._is_closed = False

    def refresh(self, cut: float) -> None:
        every_s = _EVERY_S if self._config.history else _EVERY_S_WITHOUT_HISTORY
        is_running = self._thread is not None and self._thread.is_alive()
        if is_running or time.monotonic() - self._started_at < every_s:
            return
        self._started_at = time.monotonic()
        self._thread = threading.Thread(target=self._run, args=(cut,), name="past", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._is_closed = True
        if self._child is not None:
            self._child.kill()

    def _run(self, cut: float) -> None:
        try:
            self._take_results(cut)
        except (OSError, EOFError, pickle.UnpicklingError, _SurveyError) as error:
            if self._is_closed:
                return
            logger.exception("The survey of past spending failed.")
            self.problem = Problem(f"could not be added up: {describe(error)}", "earlier spending")
            if self.past is not None:
                self.past = structs.replace(self.past, is_last=True)
            self._on_news()

    def _take_results(self, cut: float) -> None:
        with subprocess.Popen(
            # Without -P, a module in the current folder could stand in for one of ours.
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as child:
            self._child = child
            assert child.stdin is not None
            assert child.stdout is not None
            pickle.dump((self._config, cut, self.past is None), child.stdin)
            child.stdin.flush()
            while not self._is_closed:
                result: Past | str = pickle.load(child.stdout)
                if isinstance(result, str):
                    raise _SurveyError(result)
                self.past = result
                self.problem = None
                self._on_news()
                if result.is_last:
                    return


class _SurveyError(Exception):
    """What went wrong in the child."""


def _serve() -> None:
    """The whole life of the child. It sends each `Past`, or else the text of an error."""
    with suppress(OSError):
        os.nice(_LOWEST_PRIORITY)
    from treetop.engine.past_spending import read_in_stages
    from treetop.engine.runtime import Runtime

    config, cut, is_first = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with open(os.dup(_STDOUT), "wb") as results:
        os.dup2(_STDERR, _STDOUT)  # What a plugin prints must not get among the results.
        try:
            for past in read_in_stages(Runtime(config), cut, time.time(), is_first=is_first):
                pickle.dump(past, results)
                results.flush()
        except Exception as error:
            pickle.dump(describe(error), results)


def _exit_with_parent() -> None:
    """The parent holds our standard input open for as long as it lives."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    _serve()
