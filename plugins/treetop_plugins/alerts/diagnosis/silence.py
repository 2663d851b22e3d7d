"""Alerts about an agent that is not getting on: `stalled`, `open_tool` and `needs_you`.

Which of them holds depends on whether the log shows that the agent waits for a person.
"""

from collections.abc import Iterator

from treetop.api import AgentView, Alert
from treetop_plugins.alerts.phrases import clock_time


def check_stalled(agent: AgentView, now: float) -> Iterator[Alert]:
    """The agent should be working, and no person can be the reason that it is not."""
    activity = agent.activity
    if not _is_silent_itself(agent) or activity.may_be_prompt:
        return
    advice = "It may be stuck or killed, so check that it still runs."
    if agent.alive:
        advice = "Its process still runs, so it may be stuck."
    yield Alert(
        kind="stalled",
        agent=agent.id,
        cause=str(activity.since),
        at=activity.since,
        basis="estimated",
        message=f"{agent.label} has been silent{_place(agent)} since "
        f"{clock_time(activity.since)}. {advice}",
    )


def check_open_tool(agent: AgentView, now: float) -> Iterator[Alert]:
    """A tool is or may be open for long, and the log cannot tell a command from a prompt."""
    activity = agent.activity
    if not _is_silent_itself(agent) or not activity.may_be_prompt:
        return
    yield Alert(
        kind="open_tool",
        agent=agent.id,
        cause=str(activity.since),
        at=activity.since,
        severity="info",
        basis="estimated",
        message=_open_tool_message(agent),
    )


def _open_tool_message(agent: AgentView) -> str:
    activity = agent.activity
    since = clock_time(activity.since)
    if agent.event.logs_late and not activity.tool:
        return (
            f"{agent.label} has logged nothing since {since}. That is a slow model, a long "
            "command, a permission prompt, or a stop that it did not log; its terminal shows which."
        )
    return (
        f"{agent.label} has had {activity.tool or 'a tool'} open since {since}. "
        "That is a long command or a permission prompt; its terminal shows which."
    )


def check_needs_you(agent: AgentView, now: float) -> Iterator[Alert]:
    """The agent waits for a permission, or for the answer to a question."""
    activity = agent.activity
    if activity.waiting_for == "question":
        wanted = "your answer to a question"
    elif activity.waiting_for == "permission":
        wanted = f"your permission for {activity.tool}" if activity.tool else "your permission"
    else:
        return
    verb = "seems to wait" if activity.is_guess else "waits"
    yield Alert(
        kind="needs_you",
        agent=agent.id,
        cause=str(activity.since),
        at=activity.since,
        severity="info",
        basis="estimated" if activity.is_guess else "reported",
        message=f"{agent.label} {verb} for {wanted}{_likely_subagent(agent)}.",
        detail=activity.summary,
    )


def _likely_subagent(agent: AgentView) -> str:
    """Name the subagent that the session asks for, if only one looks held up."""
    if agent.activity.tool:
        return ""
    held_up = [each for each in agent.walk() if each.state == "waiting" and each.activity.tool]
    if len(held_up) != 1:
        return ""
    return f", probably for {held_up[0].activity.tool} in {held_up[0].label}"


def _is_silent_itself(agent: AgentView) -> bool:
    """A parent that waits for a silent child is not at fault."""
    if agent.activity.doing != "silent":
        return False
    return not any(child.activity.doing == "silent" for child in agent.children)


def _place(agent: AgentView) -> str:
    if agent.activity.tool:
        return f" in {agent.activity.tool}"
    if agent.calls and agent.calls[-1].event.in_flight:
        return " in a model call"
    return ""
