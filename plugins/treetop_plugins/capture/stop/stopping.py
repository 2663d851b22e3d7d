"""Finds an agent by what the user calls it, and stops it through the recorder that sees it."""

from typing import Literal

from treetop.api import AgentView, Context, UserError, View, printable
from treetop_plugins.capture.brake.control import (
    Order,
    Reply,
    live_folder,
    send_order,
    socket_links,
)
from treetop_plugins.capture.recording.callers import REMEMBERED_CALLS

_MAX_LISTED = 10


def find_agent(context: Context, view: View, name: str) -> AgentView:
    """Return the agent with this id or label. Raises UserError if there is none, or several.

    Each earlier run of a program has left agents with the same names, so those that can still
    work come first.
    """
    named = [agent for agent in view.walk() if name in (agent.id, agent.event.id, agent.label)]
    if not named:
        raise UserError(
            f"no agent has the id or label {printable(name)}, so nothing was stopped. "
            "`treetop snapshot --json` lists them."
        )
    candidates = [agent for agent in named if _can_still_work(context, agent)] or named[-1:]
    if len(candidates) > 1:
        raise UserError(
            f"{len(candidates)} agents are called {printable(name)}, so nothing was stopped. "
            f"Give one of their full ids: {_full_ids(candidates)}"
        )
    return candidates[0]


def check_stoppable(context: Context, agent: AgentView) -> None:
    """Raise UserError unless a live recorder sees the agent's calls. Nothing is stopped."""
    if not _is_recorded(context, agent):
        raise UserError(_why_not_stoppable(agent))


def stop_agent(context: Context, agent: AgentView, *, interrupt: bool = False) -> int:
    """Cancel the calls in flight of an agent and its descendants, and return how many there were.

    Unless `interrupt` is set, their later calls are refused. It asks nobody first. It raises
    UserError if no live recorder sees the agent, and can wait some seconds for a frozen one.
    """
    replies = _ask_recorders(context, agent, "interrupt" if interrupt else "stop")
    if not replies:
        raise UserError(_why_not_stoppable(agent))
    # Nested recorders cancel the same calls.
    return max(reply.cancelled_calls for reply in replies)


def _can_still_work(context: Context, agent: AgentView) -> bool:
    if agent.event.origin != "wire" and agent.state not in ("done", "failed"):
        return True
    return _is_recorded(context, agent)


def _is_recorded(context: Context, agent: AgentView) -> bool:
    return bool(_ask_recorders(context, agent, "find"))


def _ask_recorders(
    context: Context, agent: AgentView, action: Literal["find", "interrupt", "stop"]
) -> list[Reply]:
    """Give an order to every live recorder, and return the replies of those that know the agent."""
    agent_ids = frozenset(member.event.id for member in agent.walk())
    order = Order(action, agent_ids, _latest_call_ids(agent))
    replies = []
    failure = None
    for link in socket_links(live_folder(context)):
        try:
            reply = send_order(link, order)
        except OSError as error:
            failure = error
            continue
        if reply is not None and reply.is_known:
            replies.append(reply)
    if failure is not None and not replies:
        raise UserError(
            f"a running `treetop capture`, `run` or `tap` does not answer ({failure}). "
            "It may be suspended."
        )
    return replies


def _latest_call_ids(agent: AgentView) -> frozenset[str]:
    ids: set[str] = set()
    for member in agent.walk():
        in_flight = [flight.call for flight in member.flights]
        for call in [*member.calls[-REMEMBERED_CALLS:], *in_flight]:
            ids.add(call.event.id)
            ids.update(call.event.aliases or ())
    return frozenset(ids)


def _why_not_stoppable(agent: AgentView) -> str:
    label = printable(agent.label)
    calls = [call for member in agent.walk() for call in member.calls]
    if agent.event.origin == "wire" or any(call.event.origin == "wire" for call in calls):
        return f"{label} cannot be stopped: the treetop that saw its calls is not running here."
    return (
        f"{label} is known only from logs, so it cannot be stopped this way. "
        "Only an agent whose calls `treetop capture`, `run` or `tap` sees can be."
    )


def _full_ids(agents: list[AgentView]) -> str:
    text = ", ".join(printable(agent.event.id) for agent in agents[:_MAX_LISTED])
    return f"{text}, …" if len(agents) > _MAX_LISTED else text
