"""The `failed` alert: an agent has given up on an error, was refused, or died in a turn."""

from collections.abc import Iterator

from treetop.api import AgentView, Alert
from treetop.api.analysis import describe_failure


def check_failed(agent: AgentView, now: float) -> Iterator[Alert]:
    activity = agent.activity
    if activity.died:
        # Subagents die with their session, and one alert says that.
        if agent.event.presence is not None:
            yield _death_alert(agent)
        return
    if activity.doing != "failed" or activity.error == "cancelled" or _is_told_elsewhere(agent):
        return
    what_happened, advice = describe_failure(activity.error, activity.failed_attempts)
    yield Alert(
        kind="failed",
        agent=agent.id,
        cause=str(activity.since),
        at=activity.since,
        message=f"{agent.label} {what_happened}. {advice}",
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
