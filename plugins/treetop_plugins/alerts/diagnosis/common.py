"""What the rules share."""

from collections.abc import Iterable

from treetop.api import AgentView, CallView, canonical_model, format_usd


def workers(parent: AgentView) -> list[AgentView]:
    """The children that can be compared with each other."""
    return [child for child in parent.children if child.calls and not child.event.minor]


def model_asked_for(agent: AgentView) -> str:
    event = agent.calls[-1].event
    return canonical_model(event.requested_model or event.model or "")


def cost_phrase(calls: Iterable[CallView], phrase: str) -> str:
    """`phrase` with what the calls cost in place of its braces; nothing if that is unknown."""
    priced = [(call, cost.total) for call in calls if (cost := call.cost) is not None]
    rough = any(
        call.event.basis or (call.terms.price and call.terms.price.estimated) for call, _ in priced
    )
    total = sum(usd for _, usd in priced)
    return phrase.format("~" * rough + format_usd(total)) if total else ""
