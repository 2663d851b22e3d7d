"""Reads the sources into the forest, and publishes the latest view for any thread to pull."""

import gc
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing

from treetop.api import AgentView, Alert, Problem, View, printable
from treetop.engine.forgotten import ForgottenAgents
from treetop.ingest.batch import Batch
from treetop.ingest.plugins import describe
from treetop.ingest.sources import Sources
from treetop.ingest.workers import Workers
from treetop.model.alert_evaluator import AlertEvaluator
from treetop.model.forest import Forest

TICK_S = 0.1
# After this long with no news, it looks half as often.
_LULL_S = 300.0
# While history loads, this much reading comes between two views.
_SLICE_S = 0.15
_RETRY_S = 1.0
_AWAIT_POLLERS_S = 0.005
_WORTH_SUMMING_BYTES = 2**20
_PRUNE_EVERY_S = 60.0

Listener = Callable[[Sequence[Alert], bool], None]
"""Takes the alerts that fire, and whether they are history.

It runs in the reader thread, so it must not block.
"""


class Monitor:
    """Drives the pipeline from the sources through the forest and the alert rules to a `View`.

    It is used in one of three ways: `read_once` for a single view, `step` in a loop of the
    caller's, or `start` for a thread that steps until `stop`. Whichever thread steps is the reader
    thread, and only it touches the sources, the forest and the evaluator. Other threads read
    `view`, which never changes once it is published.
    """

    def __init__(
        self,
        sources: Sources,
        forest: Forest,
        book: AlertEvaluator,
        since_s: float | None,
        other_problems: Callable[[], list[Problem]],
    ) -> None:
        self.sources = sources
        self.since_s = since_s
        """Trees that have not been active for this long are left out. None keeps them all."""
        self.clock: Callable[[], float] = time.time
        self.listeners: list[Listener] = []
        self.view = View(now=time.time(), loading=0.0)
        self._forest = forest
        self._evaluator = book
        self._other_problems = other_problems
        self._all_trees: tuple[AgentView, ...] = ()
        self._forgotten = ForgottenAgents()
        self._has_loaded = False
        self._pruned_at = 0.0
        self._last_batch_at = 0.0
        self._failure: list[Problem] = []
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="reader", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self.sources.close()

    def read_once(self) -> View:
        """Reads all that there is now, and closes the sources."""
        was_collecting = gc.isenabled()
        gc.disable()  # Nothing here forms cycles, and collecting takes a sixth of the time.
        try:
            self.sources.look(self.clock())
            with closing(Workers(self.sources.pending_trees())) as workers:
                workers.start()
                self._apply_results(workers)
            self._read_to_the_end()
            return self._publish(self.clock(), None, final=True)
        finally:
            self.sources.close()
            if was_collecting:
                gc.enable()

    def step(self) -> bool:
        """Reads for a moment and publishes a view. Returns whether there is more to read now."""
        self.sources.look(self.clock())
        has_more = self._read_slice()
        now = self.clock()
        self._publish(now, None if self._has_loaded else self.sources.loading)
        if self._has_loaded and not has_more:
            self._prune_if_due(now)
        return has_more

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                if not self.step():
                    is_quiet = self.view.now - self._last_batch_at >= _LULL_S
                    self._stopped.wait(2 * TICK_S if is_quiet else TICK_S)
            except Exception as error:
                self._show_failure(error)
                self._stopped.wait(_RETRY_S)

    def _show_failure(self, error: Exception) -> None:
        message = f"internal error, figures may be missing: {describe(error)}"
        self._failure = [Problem(message, "treetop")]
        self.view = View(now=self.clock(), trees=self.view.trees, problems=tuple(self._failure))

    def _apply_results(self, workers: Workers) -> None:
        for result in workers.results():
            if isinstance(result, Batch):
                self._apply(result)
            elif result.size > _WORTH_SUMMING_BYTES:
                # Summing a finished tree and running its rules overlaps with the workers' reading.
                now = self.clock()
                self._evaluator.evaluate(self._forest.trees(now), now)

    def _read_to_the_end(self) -> None:
        while True:
            for batch in self.sources.batches(to_the_end=True):
                self._apply(batch)
            if self.sources.loading is None:
                return
            time.sleep(_AWAIT_POLLERS_S)

    def _read_slice(self) -> bool:
        """Returns whether the time ran out before the batches did."""
        deadline = time.monotonic() + _SLICE_S
        for batch in self.sources.batches():
            self._apply(batch)
            if time.monotonic() > deadline:
                return True
        return False

    def _apply(self, batch: Batch) -> None:
        self._last_batch_at = self.view.now
        if batch.restart:
            self._forest.drop_source(batch.source)
        agents = self._forest.apply(
            batch.source,
            batch.events,
            provider=batch.provider,
            written_at=batch.written_at,
            host=batch.host,
        )
        # If a pruned tree has come back to life, its past is needed again.
        for source in self._forgotten.take_sources_of(agents):
            self.sources.reread(source)

    def _prune_if_due(self, now: float) -> None:
        """Frees the memory of the trees that have left the window of time."""
        if self.since_s is None or now - self._pruned_at <= _PRUNE_EVERY_S:
            return
        self._pruned_at = now
        cutoff = now - self.since_s
        self.sources.close_before(cutoff)
        agents, sources = self._forest.forget_before(cutoff)
        # A closed source is read from its start anyway if it changes.
        self._forgotten.add(agents, frozenset(filter(self.sources.is_open, sources)))

    def _publish(self, now: float, loading: float | None, *, final: bool = False) -> View:
        trees = self._in_window(self._forest.trees(now), now)
        fired = self._evaluator.evaluate(trees, now, last=final)
        self.view = View(
            now=now,
            trees=trees,
            alerts=self._evaluator.alerts,
            problems=self._problems(),
            links=self.sources.links(),
            loading=loading,
        )
        if self._has_loaded:
            self._announce(fired, now)
        elif loading is None:
            self._has_loaded = True
            self._notify_listeners(self._evaluator.alerts, history=True)
        return self.view

    def _problems(self) -> tuple[Problem, ...]:
        problems = [
            *self._failure,
            *self._other_problems(),
            *self.sources.problems(),
            *self._forest.problems(),
            *self._evaluator.problems.values(),
        ]
        return tuple(map(_printable, problems))

    def _in_window(self, trees: tuple[AgentView, ...], now: float) -> tuple[AgentView, ...]:
        if self.since_s is None:
            return trees
        if trees is self._all_trees and int(now) == int(self.view.now):
            return self.view.trees
        self._all_trees = trees
        cutoff = now - self.since_s
        recent = tuple(tree for tree in trees if tree.busy or tree.last_active >= cutoff)
        return self.view.trees if recent == self.view.trees else recent

    def _announce(self, fired: Sequence[Alert], now: float) -> None:
        """A session that is resumed brings its old alerts with it, and those count as history."""
        cutoff = 0 if self.since_s is None else now - self.since_s
        old = [alert for alert in fired if (alert.at or now) < cutoff]
        new = [alert for alert in fired if (alert.at or now) >= cutoff]
        self._notify_listeners(old, history=True)
        self._notify_listeners(new, history=False)

    def _notify_listeners(self, alerts: Sequence[Alert], *, history: bool) -> None:
        if alerts:
            for listener in self.listeners:
                listener(alerts, history)


def _printable(problem: Problem) -> Problem:
    where = problem.where and printable(str(problem.where))
    return Problem(printable(str(problem.message)), where, problem.line, problem.count)
