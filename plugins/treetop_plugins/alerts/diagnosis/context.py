"""The `context` alert: an agent's context nearly fills the model's window."""

from collections.abc import Iterator

from treetop.api import AgentView, Alert, AlertSettings, CallView, format_percent
from treetop_plugins.alerts.phrases import marked_cost

# The largest of this many recent calls tells what one call costs at that size.
_RECENT_CALLS = 32


class FullContext:
    """Holds each agent's context against its model's window."""

    def __init__(self, settings: AlertSettings) -> None:
        self._threshold = settings.context

    def check(self, agent: AgentView, now: float) -> Iterator[Alert]:
        context = agent.context
        if context.share is None or context.share < self._threshold:
            return
        call = max(agent.calls[-_RECENT_CALLS:], key=_prompt_size, default=None)
        if call is None:
            return
        mark = "~" if context.is_estimate else ""
        message = (
            f"{agent.label} has filled {mark}{format_percent(context.share)} of its context "
            f"window: {context.tokens:,} of {mark}{context.window:,} tokens"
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
            basis="estimated" if context.is_estimate else "reported",
            message=f"{message}. Compact it, or start afresh.",
        )


def _prompt_size(call: CallView) -> int:
    usage = call.event.usage
    if usage is None or not call.event.is_single:
        return 0
    return usage.input or 0
