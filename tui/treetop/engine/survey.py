"""Asks one question of every tree, and takes from the history the answers that it has."""

import threading
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import TypeVar

from msgspec import structs

from treetop.api import AgentView, Poller, View
from treetop.engine.collector import collector_paused
from treetop.engine.indexed_read import IndexedRead
from treetop.engine.runtime import Runtime
from treetop.history.archive import Archive, Outdated
from treetop.history.file import HistoryUnavailable, open_history
from treetop.history.questions import ALL_TIME, Period, Progress, Question, Survey, TreeAnswer
from treetop.ingest.batch import Batch
from treetop.ingest.sources import Sources

_ATTEMPTS = 3

T = TypeVar("T")


def survey(
    runtime: Runtime,
    question: Question[T],
    paths: Sequence[Path] = (),
    *,
    since_s: float | None = None,
    period: Period = ALL_TIME,
    pollers: Sequence[tuple[Poller, str | None]] = (),
    local: bool = True,
    progress: Progress | None = None,
    open_sources: Sources | None = None,
) -> Survey[T]:
    """Read once what `Runtime.monitor` would, without alert rules, probes or tools' summaries.

    With no `paths`, the trees whose logs have been deleted count too. If the caller has made
    the `open_sources` for these paths, a survey that has `sources_of` leaves them open.
    """
    sources = open_sources or runtime.sources(paths, since_s, pollers=pollers, local=local)
    progress = progress or _ignore_progress
    file = None
    if runtime.config.history and local:
        file = open_history(runtime.state_dir, runtime.report)
    if file is None:
        return survey_of_view(_read_plainly(runtime, sources, since_s, progress), question, period)

    def read_again() -> Survey[T]:
        return survey(runtime, question, paths, since_s=since_s, period=period)

    is_alone = threading.active_count() == 1
    with nullcontext() if open_sources else closing(sources), collector_paused(is_alone):
        read = IndexedRead(
            runtime,
            sources,
            question,
            since_s=since_s,
            period=period,
            progress=progress,
            may_fork=is_alone,
        )
        for _ in range(_ATTEMPTS):
            # A file that has failed fails again at once, so only `Outdated` costs any time.
            with suppress(HistoryUnavailable, Outdated):
                return _with_fallback(read.answer(Archive(file, is_named=bool(paths))), read_again)
        return read.answer(Archive(None, is_named=bool(paths)))


def survey_of_view(view: View, question: Question[T], period: Period = ALL_TIME) -> Survey[T]:
    """Ask the question of the trees that have been read already."""
    trees = [tree for tree in view.trees if period.overlaps(tree.started, tree.last_active)]
    by_id = {tree.id: tree for tree in trees}
    answers = [
        TreeAnswer(
            tree.id,
            tree.started,
            tree.last_active,
            question.answer(tree, period, view.now),
            is_deleted=tree.id in view.deleted_trees,
        )
        for tree in sorted(by_id.values(), key=lambda tree: (tree.started, tree.id))
    ]
    return Survey(
        now=view.now,
        trees=answers,
        problems=view.problems,
        load=lambda trees: [by_id[tree.tree_id] for tree in trees],
    )


def _read_plainly(
    runtime: Runtime, sources: Sources, since_s: float | None, progress: Progress
) -> View:
    from treetop.engine.monitor import Monitor
    from treetop.model.alert_evaluator import AlertEvaluator

    monitor = Monitor(sources, runtime.forest(), AlertEvaluator([]), since_s, runtime.problems)
    monitor.keeps_details = False
    total_bytes = 0
    done_bytes = 0

    def note_batch(batch: Batch) -> None:
        nonlocal total_bytes, done_bytes
        total_bytes = total_bytes or max(1, sum(tree.size for tree in sources.pending_trees()))
        done_bytes += batch.size
        progress(min(1.0, done_bytes / total_bytes))

    monitor.intake.on_batch = note_batch
    return monitor.read_once()


def _with_fallback(answered: Survey[T], read_again: Callable[[], Survey[T]]) -> Survey[T]:
    """The history can fail or change before the views are loaded. Then they are read anew."""

    def load(wanted: Sequence[TreeAnswer[T]]) -> list[AgentView]:
        try:
            return answered.load(wanted)
        except (HistoryUnavailable, Outdated):
            again = read_again()
            by_id = {tree.tree_id: tree for tree in again.trees}
            return again.load([by_id[tree.tree_id] for tree in wanted if tree.tree_id in by_id])

    return structs.replace(answered, load=load)


def _ignore_progress(share: float) -> None:
    pass
