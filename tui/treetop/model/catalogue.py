"""The user's own prices and caps, laid over the price lists of plugins."""

from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TypeVar

from treetop.api import Limits, Price, PriceList, Rates, Tariff, canonical_model

T = TypeVar("T")
USER_SOURCE = "your config file"


def _setting_for(settings: Mapping[str, T], model: str) -> T | None:
    """Keys are names, in any spelling, or else globs."""
    name = canonical_model(model)
    tests: tuple[Callable[[str], bool], ...] = (
        lambda key: key.lower() == model.lower(),
        lambda key: "*" not in key and canonical_model(key) == name,
        lambda key: fnmatchcase(name, key.lower()) or fnmatchcase(model.lower(), key.lower()),
    )
    return next((value for fits in tests for key, value in settings.items() if fits(key)), None)


class Catalogue(PriceList):
    def __init__(
        self,
        lists: Sequence[PriceList] = (),
        prices: Mapping[str, Rates] | None = None,
        caps: Mapping[str, int] | None = None,
        cap: int | None = None,
    ) -> None:
        self._lists, self._prices, self._caps, self._cap = lists, prices or {}, caps or {}, cap
        self._facts = lru_cache(maxsize=4096)(self._look_up)

    def price(self, model: str) -> Price | None:
        return self._facts(model)[0]

    def limits(self, model: str) -> Limits:
        """What the price lists say. The user's cap is a setting, and no fact about the model."""
        return self._facts(model)[1]

    def user_cap(self, model: str | None) -> int | None:
        """A cap for the model outranks one for all models."""
        return (_setting_for(self._caps, model) if model and self._caps else None) or self._cap

    def models(self) -> tuple[str, ...]:
        listed = (model for source in self._lists for model in source.models())
        return tuple(sorted({*listed, *(name for name in self._prices if "*" not in name)}))

    def _look_up(self, model: str) -> tuple[Price | None, Limits]:
        known = [limits for source in self._lists if (limits := source.limits(model))]
        limits = Limits(
            cap=next((each.cap for each in known if each.cap), None),
            window=next((each.window for each in known if each.window), None),
            tokens_per_s=next((each.tokens_per_s for each in known if each.tokens_per_s), None),
        )
        if (rates := _setting_for(self._prices, model)) is not None:
            return Price(model=model, source=USER_SOURCE, tariffs=(Tariff(rates=rates),)), limits
        prices = [price for source in self._lists if (price := source.price(model))]
        return min(prices, key=lambda price: price.estimated, default=None), limits
