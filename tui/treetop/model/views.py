"""Builds the view of one agent from its node and its children's views."""

from math import inf

from msgspec import structs

from treetop.api import Activity, Agent, AgentView, Figures, printable
from treetop.model.activity import (
    ActivityResult,
    AgentFacts,
    classify_activity,
)
from treetop.model.agent_ids import without_scope
from treetop.model.agent_stats import AgentStats, compute_stats
from treetop.model.context import context_use
from treetop.model.flights import clamp_future_time, describe_flights
from treetop.model.nodes import Node
from treetop.model.presence import classify_in_session
from treetop.model.siblings import ChildSummary, Row
from treetop.model.speeds import Speeds

_NO_CHILDREN = ChildSummary()


def should_hide(node: Node) -> bool:
    """Whether a node has nothing to show: it is empty, or all that it had went to other agents."""
    if node.calls.views or _child_views(node):
        return False
    if node.lost_calls:
        return True
    if node.tools.shown:
        return False
    return node.agent is None or bool(node.agent.provisional)


def build_row(node: Node, speeds: Speeds, now: float, stall_s: float) -> tuple[Row, float]:
    """Return a node's row, and the time at which its activity must be looked at again.

    The children's rows must be up to date. If nothing has changed, the row is the one it had.
    """
    agent = node.agent or Agent(id=node.key)
    stats = _own_stats(node, agent)
    children = _child_views(node)
    summary = _NO_CHILDREN
    total = stats.figures
    if node.child_rows is not None and children:
        sums = node.child_rows.sums()
        summary = sums.summary()
        total = sums.total_with(stats.figures)
    # A parent that only its children name was last heard of with them.
    last_write_at = node.last_write_at or summary.last_active or now
    last_logged = max(stats.last_active, agent.at or 0, agent.started or 0)
    last_active = max(clamp_future_time(last_logged, last_write_at, now), summary.last_active)
    facts = AgentFacts(
        agent=agent,
        flights=describe_flights(
            node.calls.in_flight,
            speeds,
            last_write_at=last_write_at,
            woke_at=node.woke_at,
            now=now,
            stall_s=stall_s,
        ),
        open_tool=stats.open_tool,
        children=summary,
        last_call_started=stats.last_call_started,
        last_active=last_active,
        woke_at=node.woke_at,
        setback=stats.setback,
    )
    if node.inheritance.session is None:
        result = classify_activity(facts, now, stall_s)
    else:
        result = classify_in_session(facts, node.inheritance.session, now, stall_s)
    _update_start(node, agent, stats, last_write_at)
    view = _view(node, facts, result, own=stats.figures, total=total)
    first_logged = min(stats.first_active, agent.started or inf, summary.first_logged)
    return _row(node, view, first_logged), result.expires_at


def _child_views(node: Node) -> tuple[AgentView, ...]:
    return node.child_rows.views() if node.child_rows is not None else ()


def _own_stats(node: Node, agent: Agent) -> AgentStats:
    if node.stats is None:
        node.stats = compute_stats(node.calls, node.tools, partial=bool(agent.partial))
    return node.stats


def _update_start(node: Node, agent: Agent, stats: AgentStats, last_write_at: float) -> None:
    # Rows keep their place on the screen, so a start can only move back.
    node.started = min(node.started, stats.first_active, agent.started or agent.at or inf)
    if node.started == inf and (node.calls.views or node.tools.shown or agent.state):
        node.started = last_write_at  # The log has no times.


def _view(
    node: Node, facts: AgentFacts, result: ActivityResult, *, own: Figures, total: Figures
) -> AgentView:
    agent = facts.agent
    children = _child_views(node)
    provider = agent.provider or node.provider
    host = node.host or agent.host
    started = min(node.started, facts.last_active)
    if children:
        provider = provider or children[0].provider
        host = host or children[0].host
        started = min(started, children[0].started)
    busy = facts.children.busy
    if result.activity.busy:
        busy += 1
    session = node.inheritance.session
    return AgentView(
        id=node.id,
        parent=node.parent.id if node.parent else None,
        label=printable(agent.label or without_scope(node.key)),
        provider=provider,
        host=host,
        event=agent,
        activity=result.activity,
        calls=node.calls.views,
        flights=result.flights,
        tools=node.tools.shown,
        children=children,
        own=own,
        total=total,
        size=1 + facts.children.size,
        busy=busy,
        started=started,
        last_active=facts.last_active,
        workplace=node.inheritance.workplace,
        context=context_use(agent, node.calls.views),
        pid=session.pid if session else None,
        alive=session.alive if session else None,
        needing_user=_needing_user(facts, result.activity),
    )


def _needing_user(facts: AgentFacts, activity: Activity) -> int:
    in_children = facts.children.needing_user
    if not activity.needs_user:
        return in_children
    if facts.agent.presence is not None:
        return max(in_children, 1)  # A session's status also stands for its subagents' prompts.
    return in_children + 1


def _row(node: Node, view: AgentView, first_logged: float) -> Row:
    """Keep the old row if it is equal, since rules and screens skip what is the same object."""
    row = node.row
    if row is None or row.first_logged != first_logged:
        return Row(view, node.sequence, first_logged)
    if structs.astuple(row.view) != structs.astuple(view):
        return Row(view, node.sequence, first_logged)
    return row
