"""Writes figures as JSON, with the same keys for an agent, a group and a total."""

from typing import Any

from treetop.api import Figures
from treetop.reports.costs import cache_saved_usd, cost_split

Json = dict[str, Any]


def rounded(value: float | None, digits: int = 9) -> float | None:
    """Remove the noise of adding floats, so that the order of reading does not show."""
    return None if value is None else round(value, digits)


def rounded_seconds(value: float | None) -> float | None:
    """Round a duration to microseconds, which is all that epoch times hold."""
    return rounded(value, 6)


def figures_json(figures: Figures) -> Json:
    """Return the figures under their documented keys. An unknown one is None."""
    # A source that does not say how many calls it made does not list its tools either.
    knows_tools = figures.tool_calls > 0 or figures.calls is not None
    return {
        "models": sorted(figures.models),
        "calls": figures.calls,
        "tool_calls": figures.tool_calls if knows_tools else None,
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
        "latency_p50_s": rounded_seconds(figures.latency_p50_s),
        "latency_p95_s": rounded_seconds(figures.latency_p95_s),
        "exact": figures.exact,
        "searches": figures.searches,
        "failed_attempts": figures.failed_attempts,
        "uncounted_sums": figures.uncounted_sums,
        "unpriced_calls": figures.unpriced,
        "calls_without_final_usage": figures.unsettled,
        "first_token_p50_s": rounded_seconds(figures.first_token_p50_s),
        "tokens_per_s": rounded(figures.tokens_per_s, 2),
        "model_s": _time_spent(figures.model_s, figures.metered),
        "tool_s": _time_spent(figures.tool_s, figures.tool_calls),
        "cost_split_usd": None if figures.cost_usd is None else cost_split_json(figures),
        "cache_saved_usd": rounded(cache_saved_usd(figures)),
    }


def cost_split_json(figures: Figures) -> Json:
    return {key: rounded(usd) for key, usd in cost_split(figures).items()}


def _time_spent(total_s: float, calls: int) -> float | None:
    """Return the time that some calls took. If they add up to none, their log has no times."""
    if calls and not total_s:
        return None
    return rounded_seconds(total_s)
