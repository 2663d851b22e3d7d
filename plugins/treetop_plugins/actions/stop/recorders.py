"""Stops a captured or tapped agent through the recorder that sees its calls."""

from typing import Literal

from treetop.api import AgentView, Context, UserError
from treetop_plugins.capture.brake.control import (
    Order,
    Reply,
    live_folder,
    send_order,
    socket_links,
)
from treetop_plugins.capture.recording.caller import REMEMBERED_CALLS


def is_captured(agent: AgentView) -> bool:
    """Return whether a recorder has seen the agent or its descendants. It may since have ended."""
    for member in agent.walk():
        calls = [*member.calls, *(flight.call for flight in member.flights)]
        if member.event.origin == "wire" or any(call.event.origin == "wire" for call in calls):
            return True
    return False


def is_recorded(context: Context, agent: AgentView) -> bool:
    """Return whether a live recorder sees the agent's calls. Nothing is stopped."""
    return bool(_ask_recorders(context, agent, "find"))


def check_recorded(context: Context, agent: AgentView) -> None:
    """Raise UserError unless a live recorder sees the agent's calls. Nothing is stopped."""
    if not is_recorded(context, agent):
        raise _no_recorder(agent)


def cancel_calls(context: Context, agent: AgentView, *, interrupt: bool) -> int:
    """Cancel the calls in flight of an agent and its descendants, and return how many there were.

    Unless `interrupt` is set, their later calls are refused. It raises UserError if no live
    recorder sees the agent, and can wait some seconds for a frozen one.
    """
    replies = _ask_recorders(context, agent, "interrupt" if interrupt else "stop")
    if not replies:
        raise _no_recorder(agent)
    # Nested recorders cancel the same calls.
    return max(reply.cancelled_calls for reply in replies)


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


def _no_recorder(agent: AgentView) -> UserError:
    return UserError(
        f"{agent.label} cannot be stopped: the treetop that saw its calls is not running here."
    )
