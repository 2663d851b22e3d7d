"""The user's own prices and caps, laid over the price lists of plugins."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TypeVar

from msgspec import structs

from treetop.api import Limits, Price, PriceList, Rates, Tariff, canonical_model

T = TypeVar("T")
USER_SOURCE = "your config file"


class Catalogue(PriceList):
    """Answers what a model costs and what its limits are.

    It owns only a cache of its answers, so any thread may call it.
    """

    def __init__(
        self,
        lists: Sequence[PriceList] = (),
        prices: Mapping[str, Rates] | None = None,
        caps: Mapping[str, int] | None = None,
        cap: int | None = None,
    ) -> None:
        """`lists` come best first. The rest are the user's settings; `cap` is for all models."""
        self._lists = lists
        self._user_prices = prices or {}
        self._user_caps = caps or {}
        self._user_cap = cap
        self._cached_price = lru_cache(maxsize=4096)(self._look_up_price)
        self._cached_tier_price = lru_cache(maxsize=4096)(self._narrow_to_tier)
        self._cached_limits = lru_cache(maxsize=4096)(self._look_up_limits)

    def price(self, model: str) -> Price | None:
        """Return the user's price for a model, or else the best that a list has."""
        return self._cached_price(model)

    def tier_price(self, model: str, service_tier: str | None) -> Price | None:
        """Return a model's price without the tariffs of other tiers, which is faster to search."""
        return self._cached_tier_price(model, service_tier)

    def limits(self, model: str) -> Limits:
        """Return what the lists say. The user's cap is left out: it is no fact about the model."""
        return self._cached_limits(model)

    def user_cap(self, model: str | None) -> int | None:
        """Return the cap that the user set for this model, or else for all models."""
        if model and self._user_caps:
            return _setting_for(self._user_caps, model) or self._user_cap
        return self._user_cap

    def models(self) -> tuple[str, ...]:
        """Return the names of all models that have a price, sorted."""
        names = {name for name in self._user_prices if "*" not in name}
        for price_list in self._lists:
            names.update(price_list.models())
        return tuple(sorted(names))

    def _look_up_price(self, model: str) -> Price | None:
        rates = _setting_for(self._user_prices, model)
        if rates is not None:
            return Price(model=model, source=USER_SOURCE, tariffs=(Tariff(rates=rates),))
        prices = filter(None, (price_list.price(model) for price_list in self._lists))
        # A model's own price in any list beats an estimate in a better one.
        return min(prices, key=lambda price: price.estimated, default=None)

    def _narrow_to_tier(self, model: str, service_tier: str | None) -> Price | None:
        price = self.price(model)
        if price is None:
            return None
        default, *others = price.tariffs
        relevant = [each for each in others if each.service_tier in (None, service_tier)]
        return structs.replace(price, tariffs=(default, *relevant))

    def _look_up_limits(self, model: str) -> Limits:
        answers = [price_list.limits(model) for price_list in self._lists]
        known = [limits for limits in answers if limits is not None]
        # A model's own window in any list beats a borrowed one in a better list.
        with_window = [each for each in known if each.window]
        best = min(with_window, key=lambda each: each.window_estimated, default=Limits())
        return Limits(
            cap=next((each.cap for each in known if each.cap), None),
            window=best.window,
            window_estimated=best.window_estimated,
            tokens_per_s=next((each.tokens_per_s for each in known if each.tokens_per_s), None),
        )


def _setting_for(settings: Mapping[str, T], model: str) -> T | None:
    """Find a model's setting by its exact name, then by any spelling of it, then by a glob."""
    spelt = model.lower()
    canonical = canonical_model(model)
    for key, value in settings.items():
        if key.lower() == spelt:
            return value
    for key, value in settings.items():
        if "*" not in key and canonical_model(key) == canonical:
            return value
    for key, value in settings.items():
        if fnmatchcase(canonical, key.lower()) or fnmatchcase(spelt, key.lower()):
            return value
    return None
