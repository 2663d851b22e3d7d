"""Finds the step that ran each turn of Codex or Claude Code.

Turns are joined to steps, and files are not, because one session can serve several steps. The
turns on offer include those of other runs and of other scripts, which must be left alone.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf

from treetop_plugins.providers.takt.run import Phase, Run, StepPath
from treetop_plugins.providers.takt.session import Turn

# TAKT logs a turn's `init` event at about the time that the program starts the turn.
_INIT_WITHIN_S = 30.0
# The two programs log the same moment a little apart.
_START_SLACK_S = 0.05
# A phase ends this soon after the last response of its turn.
_ENDS_WITHIN_S = 10.0
# A program logs its prompt this soon after TAKT has started it.
_LAUNCH_WITHIN_S = 120.0

Joined = dict[Turn, StepPath]


@dataclass
class _Offer:
    """The turns that fit one prompt of a phase, and those of them that the phase has taken."""

    phase: Phase
    fitting: list[Turn]
    taken: list[Turn] = field(default_factory=list)


def join(run: Run, turns: Sequence[Turn]) -> Joined:
    """Return the step of each turn that this run can be shown to have started.

    `turns` are those that started while the run went on, the earliest first.
    """
    by_id = _join_by_provider_events(run, turns)
    # Up to TAKT 0.39, the turns of a parallel step's children are announced under its own name.
    # Their prompts can tell which child ran them.
    parents = {path[:-1] for path in run.steps}
    certain = {turn: step for turn, step in by_id.items() if step not in parents}
    joined = by_id | _join_by_prompt(run, turns, certain)
    # With `init` events, the parts of a team have been joined by their sessions.
    if not run.turn_starts:
        left_over = [turn for turn in turns if turn not in joined]
        joined |= _join_to_team_leaders(run, left_over, joined)
    return joined


def _join_by_provider_events(run: Run, turns: Sequence[Turn]) -> Joined:
    """Codex's turns are announced by `init`. Claude's are named by a tool call, or at their end."""
    by_session: defaultdict[str, list[Turn]] = defaultdict(list)
    for turn in turns:
        by_session[turn.session_id].append(turn)
    return (
        _join_by_tool(run, turns) | _join_by_end(run, by_session) | _join_by_init(run, by_session)
    )


def _join_by_init(run: Run, by_session: Mapping[str, list[Turn]]) -> Joined:
    """Within a run, a session's nth `init` event is its nth turn."""
    joined: Joined = {}
    for start in run.turn_starts:
        for turn in by_session.get(start.id, ()):
            if turn not in joined and abs(turn.started - start.at) < _INIT_WITHIN_S:
                joined[turn] = run.step_named(start.step_name, start.at)
                break
    return joined


def _join_by_end(run: Run, by_session: Mapping[str, list[Turn]]) -> Joined:
    """A `result` event ends the turn that its session began last."""
    joined: Joined = {}
    for end in run.turn_ends:
        earlier = [turn for turn in by_session.get(end.id, ()) if turn.started <= end.at]
        if earlier and earlier[-1] not in joined:
            joined[earlier[-1]] = run.step_named(end.step_name, end.at)
    return joined


def _join_by_tool(run: Run, turns: Sequence[Turn]) -> Joined:
    """Until a Claude turn ends, only the ids of its tool calls link it to a part of a team."""
    joined: Joined = {}
    for turn in turns:
        uses = [run.tool_uses[name] for name in turn.tool_ids & run.tool_uses.keys()]
        if uses:
            use = min(uses)
            joined[turn] = run.step_named(use.step_name, use.at)
    return joined


def _join_by_prompt(run: Run, turns: Sequence[Turn], certain: Joined) -> Joined:
    """Join each turn to a phase that sent its prompt at that time.

    Parallel judges can send the same prompt at the same time, and so can two runs of one task. So
    the phases choose in the order in which they end, and each takes one turn for each prompt.
    """
    joined = dict(certain)
    offers = list(_offers(run, turns))
    for offer in offers:
        offer.taken += [turn for turn in offer.fitting if certain.get(turn) == offer.phase.step]
        if not offer.taken:
            _take_likeliest(offer, run, joined)
    for offer in offers:
        _take_other_attempts(offer, joined)
    return joined


def _offers(run: Run, turns: Sequence[Turn]) -> Iterator[_Offer]:
    by_prompt: defaultdict[str | None, list[Turn]] = defaultdict(list)
    for turn in turns:
        by_prompt[turn.prompt].append(turn)
    for phase in sorted(run.phases.values(), key=lambda phase: (phase.ended, phase.started)):
        for prompt in phase.prompts:
            yield _Offer(phase, [turn for turn in by_prompt[prompt] if _is_during(turn, phase)])


def _take_likeliest(offer: _Offer, run: Run, joined: Joined) -> None:
    phase = offer.phase
    free = [turn for turn in offer.fitting if turn not in joined and _is_in_time(turn, phase)]
    if free:
        likeliest = min(free, key=lambda turn: _unlikeliness(turn, phase, run))
        offer.taken.append(likeliest)
        joined[likeliest] = phase.step


def _take_other_attempts(offer: _Offer, joined: Joined) -> None:
    for turn in offer.fitting:
        if turn not in joined and _is_another_attempt(turn, offer.taken, offer.phase):
            offer.taken.append(turn)
            joined[turn] = offer.phase.step


def _is_during(turn: Turn, phase: Phase) -> bool:
    return phase.started - _START_SLACK_S <= turn.started <= phase.ended


def _is_in_time(turn: Turn, phase: Phase) -> bool:
    """A killed run's phase never ends, and must not take the turn of a later run of its task."""
    return phase.ended < inf or turn.started <= phase.started + _LAUNCH_WITHIN_S


def _unlikeliness(turn: Turn, phase: Phase, run: Run) -> tuple[bool, bool, float]:
    """Rank the turns that fit a phase. The folder only breaks ties, since folders get copied."""
    if phase.ended == inf:
        return turn.cwd != run.project, False, turn.started
    ends_with_phase = abs(phase.ended - turn.last_active) <= _ENDS_WITHIN_S
    return turn.cwd != run.project, not ends_with_phase, turn.last_active


def _is_another_attempt(turn: Turn, attempts: list[Turn], phase: Phase) -> bool:
    """Return whether a turn can be a retry: attempts follow each other, in the same folder."""
    for attempt in attempts:
        overlaps = turn.started < attempt.last_active and attempt.started < turn.last_active
        if overlaps or turn.cwd != attempt.cwd:
            return False
    if phase.ended < inf:
        return bool(attempts)
    return any(_follows_failure(turn, attempt) for attempt in attempts)


def _follows_failure(turn: Turn, attempt: Turn) -> bool:
    has_failed = attempt.agent is not None and attempt.agent.state == "failed"
    return has_failed and 0 <= turn.started - attempt.last_active <= _LAUNCH_WITHIN_S


def _join_to_team_leaders(run: Run, turns: Sequence[Turn], joined: Joined) -> Joined:
    """With default settings no log names a team's parts, so their turns count as the leader's.

    They are the turns that started during the leader's step, in the leader's folder.
    """
    team_turns: Joined = {}
    for path, step in run.steps.items():
        definition = run.definitions.get(path[-1])
        if definition is None or definition.team_leader is None:
            continue
        folders = {turn.cwd for turn, owner in joined.items() if owner == path}
        for turn in turns:
            is_during = any(visit.started <= turn.started <= visit.ended for visit in step.visits)
            if is_during and turn.cwd in folders:
                team_turns[turn] = path
    return team_turns
