"""Finds the step that ran each Codex turn.

Turns are joined to steps, and files are not, because one thread can serve several steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf

from treetop.api import Call, Tool
from treetop_plugins.providers.codex.rollout import Rollout, Turn
from treetop_plugins.providers.takt.run import Phase, Run, StepPath

# TAKT logs a turn's `init` event at about the time that Codex starts the turn.
_INIT_WITHIN_S = 30.0
# The two programs log the same moment a little apart.
_START_SLACK_S = 0.05
_END_SLACK_S = 1.0


@dataclass(eq=False)
class Work:
    """One Codex turn, with the calls and tools that it has logged."""

    rollout: Rollout
    turn: Turn
    events: dict[str, Call | Tool] = field(default_factory=dict)


Joined = dict[Work, StepPath]


def join(run: Run, works: Sequence[Work]) -> Joined:
    """Return the step of each turn that this run can be shown to have started.

    `works` are the turns that started while the run went on, and that no other run has taken.
    """
    by_thread = _join_by_thread(run, works)
    # Up to TAKT 0.39, the turns of a parallel step's children are announced under its own name.
    # Their prompts can tell which child ran them.
    parents = {path[:-1] for path in run.steps}
    certain = {work: step for work, step in by_thread.items() if step not in parents}
    uncertain = [work for work in works if work not in certain]
    joined = by_thread | _join_by_prompt(run, uncertain, certain)
    # With provider events, the parts of a team have been joined by their threads.
    if not run.turn_starts:
        left_over = [work for work in works if work not in joined]
        joined |= _join_to_team_leaders(run, left_over, joined)
    return joined


def _join_by_thread(run: Run, works: Sequence[Work]) -> Joined:
    """Join by provider events: within a run, a thread's nth `init` event is its nth turn."""
    joined: Joined = {}
    for start in run.turn_starts:
        candidates = [
            work
            for work in works
            if work.rollout.meta.id == start.thread_id
            and abs(work.turn.started - start.at) < _INIT_WITHIN_S
            and work not in joined
        ]
        if candidates:
            earliest = min(candidates, key=lambda work: work.turn.started)
            joined[earliest] = run.step_named(start.step_name, start.at)
    return joined


def _join_by_prompt(run: Run, works: Sequence[Work], certain: Joined) -> Joined:
    """Join each turn to a phase that sent its prompt at that time.

    Parallel judges can send the same prompt at the same time. So the phases choose in the order in
    which they end, and each takes one turn for each of its prompts.
    """
    joined: Joined = {}
    phases = sorted(run.phases.values(), key=lambda phase: (phase.ended, phase.started))
    works = sorted(works, key=lambda work: (work.turn.ended or inf, work.turn.started))
    for phase in phases:
        answered = _prompts_answered(phase, certain)
        for work in works:
            if work not in joined and work.turn.prompt not in answered and _fits(work, phase):
                joined[work] = phase.step
                answered.add(work.turn.prompt)
    # A turn that is left and still fits a phase is a retry.
    for work in works:
        if work not in joined:
            fitting = [phase for phase in phases if _fits(work, phase)]
            if fitting:
                joined[work] = fitting[0].step
    return joined


def _prompts_answered(phase: Phase, joined: Joined) -> set[str | None]:
    return {
        work.turn.prompt
        for work, step in joined.items()
        if step == phase.step and _fits(work, phase)
    }


def _fits(work: Work, phase: Phase) -> bool:
    """Return whether the turn has one of the phase's prompts, and ran within the phase."""
    turn = work.turn
    return (
        turn.prompt in phase.prompts
        and turn.started >= phase.started - _START_SLACK_S
        and (turn.ended or turn.started) <= phase.ended + _END_SLACK_S
    )


def _join_to_team_leaders(run: Run, works: Sequence[Work], joined: Joined) -> Joined:
    """With default settings no log names a team's parts, so their turns count as the leader's.

    They are the turns that started during the leader's step, in the leader's folder.
    """
    team_work: Joined = {}
    for path, step in run.steps.items():
        definition = run.definitions.get(path[-1])
        if definition is None or definition.team_leader is None:
            continue
        folders = {work.rollout.meta.cwd for work, owner in joined.items() if owner == path}
        for work in works:
            started = work.turn.started
            is_during = any(visit.started <= started <= visit.ended for visit in step.visits)
            if is_during and work.rollout.meta.cwd in folders:
                team_work[work] = path
    return team_work
