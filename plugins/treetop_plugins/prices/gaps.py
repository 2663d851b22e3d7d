"""Fills the gaps in a price from genai-prices with what LiteLLM says about the same model.

LiteLLM has only today's rates, while genai-prices has their history. So it is LiteLLM's ratios that
are used, such as that of the priority rate to the standard one, and they are applied to each date.
"""

from msgspec import structs

from treetop.api import Price, Rates, Tariff

# The rates that may be filled in, each with the rate that it keeps in proportion to.
_BASE_RATES = {
    "cache_read": "input",
    "cache_write_1h": "input",
    "cache_write_12h": "input",
    "audio_input": "input",
    "audio_output": "output",
    "image_output": "output",
}


def filled(price: Price, supplement: Price | None) -> Price:
    """Return the price with tariffs for all known tiers at all dates and sizes, and its regions."""
    standard = [tariff for tariff in price.tariffs if tariff.service_tier is None]
    tiers = set(price.service_tiers())
    if supplement is not None:
        tiers.update(supplement.service_tiers())
    tariffs = list(standard)
    for tier in sorted(tiers):
        tariffs += _tier_tariffs(tier, standard, price, supplement)
    if supplement is None:
        return structs.replace(price, tariffs=tuple(tariffs))
    tariffs = [_with_missing_rates(tariff, supplement) for tariff in tariffs]
    return structs.replace(price, tariffs=tuple(tariffs), regions=supplement.regions)


def _tier_tariffs(
    tier: str, standard: list[Tariff], price: Price, supplement: Price | None
) -> list[Tariff]:
    """Return a tariff of this tier for each standard tariff, in the order in which they apply."""
    standard_rates = {_conditions(tariff): tariff.rates for tariff in standard}
    # A tier's tariff with the standard rates only says that genai-prices does not know the tier.
    stated = {
        _conditions(tariff): tariff
        for tariff in price.tariffs
        if tariff.service_tier == tier and tariff.rates != standard_rates.get(_conditions(tariff))
    }
    tariffs = dict(stated)
    for tariff in standard:
        if _conditions(tariff) in stated:
            continue
        if supplement is not None and tier in supplement.service_tiers():
            tariffs[_conditions(tariff)] = _in_tier(tariff, tier, supplement, at=0.0)
        elif stated:
            first_known_at = min(each.since for each in stated.values())
            guess = _in_tier(tariff, tier, price, at=max(tariff.since, first_known_at))
            tariffs[_conditions(tariff)] = structs.replace(guess, estimated=True)
    return [tariffs[conditions] for conditions in sorted(tariffs)]


def _conditions(tariff: Tariff) -> tuple[float, tuple[float, ...], int]:
    """Return when a tariff holds, in a form that sorts the later and the more specific last."""
    return tariff.since, tariff.hours or (), tariff.above_input or 0


def _in_tier(tariff: Tariff, tier: str, reference: Price, at: float) -> Tariff:
    """Move a standard tariff to a tier, by the ratios that `reference` has at some time."""
    size = _smallest_input(tariff)
    tiered = reference.tariff(at, size, tier)
    lacks_this_size = tiered.above_input != reference.tariff(at, size).above_input
    usual = reference.tariff(at, _smallest_input(tiered))
    rates = _in_proportion(tariff.rates, usual.rates, tiered.rates)
    return structs.replace(tariff, rates=rates, service_tier=tier, estimated=lacks_this_size)


def _in_proportion(rates: Rates, usual: Rates, tiered: Rates) -> Rates:
    """Change each rate as it changes from `usual` to `tiered`, or else as the input rate does."""
    if not usual.input:
        return rates
    changes = {}
    for name, rate in structs.asdict(rates).items():
        if rate and getattr(usual, name) and getattr(tiered, name):
            changes[name] = round(rate * getattr(tiered, name) / getattr(usual, name), 9)
    return structs.replace(rates.scaled(tiered.input / usual.input), **changes)


def _with_missing_rates(tariff: Tariff, supplement: Price) -> Tariff:
    rates = tariff.rates
    listed = supplement.rates(0.0, _smallest_input(tariff))
    changes = {"search": rates.search or listed.search}
    for name, base in _BASE_RATES.items():
        if getattr(rates, name) is None and getattr(listed, name) is not None:
            ratio = getattr(listed, name) / getattr(listed, base)
            changes[name] = round(getattr(rates, base) * ratio, 9)
    return structs.replace(tariff, rates=structs.replace(rates, **changes))


def _smallest_input(tariff: Tariff) -> int:
    return tariff.above_input + 1 if tariff.above_input else 0
