"""Finds work that was paid for and came to nothing."""

from collections.abc import Iterator, Sequence

from treetop.api import AgentView, CallView, format_count, format_tokens
from treetop.api.analysis import describe_failure
from treetop.history.days import calls_in
from treetop.history.questions import Period
from treetop.reports.explain.cases import Case, ChargedCase, named, whole_calls


def find_truncated(agent: AgentView, period: Period) -> Iterator[ChargedCase]:
    """Yield a case for the agent's responses that were cut off at their output cap."""
    if not agent.own.truncated:
        return
    calls = calls_in(period, agent, (call for call in agent.calls if call.truncated))
    if not calls:
        return
    evidence = (
        f"{named(agent.label)} had {format_count(len(calls), 'response')} cut off at the output cap"
    )
    longest = max(calls, key=lambda call: call.output or 0)
    if longest.output:
        mark = longest.figures.mark("output")
        evidence += f", after {mark}{format_tokens(longest.output)} tokens"
    next_step = "Split the task, lower the reasoning effort, or raise the cap."
    amount, charges = whole_calls(calls)
    yield ChargedCase(Case("truncated", agent.id, amount, f"{evidence}.", next_step), charges)


def find_failed(agent: AgentView, period: Period) -> Iterator[ChargedCase]:
    """Yield a case for the turn in which the agent failed, and one for its other failed calls."""
    activity = agent.activity
    turn: Sequence[CallView] = ()
    if _gave_up(agent):
        turn = _last_turn(agent)
    if calls := calls_in(period, agent, turn):
        what_happened, advice = describe_failure(activity.error)
        if activity.died:
            what_happened = "died with its process"
            advice = "Resume the session to go on."
        requests = sum(1 for call in calls if call.event.breakdown_of is None)
        evidence = (
            f"{named(agent.label)} {what_happened}. "
            f"The turn that it could not finish took {format_count(requests, 'call')}."
        )
        yield _failed_case(agent, calls, evidence, advice)
    earlier = agent.calls[: len(agent.calls) - len(turn)]
    if calls := calls_in(period, agent, filter(_failed_at_a_cost, earlier)):
        last = calls[-1].event
        what_happened, advice = describe_failure(last.failure or last.error)
        which = "It" if len(calls) == 1 else "The last"
        evidence = (
            f"{named(agent.label)} used tokens on {format_count(len(calls), 'call')} "
            f"that gave no answer. {which} {what_happened}."
        )
        yield _failed_case(agent, calls, evidence, advice)


def _gave_up(agent: AgentView) -> bool:
    """Say whether the agent failed, other than by the user's wish or by being cut off."""
    if agent.activity.doing != "failed" or agent.activity.error == "cancelled":
        return False
    return bool(agent.calls) and not agent.calls[-1].truncated


def _last_turn(agent: AgentView) -> Sequence[CallView]:
    """Return the calls since the agent last finished a turn."""
    # A subagent has one task. A session has many, which only stop reasons tell apart.
    endings = ("end",) if agent.parent is not None else ("end", "cancelled", None)
    start = len(agent.calls) - 1
    while start and agent.calls[start - 1].event.stop not in endings:
        start -= 1
    return agent.calls[start:]


def _failed_at_a_cost(call: CallView) -> bool:
    event = call.event
    if event.stop != "error" and event.failure is None:
        return False
    if call.truncated:
        return False
    return event.usage is not None and bool(event.usage.input or event.usage.output)


def _failed_case(
    agent: AgentView, calls: Sequence[CallView], evidence: str, advice: str
) -> ChargedCase:
    amount, charges = whole_calls(calls)
    return ChargedCase(Case("failed", agent.id, amount, evidence, advice), charges)
