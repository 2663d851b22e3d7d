"""Reads the sources into the forest, and publishes the latest view for any thread to pull."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from msgspec import structs

from treetop.api import AgentView, Alert, Event, Problem, View
from treetop.engine import pacing
from treetop.engine.collector import collector_paused
from treetop.engine.deletions import Deletions
from treetop.engine.details import alerts_without_details, events_without_details
from treetop.engine.forgotten import ForgottenAgents
from treetop.engine.pacing import TICK_S as TICK_S
from treetop.engine.probing import Probing
from treetop.engine.spending import SpendingTracker, Totals
from treetop.engine.watchdog import Watchdog, say_stuck
from treetop.engine.window import TimeWindow
from treetop.ingest.batch import Batch
from treetop.ingest.problem_list import ProblemList, internal_error
from treetop.ingest.sources import ALMOST_LOADED, Sources
from treetop.ingest.workers import Workers
from treetop.model.alert_evaluator import AlertEvaluator
from treetop.model.forest import Forest
from treetop.model.quotas import Quotas

if TYPE_CHECKING:
    from treetop.engine.recorder import Recorder
    from treetop.engine.stored_trees import StoredTrees

logger = logging.getLogger(__name__)

# While history loads, this much reading comes between two views.
_SLICE_S = 0.15
_RETRY_S = 1.0
_AWAIT_POLLERS_S = 0.005
# A step waits this long for the probes to have their first look, which ends the loading.
_AWAIT_FIRST_LOOK_S = 1.0
_AWAIT_PROBES_S = 0.05
# A probe that keeps asking for further logs must not hold up a command for ever.
_AWAIT_LAST_LOOK_S = 30.0
_WORTH_SUMMING_BYTES = 2**20
_PRUNE_EVERY_S = 60.0
# The reader never rests this long, so such a gap between two views means that the machine slept.
_SLEEP_GAP_S = 30.0

Listener = Callable[[Sequence[Alert], bool], None]
"""Takes the alerts that fire, and whether they are history.

It runs in the reader thread, so it must not block.
"""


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
        self.listeners: list[Listener] = []
        self.on_view: Callable[[], None] = lambda: None
        """It is called from any thread when `view` may have changed, and must not block."""
        self.event_filter: Callable[[list[Event]], list[Event]] | None = None
        """If it is set, the forest gets what it returns for each batch's events."""
        self.on_batch: Callable[[Batch], None] | None = None
        """If it is set, it is told of each batch that is read."""
        self.keeps_details = True
        """Whether tools keep their `summary` and alerts their `detail`. Set it before reading."""
        self.spending: SpendingTracker | None = None
        """If it is set, views have the day's and the month's spending. Set it before reading."""
        self.stored: StoredTrees | None = None
        """If it is set, unchanged trees come from the history. Set it before reading."""
        self.recorder: Recorder | None = None
        """If it is set, what is read from logs is saved to the history. Set it before reading."""
        self._view = View(now=time.time(), loading=0.0)
        self._forest = forest
        self._evaluator = evaluator
        self._other_problems = other_problems
        self._probing = probing or Probing((), (), sources, forest)
        self._deletions = Deletions(sources, forest)
        self._quotas = Quotas()
        self._window = TimeWindow()
        self._watchdog = Watchdog(evaluator)
        self._pacer = pacing.StepPacer()
        self._problems = ProblemList()
        self._forgotten = ForgottenAgents()
        self._published_alerts: Sequence[Alert] = ()
        self._has_loaded = False
        self._pruned_at = 0.0
        self._last_batch_at = time.monotonic()
        self._failure: Problem | None = None
        self._failures_by_source: dict[str, Problem] = {}
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="reader", daemon=True)

    @property
    def view(self) -> View:
        """The latest view, with the fault that keeps the reader from a newer one, if any."""
        fault = self._watchdog.problem or self._failure
        view = self._view
        if fault is None:
            return view
        return structs.replace(view, problems=(fault, *view.problems))

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Ends the reading and saves it. It does not wait for the reader, which may be stuck."""
        self._stopped.set()
        if self.spending is not None:
            self.spending.close()
        if self._thread.is_alive():
            self.sources.interrupt()  # The thread closes the sources on its way out.
        else:
            self._close()
        if self.recorder is not None:
            self.recorder.close()

    def request_details(self, agent: AgentView) -> None:
        """Has an agent's logs read if it came from the history, which lacks tools' summaries."""
        if self.stored is not None:
            self.stored.wanting_details.append(agent)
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
                self._load_stored()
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
        if self._has_loaded and not has_more and self._probing.has_looked:
            self._prune_if_due(now)
        return has_more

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
        """Prompts that are open at the start are history, so loading includes the first look."""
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
        self._take_findings()
        self.sources.look(self.clock())
        self._read_details()
        has_more = self._read_slice() or self.sources.is_searching
        self._probing.apply(self.clock(), has_read_all=not has_more and self.sources.has_read_all)
        return has_more

    def _probe_once(self) -> None:
        """Has the probes look, and reads the logs that they keep."""
        deadline = time.monotonic() + _AWAIT_LAST_LOOK_S
        self._probing.apply(self.clock(), has_read_all=True)
        while not self._probing.has_looked and time.monotonic() < deadline:
            self._probing.await_news(_AWAIT_PROBES_S)
            self._take_findings()
            self._read_to_the_end()
            self._probing.apply(self.clock(), has_read_all=True)

    def _take_findings(self) -> None:
        now = self.clock()
        self._probing.take_findings(now)
        self._quotas.note(self._probing.new_events(), host=None, written_at=now, now=now)
        # The past of a pruned session is needed again when it is resumed.
        for source in self._forgotten.take_sources_of(self._probing.living_keys()):
            self.sources.reread(source)
            self._probing.look_again()

    def _run(self) -> None:
        with self._closing(), self._watchdog.watching(lambda _: self.on_view()):
            while not self._stopped.is_set():
                try:
                    self._step_and_sleep()
                except (Exception, SystemExit) as error:
                    logger.exception("The reader's step failed.")
                    self._set_failure(internal_error(error, "treetop"))
                    self._stopped.wait(_RETRY_S)

    def _step_and_sleep(self) -> None:
        has_more = self.step()
        if self._failure is not None:
            self._set_failure(None)
        if not has_more:
            self.sleep()

    def _set_failure(self, failure: Problem | None) -> None:
        self._failure = failure
        self.on_view()

    def sleep(self, at_most_s: float = math.inf) -> None:
        """Sleeps until another `step` is due."""
        pause_s = self._pacer.pause_s()
        # A replay's clock runs at a speed of its own, so its needs cannot be foreseen.
        polls = self.sources.needs_polling or self.clock is not time.time
        sleep_s = pacing.longest_sleep(self._view, self._last_batch_at, polls=polls)
        with self._watchdog.resting():
            if not self._stopped.wait(pause_s):
                self.sources.wait(max(0.0, min(sleep_s, at_most_s) - pause_s))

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
            self._load_stored()
            self._read_logs(to_the_end=True)
            if self.sources.loading is None:
                return
            time.sleep(_AWAIT_POLLERS_S)

    def _read_slice(self) -> bool:
        """Returns whether the time ran out before the batches did."""
        deadline = time.monotonic() + _SLICE_S
        return self._load_stored(deadline) or self._read_logs(deadline)

    def _load_stored(self, deadline: float = math.inf) -> bool:
        """Takes what it can from the history. Returns whether the time ran out."""
        if self.stored is None or self._has_loaded:
            return False
        for tree in self.sources.pending_trees():
            batches = self.stored.load(tree, self.clock(), is_live=self._probing.follows_changes)
            for batch in batches:
                self._apply(batch)
            if batches and time.monotonic() > deadline:
                return True
        return False

    def _read_logs(self, deadline: float = math.inf, *, to_the_end: bool = False) -> bool:
        """Returns whether the time ran out before the batches did."""
        has_more = False
        for batch in self.sources.batches(to_the_end=to_the_end):
            if self.recorder is not None and (tree := self.sources.tree_of(batch.source)):
                self.recorder.note(tree, batch)
            if self.stored is not None and self.stored.hold(batch):
                self._watchdog.note_progress()
            else:
                self._apply(batch)
            if time.monotonic() > deadline:
                has_more = True
                break
        if self.stored is not None:
            for batch in self.stored.release():
                self._apply(batch)
        return has_more

    def _read_details(self) -> None:
        while self.stored is not None and self.stored.wanting_details:
            agent = self.stored.wanting_details.popleft()
            for source in self._forest.sources_of(agent):
                if self.stored.is_standing_in(source):
                    self.sources.reread(source)

    def _apply(self, batch: Batch) -> None:
        self._last_batch_at = time.monotonic()
        self._watchdog.note_progress()
        if self.on_batch is not None:
            self.on_batch(batch)
        try:
            self._apply_to_forest(batch)
        except Exception as error:
            # The batch is lost, so this problem stays until its source is read anew or closed.
            logger.exception("A batch from %s could not be applied.", batch.source)
            self._failures_by_source[batch.source] = internal_error(error, batch.source)

    def _apply_to_forest(self, batch: Batch) -> None:
        if batch.restart:
            self._failures_by_source.pop(batch.source, None)
            self._forest.drop_source(batch.source)
        events = batch.events
        if not self.keeps_details:
            events = events_without_details(events)
        if self.event_filter is not None:
            events = self.event_filter(events)
        self._quotas.note(events, host=batch.host, written_at=batch.written_at, now=self.clock())
        agents = self._forest.apply(
            batch.source,
            events,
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
        if self.recorder is not None:
            self.recorder.forget_closed(self.sources.is_open)
        agents, sources = self._forest.forget_before(cutoff)
        if agents:
            self._probing.forget(agents)
        # A closed source is read from its start anyway if it changes.
        self._forgotten.add(agents, frozenset(filter(self.sources.is_open, sources)))
        for source in list(self._failures_by_source):
            if not self.sources.is_open(source):
                del self._failures_by_source[source]

    def _notice_sleep(self, now: float) -> None:
        """Call it before the forest is asked for its trees, or the sleep would be a silence."""
        is_real_time = self.clock is time.time
        if self._has_loaded and is_real_time and now - self._view.now > _SLEEP_GAP_S:
            self._forest.note_wake(now)

    def _publish(self, now: float, loading: float | None, *, final: bool = False) -> View:
        self._notice_sleep(now)
        trees = self._forest.trees(now)
        if self.since_s is not None:
            trees = self._window.select(trees, now - self.since_s)
        if self._deletions.update(trees) and self.recorder is not None:
            self.recorder.save_now()  # From now on, a report can know that log only from there.
        spent = Totals()
        if self.spending is not None and loading is None:
            spent = self.spending.update(trees, now, final=final)
        fired = self._evaluator.evaluate(
            trees,
            now,
            quotas=self._quotas.latest,
            spent_today=spent.today,
            spent_this_month=spent.this_month,
            last=final,
        )
        self._watchdog.note_progress()
        known_before = Totals(self._view.spent_today, self._view.spent_this_month)
        self._view = View(
            now=now,
            trees=trees,
            alerts=self._current_alerts(),
            problems=self._current_problems(),
            links=self.sources.links(),
            loading=loading,
            quotas=self._quotas.latest,
            spent_today=spent.today,
            spent_this_month=spent.this_month,
            deleted_trees=self._deletions.tree_ids,
        )
        if self._has_loaded:
            self._announce(fired, now, is_first_sum=spent.knows_more_than(known_before))
        elif loading is None:
            self._has_loaded = True
            if self.stored is not None:
                self.stored.finish_loading()
                for agent in _looping_agents(self._view) if self.keeps_details else ():
                    self.request_details(agent)
            self._notify_listeners(self._evaluator.alerts, history=True)
        return self._view

    def _current_alerts(self) -> tuple[Alert, ...]:
        """An appended line must not pay for going through all the alerts again."""
        if self._evaluator.alerts is self._published_alerts:
            return self._view.alerts
        self._published_alerts = self._evaluator.alerts
        return self._shown(self._published_alerts)

    def _current_problems(self) -> tuple[Problem, ...]:
        return self._problems.merge(
            tuple(self._failures_by_source.values()),
            tuple(self._other_problems()),
            self.sources.problems(),
            self._probing.problems(),
            self.spending.problems() if self.spending else (),
            tuple(self._forest.problems()),
            tuple(self._evaluator.problems.values()),
        )

    def _announce(self, fired: Sequence[Alert], now: float, *, is_first_sum: bool) -> None:
        """A session that is resumed brings its old alerts with it, and those count as history.

        So does a budget that turns out to be passed when the spending is first added up.
        """
        cutoff = 0 if self.since_s is None else now - self.since_s
        old = []
        new = []
        for alert in fired:
            is_old_budget = is_first_sum and alert.kind == "budget" and not alert.agent
            if is_old_budget or (alert.at or now) < cutoff:
                old.append(alert)
            else:
                new.append(alert)
        self._notify_listeners(old, history=True)
        self._notify_listeners(new, history=False)

    def _notify_listeners(self, alerts: Sequence[Alert], *, history: bool) -> None:
        if alerts:
            for listener in self.listeners:
                listener(self._shown(alerts), history)

    def _shown(self, alerts: Sequence[Alert]) -> tuple[Alert, ...]:
        return tuple(alerts) if self.keeps_details else alerts_without_details(alerts)


def _looping_agents(view: View) -> list[AgentView]:
    """A loop's alert names the repeated command, which only the logs hold."""
    looping = {alert.agent for alert in view.alerts if alert.kind == "loop"}
    return [agent for agent in view.walk() if agent.id in looping] if looping else []
