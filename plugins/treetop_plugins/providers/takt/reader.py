"""Reads TAKT's runs together with the Codex rollouts that they may have made."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import inf
from pathlib import Path

from msgspec import structs

from treetop.api import Agent, Event, EventDiffer, Reader
from treetop_plugins.providers.codex.rollout import Rollout, Turn, lines_of
from treetop_plugins.providers.takt import run_folder
from treetop_plugins.providers.takt.agents import Spending, agents
from treetop_plugins.providers.takt.join import Joined, Work, join
from treetop_plugins.providers.takt.run import Run, StepPath
from treetop_plugins.providers.takt.usage import RecordedCall, recorded_calls

# Codex can log a turn's start a little before TAKT logs that of its phase.
_PHASE_SLACK_S = 1.0


class RunsReader(Reader):
    """Owns every run and rollout read so far, and knows which run has taken each Codex turn.

    Lines only add to these. `flush` works out each changed run anew, and gives the difference.
    Only the reader's thread calls it.
    """

    global_ids = True

    def __init__(self) -> None:
        self._runs: dict[Path, Run] = {}
        self._rollouts: dict[Path, Rollout] = {}
        self._works: dict[Turn, Work] = {}
        self._owners: dict[Work, Run] = {}
        self._differs: defaultdict[Run, EventDiffer] = defaultdict(EventDiffer)
        self._changed_runs: set[Run] = set()
        self._changed_rollouts: set[Rollout] = set()

    def read(self, path: Path, line: bytes) -> Iterable[Event]:
        folder = run_folder(path)
        if folder is None:
            self._read_rollout(path, line)
        else:
            self._read_run(folder, path, line)
        return ()

    def flush(self) -> Iterator[Event]:
        for rollout in self._changed_rollouts:
            self._collect_work(rollout)
        # A turn that two runs seem to share goes to the one that began last before it.
        for run in sorted(self._changed_runs, key=lambda run: (-(run.started or 0), run.id)):
            yield from self._differs[run].update(self._events_of(run))
        self._changed_runs = set()
        self._changed_rollouts = set()

    def _read_run(self, folder: Path, path: Path, line: bytes) -> None:
        if folder not in self._runs:
            self._runs[folder] = Run(folder)
        run = self._runs[folder]
        self._changed_runs.add(run)
        run.read(path, line)

    def _read_rollout(self, path: Path, data: bytes) -> None:
        if path not in self._rollouts:
            self._rollouts[path] = Rollout(path)
        rollout = self._rollouts[path]
        self._changed_rollouts.add(rollout)
        for line in lines_of(path, data):
            try:
                rollout.read(line)
            except ValueError:
                # The Codex provider reads this file too, and names its broken lines.
                continue

    def _collect_work(self, rollout: Rollout) -> None:
        """File a rollout's new events under their turns, and mark the runs that they may be of."""
        changed: set[Work] = set()
        for turn, event in rollout.finished:
            work = self._work_of(rollout, turn)
            work.events[event.id] = event
            changed.add(work)
        rollout.finished.clear()
        if rollout.turn is not None:
            changed.add(self._work_of(rollout, rollout.turn))
        for run in self._runs.values():
            if any(run.was_running_at(work.turn.started) for work in changed):
                self._changed_runs.add(run)

    def _work_of(self, rollout: Rollout, turn: Turn) -> Work:
        return self._works.setdefault(turn, Work(rollout, turn))

    def _events_of(self, run: Run) -> Iterator[Event]:
        """Give all that holds for a run: its turns' calls and tools, and its rows."""
        concurrent = [
            work for work in self._works.values() if run.was_running_at(work.turn.started)
        ]
        joined = self._take_turns(run, concurrent)
        turns_by_step: dict[StepPath, list[Turn]] = {}
        for work, step in joined.items():
            turns_by_step.setdefault(step, []).append(work.turn)
            yield from _claim_calls_and_tools(work, run.agent_id(step))
            yield from _claim_subagents(work, run.agent_id(step), concurrent)

        spending = {step: _spending_of(turns) for step, turns in turns_by_step.items()}
        for recorded in recorded_calls(run):
            if not _is_in_turns(recorded, turns_by_step.get(recorded.step, [])):
                at = recorded.call.ended or 0
                spending.setdefault(recorded.step, Spending(at, at, is_running=False))
                yield recorded.call

        # A TAKT that has no phase usage file logs usage only for a step's first phase.
        counted_steps = spending if run.phase_usage else turns_by_step
        uncounted = _ids_of_uncounted_steps(run, counted_steps)
        for agent in agents(run, spending):
            if agent.id in uncounted:
                agent.partial = True
            yield agent

    def _take_turns(self, run: Run, concurrent: list[Work]) -> Joined:
        """Join the run anew to the turns that no other run has, and record it as their owner."""
        self._owners = {work: owner for work, owner in self._owners.items() if owner is not run}
        # A thread with a parent is a subagent that Codex started itself.
        free = [
            work for work in concurrent if work not in self._owners and not work.rollout.meta.parent
        ]
        free.sort(key=lambda work: (work.turn.started, work.turn.id))
        joined = join(run, free)
        self._owners.update(dict.fromkeys(joined, run))
        return joined


def _claim_calls_and_tools(work: Work, step_id: str) -> Iterator[Event]:
    """Give a turn's events to its step. The claim outranks the Codex provider's own reading."""
    events = list(work.events.values())
    if work.rollout.turn is work.turn and (in_flight := work.rollout.flight()):
        events.append(in_flight)
    for event in events:
        yield structs.replace(event, agent=step_id, claim=True)


def _claim_subagents(work: Work, step_id: str, concurrent: list[Work]) -> Iterator[Agent]:
    """Move the subagents that Codex started during a turn under that turn's step."""
    turn = work.turn
    for other in concurrent:
        child = other.rollout
        if child.meta.parent != work.rollout.meta.id:
            continue
        if turn.started <= (child.started or 0) <= (turn.ended or inf):
            yield Agent(id=child.meta.id, parent=step_id, claim=True)


def _spending_of(turns: list[Turn]) -> Spending:
    return Spending(
        started=min(turn.started for turn in turns),
        last_active=max(turn.ended or turn.started for turn in turns),
        is_running=any(not turn.ended for turn in turns),
    )


def _is_in_turns(recorded: RecordedCall, turns: list[Turn]) -> bool:
    """Return whether a step's Codex turns already count the tokens of a usage record."""
    phase = recorded.phase
    if phase is None:
        return bool(turns)
    return any(phase.started - _PHASE_SLACK_S <= turn.started <= phase.ended for turn in turns)


def _ids_of_uncounted_steps(run: Run, counted_steps: Iterable[StepPath]) -> set[str]:
    """Return the steps that have finished a phase, and so have spent tokens, without a count."""
    steps_that_ran = {phase.step for phase in run.phases.values() if phase.ended < inf}
    return {run.agent_id(step) for step in steps_that_ran.difference(counted_steps)}
