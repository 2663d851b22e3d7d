"""The `context` alert: an agent's latest prompt nearly fills the model's context window."""

from collections.abc import Iterator
from itertools import islice

from treetop.api import AgentView, Alert, AlertSettings, CallView, format_percent
from treetop_plugins.alerts.phrases import marked_cost

# A prompt this far beyond the listed window shows that the deployment has a larger one.
_LARGER_WINDOW = 1.05
# Calls in flight and failed attempts have no size, and this many of them are looked past.
_RECENT_CALLS = 32


class FullContext:
    """Holds each agent's latest prompt against its model's window, until a compaction."""

    def __init__(self, settings: AlertSettings) -> None:
        self._threshold = settings.context

    def check(self, agent: AgentView, now: float) -> Iterator[Alert]:
        call = next(filter(_prompt_size, islice(reversed(agent.calls), _RECENT_CALLS)), None)
        if call is None or not call.terms.window or _was_compacted_after(agent, call):
            return
        share = _prompt_size(call) / call.terms.window
        if share < self._threshold or (share > _LARGER_WINDOW and call.event.window is None):
            return
        mark = "~" if call.terms.window_estimated else ""
        message = (
            f"{agent.label} has filled {mark}{format_percent(share)} of its context window: "
            f"{_prompt_size(call):,} of {mark}{call.terms.window:,} tokens"
        )
        if cost := marked_cost(call.figures):
            message += f", at {cost} a call"
        yield Alert(
            kind="context",
            agent=agent.id,
            # A context that fills up again after a compaction is news again.
            cause=str(agent.event.compacted_at or ""),
            at=call.time,
            severity="info" if agent.state == "done" else "warning",
            basis="estimated" if call.terms.window_estimated else "reported",
            message=f"{message}. Compact it, or start afresh.",
        )


def _prompt_size(call: CallView) -> int:
    usage = call.event.usage
    if usage is None or not call.event.is_single:
        return 0
    return usage.input or 0


def _was_compacted_after(agent: AgentView, call: CallView) -> bool:
    compacted_at = agent.event.compacted_at
    # The call that writes the summary begins before the compaction, and can end after it.
    return compacted_at is not None and compacted_at > (call.event.started or call.time or 0)
