"""Reads prices and caps from a router's list of models, as OpenRouter and OrcaRouter give it."""

from itertools import product
from typing import Any, NamedTuple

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
    "audio_input": "audio",
    "audio_output": "audio_output",
}
_USE_KEYS = {"search": "web_search", "request": "request"}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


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


class _Schedule(NamedTuple):
    """When an override of the base price applies. With neither field, it always does."""

    hours: tuple[float, float] | None = None
    weekdays: tuple[int, ...] | None = None


_ALWAYS = _Schedule()


def tables_from(body: bytes, source: str) -> Tables:
    """Return the prices and limits in a router's answer. Raise ValueError if it is no list."""
    result = Tables(source=source)
    for model in decoder(_Listing)(body).data:
        key = model.id.lower()
        name = canonical_model(model.id)
        result.limits.setdefault(name, stated_limits(model.cap, model.context_length))
        try:
            tariffs = _tariffs(model.pricing or {})
        except (ValueError, TypeError, AttributeError, OverflowError):
            continue  # It has no price, or it has -1 because it only routes to other models.
        result.add(key, Price(model=model.id, source=source, tariffs=tariffs))
        result.names.setdefault(name, key)
    return result


def _tariffs(pricing: dict[str, Any]) -> tuple[Tariff, ...]:
    """Return the base tariff, followed by one for each size and time that has other rates.

    Of the overrides that apply to a call, the later ones win, rate by rate.
    """
    overrides = pricing.get("overrides") or ()
    thresholds = sorted({0, *map(_threshold, overrides)})
    schedules = dict.fromkeys([_ALWAYS, *map(_schedule, overrides)])
    tariffs = []
    for threshold, schedule in product(thresholds, schedules):
        rates = _rates(pricing)
        for override in overrides:
            if _threshold(override) <= threshold and _schedule(override) in (_ALWAYS, schedule):
                rates |= _rates(override)
        tariff = Tariff(
            rates=msgspec.convert(rates, Rates),
            above_input=threshold or None,
            hours=schedule.hours,
            weekdays=schedule.weekdays,
        )
        tariffs.append(tariff)
    return tuple(tariffs)


def _threshold(override: dict[str, Any]) -> int:
    return int(override.get("min_prompt_tokens") or 0)


def _schedule(override: dict[str, Any]) -> _Schedule:
    start = _seconds_after_midnight(override.get("utc_start") or 0)
    end = _seconds_after_midnight(override.get("utc_end") or 0)
    weekdays = tuple(_WEEKDAYS.index(day) for day in override.get("utc_days") or ())
    return _Schedule(hours=None if start == end else (start, end), weekdays=weekdays or None)


def _seconds_after_midnight(clock: int) -> float:
    """Convert a time that is written as one number, such as 1030 for half past ten."""
    hour, minute = divmod(int(clock), 100)
    return hour % 24 * 3600.0 + minute * 60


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
