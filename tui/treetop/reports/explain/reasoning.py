"""Finds what a tree paid for reasoning."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from treetop.api import AgentView, CallView, Figures, format_percent, format_tokens
from treetop.history.days import calls_in, figures_of
from treetop.history.questions import Period
from treetop.reports.explain.cases import Amount, Case, Charge, ChargedCase, named

_LOWEST_EFFORTS = ("none", "minimal", "low")


def find_reasoning(tree: AgentView, period: Period) -> Iterator[ChargedCase]:
    """Yield one case for the whole tree, if any of its calls reports reasoning tokens."""
    calls_by_agent = {agent: calls_in(period, agent) for agent in tree.walk()}
    tokens_by_agent = {agent: sum(map(_tokens, calls)) for agent, calls in calls_by_agent.items()}
    if not any(tokens_by_agent.values()):
        return
    parts = [figures_of(agent, calls) for agent, calls in calls_by_agent.items()]
    figures = Figures.sum(parts, samples=False)
    calls = list(filter(_tokens, chain.from_iterable(calls_by_agent.values())))
    top = max(tokens_by_agent, key=tokens_by_agent.__getitem__)
    top_share = tokens_by_agent[top] / sum(tokens_by_agent.values())
    case = Case(
        kind="reasoning",
        agent=top.id if top_share > 0.5 else None,
        amount=Amount(figures.reasoning_cost_usd, figures.mark("reasoning_cost_usd")),
        evidence=_evidence(tree, figures, top, top_share),
        next_step=_next_step(calls),
    )
    charges = [(call, Charge(reasoning=Charge.whole(call).reasoning)) for call in calls]
    yield ChargedCase(case, charges)


def _tokens(call: CallView) -> int:
    usage = call.event.usage
    return (usage.reasoning or 0) if usage else 0


def _evidence(tree: AgentView, figures: Figures, top: AgentView, top_share: float) -> str:
    tokens = figures.mark("reasoning") + format_tokens(figures.reasoning)
    text = f"{named(tree.label)} used {tokens} reasoning tokens"
    if figures.output:
        text += f", of {figures.mark('output')}{format_tokens(figures.output)} tokens of output"
    if top is not tree:
        text += f". {named(top.label)} used the most, {format_percent(top_share)} of them"
    return f"{text}."


def _next_step(calls: Sequence[CallView]) -> str:
    tokens_by_effort: Counter[str | None] = Counter()
    for call in calls:
        tokens_by_effort[call.event.effort] += _tokens(call)
    effort, _ = tokens_by_effort.most_common(1)[0]
    if effort is None:
        return "Try a lower reasoning effort or thinking budget on routine tasks."
    if effort.lower() in _LOWEST_EFFORTS:
        return f"The effort is already {effort}, so try a cheaper model on routine tasks."
    return f"Most of it ran at the effort {effort}. Try a lower one on routine tasks."
