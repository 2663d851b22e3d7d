"""Columns for values that only some programs log: reward, iterations, effort and cache life."""

from treetop.api import AgentView, CellStyle, Column, Figures, hookimpl

# Anthropic keeps a prompt for this long after the last request that used it.
_SHORT_CACHE_S = 300
_LONG_CACHE_S = 3600
_SOON_S = 120


def _latest_effort(agent: AgentView, figures: Figures) -> str | None:
    return agent.calls[-1].event.effort if agent.calls else None


def _cache_life_s(agent: AgentView, figures: Figures, now: float) -> float | None:
    """Return how long a waiting agent's prompt stays cached, if its log names the cache."""
    if agent.activity.doing not in ("tool", "waiting", "idle") or not agent.calls:
        return None
    call = agent.calls[-1].event
    usage = call.usage
    if usage is None or not usage.cache_write or usage.cache_write_1h is None:
        return None
    used_at = call.started or call.ended
    if used_at is None or "claude" not in (call.model or ""):
        return None
    life_s = _LONG_CACHE_S if usage.cache_write_1h == usage.cache_write else _SHORT_CACHE_S
    left_s = used_at + life_s - now
    return min(left_s, life_s) if left_s > 0 else None


def _format_cache_life(left_s: float) -> str:
    return "<1m" if left_s < 60 else f"~{left_s // 60:.0f}m"


def _style_cache_life(left_s: float) -> CellStyle:
    return "warning" if left_s < _SOON_S else "dim"


@hookimpl
def treetop_columns() -> list[Column]:
    """Register the columns. Each is shown only if some agent has a value for it."""
    return [
        Column(
            key="reward",
            title="REWARD",
            width=6,
            description="a rollout's reward",
            value=lambda agent, _: agent.event.reward,
            format="{:.2f}".format,
        ),
        Column(
            key="iterations",
            title="ITER",
            width=4,
            description="how often a step has run",
            value=lambda agent, _: agent.event.iterations,
        ),
        Column(
            key="effort",
            title="EFFORT",
            width=6,
            description="the reasoning effort of its latest call",
            value=_latest_effort,
        ),
        Column(
            key="warm",
            title="WARM",
            width=4,
            description="time until a waiting agent's prompt cache expires",
            value=_cache_life_s,
            format=_format_cache_life,
            style=_style_cache_life,
            timed=True,
        ),
    ]
