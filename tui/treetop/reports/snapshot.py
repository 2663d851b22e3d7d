"""The snapshot's JSON."""

from typing import Any

from msgspec import structs

from treetop.api import AgentView, Alert, Cap, Figures, View

SCHEMA = 1
Json = dict[str, Any]


def rounded(value: float | None) -> float | None:
    """Without the noise of adding floats, so that the order of reading does not show."""
    return None if value is None else round(value, 9)


def seconds(value: float | None) -> float | None:
    """Epoch times hold microseconds at best."""
    return None if value is None else round(value, 6)


def figures_json(figures: Figures) -> Json:
    priced = figures.cost_usd is not None
    return {
        "models": sorted(figures.models),
        "calls": figures.calls,
        "tool_calls": figures.tool_calls
        if figures.tool_calls or figures.calls is not None
        else None,
        "input": figures.input,
        "cache_read": figures.cache_read,
        "cache_write": figures.cache_write,
        "output": figures.output,
        "reasoning": figures.reasoning,
        "peak_output": figures.peak_output,
        "truncated": figures.truncated,
        "cost_usd": rounded(figures.cost_usd),
        "reasoning_cost_usd": rounded(figures.reasoning_cost_usd),
        "cache_hit": rounded(figures.cache_hit),
        "latency_p50_s": seconds(figures.latency_p50_s),
        "latency_p95_s": seconds(figures.latency_p95_s),
        "exact": figures.exact,
        "searches": figures.searches,
        "failed_attempts": figures.failed_attempts,
        "unpriced_calls": figures.unpriced,
        "calls_without_final_usage": figures.unsettled,
        "first_token_p50_s": seconds(figures.first_token_p50_s),
        "tokens_per_s": None if figures.tokens_per_s is None else round(figures.tokens_per_s, 2),
        "model_s": seconds(figures.model_s) if figures.model_s or not figures.metered else None,
        "tool_s": seconds(figures.tool_s) if figures.tool_s or not figures.tool_calls else None,
        "cost_split_usd": {name: rounded(usd) for name, usd in cost_split(figures).items()}
        if priced
        else None,
        "cache_saved_usd": rounded(figures.cost.saved)
        if priced and figures.cache_read is not None
        else None,
    }


def cost_split(figures: Figures) -> dict[str, float | None]:
    """The parts that add up to the cost. One whose tokens are unknown lies inside fresh input or answer."""
    split: dict[str, float | None] = structs.asdict(figures.cost)
    del split["saved"]
    for part in ("cache_read", "cache_write", "reasoning"):
        if getattr(figures, part) is None:
            split[part] = None
    return split if figures.cost_usd is not None else dict.fromkeys(split)


def cap_of(agent: AgentView) -> Cap | None:
    """The cap of the response that came nearest to its own, or else of the latest."""
    capped = [call for call in agent.calls if call.terms.cap is not None]
    return max(reversed(capped), key=lambda call: call.cap_share or 0).terms.cap if capped else None


def agent_json(agent: AgentView) -> Json:
    cap = cap_of(agent)
    return {
        "id": agent.id,
        "parent": agent.parent,
        "provider": agent.provider,
        "host": agent.host,
        "label": agent.label,
        "state": agent.state,
        "tags": list(agent.event.tags or ()),
        **figures_json(agent.own),
        "cap": cap and cap.tokens,
        "cap_source": cap and cap.source,
        "doing": agent.activity.doing,
        "tool": agent.activity.tool,
        "in_flight": len(agent.flights),
        "requested_models": sorted({call.event.requested_model for call in agent.calls} - {None}),
        "efforts": sorted({call.event.effort for call in agent.calls} - {None}),
        "reward": agent.event.reward,
        "iterations": agent.event.iterations,
    }


def alert_json(alert: Alert) -> Json:
    return {
        name: getattr(alert, name) for name in ("kind", "agent", "severity", "basis", "message")
    }


def snapshot_json(view: View) -> Json:
    agents = [agent_json(agent) for agent in view.walk()]
    caps = {agent["cap"] for agent in agents} - {None}
    return {
        "schema": SCHEMA,
        "agents": agents,
        "totals": {
            "agents": len(agents),
            **figures_json(view.totals()),
            "cap": caps.pop() if len(caps) == 1 else None,
        },
        "alerts": [alert_json(alert) for alert in view.alerts],
        "problems": [
            {**structs.asdict(problem), "message": str(problem)} for problem in view.problems
        ],
    }
