"""Finds calls that only repeated the same tool calls."""

from collections.abc import Iterator, Sequence

from treetop.api import AgentView, CallView, Figures, format_count
from treetop.api.analysis import Repeats, ToolRun, may_end_turn
from treetop.history.days import calls_in
from treetop.history.questions import Period
from treetop.reports.explain.cases import Case, ChargedCase, named, whole_calls


def find_loops(agent: AgentView, period: Period, least_rounds: int) -> Iterator[ChargedCase]:
    """Yield one case for all of the agent's loops."""
    loops = []
    calls_by_identity: dict[int, CallView] = {}
    for run in _runs(agent, least_rounds):
        repeating = run.repeating_calls(agent)
        # A tool that is called ten times is also a pair that is called five times.
        new = [call for call in repeating if id(call) not in calls_by_identity]
        new = calls_in(period, agent, new)
        if new and not _was_asked_for(run, repeating):
            loops.append(run)
            calls_by_identity.update((id(call), call) for call in new)
    if not loops:
        return
    calls = list(calls_by_identity.values())
    amount, charges = whole_calls(calls)
    next_step = "Find out why the tool got it no further, and tell it when to try another way."
    evidence = _evidence(agent, loops, len(calls))
    yield ChargedCase(Case("loop", agent.id, amount, evidence, next_step), charges)


def _runs(agent: AgentView, least_rounds: int) -> list[ToolRun]:
    """Return each run of enough rounds at its full length, those with the shortest cycle first."""
    repeats = Repeats()
    runs = {}
    for tool in agent.tools:
        repeats.add(tool)
        for size, run in repeats.current.items():
            if run.rounds >= least_rounds:
                runs[size, run.cycle[0].id] = run
    return sorted(runs.values(), key=lambda run: len(run.cycle))


def _was_asked_for(run: ToolRun, calls: Sequence[CallView]) -> bool:
    responses = Figures.of_calls(calls).calls or 0
    return run.was_asked_for(responses, sum(1 for call in calls if may_end_turn(call)))


def _evidence(agent: AgentView, loops: Sequence[ToolRun], calls: int) -> str:
    longest = max(loops, key=lambda run: run.length)
    text = (
        f"{named(agent.label)} called {longest.names} {longest.rounds:,} times in a row "
        "with the same arguments"
    )
    if len(loops) > 1:
        text += f", and had {format_count(len(loops) - 1, 'other loop')}"
    return f"{text}. The repeats took {format_count(calls, 'call')}."
