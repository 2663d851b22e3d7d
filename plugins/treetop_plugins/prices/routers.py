"""Prices and caps from a router's model list, as OpenRouter and OrcaRouter give it."""

from typing import Any

import msgspec

from treetop.api import Price, Rates, Tariff, canonical_model, decoder
from treetop_plugins.prices.litellm import stated_limits
from treetop_plugins.prices.tables import Tables

_PER_TOKEN = {
    "input": "prompt",
    "output": "completion",
    "cache_read": "input_cache_read",
    "cache_write": "input_cache_write",
    "cache_write_1h": "input_cache_write_1h",
    "reasoning": "internal_reasoning",
}
_PER_USE = {"search": "web_search", "request": "request"}


class _TopProvider(msgspec.Struct):
    max_completion_tokens: int | None = None


class _Model(msgspec.Struct):
    id: str
    context_length: int | None = None
    max_completion_tokens: int | None = None
    top_provider: _TopProvider | None = None
    pricing: dict[str, Any] | None = None


class _Listing(msgspec.Struct):
    data: list[_Model]


def tables_from(body: bytes, source: str) -> Tables:
    """Raises ValueError if the body is no model list."""
    made = Tables(source=source)
    for model in decoder(_Listing)(body).data:
        key, name = model.id.lower(), canonical_model(model.id)
        cap = model.max_completion_tokens or (
            model.top_provider and model.top_provider.max_completion_tokens
        )
        made.limits.setdefault(name, stated_limits(cap, model.context_length))
        try:
            made.add(
                key, Price(model=model.id, source=source, tariffs=_tariffs(model.pricing or {}))
            )
        except (ValueError, TypeError):
            continue  # no price, or -1 for a model that only routes to others
        made.names.setdefault(name, key)
    return made


def _tariffs(pricing: dict[str, Any]) -> tuple[Tariff, ...]:
    tiers = [each for each in pricing.get("overrides") or () if "min_prompt_tokens" in each]
    base = _rates(pricing)
    return Tariff(rates=msgspec.convert(base, Rates)), *(
        Tariff(
            rates=msgspec.convert(base | _rates(tier), Rates),
            above_input=int(tier["min_prompt_tokens"]),
        )
        for tier in sorted(tiers, key=lambda tier: int(tier["min_prompt_tokens"]))
    )


def _rates(pricing: dict[str, Any]) -> dict[str, float]:
    rates = {
        name: float(pricing[key]) * 1e3
        for name, key in _PER_USE.items()
        if pricing.get(key) is not None
    }
    for name, key in _PER_TOKEN.items():
        if (per_million := pricing.get(f"{key}_per_million")) is not None:
            rates[name] = float(per_million)
        elif pricing.get(key) is not None:
            rates[name] = round(float(pricing[key]) * 1e6, 9)
    if not rates.get("reasoning"):  # 0 means that it is billed as output
        rates.pop("reasoning", None)
    return rates
