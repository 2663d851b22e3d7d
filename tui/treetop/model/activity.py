"""What an agent is doing now, as far as its events tell."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from msgspec import Struct, structs

from treetop.api import Activity, Agent, InFlightCall, State, Tool
from treetop.api._events import QUICK_TOOL_S
from treetop.model.setbacks import RETRY_WITHIN_S, Setback
from treetop.model.siblings import ChildSummary

WAITS_FOR_AN_ANSWER = ("permission", "question")
# A log dates the end of a turn at most this long after the call that ended it.
_SAME_MOMENT_S = 2.0


class AgentFacts(Struct, frozen=True, kw_only=True, gc=False):
    """Everything that an agent's activity is worked out from."""

    agent: Agent
    flights: Sequence[InFlightCall]
    """Oldest first."""
    open_tool: Tool | None
    setback: Setback | None
    children: ChildSummary
    last_call_started: float
    last_active: float
    """It covers the subtree: a parent is not silent while a child is heard from."""
    woke_at: float
    """When the machine last woke from a sleep during which the agent was at work."""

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
    """When the activity changes, if nothing more is heard."""


def classify_activity(facts: AgentFacts, now: float, stall_s: float) -> ActivityResult:
    """Decide what an agent is doing. It is silent after `stall_s` at work without a sign."""
    if facts.state == "failed":
        return ActivityResult(_failed(facts, facts.agent.at))
    if (after_setback := _after_setback(facts, now, stall_s)) is not None:
        return after_setback
    if facts.state == "done":
        return ActivityResult(Activity("done", facts.agent.at))
    if (calling := _in_model_call(facts, now)) is not None:
        return calling
    if (resting := _waiting_for_an_answer(facts) or _at_rest(facts)) is not None:
        return ActivityResult(resting)
    return _at_work(facts, now, stall_s)


def with_tool(activity: Activity, tool: Tool | None) -> Activity:
    """Return the activity with the name and the summary of the tool that is open, if any."""
    if tool is None:
        return activity
    return structs.replace(activity, tool=tool.name, summary=tool.summary)


def _failed(facts: AgentFacts, at: float | None) -> Activity:
    error = facts.agent.error if facts.state == "failed" else None
    return _with_setback(Activity("failed", at, error=error), facts.setback)


def _with_setback(activity: Activity, setback: Setback | None) -> Activity:
    if setback is None:
        return activity
    error = activity.error or setback.cause
    return structs.replace(activity, failed_attempts=setback.failed_attempts, error=error)


def _after_setback(facts: AgentFacts, now: float, stall_s: float) -> ActivityResult | None:
    """An agent whose last call went wrong is about to try again, or else it has failed."""
    setback = facts.setback
    if setback is None or not _is_last_word(setback, facts):
        return None
    ended = setback.call.ended or facts.last_active
    gives_up_at = max(ended, facts.woke_at) + _patience_s(setback, facts, stall_s)
    if facts.state == "done" or now >= gives_up_at:
        return ActivityResult(_failed(facts, ended))
    retrying = _with_setback(Activity("running", ended), setback)
    return ActivityResult(retrying, expires_at=gives_up_at)


def _is_last_word(setback: Setback, facts: AgentFacts) -> bool:
    """Say whether nothing shows that the agent carried on after its last call went wrong."""
    agent = facts.agent
    if facts.flights or facts.open_tool is not None or facts.children.busy:
        return False
    if agent.state is None or agent.origin == "wire":
        return True
    # The wire also sees a program's side calls, whose failure is not the agent's.
    if setback.call.origin == "wire":
        return False
    # A turn that ended some time after the error was ended by the user.
    ended_later = (agent.at or 0) > (setback.call.ended or inf) + _SAME_MOMENT_S
    return not (facts.state == "waiting" and ended_later)


def _patience_s(setback: Setback, facts: AgentFacts, stall_s: float) -> float:
    """How long after a setback the agent may still try again."""
    is_logged = facts.agent.origin != "wire"
    if is_logged and facts.state == "running":
        return stall_s
    if is_logged and facts.state == "waiting":
        return 0.0
    return RETRY_WITHIN_S if setback.may_be_retried else 0.0


def _in_model_call(facts: AgentFacts, now: float) -> ActivityResult | None:
    if not facts.flights:
        return None
    live = tuple(flight for flight in facts.flights if flight.stalls_at > now)
    if live:
        activity = Activity("model", live[0].call.event.started)
        if facts.setback is not None and facts.setback.call.in_flight:
            activity = _with_setback(activity, facts.setback)
        return ActivityResult(activity, live, min(flight.stalls_at for flight in live))
    newest = facts.flights[-1].call
    if (newest.event.started or 0) >= facts.last_call_started:
        return ActivityResult(Activity("silent", newest.time))
    return None


def _waiting_for_an_answer(facts: AgentFacts) -> Activity | None:
    """The activity of an agent whose log says that it has asked the user something."""
    agent = facts.agent
    tool = facts.open_tool
    if facts.state == "waiting" and agent.waiting_for in WAITS_FOR_AN_ANSWER:
        return with_tool(Activity("idle", agent.at, waiting_for=agent.waiting_for), tool)
    if tool is None or tool.waiting_for not in WAITS_FOR_AN_ANSWER:
        return None
    if facts.state == "waiting" and (agent.at or 0) > (tool.started or 0):
        return None  # The turn has ended, and left the tool without a result.
    asking = Activity("idle", tool.started, None, tool.waiting_for, is_guess=bool(tool.may_ask))
    return with_tool(asking, tool)


def _at_rest(facts: AgentFacts) -> Activity | None:
    """The activity of an agent that is not at work itself, or None if it is."""
    agent = facts.agent
    tool = facts.open_tool
    if _waits_for_children(facts):
        return Activity("waiting", tool.started if tool else agent.at, waiting_for="children")
    if _only_groups_others(facts) and facts.children.all_ended:
        return Activity("done", facts.last_active)
    if facts.state == "waiting":
        if agent.waiting_for == "children":
            return _waiting_for_quiet_children(facts, agent.at)
        return Activity("idle", agent.at, waiting_for="prompt")
    if tool is None and agent.state != "running":
        return Activity("idle", facts.last_active)
    if tool is not None and tool.waits:
        return _waiting_for_quiet_children(facts, tool.started)
    return None


def _waiting_for_quiet_children(facts: AgentFacts, since: float | None) -> Activity:
    if facts.children.any_silent:
        return Activity("silent", facts.last_active, may_be_prompt=bool(facts.agent.logs_late))
    return Activity("waiting", since, waiting_for="children" if facts.children.size else None)


def _at_work(facts: AgentFacts, now: float, stall_s: float) -> ActivityResult:
    tool = facts.open_tool
    quiet_since = max(facts.last_active, facts.woke_at)
    silent_at = quiet_since + stall_s
    if tool is None:
        if now >= silent_at:
            may_be_prompt = bool(facts.agent.logs_late)
            silent = Activity("silent", facts.last_active, may_be_prompt=may_be_prompt)
            return ActivityResult(silent)
        return ActivityResult(Activity("running", facts.last_active), expires_at=silent_at)

    may_be_prompt = bool(tool.may_ask) and tool.running_since is None
    in_tool = with_tool(Activity("tool", tool.running_since or tool.started), tool)
    if may_be_prompt and tool.quick:
        prompt_at = quiet_since + QUICK_TOOL_S
        if now < prompt_at:
            return ActivityResult(in_tool, expires_at=prompt_at)
        asking = Activity("idle", tool.started, waiting_for="permission", is_guess=True)
        return ActivityResult(with_tool(asking, tool))
    if now < silent_at:
        return ActivityResult(in_tool, expires_at=silent_at)
    silent = Activity("silent", facts.last_active, may_be_prompt=may_be_prompt)
    return ActivityResult(with_tool(silent, tool))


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
