"""Puts what the sources and the history give into the forest, and prunes what has grown old."""

import logging
import math
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from treetop.api import Event, Problem
from treetop.engine.details import events_without_details
from treetop.engine.forgotten import ForgottenAgents
from treetop.engine.probing import Probing
from treetop.engine.watchdog import Watchdog
from treetop.ingest.batch import Batch
from treetop.ingest.faults import internal_error
from treetop.ingest.sources import Sources
from treetop.model.forest import Forest
from treetop.model.quotas import Quotas

if TYPE_CHECKING:
    from treetop.engine.recorder import Recorder
    from treetop.engine.stored_trees import StoredTrees

logger = logging.getLogger(__name__)

_PRUNE_EVERY_S = 60.0


class Intake:
    """Owns the quotas, the batches' failures and the memory of what was pruned.

    Only the reader thread calls it.
    """

    def __init__(
        self,
        sources: Sources,
        forest: Forest,
        probing: Probing,
        watchdog: Watchdog,
        clock: Callable[[], float],
    ) -> None:
        self.event_filter: Callable[[list[Event]], list[Event]] | None = None
        """If it is set, the forest gets what it returns for each batch's events."""
        self.on_batch: Callable[[Batch], None] | None = None
        """If it is set, it is told of each batch that is read."""
        self.keeps_details = True
        """Whether tools keep their `summary` and alerts their `detail`. Set it before reading."""
        self.stored: StoredTrees | None = None
        """If it is set, unchanged trees come from the history. Set it before reading."""
        self.recorder: Recorder | None = None
        """If it is set, what is read from logs is saved to the history. Set it before reading."""
        self.quotas = Quotas()
        self.last_batch_at = time.monotonic()
        self._sources = sources
        self._forest = forest
        self._probing = probing
        self._watchdog = watchdog
        self._clock = clock
        self._forgotten = ForgottenAgents()
        self._failures_by_source: dict[str, Problem] = {}
        self._has_finished_loading = False
        self._pruned_at = 0.0

    def problems(self) -> tuple[Problem, ...]:
        return tuple(self._failures_by_source.values())

    def finish_loading(self) -> None:
        """From now on, every tree is read from its logs."""
        self._has_finished_loading = True
        if self.stored is not None:
            self.stored.finish_loading()

    def take_findings(self) -> None:
        """Takes what the probes have found, and has the logs read that it calls for."""
        now = self._clock()
        self._probing.take_findings(now)
        self.quotas.note(self._probing.new_events(), host=None, written_at=now, now=now)
        if self._recall(self._probing.living_keys()):
            self._probing.look_again()

    def load_stored(self, deadline: float = math.inf) -> bool:
        """Takes what it can from the history. Returns whether the time ran out."""
        if self.stored is None or self._has_finished_loading:
            return False
        for tree in self._sources.pending_trees():
            batches = self.stored.load(tree, self._clock(), is_live=self._probing.follows_changes)
            for batch in batches:
                self.apply(batch)
            if batches and time.monotonic() > deadline:
                return True
        return False

    def read_logs(self, deadline: float = math.inf, *, to_the_end: bool = False) -> bool:
        """Returns whether the time ran out before the batches did."""
        has_more = False
        for batch in self._sources.batches(to_the_end=to_the_end):
            if self.recorder is not None and (tree := self._sources.tree_of(batch.source)):
                self.recorder.note(tree, batch)
            if self.stored is not None and self.stored.hold(batch):
                self._watchdog.note_progress()
            else:
                self.apply(batch)
            if time.monotonic() > deadline:
                has_more = True
                break
        if self.stored is not None:
            for batch in self.stored.release():
                self.apply(batch)
        return has_more

    def read_details(self) -> None:
        """Has the logs of the agents read whose details were asked for."""
        while self.stored is not None and self.stored.wanting_details:
            agent = self.stored.wanting_details.popleft()
            for source in self._forest.sources_of(agent):
                if self.stored.is_standing_in(source):
                    self._sources.reread(source)

    def apply(self, batch: Batch) -> None:
        """Puts a batch into the forest. A failure becomes a problem of the batch's source."""
        self.last_batch_at = time.monotonic()
        self._watchdog.note_progress()
        if self.on_batch is not None:
            self.on_batch(batch)
        try:
            self._apply_to_forest(batch)
        except Exception as error:
            # The batch is lost, so this problem stays until its source is read anew or closed.
            logger.exception("A batch from %s could not be applied.", batch.source)
            self._failures_by_source[batch.source] = internal_error(error, batch.source)

    def prune_if_due(self, now: float, since_s: float) -> None:
        """Frees the memory of the trees that have left the window of time."""
        if now - self._pruned_at <= _PRUNE_EVERY_S:
            return
        self._pruned_at = now
        cutoff = now - since_s
        self._sources.close_before(cutoff)
        if self.recorder is not None:
            self.recorder.forget_closed(self._sources.is_open)
        agents, sources = self._forest.forget_before(cutoff)
        if agents:
            self._probing.forget(agents)
        # A closed source is read from its start anyway if it changes.
        self._forgotten.forget_closed(self._sources.is_open)
        self._forgotten.add(agents, frozenset(filter(self._sources.is_open, sources)))
        for source in list(self._failures_by_source):
            if not self._sources.is_open(source):
                del self._failures_by_source[source]

    def _apply_to_forest(self, batch: Batch) -> None:
        if batch.restart:
            self._failures_by_source.pop(batch.source, None)
            self._forest.drop_source(batch.source)
        events = batch.events
        if not self.keeps_details:
            events = events_without_details(events)
        if self.event_filter is not None:
            events = self.event_filter(events)
        self.quotas.note(events, host=batch.host, written_at=batch.written_at, now=self._clock())
        agents = self._forest.apply(
            batch.source,
            events,
            provider=batch.provider,
            written_at=batch.written_at,
            host=batch.host,
        )
        self._recall(agents)

    def _recall(self, keys: Iterable[str]) -> bool:
        """Has the past of pruned agents read again. Returns whether any of these was pruned."""
        sources = self._forgotten.take_sources_of(keys)
        for source in sources:
            self._sources.reread(source)
        return bool(sources)
