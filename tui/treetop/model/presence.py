"""Corrects what the logs say of an agent with what a probe knows of its session."""

from math import inf

from msgspec import structs

from treetop.api import Activity, Presence, Tool
from treetop.model.activity import (
    WAITS_FOR_AN_ANSWER,
    ActivityResult,
    AgentFacts,
    classify_activity,
    with_tool,
)


def classify_in_session(
    facts: AgentFacts, session: Presence, now: float, stall_s: float
) -> ActivityResult:
    """Decide what an agent is doing. `session` is its own presence, or else an ancestor's."""
    status = _current_status(facts, session)
    is_own = facts.agent.presence is not None
    if is_own:
        facts = _with_status(facts, session, status)
    if session.alive is False:
        return ActivityResult(_after_death(facts, session, status if is_own else None))
    if is_own and status in WAITS_FOR_AN_ANSWER:
        return ActivityResult(_asking(facts, session))
    if status is None:
        return classify_activity(facts, now, stall_s)
    return _classify_without_guessing(facts, session, now, stall_s)


def _current_status(facts: AgentFacts, session: Presence) -> str | None:
    """Return the session's status, or None if the log shows that it is out of date."""
    if facts.agent.presence is None or session.since is None:
        return session.status
    # A running session can call the model while one of its subagents asks for something.
    if session.alive and session.status != "prompt":
        return session.status
    if session.status == "busy" or facts.last_call_started <= session.since:
        return session.status
    return None


def _with_status(facts: AgentFacts, session: Presence, status: str | None) -> AgentFacts:
    """Begin or end the turn, where the session has done so and its log does not show it."""
    agent = facts.agent
    is_newer = (session.since or 0) > (agent.at or 0)
    has_no_log = agent.state is None and not facts.last_call_started and not facts.children.size
    if status == "busy":
        if session.alive and is_newer and facts.state != "running":
            agent = structs.replace(agent, state="running", at=session.since, waiting_for=None)
            return structs.replace(facts, agent=agent, setback=None)
        return facts
    if status == "prompt" and _log_misses_the_rest(facts, session):
        at = max(session.since or 0, agent.at or 0) or facts.last_active
    elif status is None and has_no_log:
        at = facts.last_active
    else:
        return facts
    agent = structs.replace(agent, state="waiting", at=at, waiting_for=None)
    return structs.replace(facts, agent=agent, flights=(), open_tool=None)


def _log_misses_the_rest(facts: AgentFacts, session: Presence) -> bool:
    """For a session that awaits its next prompt, whether the log says something else."""
    if facts.state == "done":
        return bool(session.alive)  # It has been resumed, which writes no line.
    if facts.state == "waiting":
        return facts.agent.waiting_for in WAITS_FOR_AN_ANSWER
    return facts.state != "failed"


def _after_death(facts: AgentFacts, session: Presence, status: str | None) -> Activity:
    """An agent whose process has gone waits for nothing."""
    # Nothing falls silent at the time zero, so this is what it was doing when it was last heard of.
    before = classify_activity(facts, 0.0, inf).activity
    if before.doing in ("done", "failed"):
        return before
    was_in_turn = before.busy or before.needs_user or before.doing == "silent"
    if before.doing == "waiting":
        was_in_turn = facts.state == "running"
    if status in WAITS_FOR_AN_ANSWER:
        was_in_turn = True
    if not was_in_turn:
        return Activity("done", facts.last_active)
    died_at = max(session.since or 0, facts.last_active)
    tool = facts.open_tool
    if tool is not None and tool.waits:
        tool = None  # It was waiting, and not running anything.
    return with_tool(Activity("failed", died_at, died=True), tool)


def _asking(facts: AgentFacts, session: Presence) -> Activity:
    tool = facts.open_tool
    if tool is not None and tool.waits and not tool.waiting_for:
        tool = None  # It only waits for the subagent that asks.
    since = session.since or (tool.started if tool else None) or facts.last_active
    return with_tool(
        Activity("idle", since, waiting_for=session.status, is_guess=session.is_guess), tool
    )


def _classify_without_guessing(
    facts: AgentFacts, session: Presence, now: float, stall_s: float
) -> ActivityResult:
    """The session says whether anything in it asks the user, so an open tool is no hint."""
    # The time that a prompt stood open is no silence.
    facts = structs.replace(facts, woke_at=max(facts.woke_at, session.since or 0))
    tool = facts.open_tool
    if tool is None or not tool.may_ask:
        return classify_activity(facts, now, stall_s)

    is_asking = session.status in WAITS_FOR_AN_ANSWER
    looks_like_a_prompt = tool.running_since is None and bool(tool.quick or tool.waiting_for)
    if is_asking and looks_like_a_prompt and facts.state == "running":
        # The session's own row stands for the prompt, so that it counts once.
        held_up = Activity("waiting", tool.started, is_guess=True)
        return ActivityResult(with_tool(held_up, tool))

    facts = structs.replace(facts, open_tool=_as_running(tool, facts, session))
    # A long command of a session that is known to be alive is no stall.
    return classify_activity(facts, now, inf if session.alive else stall_s)


def _as_running(tool: Tool, facts: AgentFacts, session: Presence) -> Tool:
    running = structs.replace(tool, quick=None)
    if tool.waiting_for:
        running.waiting_for = None
        running.waits = None
    was_approved = session.status == "busy" and (session.since or 0) > (tool.started or 0)
    if was_approved and facts.agent.presence is not None:
        running.running_since = tool.running_since or session.since
    return running
