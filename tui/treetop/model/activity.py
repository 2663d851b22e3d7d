"""What an agent is doing now, as far as its events tell."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from msgspec import Struct

from treetop.api import Activity, Agent, CallView, InFlightCall, State, Tool
from treetop.model.siblings import ChildSummary
from treetop.model.speeds import Speeds

# A projection this far past the cap is not believed.
_WELL_PAST_CAP = 1.5
# However fast the model, queues and retries take this long.
_LEAST_STALL_S = 60.0


class AgentFacts(Struct, frozen=True, kw_only=True, gc=False):
    """Everything that an agent's activity is worked out from."""

    agent: Agent
    flights: Sequence[InFlightCall]
    """Oldest first."""
    open_tool: Tool | None
    children: ChildSummary
    last_call_started: float
    last_active: float
    """It covers the subtree: a parent is not silent while a child is heard from."""

    @property
    def state(self) -> State | None:
        """The logged state, unless a later call shows that the agent went back to work."""
        if self.agent.at is not None and self.agent.at < self.last_call_started:
            return None
        return self.agent.state


class ActivityResult(NamedTuple):
    """What an agent is doing, and until when that holds."""

    activity: Activity
    flights: tuple[InFlightCall, ...] = ()
    """The calls in flight that have not stalled."""
    expires_at: float = inf
    """When the agent falls silent, if nothing more is heard."""


def clamp_future_time(at: float | None, last_write_at: float, now: float) -> float:
    """Return `at`, or the time at which the log was written if `at` is missing or in the future.

    A time in the future would make the agent look busy for ever.
    """
    if at and at <= max(last_write_at, now):
        return at
    return last_write_at


def describe_flights(
    calls: Sequence[CallView], speeds: Speeds, *, last_write_at: float, now: float, stall_s: float
) -> list[InFlightCall]:
    """Return calls in flight with their speed and the time at which they stall, oldest first."""
    # The wire sees the same calls as a log does, and sees them better.
    from_wire = [call for call in calls if call.event.origin == "wire"]
    flights = []
    for call in sorted(from_wire or calls, key=lambda call: call.event.started or 0):
        last_heard = clamp_future_time(call.time, last_write_at, now)
        stalls_at = last_heard + _allowed_silence_s(call, speeds, stall_s)
        flights.append(InFlightCall(call, speeds.of(call.terms.model), stalls_at))
    return flights


def classify_activity(facts: AgentFacts, now: float, stall_s: float) -> ActivityResult:
    """Decide what an agent is doing. It is silent after `stall_s` at work without a sign."""
    state = facts.state
    if state == "done" or state == "failed":
        return ActivityResult(Activity(state, facts.agent.at))
    if (calling := _in_model_call(facts, now)) is not None:
        return calling
    if (resting := _at_rest(facts)) is not None:
        return ActivityResult(resting)
    return _at_work(facts, now, stall_s)


def _allowed_silence_s(call: CallView, speeds: Speeds, stall_s: float) -> float:
    """How long a call may be silent: the time that it would take to run well past its cap."""
    speed = speeds.of(call.terms.model)
    if not speed or call.terms.cap is None:
        return stall_s
    # One fast call must not make a stall of every call at the usual pace.
    slowest = min(speed, speeds.published(call.terms.model) or speed)
    tokens_left = _WELL_PAST_CAP * call.terms.cap.tokens - (call.output or 0)
    return max(_LEAST_STALL_S, tokens_left / slowest)


def _in_model_call(facts: AgentFacts, now: float) -> ActivityResult | None:
    if not facts.flights:
        return None
    live = tuple(flight for flight in facts.flights if flight.stalls_at > now)
    if live:
        first_stall = min(flight.stalls_at for flight in live)
        return ActivityResult(Activity("model", live[0].call.event.started), live, first_stall)
    newest = facts.flights[-1].call
    if (newest.event.started or 0) >= facts.last_call_started:
        return ActivityResult(Activity("silent", newest.time))
    return None


def _at_rest(facts: AgentFacts) -> Activity | None:
    """The activity of an agent that is not at work itself, or None if it is."""
    agent = facts.agent
    tool = facts.open_tool
    if _waits_for_children(facts):
        return Activity("waiting", tool.started if tool else agent.at)
    if _only_groups_others(facts) and facts.children.all_done:
        return Activity("done", facts.last_active)
    if facts.state == "waiting" or (tool is None and agent.state != "running"):
        return Activity("idle", agent.at if facts.state else facts.last_active)
    if tool is None or not tool.waits:
        return None
    if facts.children.any_silent:
        return Activity("silent", facts.last_active)
    return Activity("waiting", tool.started)


def _at_work(facts: AgentFacts, now: float, stall_s: float) -> ActivityResult:
    tool = facts.open_tool
    silent_at = facts.last_active + stall_s
    if silent_at <= now:
        return ActivityResult(Activity("silent", facts.last_active, tool.name if tool else None))
    if tool is not None:
        return ActivityResult(Activity("tool", tool.started, tool.name), expires_at=silent_at)
    return ActivityResult(Activity("running", facts.last_active), expires_at=silent_at)


def _waits_for_children(facts: AgentFacts) -> bool:
    if not facts.children.busy:
        return False
    tool = facts.open_tool
    if tool is None or tool.waits:
        return True
    # A child that started after the tool did was probably started by it.
    return facts.children.latest_busy_start >= (tool.started or inf)


def _only_groups_others(facts: AgentFacts) -> bool:
    return facts.agent.state is None and not facts.last_call_started
