"""Answers a question for each set of sources: from a kept result, or by replaying its events."""

import gc
import logging
import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Generic, TypeVar

import msgspec
from msgspec import Struct, field

from treetop.api import AgentView, Problem
from treetop.history.archive import Archive
from treetop.history.events import agents_named
from treetop.history.questions import ALL_TIME, Period, Question, TreeAnswer
from treetop.history.records import Source, StoredBatch, digest
from treetop.ingest.faults import internal_error
from treetop.model.misplaced import Misplaced
from treetop.model.window import has_left_window

if TYPE_CHECKING:
    from treetop.model.forest import Forest

logger = logging.getLogger(__name__)

T = TypeVar("T")
SourceSet = Sequence[Source]


class Outline(Struct, frozen=True, array_like=True, gc=False):
    """What holds for a set whatever the question."""

    started: float
    last_active: float
    misplaced: tuple[Misplaced, ...]


class SetResult(Struct, Generic[T]):
    """The answers of a set's trees that lie in the window and overlap the period."""

    outline: Outline
    trees: list[TreeAnswer[T]]
    failures: Sequence[Problem] = ()


class Replay(Struct):
    """The trees that a set's events give."""

    trees: Sequence[AgentView] = ()
    misplaced: tuple[Misplaced, ...] = ()
    deleted_agents: set[str] = field(default_factory=set)
    failures: list[Problem] = field(default_factory=list)


class Model(Struct, frozen=True, kw_only=True):
    """How events become trees, and what that depends on."""

    new_forest: Callable[[], "Forest"]
    version: Callable[[Iterable[str]], bytes]
    """Returns a digest of the code, the settings and the prices for calls to these models."""
    is_sound: Callable[[], bool]
    """Says whether the prices have been free of problems, which a kept result would hide."""


class Answers(Generic[T]):
    """Owns the results of one survey. The caller commits the archive. One thread calls it."""

    def __init__(
        self,
        archive: Archive,
        model: Model,
        question: Question[T],
        period: Period,
        since_s: float | None,
        clock: Callable[[], float],
    ) -> None:
        self._archive = archive
        self._model = model
        self._question = question
        self._period = period
        self._since_s = since_s
        self._clock = clock
        self._results: dict[tuple[Source, ...], SetResult[T]] = {}
        self._question_digest = cache(partial(digest, question.key))
        answers_type = list[TreeAnswer[question.answer_type]]  # type: ignore[name-defined]
        self._decode_answers = msgspec.msgpack.Decoder(answers_type).decode
        self._decode_outline = msgspec.msgpack.Decoder(Outline).decode

    def look_up(self, sets: Iterable[SourceSet]) -> None:
        """Fetch the kept results of these sets, all at once."""
        now = self._clock()
        wanted = [each for each in map(tuple, sets) if each not in self._results]
        keys = {each: self._key(each) for each in wanted if _can_be_kept(each, now)}
        with self._archive.at_one_moment():
            outlines = self._archive.results(keys.values())
            needing_answers = {}
            for members, key in keys.items():
                if key not in outlines:
                    continue
                outline = self._decode_outline(outlines[key])
                period = self._period_for(outline)
                if period is None or self._is_before_window(outline.last_active, now):
                    self._results[members] = SetResult(outline, [])
                else:
                    needing_answers[self._answers_key(key, period)] = (members, outline)
            for key, value in self._archive.results(needing_answers).items():
                members, outline = needing_answers[key]
                trees = self._in_window(self._decode_answers(value), now)
                self._results[members] = SetResult(outline, trees)

    def answer_alone(self, source: Source, batches: list[StoredBatch]) -> None:
        """Work out a source's result in case it is a set by itself, as most are."""
        members = (source,)
        self._results[members] = self._work_out(members, lambda _: batches)

    def result(self, members: SourceSet) -> SetResult[T]:
        """Return the result that has been looked up, or else work it out."""
        return self._results.get(tuple(members)) or self._work_out(members, self._archive.batches)

    def views(self, members: SourceSet) -> Sequence[AgentView]:
        """Return the full views of a set's trees."""
        return self._replay(members, self._archive.batches, self._clock()).trees

    def _work_out(
        self, members: SourceSet, batches_of: Callable[[Source], list[StoredBatch]]
    ) -> SetResult[T]:
        """Replay a set, ask the question of its trees, and keep the result if it will hold."""
        now = self._clock()
        replay = self._replay(members, batches_of, now)
        outline = Outline(
            min((tree.started for tree in replay.trees), default=math.inf),
            max((tree.last_active for tree in replay.trees), default=-math.inf),
            replay.misplaced,
        )
        period = self._period_for(outline)
        if replay.failures or not _can_be_kept(members, now) or _depends_on_clock(replay.trees):
            # Nothing is kept, so the trees outside the window need no answer.
            if self._since_s is not None:
                cutoff = now - self._since_s
                replay.trees = [tree for tree in replay.trees if not has_left_window(tree, cutoff)]
            trees = self._ask(replay, period, now)
        else:
            if self._is_before_window(outline.last_active, now):
                period = None
            # What is kept must hold for any window, so the window is applied afterwards.
            trees = self._ask(replay, period, now)
            self._keep(members, outline, period, trees)
            trees = self._in_window(trees, now)
        result = SetResult(outline, trees, replay.failures)
        del replay
        gc.collect(0)  # A forest holds cycles, and automatic collection may be off.
        return result

    def _replay(
        self, members: SourceSet, batches_of: Callable[[Source], list[StoredBatch]], now: float
    ) -> Replay:
        forest = self._model.new_forest()
        replay = Replay()
        for source in members:
            batches = batches_of(source)
            lost = [batch for batch in batches if batch.path in source.deleted_paths]
            replay.deleted_agents |= agents_named(lost)
            for batch in batches:
                try:
                    forest.apply(
                        source.name,
                        batch.events,
                        provider=source.provider,
                        written_at=batch.written_at,
                        host=source.host,
                    )
                except Exception as error:
                    logger.exception("A batch from %s could not be applied.", source.name)
                    replay.failures.append(internal_error(error, source.name))
        replay.trees = forest.trees(now)
        replay.misplaced = forest.misplaced()
        return replay

    def _ask(self, replay: Replay, period: Period | None, now: float) -> list[TreeAnswer[T]]:
        if period is None:
            return []
        return [
            TreeAnswer(
                tree.id,
                tree.started,
                tree.last_active,
                self._question.answer(tree, period, now),
                _has_any(tree, replay.deleted_agents),
            )
            for tree in replay.trees
            if period.overlaps(tree.started, tree.last_active)
        ]

    def _keep(
        self,
        members: SourceSet,
        outline: Outline,
        period: Period | None,
        trees: list[TreeAnswer[T]],
    ) -> None:
        """Keep the outline, which serves every question, and the answers under a longer key."""
        if self._model.is_sound():
            key = self._key(members)
            self._archive.save_result(key, msgspec.msgpack.encode(outline))
            if period is not None:
                value = msgspec.msgpack.encode(trees)
                self._archive.save_result(self._answers_key(key, period), value)

    def _period_for(self, outline: Outline) -> Period | None:
        """Return the period to ask a set about, or None if it lies wholly outside."""
        if self._period == ALL_TIME:
            return ALL_TIME
        if outline.started in self._period and outline.last_active in self._period:
            return ALL_TIME
        if self._period.overlaps(outline.started, outline.last_active):
            return self._period
        return None

    def _is_before_window(self, last_active: float, now: float) -> bool:
        return self._since_s is not None and last_active < now - self._since_s

    def _in_window(self, trees: list[TreeAnswer[T]], now: float) -> list[TreeAnswer[T]]:
        if self._since_s is None:
            return trees
        return [tree for tree in trees if not self._is_before_window(tree.last_active, now)]

    def _key(self, members: SourceSet) -> bytes:
        models = (model for source in members for model in source.record.models)
        revisions = [(source.record.revision, source.deleted_paths) for source in members]
        return digest(self._model.version(models), revisions)

    def _answers_key(self, set_key: bytes, period: Period) -> bytes:
        return set_key + self._question_digest(period)


def _can_be_kept(members: SourceSet, now: float) -> bool:
    """Whether the sources are stored ones, and hold no time that is still to come.

    A time in the future is shown as the time of writing, but only until it has come.
    """
    return not any(source.is_live or (source.record.last_at or 0) > now for source in members)


def _depends_on_clock(trees: Iterable[AgentView]) -> bool:
    agents = (agent for tree in trees for agent in tree.walk())
    return any(agent.busy or agent.activity.doing == "silent" for agent in agents)


def _has_any(tree: AgentView, agent_keys: set[str]) -> bool:
    return bool(agent_keys) and any(agent.event.id in agent_keys for agent in tree.walk())
