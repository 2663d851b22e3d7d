"""Puts what an agent is doing into a few words, for the NOW column and the agent's title."""

from math import inf

from treetop.api import Activity, AgentView
from treetop.reports import cells
from treetop.reports.lines import Line, width_of

_STATE_STYLES = {"running": "model", "done": "good", "silent": "warning"}
# What an agent can need from a person, with the word for it in a column that cannot widen.
_SHORT_REQUESTS = {"permission": "perm", "question": "ask"}
# "failed" and a cause of this length, such as an HTTP status, fit the narrow column.
_SHORT_CAUSE_LENGTH = 4


def doing(agent: AgentView, now: float, room: float = inf) -> Line:
    """Say what the agent is doing. A second span, if there is one, says for how long.

    Details are left out if they would take more than `room` cells.
    """
    activity = agent.activity
    if needs_person(activity):
        return _request(activity, now, room)
    if is_retrying(activity):
        return _retry(activity, now, room)
    if activity.doing == "model":
        return [("model", "model"), (_age(activity, now), "")]
    if activity.doing == "tool":
        return [(_short_tool_name(activity), "tool"), (_age(activity, now), "")]
    if activity.may_be_prompt:
        return _open_tool(activity, now, room)
    if _ended_cut_off(agent):
        return [("cut off", "critical")]
    if activity.doing == "failed":
        return _failure(activity)
    age = _age_in_minutes(activity, now) if activity.doing == "silent" else ""
    return [(activity.doing, _STATE_STYLES.get(activity.doing, "dim")), (age, "dim")]


def needs_person(activity: Activity) -> bool:
    """Whether the agent waits for a permission or an answer."""
    return activity.waiting_for in _SHORT_REQUESTS


def is_retrying(activity: Activity) -> bool:
    """Whether the agent is trying a failed call again."""
    return activity.busy and activity.failed_attempts > 0


def takes_more_words(activity: Activity) -> bool:
    """Whether the activity is unusual, and worth a wider column."""
    if activity.doing == "failed":
        (words, _), *_ = _failure(activity)
        return len(words) > len("failed ") + _SHORT_CAUSE_LENGTH
    return needs_person(activity) or is_retrying(activity) or activity.may_be_prompt


def _request(activity: Activity, now: float, room: float) -> Line:
    request = activity.waiting_for or ""
    doubt = "?" if activity.is_guess else ""
    age = (_age(activity, now), "")
    full = [(request + doubt, "accent bold"), age]
    short = [(_SHORT_REQUESTS[request] + doubt, "accent bold"), age]
    return full if width_of(full) <= room else short


def _retry(activity: Activity, now: float, room: float) -> Line:
    words = f"retry {activity.failed_attempts}"
    age = (_age(activity, now), "")
    with_cause = [(f"{words} {activity.error}", "warning"), age]
    if activity.error and width_of(with_cause) <= room:
        return with_cause
    return [(words, "warning"), age]


def _open_tool(activity: Activity, now: float, room: float) -> Line:
    """Show a tool that is either a long command or a prompt, which is no fault."""
    age = (_age_in_minutes(activity, now), "dim")
    named = [(f"{_short_tool_name(activity)} open", "tool"), age]
    return named if width_of(named) <= room else [("open", "tool"), age]


def _failure(activity: Activity) -> Line:
    if activity.error == "cancelled":
        return [("stopped", "dim")]
    if activity.error:
        return [(f"failed {activity.error}", "critical")]
    return [("failed", "critical")]


def _age(activity: Activity, now: float) -> str:
    return "" if activity.since is None else f" {cells.elapsed(now - activity.since)}"


def _age_in_minutes(activity: Activity, now: float) -> str:
    """Give the age only once it is in minutes, so that the row is not repainted every second."""
    if activity.since and now - activity.since >= cells.COUNTS_SECONDS_FOR_S:
        return _age(activity, now)
    return ""


def _short_tool_name(activity: Activity) -> str:
    """Drop the server from the name of an MCP tool, which reads `mcp__server__tool`."""
    return (activity.tool or "tool").lower().split("__")[-1]


def _ended_cut_off(agent: AgentView) -> bool:
    if agent.busy or not agent.calls:
        return False
    last_call = agent.calls[-1]
    return last_call.truncated and last_call.event.is_single
