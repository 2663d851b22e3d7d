"""Reads the sources into the forest, and publishes the latest view for any thread to pull."""

import gc
import threading
import time
from collections.abc import Callable, Sequence

from treetop.api import AgentView, Alert, Problem, View, printable
from treetop.ingest.batch import Batch
from treetop.ingest.plugins import describe
from treetop.ingest.sources import Sources
from treetop.ingest.workers import read_ahead
from treetop.model.alert_evaluator import AlertEvaluator
from treetop.model.forest import Forest

TICK_S = 0.1
# After this long with no news, it looks half as often.
_LULL_S = 300.0
# While history loads, this much reading comes between two views.
_SLICE_S = 0.15
_WORTH_SUMMING_BYTES = 2**20
_PRUNE_EVERY_S = 60.0
_MAX_FORGOTTEN = 50_000

Listener = Callable[[Sequence[Alert], bool], None]
"""Gets the alerts that fire, and whether they are history. It runs in the reader thread: it must not block."""


class Monitor:
    def __init__(
        self,
        sources: Sources,
        forest: Forest,
        book: AlertEvaluator,
        since_s: float | None,
        other_problems: Callable[[], list[Problem]],
    ) -> None:
        self.sources, self.since_s = sources, since_s
        self.clock: Callable[[], float] = time.time
        self.listeners: list[Listener] = []
        self.view = View(now=time.time(), loading=0.0)
        self._forest, self._book, self._other_problems = forest, book, other_problems
        self._all_trees: tuple[AgentView, ...] = ()
        self._loaded = False
        self._pruned_at = self._heard_at = 0.0
        self._forgotten: dict[int, frozenset[str]] = {}
        self._failure: list[Problem] = []
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="reader", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self.sources.close()

    def read_once(self) -> View:
        """Read all that there is now, and let go of the sources."""
        collecting = gc.isenabled()
        gc.disable()  # nothing here forms cycles, and collecting takes a sixth of the time
        try:
            self.sources.look(self.clock())
            for read in read_ahead(self.sources.due_trees()):
                if isinstance(read, Batch):
                    self._apply(read)
                elif read.size > _WORTH_SUMMING_BYTES:
                    now = self.clock()  # this much is done while the workers read on
                    self._book.evaluate(self._forest.trees(now), now)
            while True:
                for batch in self.sources.batches(to_the_end=True):
                    self._apply(batch)
                if self.sources.loading is None:
                    return self._publish(self.clock(), None, last=True)
                time.sleep(0.005)
        finally:
            self.sources.close()
            if collecting:
                gc.enable()

    def step(self) -> bool:
        """Read for a moment and publish a view. True if there is more to read at once."""
        self.sources.look(self.clock())
        deadline, more = time.monotonic() + _SLICE_S, False
        for batch in self.sources.batches():
            self._apply(batch)
            if more := time.monotonic() > deadline:
                break
        now = self.clock()
        self._publish(now, None if self._loaded else self.sources.loading)
        if (
            self._loaded
            and not more
            and self.since_s is not None
            and now - self._pruned_at > _PRUNE_EVERY_S
        ):
            self._prune(now - self.since_s)
            self._pruned_at = now
        return more

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                wait_s = (
                    0
                    if self.step()
                    else TICK_S
                    if self.view.now - self._heard_at < _LULL_S
                    else 2 * TICK_S
                )
            except (
                Exception
            ) as error:  # a fault of ours: say so, and keep the rest of the screen alive
                self._failure = [
                    Problem(f"internal error, figures may be missing: {describe(error)}", "treetop")
                ]
                self.view = View(
                    now=self.clock(), trees=self.view.trees, problems=tuple(self._failure)
                )
                wait_s = 1.0
            self._stopped.wait(wait_s)

    def _apply(self, batch: Batch) -> None:
        self._heard_at = self.view.now
        if batch.restart:
            self._forest.drop_source(batch.source)
        agents = self._forest.apply(
            batch.source,
            batch.events,
            provider=batch.provider,
            written_at=batch.written_at,
            host=batch.host,
        )
        # An old tree has come back to life, so its past is needed again.
        revived = {source for agent in agents for source in self._forgotten.get(hash(agent), ())}
        if revived:
            self._forgotten = {
                key: sources
                for key, sources in self._forgotten.items()
                if sources.isdisjoint(revived)
            }
        for source in revived:
            self.sources.reread(source)

    def _prune(self, cutoff: float) -> None:
        self.sources.close_before(cutoff)
        agents, sources = self._forest.forget_before(cutoff)
        # A closed source is read from its start anyway if it changes.
        if still_open := frozenset(filter(self.sources.is_open, sources)):
            self._forgotten.update(dict.fromkeys(map(hash, agents), still_open))
            self._forgotten = dict(list(self._forgotten.items())[-_MAX_FORGOTTEN:])

    def _publish(self, now: float, loading: float | None, *, last: bool = False) -> View:
        trees = self._in_window(self._forest.trees(now), now)
        fired = self._book.evaluate(trees, now, last=last)
        problems = (
            self._failure
            + self._other_problems()
            + self.sources.problems()
            + self._forest.problems()
        )
        self.view = View(
            now=now,
            trees=trees,
            alerts=self._book.alerts,
            problems=tuple(map(_printable, [*problems, *self._book.problems.values()])),
            links=self.sources.links(),
            loading=loading,
        )
        if self._loaded:
            # A session that is resumed brings its old alerts with it.
            cutoff = now - self.since_s if self.since_s is not None else 0
            self._tell([alert for alert in fired if (alert.at or now) < cutoff], history=True)
            self._tell([alert for alert in fired if (alert.at or now) >= cutoff], history=False)
        elif loading is None:
            self._loaded = True
            self._tell(self._book.alerts, history=True)
        return self.view

    def _in_window(self, trees: tuple[AgentView, ...], now: float) -> tuple[AgentView, ...]:
        if self.since_s is None:
            return trees
        if trees is self._all_trees and int(now) == int(self.view.now):
            return self.view.trees
        self._all_trees = trees
        recent = tuple(
            tree for tree in trees if tree.busy or tree.last_active >= now - self.since_s
        )
        return self.view.trees if recent == self.view.trees else recent

    def _tell(self, alerts: Sequence[Alert], *, history: bool) -> None:
        for listener in self.listeners if alerts else ():
            listener(alerts, history)


def _printable(problem: Problem) -> Problem:
    where = problem.where and printable(str(problem.where))
    return Problem(printable(str(problem.message)), where, problem.line, problem.count)
