"""The `context` alert: an agent's prompt has nearly filled the model's context window."""

from collections.abc import Iterator

from treetop.api import AgentView, Alert, AlertSettings, CallView, format_percent
from treetop_plugins.alerts.history import Summaries
from treetop_plugins.alerts.phrases import marked_cost

# A prompt this far beyond the listed window shows that the deployment has a larger one.
_LARGER_WINDOW = 1.05


class _FullestCall:
    """A summary that holds the call whose input took the largest share of its window."""

    def __init__(self) -> None:
        self.call: CallView | None = None
        self.share = 0.0
        self.tokens = 0

    def add(self, call: CallView) -> None:
        usage = call.event.usage
        window = call.terms.window
        if usage is None or not usage.input or not window or not call.event.is_single:
            return
        if usage.input / window > self.share:
            self.call = call
            self.share = usage.input / window
            self.tokens = usage.input


class FullContext:
    """Holds each agent's largest prompt against its model's window."""

    def __init__(self, settings: AlertSettings) -> None:
        self._settings = settings
        self._summaries: Summaries[_FullestCall] = Summaries()

    def check(self, agent: AgentView, now: float) -> Iterator[Alert]:
        fullest = self._summaries.of(agent.id, agent.calls, _FullestCall())
        call = fullest.call
        if call is None or fullest.share < self._settings.context:
            return
        if fullest.share > _LARGER_WINDOW and call.event.window is None:
            return
        message = (
            f"{agent.label} filled {format_percent(fullest.share)} of its context window: "
            f"{fullest.tokens:,} of {call.terms.window:,} tokens"
        )
        if cost := marked_cost(call.figures):
            message += f", at {cost} a call"
        yield Alert(kind="context", agent=agent.id, at=call.time, message=message)
