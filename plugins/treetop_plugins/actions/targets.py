"""Finds the agent that the user means, and the session that it belongs to."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from treetop.api import AgentView, Context, Presence, UserError, View

_MAX_LISTED = 10
_SHORTEST_PREFIX = 4
# A viewer puts one such prefix before each id that a host sends, to keep the hosts apart.
_HOST_SCOPE = re.compile(r"^[0-9a-f]{12}::")


@dataclass(frozen=True)
class Target:
    """An agent to act on.

    Attributes:
        agent: The agent that the user chose.
        session: The nearest agent at or above it that a probe knows of, or else its root.
    """

    agent: AgentView
    session: AgentView

    @property
    def is_subagent(self) -> bool:
        return self.agent is not self.session

    @property
    def presence(self) -> Presence:
        return self.session.event.presence or Presence()

    @property
    def id_on_host(self) -> str:
        """The agent's full id as the treetop on its host knows it."""
        return _HOST_SCOPE.sub("", self.agent.event.id)


def target_in(view: View, agent: AgentView) -> Target:
    """Return what a view knows of an agent. Raise UserError if the agent is not in it."""
    agents = {each.id: each for each in view.walk()}
    found = next((each for each in agents.values() if each.event.id == agent.event.id), None)
    if found is None:
        raise UserError(f"{agent.label} is gone.")
    session = found
    while session.event.presence is None and session.parent is not None:
        session = agents[session.parent]
    return Target(found, session)


def view_on_screen(context: Context) -> View:
    """Return the screen's latest view. Raise UserError if its agents are not real ones."""
    view = context.live_view()
    if view is None:
        raise UserError("A replay or a demo has no real agents to act on.")
    return view


def find_target(view: View, name: str, is_live: Callable[[AgentView], bool]) -> Target:
    """Return the agent that goes by this name. Raise UserError if there is none, or several.

    Each earlier run of a program has left agents with the same names, so those that pass
    `is_live` come first.
    """
    named = [agent for agent in view.walk() if name in (agent.id, agent.event.id, agent.label)]
    if not named:
        named = [agent for agent in view.walk() if _is_session_called(agent, name)]
    if not named:
        raise UserError(_not_found(view, name))
    candidates = [agent for agent in named if is_live(agent)] or named[-1:]
    if len(candidates) > 1:
        raise UserError(
            f"{len(candidates)} agents are called {name}, so nothing was done. "
            f"Give one of their full ids: {_full_ids(candidates)}"
        )
    return target_in(view, candidates[0])


def why_no_process(target: Target) -> str | None:
    """Return why a session has no process to act on, or None if a probe has named one."""
    label = target.session.label
    presence = target.presence
    if presence.alive is False:
        return f"{label} has already ended."
    if presence.detached:
        return _why_detached(target.session)
    if presence.pid is not None:
        return None
    if presence.alive:
        return f"treetop cannot tell for certain which process is that of {label}."
    if target.session.host is not None:
        return (
            f"{target.session.host} has named no process for {label}. "
            "If it runs treetop 0.1.0, upgrade it there."
        )
    return f"{label} is known only from logs, and no process on this machine is tied to it."


def resume_command(session: AgentView) -> str:
    """Return the shell command that opens a Codex session in a new terminal."""
    # The id has a prefix if another log has taken the bare one.
    thread_id = session.id.rpartition(":")[2]
    return shlex.join(["codex", "resume", thread_id])


def _why_detached(session: AgentView) -> str:
    reason = (
        f"{session.label} is detached: its terminal has gone, and its turn goes on in a process "
        "that other sessions share."
    )
    if session.provider != "codex":
        return reason
    return f"{reason} To stop the turn, run `{resume_command(session)}` and press Esc."


def _is_session_called(agent: AgentView, name: str) -> bool:
    """Only a session has short names, so that `worker-1` can never stand for `worker-10`."""
    if agent.event.presence is None:
        return False
    if len(name) >= _SHORTEST_PREFIX and agent.id.startswith(name):
        return True
    titles = (agent.label, agent.label.removeprefix(f"{agent.workplace.project}: "))
    return name.casefold() in (title.casefold() for title in titles)


def _not_found(view: View, name: str) -> str:
    message = f"no agent has the id or label {name}, and no open session goes by it."
    if view.problems:
        return f"{message} There was a problem in reading: {view.problems[0]}"
    return f"{message} `treetop snapshot --json` lists them."


def _full_ids(agents: Sequence[AgentView]) -> str:
    text = ", ".join(agent.event.id for agent in agents[:_MAX_LISTED])
    return f"{text}, …" if len(agents) > _MAX_LISTED else text
