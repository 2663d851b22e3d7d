"""Reads TAKT's runs together with the Codex rollouts that they may have made."""

from collections.abc import Iterable, Iterator
from math import inf
from pathlib import Path

from msgspec import structs

from treetop.api import Agent, Event, EventDiffer, Reader
from treetop_plugins.providers.codex.rollout import Rollout, Turn, lines_of
from treetop_plugins.providers.takt import run_folder, usage
from treetop_plugins.providers.takt.join import Work, join
from treetop_plugins.providers.takt.run import Run, StepPath


class RunsReader(Reader):
    global_ids = True

    def __init__(self) -> None:
        self._runs: dict[Path, Run] = {}
        self._rollouts: dict[Path, Rollout] = {}
        self._works: dict[Turn, Work] = {}
        self._owners: dict[Work, Run] = {}
        self._standing: dict[Run, EventDiffer] = {}
        self._changed_runs: set[Run] = set()
        self._changed_rollouts: set[Rollout] = set()

    def read(self, path: Path, line: bytes) -> Iterable[Event]:
        if (folder := run_folder(path)) is not None:
            if folder not in self._runs:
                self._runs[folder] = Run(folder)
            self._changed_runs.add(self._runs[folder])
            self._runs[folder].read(path, line)
            return ()
        if path not in self._rollouts:
            self._rollouts[path] = Rollout(path)
        self._changed_rollouts.add(self._rollouts[path])
        for each in lines_of(path, line):
            try:
                self._rollouts[path].read(each)
            except ValueError:
                continue  # the codex provider names it
        return ()

    def flush(self) -> Iterator[Event]:
        for rollout in self._changed_rollouts:
            times = [work.turn.started for work in self._take_work(rollout)]
            self._changed_runs.update(
                run for run in self._runs.values() if any(_during(run, at) for at in times)
            )
        # A thread that two runs seem to share goes to the one that began last before it.
        for run in sorted(self._changed_runs, key=lambda run: (-run.span[0], run.id)):
            yield from self._standing.setdefault(run, EventDiffer()).update(self._present(run))
        self._changed_runs, self._changed_rollouts = set(), set()

    def _take_work(self, rollout: Rollout) -> set[Work]:
        turns = {turn for turn, _ in rollout.finished} | ({rollout.turn} if rollout.turn else set())
        works = {self._works.setdefault(turn, Work(rollout, turn)) for turn in turns}
        for turn, event in rollout.finished:
            self._works[turn].events[event.id] = event
        rollout.finished.clear()
        return works

    def _present(self, run: Run) -> Iterator[Event]:
        during = [work for work in self._works.values() if _during(run, work.turn.started)]
        free = [
            work
            for work in during
            if self._owners.get(work, run) is run and not work.rollout.meta.parent
        ]
        joined = join(run, sorted(free, key=lambda work: (work.turn.started, work.turn.id)))
        self._owners = {work: owner for work, owner in self._owners.items() if owner is not run}
        self._owners.update(dict.fromkeys(joined, run))
        activity: dict[StepPath, tuple[float, float, bool]] = {}
        for work, step in joined.items():
            yield from self._claim(work, run.agent_id(step), during)
            started, at, going = activity.get(step, (inf, 0.0, False))
            turn = work.turn
            activity[step] = (
                min(started, turn.started),
                max(at, turn.ended or turn.started),
                going or not turn.ended,
            )
        for step, phase, call in usage.from_records(run):
            turns = [work.turn.started for work, owner in joined.items() if owner == step]
            if not (
                any(phase.started - 1 <= at <= phase.ended for at in turns) if phase else turns
            ):
                activity.setdefault(step, (call.ended or 0, call.ended or 0, False))
                yield call
        yield from self._agents(run, activity, set(joined.values()))

    def _agents(
        self, run: Run, activity: dict[StepPath, tuple[float, float, bool]], joined: set[StepPath]
    ) -> Iterator[Agent]:
        # A step that ran without a trace of its tokens has not spent nothing. Before phase records, TAKT
        # logged usage for a step's first phase only.
        ran = {phase.step for phase in run.phases.values() if phase.ended < inf}
        complete = joined | (activity.keys() if run.usage[True] else set())
        unknown = {run.agent_id(step) for step in ran - complete}
        for agent in run.agents(activity):
            agent.partial = agent.id in unknown or None
            yield agent

    def _claim(self, work: Work, step_id: str, others: list[Work]) -> Iterator[Event]:
        rollout, turn = work.rollout, work.turn
        flight = rollout.flight() if rollout.turn is turn else None
        for event in (*work.events.values(), *filter(None, [flight])):
            yield structs.replace(event, agent=step_id, claim=True)
        for child in (
            other.rollout for other in others if other.rollout.meta.parent == rollout.meta.id
        ):
            if turn.started <= (child.started or 0) <= (turn.ended or inf):
                yield Agent(id=child.meta.id, parent=step_id, claim=True)


def _during(run: Run, at: float) -> bool:
    started, ended = run.span
    return started <= at <= ended
