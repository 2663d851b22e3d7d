"""Works out how full an agent's context is."""

from collections.abc import Sequence
from itertools import islice

from treetop.api import Agent, CallView, ContextUse

_UNKNOWN = ContextUse()
# Calls in flight and failed attempts have no size, and this many calls are looked through.
_RECENT_CALLS = 32
# A program makes at most this many calls on the side between two of its conversation.
_SIDE_CALLS_IN_A_ROW = 3
# A context this far beyond the listed window shows that the deployment has a larger one.
_LARGER_WINDOW = 1.05


def context_use(agent: Agent, calls: Sequence[CallView]) -> ContextUse:
    """Return the size of the context after the latest call, or after a later compaction."""
    call = _latest_of_conversation(calls, agent.compacted_at or 0)
    if call is None:
        if agent.compacted_tokens is None and agent.context_window is None:
            return _UNKNOWN
        return ContextUse(agent.compacted_tokens, agent.context_window)

    size = call.event.context_tokens or _input(call) + (call.output or 0)
    stated_window = agent.context_window or call.event.window
    window = stated_window or call.terms.window
    if stated_window is None and window is not None and _input(call) > _LARGER_WINDOW * window:
        window = None
    is_borrowed = stated_window is None and window is not None and call.terms.window_estimated
    # The call that writes the summary begins before the compaction, and can end after it.
    if (agent.compacted_at or 0) > _sent_at(call):
        return ContextUse(agent.compacted_tokens, window, is_borrowed)
    is_counted = call.event.basis in (None, "reported")
    return ContextUse(size, window, is_borrowed or not is_counted)


def _latest_of_conversation(calls: Sequence[CallView], compacted_at: float) -> CallView | None:
    """Return the latest call that has a size, and that was not made on the side."""
    sized = filter(_input, islice(reversed(calls), _RECENT_CALLS))
    latest = next(sized, None)
    if latest is None:
        return None
    for earlier in islice(sized, _SIDE_CALLS_IN_A_ROW):
        if _sent_at(earlier) < compacted_at:
            break
        # A change of model keeps the conversation, while a title is made from a small part of it.
        if earlier.terms.model != latest.terms.model and _input(earlier) > 2 * _input(latest):
            return earlier
    return latest


def _input(call: CallView) -> int:
    """Return how much of the agent's context a call was sent, or 0 if it does not tell."""
    if call.event.context_tokens is not None:
        return call.event.context_tokens
    usage = call.event.usage
    if usage is None or not call.event.is_single:
        return 0
    return usage.input or 0


def _sent_at(call: CallView) -> float:
    return call.event.started or call.time or 0
