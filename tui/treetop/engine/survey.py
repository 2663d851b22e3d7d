"""Asks one question of every tree, and takes from the history the answers that it has."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from treetop.api import AgentView, Poller, View
from treetop.engine.runtime import Runtime
from treetop.history.questions import ALL_TIME, Period, Progress, Question, Survey, TreeAnswer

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
) -> Survey[T]:
    """Read once what `Runtime.monitor` would, without alert rules or probes."""
    view = runtime.monitor(paths, since_s, pollers=pollers, local=local).read_once()
    return survey_of_view(view, question, period)


def survey_of_view(view: View, question: Question[T], period: Period = ALL_TIME) -> Survey[T]:
    """Ask the question of the trees that have been read already."""
    by_id = {tree.id: tree for tree in view.trees if _overlaps(tree, period)}
    answers = [
        TreeAnswer(tree.id, tree.started, tree.last_active, question.answer(tree, period, view.now))
        for tree in sorted(by_id.values(), key=lambda tree: (tree.started, tree.id))
    ]
    return Survey(
        now=view.now,
        trees=answers,
        problems=view.problems,
        load=lambda trees: [by_id[tree.tree_id] for tree in trees],
    )


def _overlaps(tree: AgentView, period: Period) -> bool:
    if period.start is not None and tree.last_active < period.start:
        return False
    return period.end is None or tree.started < period.end
