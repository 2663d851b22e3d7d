"""The rows of a run: one for the run, one for each step, and one for each part of a team."""

from collections.abc import Iterator, Mapping
from math import inf
from typing import NamedTuple

from treetop.api import Agent, State
from treetop_plugins.providers.takt.run import Run, StepPath


class Spending(NamedTuple):
    """When a step spent tokens, going by its Codex turns or its usage records."""

    started: float
    last_active: float
    is_running: bool


def agents(run: Run, spending: Mapping[StepPath, Spending]) -> Iterator[Agent]:
    """Give the rows of a run. A team's parts are not in the session log, but only in `spending`."""
    yield _run_agent(run)
    for path, step in run.steps.items():
        agent = _step_agent(run, path, _step_state(run, path), step.started, step.last_active)
        agent.iterations = len(step.iterations) or len(step.visits)
        yield agent
    for path, spent in spending.items():
        if path not in run.steps:
            state = run.state if spent.is_running else "done"
            yield _step_agent(run, path, state, spent.started, spent.last_active)


def _run_agent(run: Run) -> Agent:
    logged_iterations = (number for step in run.steps.values() for number in step.iterations)
    return Agent(
        id=run.id,
        label=run.workflow_name or run.meta.workflow,
        state=run.state,
        started=run.started,
        at=run.last_active or None,
        iterations=run.meta.iterations or max(logged_iterations, default=0),
    )


def _step_agent(run: Run, path: StepPath, state: State, started: float, at: float) -> Agent:
    return Agent(
        id=run.agent_id(path),
        parent=run.agent_id(path[:-1]),
        label=path[-1],
        tags=_tags(run, path) or None,
        state=state,
        started=started,
        at=at,
    )


def _step_state(run: Run, path: StepPath) -> State:
    """A step with an unfinished visit or phase shares the state of its run."""
    step = run.steps[path]
    if any(visit.ended == inf for visit in step.visits):
        return run.state
    if any(phase.ended == inf for phase in run.phases_of(path)):
        return run.state
    return "failed" if step.failed else "done"


def _tags(run: Run, path: StepPath) -> tuple[str, ...]:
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
