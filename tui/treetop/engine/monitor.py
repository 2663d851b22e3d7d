"""Reads the sources into the forest, and publishes the latest view for any thread to pull."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from msgspec import structs

from treetop.api import AgentView, Problem, View
from treetop.engine import pacing
from treetop.engine.announcer import Announcer
from treetop.engine.collector import collector_paused
from treetop.engine.deletions import Deletions
from treetop.engine.intake import Intake
from treetop.engine.probing import Probing
from treetop.engine.reader_thread import ReaderThread
from treetop.engine.spending import SpendingTracker, Totals
from treetop.engine.watchdog import Watchdog, say_stuck
from treetop.engine.window import TimeWindow
from treetop.ingest.batch import Batch
from treetop.ingest.problem_list import ProblemList
from treetop.ingest.sources import ALMOST_LOADED, Sources
from treetop.ingest.workers import Workers
from treetop.model.alert_evaluator import AlertEvaluator
from treetop.model.forest import Forest

# While history loads, this much reading comes between two views.
_SLICE_S = 0.15
_AWAIT_POLLERS_S = 0.005
# A step waits this long for the probes to have their first look, which ends the loading.
_AWAIT_FIRST_LOOK_S = 1.0
_AWAIT_PROBES_S = 0.05
# A probe that keeps asking for further logs must not hold up a command for ever.
_AWAIT_LAST_LOOK_S = 30.0
_WORTH_SUMMING_BYTES = 2**20
# The reader never rests this long, so such a gap between two views means that the machine slept.
_SLEEP_GAP_S = 30.0


class Monitor:
    """Drives the pipeline from the sources through the forest and the alert rules to a `View`.

    It is used in one of three ways: `read_once` for a single view, `step` in a loop of the
    caller's, or `start` for a thread that steps until `stop`. Whichever thread steps is the reader
    thread, and only it touches the sources, the forest and the evaluator. Other threads may
    read `view` and call `stop` and `request_details`.
    """

    def __init__(
        self,
        sources: Sources,
        forest: Forest,
        evaluator: AlertEvaluator,
        since_s: float | None,
        other_problems: Callable[[], list[Problem]],
        probing: Probing | None = None,
    ) -> None:
        self.sources = sources
        self.since_s = since_s
        """Trees that have not been active for this long are left out. None keeps them all."""
        self.clock: Callable[[], float] = time.time
        self._announcer = Announcer()
        self.listeners = self._announcer.listeners
        self.on_view: Callable[[], None] = lambda: None
        """It is called from any thread when `view` may have changed, and must not block."""
        self.spending: SpendingTracker | None = None
        """If it is set, views have the day's and the month's spending. Set it before reading."""
        self._view = View(now=time.time(), loading=0.0)
        self._forest = forest
        self._evaluator = evaluator
        self._other_problems = other_problems
        self._probing = probing or Probing((), (), sources, forest)
        self._deletions = Deletions(sources, forest)
        self._window = TimeWindow()
        self._watchdog = Watchdog(evaluator)
        self._pacer = pacing.StepPacer()
        self._problems = ProblemList()
        self._has_loaded = False
        self._trees_changed_at = -math.inf
        self.intake = Intake(sources, forest, self._probing, self._watchdog, lambda: self.clock())
        self._reader = ReaderThread(
            self._watchdog,
            step=self.step,
            sleep=self.sleep,
            close=self._close,
            on_fault=lambda: self.on_view(),
        )

    @property
    def keeps_details(self) -> bool:
        """Whether tools keep their `summary` and alerts their `detail`. Set it before reading."""
        return self.intake.keeps_details

    @keeps_details.setter
    def keeps_details(self, keeps: bool) -> None:
        self.intake.keeps_details = keeps
        self._announcer.keeps_details = keeps

    @property
    def view(self) -> View:
        """The latest view, with the fault that keeps the reader from a newer one, if any."""
        fault = self._reader.fault
        view = self._view
        if fault is None:
            return view
        return structs.replace(view, problems=(fault, *view.problems))

    def start(self) -> None:
        self._reader.start()

    def stop(self) -> None:
        """Ends the reading and saves it. It does not wait for the reader, which may be stuck."""
        self._reader.stopped.set()
        if self.spending is not None:
            self.spending.close()
        if self._reader.is_alive:
            self.sources.interrupt()  # The thread closes the sources on its way out.
        else:
            self._close()
        if self.intake.recorder is not None:
            self.intake.recorder.close()

    def request_details(self, agent: AgentView) -> None:
        """Has an agent's logs read if it came from the history, which lacks tools' summaries."""
        if self.intake.stored is not None:
            self.intake.stored.wanting_details.append(agent)
            self.sources.wake()

    def read_once(self, *, embedded: bool = False) -> View:
        """Reads all that there is now, and closes the sources.

        For speed it may fork and pause the garbage collector. It does neither if the process has
        other threads, or with `embedded`, which says that the process is not treetop's own.
        """
        has_process_to_itself = not embedded and threading.active_count() == 1
        self._probing.follows_changes = False
        with self._closing(), collector_paused(has_process_to_itself):
            with self._watchdog.watching(say_stuck):
                self.sources.look(self.clock(), once=True)
                self.intake.load_stored()
            unread = [tree for tree in self.sources.pending_trees() if tree.unread]
            with closing(Workers(unread)) as workers:
                # The fork has to come before the threads of the pollers and the watchdog.
                if has_process_to_itself:
                    workers.start()
                self.sources.start_pollers()
                with self._watchdog.watching(say_stuck):
                    self._apply_results(workers)
                    workers.close()
                    self._read_to_the_end()
                    self._probe_once()
                    return self._publish(self.clock(), None, final=True)

    def step(self) -> bool:
        """Reads for a moment and publishes a view. Returns whether there is more to read now."""
        has_more = self._read_and_probe()
        deadline = time.monotonic() + _AWAIT_FIRST_LOOK_S
        while not has_more and self._awaits_first_look() and time.monotonic() < deadline:
            self._probing.await_news(_AWAIT_PROBES_S)
            has_more = self._read_and_probe()
        now = self.clock()
        self._publish(now, self._loading())
        self.on_view()
        # A tree that was read for a probe must not be pruned before the probe has seen it.
        may_prune = self._has_loaded and not has_more and self._probing.has_looked
        if may_prune and self.since_s is not None:
            self.intake.prune_if_due(now, self.since_s)
        return has_more

    def sleep(self, at_most_s: float = math.inf) -> None:
        """Sleeps until another `step` is due."""
        pause_s = self._pacer.pause_s()
        # A replay's clock runs at a speed of its own, so its needs cannot be foreseen.
        polls = self.sources.needs_polling or self.clock is not time.time
        # A probe or the clock can change a tree without any batch, and rules may be postponed then.
        last_news_at = max(self.intake.last_batch_at, self._trees_changed_at)
        sleep_s = pacing.longest_sleep(self._view, last_news_at, polls=polls)
        with self._watchdog.resting():
            if not self._reader.stopped.wait(pause_s):
                self.sources.wait(max(0.0, min(sleep_s, at_most_s) - pause_s))

    def last_step(self) -> View:
        """Ends a loop of `step`: reads all that is left, closes the sources and returns a view."""
        with self._closing():
            self.sources.look(self.clock(), once=True)
            self._read_to_the_end()
            return self._publish(self.clock(), None, final=True)

    def _close(self) -> None:
        self._probing.close()
        self.sources.close()

    @contextmanager
    def _closing(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._close()

    def _loading(self) -> float | None:
        """Returns the share that has been loaded, or None once all of it has.

        Prompts that are open at the start are history, so loading includes the probes' first look.
        """
        if self._has_loaded:
            return None
        return ALMOST_LOADED if self._awaits_first_look() else self.sources.loading

    def _awaits_first_look(self) -> bool:
        if self._has_loaded or self.sources.loading is not None:
            return False
        return not self._probing.has_looked

    def _read_and_probe(self) -> bool:
        """Returns whether there is more to read now."""
        self._notice_sleep(self.clock())
        self.intake.take_findings()
        self.sources.look(self.clock())
        self.intake.read_details()
        has_more = self._read_slice() or self.sources.is_searching
        self._probing.apply(self.clock(), has_read_all=not has_more and self.sources.has_read_all)
        return has_more

    def _probe_once(self) -> None:
        """Has the probes look, and reads the logs that they keep."""
        deadline = time.monotonic() + _AWAIT_LAST_LOOK_S
        self._probing.apply(self.clock(), has_read_all=True)
        while not self._probing.has_looked and time.monotonic() < deadline:
            self._probing.await_news(_AWAIT_PROBES_S)
            self.intake.take_findings()
            self._read_to_the_end()
            self._probing.apply(self.clock(), has_read_all=True)

    def _apply_results(self, workers: Workers) -> None:
        for result in workers.results():
            if isinstance(result, Batch):
                self.intake.apply(result)
            elif result.size > _WORTH_SUMMING_BYTES:
                # Summing a finished tree and running its rules overlaps with the workers' reading.
                now = self.clock()
                self._evaluator.evaluate(self._forest.trees(now), now)

    def _read_to_the_end(self) -> None:
        while True:
            self.intake.load_stored()
            self.intake.read_logs(to_the_end=True)
            if self.sources.loading is None:
                return
            time.sleep(_AWAIT_POLLERS_S)

    def _read_slice(self) -> bool:
        """Returns whether the time ran out before the batches did."""
        deadline = time.monotonic() + _SLICE_S
        return self.intake.load_stored(deadline) or self.intake.read_logs(deadline)

    def _notice_sleep(self, now: float) -> None:
        """Tells the forest if the machine has slept since the last view.

        Call it before the forest is asked for its trees, or the sleep would be a silence.
        """
        is_real_time = self.clock is time.time
        if self._has_loaded and is_real_time and now - self._view.now > _SLEEP_GAP_S:
            self._forest.note_wake(now)

    def _publish(self, now: float, loading: float | None, *, final: bool = False) -> View:
        self._notice_sleep(now)
        trees = self._forest.trees(now)
        if self.since_s is not None:
            trees = self._window.select(trees, now - self.since_s)
        if trees is not self._view.trees:
            self._trees_changed_at = time.monotonic()
        if self._deletions.update(trees) and self.intake.recorder is not None:
            # From now on, a report can know that log only from the history.
            self.intake.recorder.save_now()
        spent = Totals()
        if self.spending is not None and loading is None:
            spent = self.spending.update(trees, now, final=final)
        fired = self._evaluator.evaluate(
            trees,
            now,
            quotas=self.intake.quotas.latest,
            spent_today=spent.today,
            spent_this_month=spent.this_month,
            last=final,
        )
        self._watchdog.note_progress()
        known_before = Totals(self._view.spent_today, self._view.spent_this_month)
        self._view = View(
            now=now,
            trees=trees,
            alerts=self._announcer.for_view(self._evaluator.alerts),
            problems=self._current_problems(),
            links=self.sources.links(),
            loading=loading,
            quotas=self.intake.quotas.latest,
            spent_today=spent.today,
            spent_this_month=spent.this_month,
            deleted_trees=self._deletions.tree_ids,
        )
        if self._has_loaded:
            is_first_sum = spent.knows_more_than(known_before)
            self._announcer.announce(fired, now, self.since_s, is_first_sum=is_first_sum)
        elif loading is None:
            self._has_loaded = True
            self.intake.finish_loading()
            if self.intake.stored is not None and self.keeps_details:
                for agent in _looping_agents(self._view):
                    self.request_details(agent)
            self._announcer.notify(self._evaluator.alerts, history=True)
        return self._view

    def _current_problems(self) -> tuple[Problem, ...]:
        return self._problems.merge(
            self.intake.problems(),
            tuple(self._other_problems()),
            self.sources.problems(),
            self._probing.problems(),
            self.spending.problems() if self.spending else (),
            tuple(self._forest.problems()),
            tuple(self._evaluator.problems.values()),
        )


def _looping_agents(view: View) -> list[AgentView]:
    """Returns the agents that have a `loop` alert.

    That alert names the repeated command, which only the logs hold.
    """
    looping = {alert.agent for alert in view.alerts if alert.kind == "loop"}
    return [agent for agent in view.walk() if agent.id in looping] if looping else []
