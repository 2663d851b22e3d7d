"""The `truncated` and `lost_response` alerts: a response that never reached its end."""

from collections.abc import Iterator

from treetop.api import AgentView, Alert, CallView, format_percent, format_seconds
from treetop_plugins.alerts.phrases import marked_cost
from treetop_plugins.alerts.summaries import Matches, Summaries

# No model writes as much as its cap in less time than this.
_LEAST_TIME_TO_CAP_S = 30.0


class TruncatedResponses:
    """Finds the responses that were cut off at their cap."""

    def __init__(self) -> None:
        self._summaries: Summaries[Matches[CallView]] = Summaries()

    def check(self, agent: AgentView, now: float) -> Iterator[Alert]:
        if not agent.own.truncated:
            return
        matches = self._summaries.of(agent.id, agent.calls, Matches(lambda call: call.truncated))
        for call in matches.items:
            is_logged = call.event.stop == "length"
            verb = "was" if is_logged else "looks"
            yield Alert(
                kind="truncated",
                agent=agent.id,
                cause=call.event.id,
                at=call.time,
                severity="critical",
                basis="reported" if is_logged else "estimated",
                message=f"{agent.label} {verb} cut off at {_size_and_cost(call)}. "
                "Check that its work is complete.",
            )


def _size_and_cost(call: CallView) -> str:
    if not call.output:
        return "its cap"
    figures = call.figures
    text = f"{figures.mark('output')}{call.output:,} tokens"
    if figures.reasoning:
        text += f", {format_percent(figures.reasoning / call.output)} of them reasoning"
    if cost := marked_cost(figures):
        text += f"; that call cost {cost}"
    return text


class LostResponses:
    """Finds the responses that a log only hints at."""

    def __init__(self) -> None:
        self._summaries: Summaries[Matches[CallView]] = Summaries()

    def check(self, agent: AgentView, now: float) -> Iterator[Alert]:
        # A lost response makes every figure a lower bound, so most agents need no search.
        if "input" not in agent.own.incomplete:
            return
        for call in self._summaries.of(agent.id, agent.calls, Matches(_is_lost)).items:
            yield Alert(
                kind="lost_response",
                agent=agent.id,
                cause=call.event.id,
                at=call.time,
                basis="estimated",
                severity="warning" if _may_have_hit_cap(call) else "info",
                message=f"{agent.label} {_loss_text(call)}",
            )


def _is_lost(call: CallView) -> bool:
    return call.event.stop == "lost"


def _may_have_hit_cap(call: CallView) -> bool:
    return call.latency_s is not None and call.latency_s >= _LEAST_TIME_TO_CAP_S


def _loss_text(call: CallView) -> str:
    text = "seems to have lost a response"
    if call.latency_s:
        text += f" after {format_seconds(call.latency_s)}"
    if _may_have_hit_cap(call):
        return f"{text}, perhaps at its cap. Its tokens are in no log. Try a lower thinking level."
    return f"{text}, and asked again. Its tokens are in no log, so the totals are too low."
