"""The JSON that `treetop snapshot --json` prints."""

from msgspec import structs

from treetop.api import AgentView, Alert, Cap, Problem, View
from treetop.reports.figures_json import Json, figures_json

SCHEMA = 1
"""The version of every command's JSON. Adding a key does not change it."""


def snapshot_json(view: View) -> Json:
    agents = [agent_json(agent) for agent in view.walk()]
    caps = {agent["cap"] for agent in agents} - {None}
    shared_cap = caps.pop() if len(caps) == 1 else None
    return {
        "schema": SCHEMA,
        "agents": agents,
        "totals": {"agents": len(agents), **figures_json(view.totals()), "cap": shared_cap},
        "alerts": [alert_json(alert) for alert in view.alerts],
        "problems": [_problem_json(problem) for problem in view.problems],
    }


def agent_json(agent: AgentView) -> Json:
    """Describe an agent with its own figures, which leave out those of its descendants."""
    cap = _nearest_cap(agent)
    return {
        "id": agent.id,
        "parent": agent.parent,
        "provider": agent.provider,
        "host": agent.host,
        "label": agent.label,
        "state": agent.state,
        "tags": list(agent.event.tags or ()),
        **figures_json(agent.own),
        "cap": cap.tokens if cap else None,
        "cap_source": cap.source if cap else None,
        "doing": agent.activity.doing,
        "tool": agent.activity.tool,
        "in_flight": len(agent.flights),
        "requested_models": sorted({call.event.requested_model for call in agent.calls} - {None}),
        "efforts": sorted({call.event.effort for call in agent.calls} - {None}),
        "reward": agent.event.reward,
        "iterations": agent.event.iterations,
    }


def _nearest_cap(agent: AgentView) -> Cap | None:
    """Return the cap of the response that came nearest to its own. The latest wins a tie."""
    latest_first = [call for call in reversed(agent.calls) if call.terms.cap is not None]
    if not latest_first:
        return None
    nearest = max(latest_first, key=lambda call: call.cap_share or 0)
    return nearest.terms.cap


def alert_json(alert: Alert) -> Json:
    return {
        "kind": alert.kind,
        "agent": alert.agent,
        "severity": alert.severity,
        "basis": alert.basis,
        "message": alert.message,
    }


def _problem_json(problem: Problem) -> Json:
    """Return the problem's fields, with a message that also says where it is."""
    return {**structs.asdict(problem), "message": str(problem)}
