"""The rows of a run: one for the run, one for each step, and one for each part of a team."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from math import inf

from treetop.api import Agent, Event
from treetop_plugins.providers.takt.run import JUDGE, STEP_ERROR, Phase, Run, StepPath
from treetop_plugins.providers.takt.session import Turn
from treetop_plugins.providers.takt.usage import RecordedCall, recorded_calls

# A program can log a turn's start a little before TAKT logs that of its phase.
_PHASE_SLACK_S = 1.0


def rows_and_recorded_calls(run: Run, turns: Mapping[StepPath, list[Turn]]) -> Iterator[Event]:
    """Give the rows of a run, and the usage records that stand in for missing sessions.

    `turns` has each step's turns, the earliest first.
    """
    stand_ins: defaultdict[StepPath, list[RecordedCall]] = defaultdict(list)
    for recorded in recorded_calls(run):
        if not _is_in_turns(run, recorded, turns.get(recorded.step, [])):
            stand_ins[recorded.step].append(recorded)
            yield recorded.call

    rows: dict[StepPath, Agent] = {(): _run_agent(run)}
    for path in dict.fromkeys([*run.steps, *turns, *stand_ins]):
        rows[path] = _step_agent(run, path, turns.get(path, []), stand_ins[path])
    _leave_errors_to_children(rows)
    yield from rows.values()


def _step_agent(run: Run, path: StepPath, turns: list[Turn], records: list[RecordedCall]) -> Agent:
    is_logged = path in run.steps
    agent = _logged_step(run, path) if is_logged else _team_part(run, path, turns, records)
    if is_logged:
        agent.role = _role(run, path)
    _add_facts_of_sessions(agent, turns)
    if _lacks_counts(run, path, turns, records):
        agent.partial = True
    return agent


def _run_agent(run: Run) -> Agent:
    logged_iterations = (number for step in run.steps.values() for number in step.iterations)
    return Agent(
        id=run.id,
        label=run.workflow_name or run.meta.workflow,
        state=run.state,
        error=run.error,
        started=run.started,
        at=run.last_active or None,
        iterations=run.meta.iterations or max(logged_iterations, default=0),
    )


def _new_row(run: Run, path: StepPath, started: float, at: float) -> Agent:
    return Agent(
        id=run.agent_id(path),
        parent=run.agent_id(path[:-1]),
        label=path[-1],
        tags=_workflow_tags(run, path) or None,
        state="done",
        started=started,
        at=at,
    )


def _logged_step(run: Run, path: StepPath) -> Agent:
    step = run.steps[path]
    agent = _new_row(run, path, step.started, step.last_active)
    agent.iterations = len(step.iterations) or len(step.visits)
    ends = [visit.ended for visit in step.visits] + [phase.ended for phase in run.phases_of(path)]
    if inf in ends:
        _share_state_of_run(agent, run)
    elif step.error is not None:
        agent.state = "failed"
        # Stopping a run makes the step at work end with an error.
        agent.error = "cancelled" if run.error == "cancelled" else step.error
    return agent


def _team_part(run: Run, path: StepPath, turns: list[Turn], records: list[RecordedCall]) -> Agent:
    """A team's parts are not in the session log, so their turns or usage records describe them."""
    times = [recorded.call.ended or 0 for recorded in records]
    for turn in turns:
        times += [turn.started, turn.last_active]
    agent = _new_row(run, path, min(times), max(times))
    if turns and turns[-1].is_running:
        _share_state_of_run(agent, run)
    return agent


def _share_state_of_run(agent: Agent, run: Run) -> None:
    """Give an unfinished step the state of its run, with which it goes on or has ended."""
    agent.state = run.state
    agent.error = run.error
    if run.state == "failed":
        agent.at = run.last_active


def _add_facts_of_sessions(agent: Agent, turns: list[Turn]) -> None:
    sessions = [turn.agent for turn in turns if turn.agent is not None]
    for session in sessions:
        agent.partial = session.partial or agent.partial
        agent.branch = session.branch or agent.branch
        if session.compacted_at is not None:
            agent.compacted_at = session.compacted_at
            agent.compacted_tokens = session.compacted_tokens
    # The program knows the cause better than TAKT does, such as an HTTP status.
    if sessions and agent.state == "failed" and agent.error != "cancelled":
        agent.error = sessions[-1].error or agent.error


def _workflow_tags(run: Run, path: StepPath) -> tuple[str, ...]:
    """Return the tags in the phase usage file, or else those in the workflow."""
    name = path[-1]
    for record in run.phase_usage:
        if record.step == name and record.tags:
            return record.tags
    is_team_part = path not in run.steps and len(path) > 1
    if is_team_part and path[-2] in run.definitions:
        return run.definitions[path[-2]].tags_of_parts
    if name in run.definitions:
        return run.definitions[name].tags
    return ()


def _leave_errors_to_children(rows: dict[StepPath, Agent]) -> None:
    """Name a failure only on the step where it happened, so that it raises one alert."""
    errors = {path: row.error for path, row in rows.items() if path and row.error}
    for path, error in errors.items():
        parent = rows[path[:-1]]
        if error != "cancelled" and parent.error in (STEP_ERROR, error):
            parent.error = None


def _role(run: Run, path: StepPath) -> str:
    """Each step has a job of its own, except for parallel children that share a persona."""
    definition = run.definitions.get(path[-1])
    is_parallel_child = not run.steps[path].visits
    if is_parallel_child and definition is not None and definition.persona:
        return f"persona:{definition.persona}"
    return f"step:{path[-1]}"


def _has_turn(phase: Phase, turns: list[Turn]) -> bool:
    return any(phase.started - _PHASE_SLACK_S <= turn.started <= phase.ended for turn in turns)


def _is_in_turns(run: Run, recorded: RecordedCall, turns: list[Turn]) -> bool:
    """Return whether a step's turns already count the tokens of a usage record."""
    if recorded.phase is not None:
        return _has_turn(recorded.phase, turns)
    # A record that names no phase is no judge's, and a step's other phases share one session.
    judges = [phase for phase in run.phases_of(recorded.step) if phase.number == JUDGE]
    return any(
        not any(judge.started <= turn.started <= judge.ended for judge in judges) for turn in turns
    )


def _lacks_counts(run: Run, path: StepPath, turns: list[Turn], records: list[RecordedCall]) -> bool:
    """Return whether a step has finished a phase, and so has spent tokens, without a count."""
    # A TAKT that has no phase usage file may log usage only for a step's first phase.
    recorded_phases = {recorded.phase for recorded in records} if run.phase_usage else set()
    if None in recorded_phases:
        return False  # A team leader's records name no phases.
    return any(
        phase not in recorded_phases and not _has_turn(phase, turns)
        for phase in run.phases_of(path)
        if phase.asked_model and phase.ended < inf
    )
