"""Asks genai-prices for a model's rates, once for all its dates, hours and tiers."""

import re
from collections.abc import Iterable, Iterator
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
from treetop_plugins.prices.tables import Tables

SOURCE = f"genai-prices {genai_prices.__version__}"
_KEYS = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
    "reasoning": "output_reasoning_mtok",
    "search": "web_searches_kcount",
    "request": "requests_kcount",
}
_TIER_KEYS = ("service_tier", "speed", "processing")
_BEDROCK = re.compile(r"([a-z-]+\.)?anthropic\.")

Hours = tuple[float, float]


def find(name: str, snapshot: DataSnapshot | None = None) -> tuple[str, ModelInfo] | None:
    """The model that a log's name stands for, and its key: `provider/id`."""
    for provider_id, spelling in _spellings(name.lower()):
        try:
            provider, model = (snapshot or get_snapshot()).find_provider_model(
                spelling, None, provider_id, None
            )
        except LookupError:
            continue
        return f"{provider.id}/{model.id}", model
    return None


def _spellings(name: str) -> Iterator[tuple[str | None, str]]:
    prefix, _, rest = name.partition("/")
    if _BEDROCK.match(name):
        yield "aws", name
    elif rest and prefix in ("azure", "openrouter"):
        yield prefix, rest
    yield None, name.rpartition("/")[2]
    yield None, canonical_model(name)
    if rest:
        yield "openrouter", name


def price_of(model: ModelInfo) -> Price:
    conditional = [
        *(model.prices if isinstance(model.prices, list) else ()),
        *(model.price_variants or ()),
    ]
    constraints = [each.constraint for each in conditional]
    days = {each.start_date for each in constraints if isinstance(each, StartDateConstraint)}
    windows = list(
        dict.fromkeys(
            (_seconds(each.start_time), _seconds(each.end_time))
            for each in constraints
            if isinstance(each, TimeOfDateConstraint)
        )
    )
    contexts = {
        value: {key: value}
        for variant in model.price_variants or ()
        for key, value in variant.when.items()
        if key in _TIER_KEYS and len(variant.when) == 1 and value != "default"
    }
    tariffs = []
    for tier, day, hours in product(
        [None, *contexts], [date(1970, 1, 1), *sorted(days)], [None, *windows]
    ):
        since = datetime.combine(day, time(), UTC).timestamp()
        moment = datetime.fromtimestamp(
            since + (hours[0] if hours else _hour_outside(windows)), UTC
        )
        prices = model.get_prices(moment, contexts[tier] if tier else None)
        for above in [None, *_thresholds(prices)]:
            rates = _rates(prices, above)
            tariffs.append(
                Tariff(rates=rates, since=since, hours=hours, above_input=above, service_tier=tier)
            )
    return Price(model=model.id, source=SOURCE, tariffs=tuple(tariffs))


def tables(
    limits: dict[str, Limits], snapshot: DataSnapshot | None = None, *, whole: bool = False
) -> Tables:
    """The prices of the models in `limits` and of their makers' others; with `whole`, of every host's too."""
    snapshot = snapshot or get_snapshot()
    made = Tables(source=SOURCE, library_version=genai_prices.__version__, limits=dict(limits))
    makers = [provider for provider in snapshot.providers if provider.model_match is not None]
    names: Iterable[str] = {
        *limits,
        *(model.id.lower() for provider in makers for model in provider.models),
    }
    for name in names:
        if (
            "/" not in name
            and (found := find(name, snapshot)) is not None
            and bills_tokens(found[1])
        ):
            key, model = found
            made.names[name] = key
            made.add(key, price_of(model))
            # LiteLLM gives the largest input, which can be less than the window.
            known = made.limits.get(name, Limits())
            if window := max(known.window or 0, model.context_window or 0):
                made.limits[name] = Limits(cap=known.cap, window=window)
    for provider in snapshot.providers if whole else ():
        for model in filter(bills_tokens, provider.models):
            made.add(f"{provider.id}/{model.id}", price_of(model))
    return made


def bills_tokens(model: ModelInfo) -> bool:
    """False for a model that is billed by the hour or the page. A free one has no rates at all."""
    prices = model.get_prices(datetime.now(UTC))
    return prices.input_mtok is not None or all(value is None for value in vars(prices).values())


def _seconds(clock: time) -> float:
    return datetime.combine(date(1970, 1, 2), clock, clock.tzinfo or UTC).timestamp() % 86_400


def _hour_outside(windows: list[Hours]) -> float:
    ends = (end for _, end in windows)
    return next(
        (at for at in ends if all((at - a) % 86_400 >= (b - a) % 86_400 for a, b in windows)), 0.0
    )


def _thresholds(prices: ModelPrice) -> list[int]:
    tiered = [
        value for key in _KEYS.values() if isinstance(value := getattr(prices, key), TieredPrices)
    ]
    return sorted({tier.start for value in tiered for tier in value.tiers})


def _rates(prices: ModelPrice, above: int | None) -> Rates:
    rates: dict[str, Any] = {"input": 0.0, "output": 0.0}
    for name, key in _KEYS.items():
        value = getattr(prices, key)
        if isinstance(value, TieredPrices):
            reached = [
                tier.price for tier in value.tiers if above is not None and tier.start <= above
            ]
            value = reached[-1] if reached else value.base
        if value is not None:
            rates[name] = float(value)
    return Rates(**rates)
