"""Brings the history up to date with the logs, and answers a question from it."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Generic, TypeVar

from treetop.api import AgentView, Problem
from treetop.engine.runtime import Runtime
from treetop.engine.versions import Versions
from treetop.engine.watchdog import Watchdog, say_stuck
from treetop.history.answers import Answers, Model, SetResult, SourceSet
from treetop.history.archive import Archive
from treetop.history.logs import LogIndex
from treetop.history.questions import Period, Progress, Question, Survey, TreeAnswer
from treetop.history.records import Reading, Source, StoredBatch, new_source
from treetop.history.sets import form_sets
from treetop.history.stores import WINDOW_MARGIN_S, StoreIndex
from treetop.ingest.batch import Batch
from treetop.ingest.log_tree import LogTree
from treetop.ingest.problem_list import ProblemList
from treetop.ingest.sources import Sources
from treetop.ingest.workers import Workers
from treetop.model.misplaced import misplacement_problems

T = TypeVar("T")

# A kill loses at most this much reading.
_COMMIT_EVERY_S = 1.0
_AWAIT_POLLERS_S = 0.005


class IndexedRead(Generic[T]):
    """One survey through the history.

    It owns the trees that were found and what the pollers gave, so that `answer` can be tried again
    if the history fails or changes under it. One thread calls it.
    """

    def __init__(
        self,
        runtime: Runtime,
        sources: Sources,
        question: Question[T],
        *,
        since_s: float | None,
        period: Period,
        progress: Progress,
        may_fork: bool,
    ) -> None:
        self._runtime = runtime
        self._sources = sources
        self._question = question
        self._since_s = since_s
        self._period = period
        self._progress = progress
        self._may_fork = may_fork
        self._versions = Versions(runtime)
        self._watchdog = Watchdog()
        self._polled: defaultdict[str, list[Batch]] = defaultdict(list)
        self._skipped_stores: set[str] = set()
        self._store_problems: list[Problem] = []
        self._has_started_pollers = False
        self._committed_at = time.monotonic()
        self._looked_at = time.time()
        self._cutoff = None if since_s is None else self._looked_at - since_s
        sources.pollers.note_stores(WINDOW_MARGIN_S)
        with self._watchdog.watching(say_stuck):
            sources.look(self._looked_at, once=True)
        self._trees = sources.pending_trees()

    def answer(self, archive: Archive) -> Survey[T]:
        """Read what the archive lacks, store it there, and answer for every tree.

        Raises `HistoryUnavailable` or `Outdated`, unless the archive has no file.
        """
        index = LogIndex(archive, self._versions.of_provider)
        model = self._model()
        answers = Answers(archive, model, self._question, self._period, self._since_s, time.time)
        by_tree = self._take_stored(index)
        unread = [tree for tree in self._trees if tree not in by_tree]
        stores = StoreIndex(archive, self._versions.of_provider, self._sources.places, self._cutoff)
        unchanged_stores = self._take_stored_stores(stores)
        with closing(Workers(unread)) as workers:
            # The fork has to come before the threads of the pollers and the watchdog.
            if self._may_fork:
                workers.start()
            self._sources.start_pollers()
            self._has_started_pollers = True
            with self._watchdog.watching(say_stuck):
                for tree, read in self._read(unread, workers):
                    by_tree[tree], batches = index.store(tree, read)
                    answers.answer_alone(by_tree[tree], batches)
                    self._note_progress(archive)
                if unread:
                    index.drop_useless_rows()
                members = [by_tree[tree] for tree in self._trees] + self._deleted(index)
                archive.commit()
                members += self._read_pollers(stores, unchanged_stores)
                archive.commit()
                sets = form_sets(members, archive)
                results = self._results(sets, answers, archive)
        self._store_problems = stores.problems
        return self._survey(sets, results, answers)

    def _model(self) -> Model:
        runtime = self._runtime
        # Loading the price lists can bring problems, which are not those of any one result.
        runtime.plugins.registered("treetop_prices")
        known_problems = set(runtime.problems())
        return Model(
            new_forest=runtime.forest,
            version=self._versions.of_results,
            is_sound=lambda: known_problems.issuperset(runtime.problems()),
        )

    def _take_stored(self, index: LogIndex) -> dict[LogTree, Source]:
        """Return the sources of the trees that need no reading, and prepare the others for it."""
        while True:
            by_tree = {tree: source for tree in self._trees if (source := index.current(tree))}
            if not index.prepare(tree for tree in self._trees if tree not in by_tree):
                break
        for tree, source in by_tree.items():
            problems = source.record.reading.problems
            tree.mark_read([each for each in problems if each.where in tree.paths])
        return by_tree

    def _take_stored_stores(self, index: StoreIndex) -> dict[str, list[Source]]:
        """Return the trees of each store that needs no reading, and have its poller left alone."""
        pool = self._sources.pollers
        unchanged = {}
        for name, store in list(pool.stores.items()):
            trees = index.current(store)
            if trees is None and name in self._skipped_stores:
                self._skipped_stores.remove(name)
                pool.reread(name)
            elif trees is not None:
                unchanged[name] = trees
                if not self._has_started_pollers:
                    self._skipped_stores.add(name)
                    pool.skip(name)
        return unchanged

    def _read(
        self, trees: Sequence[LogTree], workers: Workers
    ) -> Iterator[tuple[LogTree, list[StoredBatch]]]:
        """Yield each tree with its batches. This process reads those that no worker finishes."""
        total_bytes = max(1, sum(tree.size for tree in trees))
        done_bytes = 0
        for tree, batches in workers.whole_trees():
            stored: list[StoredBatch] = []
            tree_bytes = 0
            for batch in batches:
                if batch.restart:
                    stored = []
                if batch.events:
                    stored.append(StoredBatch.of(batch))
                self._watchdog.note_progress()
                tree_bytes += batch.size
                self._progress(min(1.0, (done_bytes + tree_bytes) / total_bytes))
            done_bytes += tree.size
            yield tree, stored

    def _deleted(self, index: LogIndex) -> list[Source]:
        """Return the sources whose logs have been deleted and still count, the latest first."""
        if not self._sources.places:
            return []
        opened = {tree.source for tree in self._trees}
        places = [place.path for place in self._sources.places]
        enabled = self._enabled_providers()
        deleted = index.deleted_sources(opened, self._cutoff, places)
        deleted.sort(key=lambda source: (-source.modified_at, source.name))
        return [source for source in deleted if source.provider in enabled]

    def _enabled_providers(self) -> set[str]:
        return {provider.name for provider in self._runtime.file_providers}

    def _read_pollers(self, index: StoreIndex, unchanged: dict[str, list[Source]]) -> list[Source]:
        """Return the trees of stores, and a source for each other poller and host."""
        self._await_pollers()
        pool = self._sources.pollers
        trees = []
        for name, store in sorted(pool.stores.items()):
            if name in unchanged:
                trees += unchanged[name]
            else:
                trees += index.store(store, self._polled[name], pool.outcome_of(name))
            self._watchdog.note_progress()
        if self._sources.places:
            trees += index.deleted_sources(trees, self._enabled_providers())
        others = sorted(self._polled.keys() - pool.stores.keys())
        return trees + [_live_source(self._polled[name]) for name in others]

    def _await_pollers(self) -> None:
        while True:
            for batch in self._sources.batches(to_the_end=True):
                self._polled[batch.source].append(batch)
            if self._sources.loading is None:
                return
            time.sleep(_AWAIT_POLLERS_S)

    def _results(
        self, sets: Sequence[SourceSet], answers: Answers[T], archive: Archive
    ) -> list[SetResult[T]]:
        answers.look_up(sets)
        results = []
        for members in sets:
            results.append(answers.result(members))
            self._note_progress(archive)
        archive.commit()
        return results

    def _note_progress(self, archive: Archive) -> None:
        self._watchdog.note_progress()
        if time.monotonic() - self._committed_at >= _COMMIT_EVERY_S:
            archive.commit()
            self._committed_at = time.monotonic()

    def _survey(
        self, sets: Sequence[SourceSet], results: Sequence[SetResult[T]], answers: Answers[T]
    ) -> Survey[T]:
        set_by_tree = {
            tree.tree_id: position for position, each in enumerate(results) for tree in each.trees
        }

        def load(wanted: Sequence[TreeAnswer[T]]) -> list[AgentView]:
            positions = {set_by_tree[tree.tree_id] for tree in wanted}
            by_id = {view.id: view for each in positions for view in answers.views(sets[each])}
            return [by_id[tree.tree_id] for tree in wanted]

        def sources_of(wanted: Sequence[TreeAnswer[T]]) -> set[str]:
            return {source.name for tree in wanted for source in sets[set_by_tree[tree.tree_id]]}

        trees = [tree for result in results for tree in result.trees]
        trees.sort(key=lambda tree: (tree.started, tree.tree_id))
        return Survey(
            now=time.time(),
            trees=trees,
            problems=self._problems(results),
            load=load,
            sources_of=sources_of,
        )

    def _problems(self, results: Sequence[SetResult[T]]) -> tuple[Problem, ...]:
        """List them in the same order as the monitor does."""
        misplaced = [each for result in results for each in result.outline.misplaced]
        return ProblemList().merge(
            [failure for result in results for failure in result.failures],
            self._runtime.problems(),
            self._sources.problems(),
            self._store_problems,
            misplacement_problems(misplaced),
        )


def _live_source(batches: Sequence[Batch]) -> Source:
    """Pack what a poller or a host gave, as a source that is never stored."""
    last = batches[-1]
    stored = [StoredBatch.of(batch) for batch in batches]
    source = new_source(last.source, last.provider, last.written_at, stored, Reading())
    source.host = last.host
    source.is_live = True
    return source
