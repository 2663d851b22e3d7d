"""The usage object of Chat Completions and Responses, with what routers and compatible hosts add."""

from msgspec import Struct

from treetop.api import Count, Usage


class _Details(Struct):
    cached_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    reasoning_tokens: Count | None = None
    web_search_requests: Count | None = None
    upstream_inference_cost: float | None = None


class RouterCost(Struct):
    cost: object = None
    cost_usd: float | None = None
    is_byok: bool | None = None
    cost_details: _Details | None = None

    def dollars(self) -> float | None:
        """With the user's own key, OpenRouter's `cost` is only its fee."""
        cost = self.cost.get("total_cost") if isinstance(self.cost, dict) else self.cost
        if isinstance(cost, int | float) and self.is_byok and self.cost_details:
            cost += self.cost_details.upstream_inference_cost or 0
        cost = cost if self.cost_usd is None else self.cost_usd
        return cost if isinstance(cost, int | float) and 0 <= cost < 1e9 else None


class Counts(RouterCost):
    prompt_tokens: Count | None = None
    input_tokens: Count | None = None
    completion_tokens: Count | None = None
    output_tokens: Count | None = None
    total_tokens: Count | None = None
    prompt_cache_hit_tokens: Count | None = None
    cached_tokens: Count | None = None
    prompt_tokens_details: _Details | None = None
    input_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None
    output_tokens_details: _Details | None = None
    server_tool_use_details: _Details | None = None

    def usage(self, searches: int | None = None) -> Usage:
        prompt = _first(self.prompt_tokens, self.input_tokens)
        output = _first(self.completion_tokens, self.output_tokens)
        cache = self.prompt_tokens_details or self.input_tokens_details or _Details()
        reasoning = (
            self.completion_tokens_details or self.output_tokens_details or _Details()
        ).reasoning_tokens
        # xAI and Gemini count reasoning only in the total.
        if prompt is not None and (gap := (self.total_tokens or 0) - prompt - (output or 0)) > 0:
            output, reasoning = (output or 0) + gap, reasoning or gap
        read = _first(cache.cached_tokens, self.prompt_cache_hit_tokens, self.cached_tokens)
        searches = _first(
            (self.server_tool_use_details or _Details()).web_search_requests, searches
        )
        return Usage.fitted(
            input=prompt,
            cache_read=read,
            cache_write=cache.cache_write_tokens,
            output=output,
            reasoning=reasoning,
            searches=searches,
        )


def _first(*counts: int | None) -> int | None:
    return next((count for count in counts if count is not None), None)
