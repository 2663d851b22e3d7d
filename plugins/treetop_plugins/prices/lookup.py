"""Gathers what `treetop prices` says about a model, in the form of its JSON output."""

import time
from typing import Any

import msgspec

from treetop.api import Limits, Price, PriceList, Rates, UserError, printable

_USUAL_RATES = ("input", "cache_read", "cache_write", "cache_write_1h", "output", "search")
# Few models have these rates, so they are notes and not columns.
_RARE_RATES = {
    "cache_write_12h": "12-hour writes",
    "audio_input": "audio in",
    "audio_output": "audio out",
    "image_output": "images out",
}
_ALL_RATES = (*_USUAL_RATES, *_RARE_RATES)

Row = dict[str, Any]


def find_models(prices: PriceList, names: tuple[str, ...]) -> list[str]:
    """Return the models that the names or parts of names stand for, or all if there are none."""
    listed = sorted(prices.models())
    if not names:
        return listed
    models = []
    for name in names:
        if prices.price(name):
            models.append(name)
            continue
        matches = [model for model in listed if name.lower() in model]
        if not matches:
            hint = f'set one under [prices."{printable(name)}"] in the config file'
            raise UserError(f"No price is known for {printable(name)}; {hint}.")
        models += matches
    return models


def model_row(prices: PriceList, model: str) -> Row:
    """Return what is known about a model today, under the keys that the JSON output has."""
    now = time.time()
    price = prices.price(model)
    limits = prices.limits(model) or Limits()
    return {
        "model": printable(model),
        **_rate_fields(price.rates(now) if price else None),
        **msgspec.structs.asdict(limits),
        "priced_as": printable(price.model) if price else None,
        "source": price.source if price else None,
        "estimated": price is not None and price.estimated,
        "notes": _notes(price, now) if price else [],
        "service_tiers": _service_tiers(price, now) if price else {},
        "regions": _regions(price, now) if price else {},
    }


def _rate_fields(rates: Rates | None) -> Row:
    """Return each rate by its name, with None for those that are unknown."""
    if rates is None:
        return dict.fromkeys(_ALL_RATES)
    fields = {name: getattr(rates, name) for name in _ALL_RATES}
    if not rates.search and not rates.is_free:
        fields["search"] = None
    return fields


def _service_tiers(price: Price, now: float) -> dict[str, Row]:
    """Return today's rates in each tier that has its own."""
    tiers = {}
    for tier in price.service_tiers():
        tariff = price.tariff(now, service_tier=tier)
        if tariff.service_tier == tier:
            estimated = price.estimated or tariff.estimated
            tiers[printable(tier)] = _rate_fields(tariff.rates) | {"estimated": estimated}
    return tiers


def _regions(price: Price, now: float) -> dict[str, Row]:
    """Return today's standard rates in each region that has its own."""
    regions = {}
    for region, factor in price.regions:
        fields = _rate_fields(price.rates(now).scaled(factor))
        regions[printable(region)] = fields | {"estimated": price.estimated, "factor": factor}
    return regions


def _notes(price: Price, now: float) -> list[str]:
    """Return what the single row of rates does not show about a price."""
    notes = []
    if price.estimated:
        notes.append(f"priced as {printable(price.model)}")
    current = [each for each in price.tariffs if each.since <= now and not each.service_tier]
    thresholds = {tariff.above_input for tariff in current if tariff.above_input}
    for threshold in sorted(thresholds):
        rates = price.rates(now, threshold + 1)
        if rates != price.rates(now):
            notes.append(f"{rates.input:g} / {rates.output:g} above {threshold:,} input")
    if any(tariff.hours for tariff in current):
        notes.append("varies with the hour")
    if any(tariff.weekdays for tariff in current):
        notes.append("varies with the weekday")
    return notes + _rare_rate_notes(price.rates(now))


def _rare_rate_notes(rates: Rates) -> list[str]:
    notes = []
    for name, label in _RARE_RATES.items():
        rate = getattr(rates, name)
        if rate is not None:
            notes.append(f"{label} {rate:g}")
    return notes
