"""Describes an agent as a session: what it waits for, where it works, and its process."""

from treetop.api import Activity, AgentView, printable
from treetop.reports import context_cells
from treetop.reports.agent_facts import fact
from treetop.reports.doing import is_detached, is_held_up
from treetop.reports.lines import Line

_GUESSED_PROMPT = "only a guess: nothing states it, so the tool may be running"
_GUESSED_SUBAGENT = "its session asks for something, probably for this subagent"


def session_lines(agent: AgentView) -> list[Line]:
    """Return a line for each fact that is known. They hold the tool's command, for the screen."""
    place = agent.workplace
    parts_by_heading = {
        "tool": _tool(agent),
        "prompt": _guess(agent.activity),
        "project": _project(agent),
        "folder": [[(printable(place.cwd), "")]] if place.cwd else [],
        "process": _process(agent),
        "context": context_cells.in_words(agent.context),
    }
    return [fact(heading, parts) for heading, parts in parts_by_heading.items() if parts]


def id_line(agent: AgentView, root: AgentView) -> Line:
    """Give the agent's id, and that of its session if it is a subagent."""
    ids = [[(printable(agent.id), "")]]
    if root.id != agent.id:
        ids.append([("in session ", "dim"), (printable(root.id), "")])
    return fact("id", ids)


def _guess(activity: Activity) -> list[Line]:
    if activity.needs_user and activity.is_guess:
        return [[(_GUESSED_PROMPT, "")]]
    return [[(_GUESSED_SUBAGENT, "")]] if is_held_up(activity) else []


def _tool(agent: AgentView) -> list[Line]:
    activity = agent.activity
    if not activity.summary:
        return []
    name = printable(activity.tool or "tool")
    return [[(name, "tool"), (": ", "dim"), (printable(activity.summary), "")]]


def _project(agent: AgentView) -> list[Line]:
    place = agent.workplace
    parts = []
    if place.project:
        parts.append([(printable(place.project), "")])
    if place.branch:
        parts.append([("branch ", "dim"), (printable(place.branch), "")])
    return parts


def _process(agent: AgentView) -> list[Line]:
    if agent.event.presence is None and agent.alive is None:
        return []
    pid = [] if agent.pid is None else [("pid ", "dim"), (str(agent.pid), "")]
    return [pid, _liveness(agent)]


def _liveness(agent: AgentView) -> Line:
    if is_detached(agent):
        return [("detached", "think"), (": its terminal has gone", "dim")]
    if agent.alive is None:
        return [("not known to be alive or dead", "dim")]
    if agent.alive:
        return [("alive", "good")]
    return [("died in a turn", "critical")] if agent.activity.died else [("ended", "dim")]
