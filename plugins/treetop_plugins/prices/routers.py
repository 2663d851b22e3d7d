"""Reads prices and caps from a router's list of models, as OpenRouter and OrcaRouter give it."""

from typing import Any

import msgspec

from treetop.api import Price, Rates, Tariff, canonical_model, decoder
from treetop_plugins.prices.litellm import stated_limits
from treetop_plugins.prices.tables import Tables

# For each field of `Rates`, the router's key. A router prices one token or one use, while `Rates`
# prices a million tokens or a thousand uses.
_TOKEN_KEYS = {
    "input": "prompt",
    "output": "completion",
    "cache_read": "input_cache_read",
    "cache_write": "input_cache_write",
    "cache_write_1h": "input_cache_write_1h",
    "reasoning": "internal_reasoning",
}
_USE_KEYS = {"search": "web_search", "request": "request"}


class _TopProvider(msgspec.Struct):
    """The host to which OpenRouter sends a model's requests by default."""

    max_completion_tokens: int | None = None


class _Model(msgspec.Struct):
    """One entry of the list."""

    id: str
    context_length: int | None = None
    max_completion_tokens: int | None = None
    top_provider: _TopProvider | None = None
    pricing: dict[str, Any] | None = None

    @property
    def cap(self) -> int | None:
        """The output cap, which each router keeps in another place."""
        if self.max_completion_tokens or self.top_provider is None:
            return self.max_completion_tokens
        return self.top_provider.max_completion_tokens


class _Listing(msgspec.Struct):
    """The answer to `GET /models`."""

    data: list[_Model]


def tables_from(body: bytes, source: str) -> Tables:
    """Return the prices and limits in a router's answer. Raise ValueError if it is no list."""
    result = Tables(source=source)
    for model in decoder(_Listing)(body).data:
        key = model.id.lower()
        name = canonical_model(model.id)
        result.limits.setdefault(name, stated_limits(model.cap, model.context_length))
        try:
            tariffs = _tariffs(model.pricing or {})
        except (ValueError, TypeError):
            continue  # It has no price, or it has -1 because it only routes to other models.
        result.add(key, Price(model=model.id, source=source, tariffs=tariffs))
        result.names.setdefault(name, key)
    return result


def _tariffs(pricing: dict[str, Any]) -> tuple[Tariff, ...]:
    """Return the base tariff, followed by one for each size of input that has other rates."""
    base = _rates(pricing)
    tariffs = [Tariff(rates=msgspec.convert(base, Rates))]
    overrides = [each for each in pricing.get("overrides") or () if "min_prompt_tokens" in each]
    for override in sorted(overrides, key=_threshold):
        rates = msgspec.convert(base | _rates(override), Rates)
        tariffs.append(Tariff(rates=rates, above_input=_threshold(override)))
    return tuple(tariffs)


def _threshold(override: dict[str, Any]) -> int:
    return int(override["min_prompt_tokens"])


def _rates(pricing: dict[str, Any]) -> dict[str, float]:
    rates = {}
    for name, key in _USE_KEYS.items():
        if pricing.get(key) is not None:
            rates[name] = float(pricing[key]) * 1e3
    for name, key in _TOKEN_KEYS.items():
        per_million = pricing.get(f"{key}_per_million")
        if per_million is not None:
            rates[name] = float(per_million)
        elif pricing.get(key) is not None:
            rates[name] = round(float(pricing[key]) * 1e6, 9)
    # A rate of 0 for reasoning means that it is billed as output.
    if rates.get("reasoning") == 0:
        del rates["reasoning"]
    return rates
