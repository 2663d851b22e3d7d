"""The JSON that `treetop snapshot --json` prints."""

from msgspec import structs

from treetop.api import Activity, AgentView, Alert, Cap, Problem, Quota, Spent, View
from treetop.reports.figures_json import Json, figures_json, rounded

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
        "alerts": [alert_json(alert, history=True) for alert in view.alerts],
        "quotas": [_quota_json(host, quota, view.now) for host, quota in view.quotas],
        "spent_today": _spent_json(view.spent_today),
        "spent_this_month": _spent_json(view.spent_this_month),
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
        "cwd": agent.workplace.cwd,
        "project": agent.workplace.project,
        "branch": agent.workplace.branch,
        "state": agent.state,
        "pid": agent.pid,
        "alive": agent.alive,
        "detached": agent.event.presence.detached if agent.event.presence else None,
        "context_tokens": agent.context.tokens,
        "context_window": agent.context.window,
        "tags": list(agent.event.tags or ()),
        **figures_json(agent.own),
        "cap": cap.tokens if cap else None,
        "cap_source": cap.source if cap else None,
        "doing": agent.activity.doing,
        "tool": agent.activity.tool,
        "tool_summary": agent.activity.summary,
        "waiting_for": agent.activity.waiting_for,
        "is_guess": agent.activity.is_guess,
        "waiting_since": agent.activity.since if agent.activity.waiting_for else None,
        "died": agent.activity.died,
        "error": agent.activity.error,
        "attempt": _attempt(agent.activity),
        "in_flight": len(agent.flights),
        "requested_models": sorted({call.event.requested_model for call in agent.calls} - {None}),
        "efforts": sorted({call.event.effort for call in agent.calls} - {None}),
        "reward": agent.event.reward,
        "iterations": agent.event.iterations,
    }


def _attempt(activity: Activity) -> int | None:
    """Return which attempt at a call is under way, counted from 1."""
    if activity.doing == "model" or (activity.busy and activity.failed_attempts):
        return activity.failed_attempts + 1
    return None


def _nearest_cap(agent: AgentView) -> Cap | None:
    """Return the cap of the response that came nearest to its own. The latest wins a tie."""
    latest_first = [call for call in reversed(agent.calls) if call.terms.cap is not None]
    if not latest_first:
        return None
    nearest = max(latest_first, key=lambda call: call.cap_share or 0)
    return nearest.terms.cap


def fired_at(alert: Alert, *, history: bool) -> float | None:
    """Return the time to stamp an alert with.

    History all fires at the moment when it is read, so its stamp is the time of its cause.
    """
    return alert.at if history else alert.fired_at


def alert_json(alert: Alert, *, history: bool) -> Json:
    """Describe an alert. `history` says that it arose before treetop started."""
    fields = alert.as_json()
    del fields["at"]
    fields["fired_at"] = fired_at(alert, history=history)
    fields["cost_usd"] = rounded(alert.cost_usd)
    return fields


def _quota_json(host: str | None, quota: Quota, now: float) -> Json:
    return {
        "provider": quota.provider,
        "name": quota.name,
        "used": rounded(quota.used_at(now)),
        "resets_at": quota.resets_at,
        "host": host,
    }


def _spent_json(spent: Spent | None) -> Json | None:
    if spent is None:
        return None
    return {**structs.asdict(spent), "usd": rounded(spent.usd)}


def _problem_json(problem: Problem) -> Json:
    """Return the problem's fields, with a message that also says where it is."""
    return {**structs.asdict(problem), "message": str(problem)}
