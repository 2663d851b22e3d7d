"""Finds the step that ran each Codex turn. Turns are joined, not files: one thread serves several steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import inf

from treetop.api import Call, Tool
from treetop_plugins.providers.codex.rollout import Rollout, Turn
from treetop_plugins.providers.takt.run import Phase, Run, StepPath

# TAKT logs a turn's `init` at about the time that Codex starts it.
_INIT_WITHIN_S = 30.0
_CLOCK_SLACK_S = 0.05


@dataclass(eq=False)
class Work:
    """One Codex turn, and all that it has spent."""

    rollout: Rollout
    turn: Turn
    events: dict[str, Call | Tool] = field(default_factory=dict)


def join(run: Run, works: Sequence[Work]) -> dict[Work, StepPath]:
    """`works` are those that started while the run went on, and that no other run has taken."""
    named = dict(_by_init(run, works))
    # Up to 0.39, a parallel child's turns are announced under its parent's name.
    parents = {path[:-1] for path in run.steps}
    joined = {work: step for work, step in named.items() if step not in parents}
    by_prompt = _by_prompt(run, [work for work in works if work not in joined], joined)
    joined = named | by_prompt | joined
    return joined | dict(_team_work(run, [work for work in works if work not in joined], joined))


def _by_init(run: Run, works: Sequence[Work]) -> Iterator[tuple[Work, StepPath]]:
    free = list(works)
    for thread, at, name in run.inits:
        near = [
            w
            for w in free
            if w.rollout.meta.id == thread and abs(w.turn.started - at) < _INIT_WITHIN_S
        ]
        if near:
            # A thread's nth `init` in a run is its nth turn.
            work = min(near, key=lambda work: work.turn.started)
            free.remove(work)
            yield work, run.step_named(name, at)


def _by_prompt(
    run: Run, works: Sequence[Work], joined: dict[Work, StepPath]
) -> dict[Work, StepPath]:
    """Parallel judges can have the same prompt at the same time, so phases take turns in the order they end."""
    found: dict[Work, StepPath] = {}
    phases = sorted(run.phases.values(), key=lambda phase: (phase.ended, phase.started))
    ordered = sorted(works, key=lambda work: (work.turn.ended or inf, work.turn.started))
    for phase in phases:
        served = {
            work.turn.prompt
            for work, step in joined.items()
            if step == phase.step and _fits(work, phase)
        }
        for work in ordered:
            if work not in found and work.turn.prompt not in served and _fits(work, phase):
                found[work] = phase.step
                served.add(work.turn.prompt)
    for work in ordered:  # a phase that was tried again
        if work not in found and (fitting := [phase for phase in phases if _fits(work, phase)]):
            found[work] = fitting[0].step
    return found


def _fits(work: Work, phase: Phase) -> bool:
    turn = work.turn
    within = (
        phase.started - _CLOCK_SLACK_S <= turn.started
        and (turn.ended or turn.started) <= phase.ended + 1
    )
    return within and turn.prompt in phase.prompts


def _team_work(
    run: Run, works: Sequence[Work], joined: dict[Work, StepPath]
) -> Iterator[tuple[Work, StepPath]]:
    """With default settings no log names a team's parts, so their turns count as the leader's."""
    for path, step in run.steps.items():
        if (
            path[-1] in run.definitions
            and run.definitions[path[-1]].team_leader is not None
            and not run.inits
        ):
            folders = {work.rollout.meta.cwd for work, owner in joined.items() if owner == path}
            for work in works:
                during = any(start <= work.turn.started <= end for start, end in step.visits)
                if during and work.rollout.meta.cwd in folders:
                    yield work, path
