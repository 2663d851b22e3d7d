"""Finds long contexts that were sent again and again."""

from collections.abc import Iterator
from itertools import pairwise

from treetop.api import AgentView, CallView, format_tokens
from treetop.history.days import call_time
from treetop.history.questions import Period
from treetop.reports.explain.cases import Amount, Case, Charge, ChargedCase, named

_LONG_CONTEXT = 50_000
# Many healthy sessions pass that size for a while. It stands out if it was sent again many times,
# or if a very long context was sent again a few times.
_MANY_CALLS = 50
_VERY_LONG_CONTEXT = 100_000
_FEW_CALLS = 5


def find_long_context(agent: AgentView, period: Period) -> Iterator[ChargedCase]:
    """Yield a case for what the agent paid to send again what it had sent in a long context."""
    repeats = _long_repeats(agent)
    repeats = [(call, tokens) for call, tokens in repeats if call_time(agent, call) in period]
    if not repeats:
        return
    charges = [(call, _charge(call, tokens)) for call, tokens in repeats]
    amounts = [Amount(sum(charge) if _is_itemised(call) else None, "~") for call, charge in charges]
    sizes = [tokens for _, tokens in repeats]
    evidence = (
        f"{named(agent.label)} sent a context of {_range_text(min(sizes), max(sizes))} "
        f"tokens again in {len(repeats):,} of its calls, {format_tokens(sum(sizes))} tokens in all."
    )
    next_step = "Compact sooner, or start a new session for each task."
    if agent.parent is not None:
        next_step = "Give it a smaller task, or less to read."
    case = Case("long_context", agent.id, Amount.sum(amounts), evidence, next_step)
    yield ChargedCase(case, charges)


def _long_repeats(agent: AgentView) -> list[tuple[CallView, int]]:
    """Return the calls that sent a long context again, with its size, unless they are few."""
    if (agent.own.input or 0) < _VERY_LONG_CONTEXT * _FEW_CALLS:
        return []
    repeats = []
    for before, call in pairwise(filter(_input, agent.calls)):
        tokens = min(_input(before), _input(call))
        if tokens >= _LONG_CONTEXT:
            repeats.append((call, tokens))
    very_long = sum(1 for _, tokens in repeats if tokens >= _VERY_LONG_CONTEXT)
    return repeats if len(repeats) >= _MANY_CALLS or very_long >= _FEW_CALLS else []


def _input(call: CallView) -> int:
    """Return the size of a prompt, or 0 if it is unknown or no part of the conversation."""
    event = call.event
    if event.usage is None or not event.is_single or event.context_tokens == 0:
        return 0
    return event.usage.input or 0


def _is_itemised(call: CallView) -> bool:
    cost = call.cost
    return cost is not None and not cost.unsplit


def _charge(call: CallView, tokens: int) -> Charge:
    """Return what the first tokens of a prompt cost. The cache serves a prompt from its start."""
    whole = Charge.whole(call)
    usage = call.event.usage
    cached = (usage.cache_read or 0) if usage else 0
    if tokens <= cached:
        return Charge(cached_input=whole.cached_input * tokens / cached)
    uncached_share = (tokens - cached) / (_input(call) - cached)
    return Charge(whole.cached_input, whole.uncached_input * uncached_share)


def _range_text(least: int, most: int) -> str:
    return " to ".join(dict.fromkeys(map(format_tokens, (least, most))))
