"""Chooses the rates for a call, from its date, its size, its service tier and its region."""

from math import isclose

from msgspec import structs

from treetop.api import Call, Price, Rates, Tariff
from treetop.api.usage import priced_region, priced_tier
from treetop.model.catalogue import USER_SOURCE, Catalogue

# Programs round the costs that they log.
_LOGGED_COST_TOLERANCE = 0.005


def rates_for(
    catalogue: Catalogue, model: str | None, call: Call, undated_at: float
) -> tuple[Rates | None, tuple[str, ...]]:
    """Return a call's rates on a model, and the names of its tier and region if they have none.

    `undated_at` picks the prices for a call that has no time of its own.
    """
    tier = call.service_tier
    price = catalogue.tier_price(model, tier) if model else None
    if price is None:
        return None, ()
    tariff = _tariff_for(call, price, tier, undated_at)
    rates = tariff.rates
    if not (tier or call.region) or rates.is_free:
        return rates, ()

    unlisted = []
    if tier and priced_tier(tier) and (tariff.service_tier != tier or tariff.estimated):
        unlisted.append(tier)
    if region := priced_region(call.region):
        factor = dict(price.regions).get(region)
        if factor is None:
            unlisted.append(region)
        else:
            rates = rates.scaled(factor)
    return rates, tuple(unlisted)


def marked_price(
    catalogue: Catalogue, model: str | None, unlisted: tuple[str, ...]
) -> Price | None:
    """Return a model's price, with what `rates_for` found to have no rates."""
    price = catalogue.price(model) if model else None
    if price is None or not unlisted:
        return price
    return structs.replace(price, unlisted=unlisted)


def trusts_logged_cost(
    catalogue: Catalogue, model: str | None, call: Call, undated_at: float
) -> bool:
    """Whether the cost in the log is used in place of the list price."""
    usage = call.usage
    if usage is None:
        return True
    price = catalogue.price(model) if model else None
    if price is not None and price.source == USER_SOURCE:
        return False
    if not call.cost_usd:
        # Programs log 0 for a model that they have no price for.
        return not (usage.input or usage.output)
    if price is None:
        return True
    # A program that logs the price of the model that it asked for has overlooked a fallback.
    asked = catalogue.price(call.requested_model) if call.requested_model else None
    if asked is not None and asked != price:
        asked_cost = _tariff_for(call, asked, None, undated_at).rates.cost(usage)
        if isclose(call.cost_usd, asked_cost.total, rel_tol=_LOGGED_COST_TOLERANCE):
            return False
    if not (priced_tier(call.service_tier) or priced_region(call.region)):
        return True
    # A program that logs the standard price has overlooked the call's tier or region.
    standard = _tariff_for(call, price, None, undated_at).rates.cost(usage)
    return not isclose(call.cost_usd, standard.total, rel_tol=_LOGGED_COST_TOLERANCE)


def _tariff_for(call: Call, price: Price, tier: str | None, undated_at: float) -> Tariff:
    if len(price.tariffs) == 1:
        return price.tariffs[0]
    # The size of a sum says nothing about the sizes of the responses in it.
    input_tokens = call.usage.input if call.usage is not None and call.is_single else None
    at = call.started or call.ended or undated_at
    return price.tariff(at, input_tokens or 0, tier)
