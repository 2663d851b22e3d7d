"""The `near_cap` alert: one response has used most of its output cap, or is about to."""

from collections.abc import Iterator

from treetop.api import (
    AgentView,
    Alert,
    AlertSettings,
    CallView,
    Cap,
    InFlightCall,
    Progress,
    Severity,
    format_percent,
    format_seconds,
    format_tokens,
)
from treetop_plugins.alerts.summaries import Matches, Summaries

# A whole response this far past its request's limit was not held to it. At xAI, for example,
# reasoning does not count against the limit.
_NOT_HELD_TO_LIMIT = 1.05


class FinishedNearCap:
    """Finds the finished responses that came close to their cap without being cut off."""

    def __init__(self, settings: AlertSettings) -> None:
        self._settings = settings
        self._summaries: Summaries[Matches[CallView]] = Summaries()

    def check(self, agent: AgentView, now: float) -> Iterator[Alert]:
        if (agent.own.peak_share or 0) < self._settings.near_cap:
            return
        matches = self._summaries.of(agent.id, agent.calls, Matches(self._came_close))
        for call in matches.items:
            yield self._alert(agent, call)

    def _came_close(self, call: CallView) -> bool:
        share = call.cap_share
        if share is None or share < self._settings.near_cap:
            return False
        if call.event.in_flight or call.truncated:
            return False
        requested = call.event.cap
        passed_request = requested is not None and (call.output or 0) >= requested
        return not (passed_request and share >= _NOT_HELD_TO_LIMIT)

    def _alert(self, agent: AgentView, call: CallView) -> Alert:
        assert call.terms.cap is not None
        share = call.cap_share or 0
        mark = call.figures.mark("output")
        return Alert(
            kind="near_cap",
            agent=agent.id,
            cause=call.event.id,
            at=call.time,
            severity=_severity(share, self._settings),
            basis="estimated" if mark == "~" else "reported",
            message=f"{agent.label} used {format_percent(share)} of its cap in one response: "
            f"{mark}{call.output:,} of {_cap_text(call.terms.cap)}. A longer one would be cut "
            "off, so ask for less at a time.",
        )


class InFlightNearCap:
    """Finds the responses in flight whose counted or projected output is close to the cap."""

    def __init__(self, settings: AlertSettings) -> None:
        self._settings = settings

    def check(self, agent: AgentView, now: float) -> Iterator[Alert]:
        for flight in agent.flights:
            cap = flight.call.terms.cap
            if cap is None:
                continue
            progress = self._progress_if_near(flight, cap, now)
            if progress is None:
                continue
            yield Alert(
                kind="near_cap",
                agent=agent.id,
                cause=flight.call.event.id,
                severity=_severity(progress.tokens / cap.tokens, self._settings),
                basis=progress.basis,
                message=f"{agent.label} {_progress_text(flight, progress, cap)}. "
                "Stop it if that is more than you expect.",
            )

    def _progress_if_near(self, flight: InFlightCall, cap: Cap, now: float) -> Progress | None:
        threshold = self._settings.near_cap * cap.tokens
        progress = flight.progress(now)
        if progress is None or progress.tokens < threshold:
            return None
        if (flight.call.output or 0) >= threshold:
            # What was counted is enough for the alert, and is surer than a projection on top of it.
            return flight.progress(flight.call.event.at or now) or progress
        return progress


def _severity(share: float, settings: AlertSettings) -> Severity:
    return "critical" if share >= settings.near_cap_critical else "warning"


def _progress_text(flight: InFlightCall, progress: Progress, cap: Cap) -> str:
    tokens_left = cap.tokens - progress.tokens
    is_projected = progress.basis == "projected"
    if progress.basis == "reported":
        amount = f"{progress.tokens:,.0f}"
    else:
        amount = f"~{format_tokens(progress.tokens)}"
    if tokens_left <= 0 and is_projected:
        return f"may be at its cap of {_cap_text(cap)}"
    if tokens_left <= 0:
        return f"is at its cap: {amount} of {_cap_text(cap)}"
    verb = "may be" if is_projected else "is"
    text = f"{verb} near its cap: {amount} of {_cap_text(cap)}"
    if flight.tokens_per_s:
        text += f", about {_rough_seconds(tokens_left / flight.tokens_per_s)} left"
    return text


def _rough_seconds(seconds: float) -> str:
    if seconds < 59.5:
        return f"{max(1, seconds):.0f}s"
    return format_seconds(seconds)


def _cap_text(cap: Cap) -> str:
    if cap.source == "assumed":
        return f"{cap.tokens:,} (assumed)"
    return f"{cap.tokens:,}"
