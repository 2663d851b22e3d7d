"""Finds work that was paid for and came to nothing."""

from collections.abc import Iterator

from treetop.api import AgentView, format_tokens
from treetop.history.questions import Period
from treetop.reports.explain.cases import Case, ChargedCase, calls_in, whole_calls
from treetop.reports.lines import counted


def find_truncated(agent: AgentView, period: Period) -> Iterator[ChargedCase]:
    """Yield a case for the agent's responses that were cut off at their output cap."""
    if not agent.own.truncated:
        return
    calls = calls_in(period, agent, (call for call in agent.calls if call.truncated))
    if not calls:
        return
    evidence = f"{agent.label} had {counted(len(calls), 'response')} cut off at the output cap"
    if longest := max(call.output or 0 for call in calls):
        evidence += f", after {format_tokens(longest)} tokens"
    next_step = "Split the task, lower the reasoning effort, or raise the cap."
    amount, charges = whole_calls(calls)
    yield ChargedCase(Case("truncated", agent.id, amount, f"{evidence}.", next_step), charges)
