"""Puts what an agent is doing into a few words, for the NOW column and the agent's title."""

from math import inf

from treetop.api import Activity, AgentView, printable
from treetop.reports import cells
from treetop.reports.lines import Line, crop, fit, width_of

_STATE_STYLES = {"running": "model", "done": "good", "silent": "warning"}
# What an agent can need from a person, with the word for it in a column that cannot widen.
_SHORT_REQUESTS = {"permission": "perm", "question": "ask"}
# "failed" and a cause of this length, such as an HTTP status, fit the narrow column.
_SHORT_CAUSE_LENGTH = 4
# A command that is cut to fewer cells than this says nothing.
_MIN_SUMMARY_WIDTH = 7
# A wait that began just before midnight is better told by its age than by its date.
_AGE_OUTRANKS_DATE_FOR_S = 3600


def doing(agent: AgentView, now: float, room: float = inf) -> Line:
    """Say what the agent is doing, and for how long.

    Details are left out if they would take more than `room` cells.
    """
    words, when = doing_and_when(agent, now, room)
    return words + when


def doing_and_when(
    agent: AgentView, now: float, room: float = inf, *, with_summary: bool = False
) -> tuple[Line, Line]:
    """Return the words for what the agent is doing, and its age or date, to fit `room` together.

    `with_summary` adds the command or file of its tool, as far as there is room for it.
    """
    when = _when(agent, now)
    wordings = _wordings(agent)
    if is_detached(agent):
        wordings.insert(0, [("detached ", "think"), *wordings[0]])
    room -= width_of(when)
    for words in wordings:
        if width_of(words) <= room:
            summary = _summary(agent, room - width_of(words)) if with_summary else []
            return words + summary, when
    if agent.busy or agent.activity.needs_user:
        return wordings[-1], when
    return wordings[-1], []


def is_retrying(activity: Activity) -> bool:
    """Whether the agent is trying a failed call again."""
    return activity.busy and activity.failed_attempts > 0


def is_held_up(activity: Activity) -> bool:
    """Whether this is probably the subagent whose tool its session asks the user about."""
    return activity.doing == "waiting" and activity.is_guess and activity.tool is not None


def is_detached(agent: AgentView) -> bool:
    """Whether the session lives on although its terminal has gone."""
    presence = agent.event.presence
    return presence is not None and presence.detached and agent.alive is not False


def is_users_turn(agent: AgentView) -> bool:
    """Whether the agent is a session that waits for its next prompt. A subagent gets none."""
    return agent.parent is None and agent.activity.waiting_for == "prompt"


def takes_more_words(agent: AgentView) -> bool:
    """Whether the agent's activity is unusual, and worth a wider column."""
    activity = agent.activity
    if activity.doing == "failed":
        return width_of(_failure(activity)[0]) > len("failed ") + _SHORT_CAUSE_LENGTH
    if activity.needs_user or activity.may_be_prompt:
        return True
    return is_retrying(activity) or is_detached(agent)


def _wordings(agent: AgentView) -> list[Line]:
    """Return the ways to say what the agent is doing, the fullest first."""
    activity = agent.activity
    if activity.needs_user:
        return _request(activity)
    if is_retrying(activity):
        return _retry(activity)
    if activity.doing == "model":
        return [[("model", "model")]]
    if activity.doing == "tool" or is_held_up(activity):
        return [[(_short_tool_name(activity), "tool")]]
    if activity.may_be_prompt and agent.event.logs_late and not activity.tool:
        return [[("no news", "dim")]]
    if activity.may_be_prompt:
        # It is either a long command or a prompt, which is no fault.
        return [[(f"{_short_tool_name(activity)} open", "tool")], [("open", "tool")]]
    return _outside_calls_and_tools(agent)


def _outside_calls_and_tools(agent: AgentView) -> list[Line]:
    activity = agent.activity
    if _ended_cut_off(agent) and not activity.died:
        return [[("cut off", "critical")]]
    if activity.doing == "failed":
        return _failure(activity)
    if activity.doing == "waiting" and agent.needing_user:
        return [[("a subagent asks", "warning")], [("waiting", "dim")]]
    if _is_new_session(agent):
        return [[("no prompt yet", "dim")], [("new", "dim")]]
    if is_users_turn(agent):
        return [[("your turn", "good")]]
    return [[(activity.doing, _STATE_STYLES.get(activity.doing, "dim"))]]


def _request(activity: Activity) -> list[Line]:
    request = activity.waiting_for or ""
    doubt = "?" if activity.is_guess else ""
    return [[(word + doubt, cells.NEEDS_YOU_STYLE)] for word in (request, _SHORT_REQUESTS[request])]


def _retry(activity: Activity) -> list[Line]:
    words = f"retry {activity.failed_attempts}"
    if activity.error:
        return [[(f"{words} {activity.error}", "warning")], [(words, "warning")]]
    return [[(words, "warning")]]


def _failure(activity: Activity) -> list[Line]:
    if activity.died and activity.tool:
        return [[(f"died in {_short_tool_name(activity)}", "critical")], [("died", "critical")]]
    if activity.died:
        return [[("died", "critical")]]
    if activity.error == "cancelled":
        return [[("stopped", "dim")]]
    if activity.error:
        return [[(f"failed {activity.error}", "critical")]]
    return [[("failed", "critical")]]


def _summary(agent: AgentView, room: float) -> Line:
    """Give the tool's command or file, to follow the words for the activity."""
    activity = agent.activity
    if not activity.summary or activity.died or is_retrying(activity):
        return []
    # The question mark of a guess takes the place of the colon.
    separator = " " if activity.needs_user and activity.is_guess else ": "
    text = _shortened(printable(activity.summary), agent.workplace.cwd, room - len(separator))
    return [(separator, "dim"), *text] if text else []


def _shortened(summary: str, cwd: str | None, room: float) -> Line:
    """Fit a summary into some cells. A command keeps its start, and a path its end."""
    is_path = "/" in summary and " " not in summary
    if is_path and cwd:
        summary = summary.removeprefix(f"{cwd}/")
    line = [(summary, "")]
    width = width_of(line)
    if width <= room:
        return line
    if room < _MIN_SUMMARY_WIDTH:
        return []
    if is_path:
        return [("…", ""), *crop(line, width - int(room) + 1, width)]
    return fit(line, int(room))


def _when(agent: AgentView, now: float) -> Line:
    """Give the age of the activity, or the date of a session that rests since an earlier day."""
    activity = agent.activity
    date = _date(agent, now)
    if activity.since is None:
        return date
    age_s = now - activity.since
    if not _shows_age(agent, age_s) or (date and age_s >= _AGE_OUTRANKS_DATE_FOR_S):
        return date
    style = "" if activity.busy or activity.needs_user else "dim"
    return [(f" {cells.elapsed(age_s)}", style)]


def _date(agent: AgentView, now: float) -> Line:
    if agent.parent is not None or agent.busy:
        return []
    date = cells.earlier_date(max(agent.last_active, agent.activity.since or 0), now)
    return [(f" {date}", "dim")] if date else []


def _shows_age(agent: AgentView, age_s: float) -> bool:
    activity = agent.activity
    if activity.doing == "silent":
        # Seconds would have the row repainted every second.
        return age_s >= cells.COUNTS_SECONDS_FOR_S
    if activity.doing in ("model", "tool") or is_retrying(activity) or is_held_up(activity):
        return True
    return activity.needs_user or activity.died or is_users_turn(agent)


def _short_tool_name(activity: Activity) -> str:
    """Drop the server from the name of an MCP tool, which reads `mcp__server__tool`."""
    return (activity.tool or "tool").lower().split("__")[-1]


def _is_new_session(agent: AgentView) -> bool:
    has_worked = agent.calls or agent.tools or agent.children
    return bool(agent.alive) and agent.activity.doing == "idle" and not has_worked


def _ended_cut_off(agent: AgentView) -> bool:
    if agent.busy or not agent.calls:
        return False
    last_call = agent.calls[-1]
    return last_call.truncated and last_call.event.is_single
