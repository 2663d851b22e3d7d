"""The `stalled` alert: an agent that should be working has gone silent."""

from collections.abc import Iterator

from treetop.api import AgentView, Alert, format_seconds


def check_stalled(agent: AgentView, now: float) -> Iterator[Alert]:
    activity = agent.activity
    if activity.doing != "silent":
        return
    # A parent that waits for a silent child is not at fault.
    if any(child.activity.doing == "silent" for child in agent.children):
        return
    silence = format_seconds(now - (activity.since or now))
    yield Alert(
        kind="stalled",
        agent=agent.id,
        cause=str(activity.since),
        at=activity.since,
        basis="estimated",
        message=f"{agent.label} has been silent{_place(agent)} for over {silence}; "
        "it may be stuck, or killed",
    )


def _place(agent: AgentView) -> str:
    if agent.activity.tool:
        return f" in {agent.activity.tool}"
    if any(call.event.in_flight for call in reversed(agent.calls)):
        return " in a model call"
    return ""
