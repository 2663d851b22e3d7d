"""Names the rule, provider or price list in which the reader thread is stuck."""

import logging
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from treetop.api import LogProvider, PriceList, Problem, StoreProvider
from treetop.ingest.faults import printable_problem
from treetop.ingest.log_tree import LogTree
from treetop.ingest.workers import Workers

if TYPE_CHECKING:
    from treetop.model.alert_evaluator import AlertEvaluator

logger = logging.getLogger(__name__)

SAMPLE_EVERY_S = 0.5
# Counting samples, and not seconds, keeps a suspended process from blaming anything.
_SAMPLES_UNTIL_STUCK = 10


class Watchdog:
    """Samples the reader thread's stack from a thread of its own, which costs the reader nothing.

    A plugin is stuck if it is in every sample for five seconds, and the reader reports no progress
    in that time. The reader thread calls the methods, and any thread may read `problem`.
    """

    def __init__(self, evaluator: "AlertEvaluator | None" = None) -> None:
        self.problem: Problem | None = None
        self._evaluator = evaluator
        self._progress = 0
        self._is_working = threading.Event()

    def note_progress(self) -> None:
        self._progress += 1

    @contextmanager
    def watching(self, on_stuck: Callable[[Problem], None] | None = None) -> Iterator[None]:
        """Watches the calling thread. The watchdog's thread calls `on_stuck` for each hang."""
        done = threading.Event()
        arguments = (threading.get_ident(), done, on_stuck)
        thread = threading.Thread(target=self._run, args=arguments, name="watchdog", daemon=True)
        self._is_working.set()
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            self.problem = None

    @contextmanager
    def resting(self) -> Iterator[None]:
        """Lets the watchdog sleep while the reader does."""
        self._is_working.clear()
        try:
            yield
        finally:
            self._is_working.set()

    def _run(
        self, reader_id: int, done: threading.Event, on_stuck: Callable[[Problem], None] | None
    ) -> None:
        streaks: dict[Problem, int] = {}
        progress = self._progress
        while self._is_working.wait() and not done.wait(SAMPLE_EVERY_S):
            if progress != self._progress:
                progress = self._progress
                streaks = {}
            streaks = {each: streaks.get(each, 0) + 1 for each in self._suspects(reader_id)}
            stuck = next((each for each in streaks if streaks[each] > _SAMPLES_UNTIL_STUCK), None)
            is_new = stuck != self.problem
            self.problem = stuck
            if stuck is not None and is_new:
                stack = traceback.format_stack(sys._current_frames()[reader_id])
                logger.error("%s\n%s", stuck, "".join(stack))
                if on_stuck is not None:
                    on_stuck(stuck)

    def _suspects(self, reader_id: int) -> list[Problem]:
        """Returns a problem for each plugin that the reader is in, the innermost first."""
        frame = sys._current_frames()[reader_id]
        suspects = []
        for caller, _ in traceback.walk_stack(frame):
            suspect = self._blame(caller.f_locals.get("self"))
            if suspect is not None:
                suspects.append(printable_problem(suspect))
        return suspects

    def _blame(self, owner: object) -> Problem | None:
        """Returns a problem if `owner`, whose method is running, is a plugin or works for one."""
        if isinstance(owner, Workers):
            owner = owner.awaited_tree
        if isinstance(owner, LogTree):
            return _stuck(f"provider {owner.provider.name}", f" while reading {owner.current_path}")
        if isinstance(owner, LogProvider | StoreProvider):
            return _stuck(f"provider {owner.name}")
        if isinstance(owner, PriceList):
            return _stuck(f"price list {type(owner).__name__}")
        evaluator = self._evaluator
        if evaluator is not None and owner is evaluator and (kind := evaluator.current_rule):
            return _stuck(f"alert rule {kind}")
        return None


def _stuck(plugin: str, detail: str = "") -> Problem:
    seconds = SAMPLE_EVERY_S * _SAMPLES_UNTIL_STUCK
    return Problem(f"has been stuck for over {seconds:g} s{detail}, and holds up the rest", plugin)


def say_stuck(problem: Problem) -> None:
    """Prints the problem, since a one-shot read has no view yet in which to list it."""
    print(f"treetop: {problem}", file=sys.stderr, flush=True)
