"""The `failed` alert: an agent has given up on an error, was refused, or died in a turn."""

import re
from collections.abc import Iterator

from treetop.api import AgentView, Alert

# Each row has a pattern for an error's status or type, what it means, and what to do about it.
_EXPLANATIONS = (
    (
        r"^429|rate.?limit|usage.?limit|quota|exhausted",
        "a rate limit",
        "Wait, or run fewer agents.",
    ),
    (r"^40[13]|auth|permission", "a refused login or key", "Check its credentials."),
    (r"^402|billing|credit|budget", "a spending limit", "Check its account or budget."),
    (r"^404|not.?found", "an unknown model or address", "Check its model and base URL."),
    (r"^413|context|too.?long", "a prompt that is too long", "Compact it, or start afresh."),
    (r"^5\d\d|overload|server|unavailable", "a fault at the vendor", "Try again later."),
    (r"connect|network|timeout", "a lost connection", "Check the network, and try again."),
    (r"refus|filter|safety|block|prohibited|recitation|policy", "a refusal", "Reword its task."),
)


def check_failed(agent: AgentView, now: float) -> Iterator[Alert]:
    activity = agent.activity
    if activity.died:
        # Subagents die with their session, and one alert says that.
        if agent.event.presence is not None:
            yield _death_alert(agent)
        return
    if activity.doing != "failed" or activity.error == "cancelled" or _is_told_elsewhere(agent):
        return
    yield Alert(
        kind="failed",
        agent=agent.id,
        cause=str(activity.since),
        at=activity.since,
        message=f"{agent.label} {_what_happened(activity.error, activity.failed_attempts)}",
    )


def _death_alert(agent: AgentView) -> Alert:
    activity = agent.activity
    place = activity.tool or "the middle of a turn"
    return Alert(
        kind="failed",
        agent=agent.id,
        cause="died",
        at=activity.since,
        message=f"{agent.label} died in {place}: its process has gone. Resume the session to go "
        "on, and look for any command that it left running.",
        detail=activity.summary,
    )


def _is_told_elsewhere(agent: AgentView) -> bool:
    """Say whether another alert already names the cause of the failure."""
    if agent.calls and agent.calls[-1].truncated:
        return True
    # A parent with no error of its own has failed because a child did.
    return agent.activity.error is None and any(map(_has_failed_by_itself, agent.children))


def _has_failed_by_itself(agent: AgentView) -> bool:
    return agent.activity.doing == "failed" and agent.activity.error != "cancelled"


def _what_happened(error: str | None, attempts: int) -> str:
    text = f"failed after {attempts} attempts" if attempts > 1 else "failed"
    if error is None:
        return f"{text}, and its log does not say why. Look at its output."
    for pattern, meaning, advice in _EXPLANATIONS:
        if re.search(pattern, error, re.IGNORECASE):
            return f"{text} on {meaning} ({error}). {advice}"
    return f"{text} ({error}). Look at its output."
