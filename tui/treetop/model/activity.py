"""What an agent is doing now, as far as its events tell."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from treetop.api import Activity, Agent, AgentView, CallView, InFlightCall, Tool
from treetop.model.terms import Speeds

# A projection this far past the cap is no longer believed.
_WELL_PAST_CAP = 1.5
# However fast the model, queues and retries take this long.
_LEAST_STALL_S = 60.0


class Judgement(NamedTuple):
    activity: Activity
    flights: tuple[InFlightCall, ...] = ()
    expires_at: float = inf
    """When the agent falls silent, if nothing more is heard."""


def believed(at: float | None, heard_at: float, now: float) -> float:
    """A time in the future would look busy for ever, so the time that it was written stands in for it."""
    return at if at and at <= max(heard_at, now) else heard_at


def flights(
    calls: Sequence[CallView], heard_at: float, now: float, speeds: Speeds, stall_s: float
) -> list[InFlightCall]:
    """The calls in flight, oldest first. The wire sees the same calls as a log does, and better."""
    flying = [call for call in calls if call.event.origin == "wire"] or calls
    found = []
    for call in sorted(flying, key=lambda call: call.event.started or 0):
        speed, cap, patience_s = speeds.of(call.terms.model), call.terms.cap, stall_s
        if speed and cap:
            # One fast call must not make a stall of every call at the usual pace.
            slowest = min(speed, speeds.published(call.terms.model) or speed)
            patience_s = max(
                _LEAST_STALL_S, (_WELL_PAST_CAP * cap.tokens - (call.output or 0)) / slowest
            )
        found.append(InFlightCall(call, speed, believed(call.time, heard_at, now) + patience_s))
    return found


def judge(
    agent: Agent,
    flying: Sequence[InFlightCall],
    open_tool: Tool | None,
    children: Sequence[AgentView],
    *,
    last_call_started: float,
    last_active: float,
    now: float,
    stall_s: float,
) -> Judgement:
    """`last_active` covers the subtree: a parent is not silent while a child is heard from."""
    # A state holds until a later call shows that the agent went back to work.
    state = agent.state if agent.at is None or agent.at >= last_call_started else None
    if state in ("done", "failed"):
        return Judgement(Activity(state, agent.at))
    if live := tuple(flight for flight in flying if flight.stalls_at > now):
        return Judgement(
            Activity("model", live[0].call.event.started), live, min(f.stalls_at for f in live)
        )
    if flying and (flying[-1].call.event.started or 0) >= last_call_started:
        return Judgement(Activity("silent", flying[-1].call.time))
    children_busy = any(child.busy for child in children)
    if children_busy and (open_tool is None or open_tool.waits or _spawned(children, open_tool)):
        return Judgement(Activity("waiting", open_tool.started if open_tool else agent.at))
    if (
        agent.state is None
        and not last_call_started
        and {child.activity.doing for child in children} == {"done"}
    ):
        return Judgement(Activity("done", last_active))  # a row that only groups others
    if state == "waiting" or (open_tool is None and agent.state != "running"):
        return Judgement(Activity("idle", agent.at if state else last_active))
    if open_tool is not None and open_tool.waits:
        abandoned = any(child.activity.doing == "silent" for child in children)
        return Judgement(
            Activity("silent", last_active) if abandoned else Activity("waiting", open_tool.started)
        )
    if last_active + stall_s <= now:
        return Judgement(Activity("silent", last_active, open_tool.name if open_tool else None))
    activity = (
        Activity("tool", open_tool.started, open_tool.name)
        if open_tool
        else Activity("running", last_active)
    )
    return Judgement(activity, expires_at=last_active + stall_s)


def _spawned(children: Sequence[AgentView], tool: Tool) -> bool:
    return any(child.busy and child.started >= (tool.started or inf) for child in children)
