"""Converts the prices of the genai-prices library into treetop's own tables.

Importing the library takes a quarter of a second and 40 MB, so import this module only on demand.
"""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from itertools import product
from typing import Any

import genai_prices
from genai_prices.data_snapshot import DataSnapshot, get_snapshot
from genai_prices.types import (
    ModelInfo,
    ModelPrice,
    StartDateConstraint,
    TieredPrices,
    TimeOfDateConstraint,
)

from treetop.api import Limits, Price, Rates, Tariff, canonical_model
from treetop_plugins.prices.sellers import split_seller
from treetop_plugins.prices.tables import Tables

SOURCE = f"genai-prices {genai_prices.__version__}"

# For each field of `Rates`, the library's name for it.
_LIBRARY_NAMES = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
    "reasoning": "output_reasoning_mtok",
    "search": "web_searches_kcount",
    "request": "requests_kcount",
    "audio_input": "input_audio_mtok",
    "audio_output": "output_audio_mtok",
    "image_output": "output_image_mtok",
}
# Vendors have different words for the request parameter that picks a service tier.
_SERVICE_TIER_PARAMETERS = ("service_tier", "speed", "processing")
_BEDROCK_NAME = re.compile(r"([a-z-]+\.)?anthropic\.")
_EPOCH = date(1970, 1, 1)
_DAY_S = 86_400

# The start and end of a part of each day, in seconds after midnight UTC.
Hours = tuple[float, float]


def find(name: str, snapshot: DataSnapshot | None = None) -> tuple[str, ModelInfo] | None:
    """Return the key (`provider/id`) and the model that a name from a log stands for, or None."""
    snapshot = snapshot or get_snapshot()
    for provider_id, spelling in _spellings(name.lower()):
        try:
            provider, model = snapshot.find_provider_model(spelling, None, provider_id, None)
        except LookupError:
            continue
        return f"{provider.id}/{model.id}", model
    return None


def _spellings(name: str) -> Iterator[tuple[str | None, str]]:
    """Yield the providers and model names to try, the most specific first."""
    seller, sellers_name = split_seller(name)
    has_prefix = "/" in name
    if _BEDROCK_NAME.match(name):
        yield "aws", name
    if seller:
        yield seller, sellers_name
    if seller == "fireworks":
        yield seller, f"accounts/fireworks/models/{sellers_name}"
        yield seller, f"accounts/fireworks/routers/{sellers_name}"
    if has_prefix:
        yield None, name
    yield None, name.rpartition("/")[2]
    yield None, canonical_model(name)
    if has_prefix:
        yield "openrouter", name


def bills_tokens(model: ModelInfo) -> bool:
    """Return False for a model that is billed by something else, such as the hour or the page."""
    prices = model.get_prices(datetime.now(UTC))
    is_free = all(rate is None for rate in vars(prices).values())
    return is_free or prices.input_mtok is not None


def tables(
    limits: dict[str, Limits], snapshot: DataSnapshot | None = None, *, all_hosts: bool = False
) -> Tables:
    """Return tables with the models in `limits`, and all that the library lists under a maker.

    With `all_hosts`, they also have the prices of the clouds and routers that resell models.
    """
    snapshot = snapshot or get_snapshot()
    result = Tables(source=SOURCE, library_version=genai_prices.__version__, limits=dict(limits))
    for name in {*limits, *_makers_model_names(snapshot)}:
        if "/" not in name:
            _add_by_name(result, name, snapshot)
    if all_hosts:
        for provider in snapshot.providers:
            for model in filter(bills_tokens, provider.models):
                result.add(f"{provider.id}/{model.id}", price_of(model))
    return result


def _makers_model_names(snapshot: DataSnapshot) -> Iterator[str]:
    for provider in snapshot.providers:
        # Only a maker has a pattern by which the library knows its models from their names alone.
        if provider.model_match is not None:
            yield from (model.id.lower() for model in provider.models)


def _add_by_name(result: Tables, name: str, snapshot: DataSnapshot) -> None:
    found = find(name, snapshot)
    if found is None:
        return
    key, model = found
    if not bills_tokens(model):
        return
    result.names[name] = key
    result.add(key, price_of(model))
    # LiteLLM gives the largest input, which can be less than the context window.
    known = result.limits.get(name, Limits())
    window = max(known.window or 0, model.context_window or 0)
    if window:
        result.limits[name] = Limits(cap=known.cap, window=window)


def price_of(model: ModelInfo) -> Price:
    """Return a price with a tariff for each service tier, date, time of day and size of input.

    The library gives the rates for one moment at a time, so it is asked about each combination.
    For the time before it knows a tier's rates it gives the standard ones, which `gaps` replaces.
    """
    tiers = _service_tiers(model)
    days = _start_dates(model)
    windows = _daily_windows(model)
    tariffs = []
    for tier, day, hours in product([None, *tiers], [_EPOCH, *days], [None, *windows]):
        since = datetime.combine(day, time(), UTC).timestamp()
        time_of_day = hours[0] if hours else _time_outside(windows)
        moment = datetime.fromtimestamp(since + time_of_day, UTC)
        prices = model.get_prices(moment, tiers[tier] if tier else None)
        for threshold in [None, *_input_thresholds(prices)]:
            tariff = Tariff(
                rates=_rates(prices, threshold),
                since=since,
                hours=hours,
                above_input=threshold,
                service_tier=tier,
            )
            tariffs.append(tariff)
    return Price(model=model.id, source=SOURCE, tariffs=tuple(tariffs))


def _service_tiers(model: ModelInfo) -> dict[Any, dict[str, Any]]:
    """Return, for each tier with its own prices, the request parameter that selects it."""
    tiers = {}
    for variant in model.price_variants or ():
        if len(variant.when) != 1:
            continue
        ((parameter, tier),) = variant.when.items()
        if parameter in _SERVICE_TIER_PARAMETERS and tier != "default":
            tiers[tier] = {parameter: tier}
    return tiers


def _constraints(model: ModelInfo) -> Iterator[object]:
    """Yield the conditions of date or time under which the model's prices apply."""
    if isinstance(model.prices, list):
        yield from (price.constraint for price in model.prices)
    yield from (variant.constraint for variant in model.price_variants or ())


def _start_dates(model: ModelInfo) -> list[date]:
    """Return the days on which the model's prices change."""
    dated = [each for each in _constraints(model) if isinstance(each, StartDateConstraint)]
    return sorted({constraint.start_date for constraint in dated})


def _daily_windows(model: ModelInfo) -> list[Hours]:
    """Return the parts of the day that have their own prices."""
    windows = []
    for constraint in _constraints(model):
        if isinstance(constraint, TimeOfDateConstraint):
            window = _utc_seconds(constraint.start_time), _utc_seconds(constraint.end_time)
            if window not in windows:
                windows.append(window)
    return windows


def _utc_seconds(clock: time) -> float:
    """Return a time of day as seconds after midnight UTC."""
    return datetime.combine(date(1970, 1, 2), clock, clock.tzinfo or UTC).timestamp() % _DAY_S


def _time_outside(windows: list[Hours]) -> float:
    """Return a time of day at which the ordinary prices apply."""
    for _, end in windows:
        if not any(_is_within(end, window) for window in windows):
            return end
    return 0.0


def _is_within(time_of_day: float, window: Hours) -> bool:
    start, end = window
    # The remainders allow for a window that runs past midnight.
    return (time_of_day - start) % _DAY_S < (end - start) % _DAY_S


def _input_thresholds(prices: ModelPrice) -> list[int]:
    """Return the sizes of input above which some rate changes."""
    thresholds: set[int] = set()
    for library_name in _LIBRARY_NAMES.values():
        rate = getattr(prices, library_name)
        if isinstance(rate, TieredPrices):
            thresholds.update(tier.start for tier in rate.tiers)
    return sorted(thresholds)


def _rates(prices: ModelPrice, threshold: int | None) -> Rates:
    """Return the rates for inputs above the threshold, or the base rates for None."""
    rates: dict[str, Any] = {"input": 0.0, "output": 0.0}
    for name, library_name in _LIBRARY_NAMES.items():
        rate = getattr(prices, library_name)
        if isinstance(rate, TieredPrices):
            rates[name] = _tiered_rate(rate, threshold)
        elif rate is not None:
            rates[name] = float(rate)
    return Rates(**rates)


def _tiered_rate(tiered: TieredPrices, threshold: int | None) -> float:
    rate = tiered.base
    for tier in tiered.tiers:
        if threshold is not None and tier.start <= threshold:
            rate = tier.price
    return float(rate)
