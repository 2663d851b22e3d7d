"""Keeps a plugin's price list from stopping the monitor."""

import logging
from collections.abc import Callable
from typing import TypeVar

from treetop.api import Limits, Price, PriceList, Problem
from treetop.ingest.faults import describe

logger = logging.getLogger(__name__)

T = TypeVar("T")


class GuardedPrices(PriceList):
    """Wraps a price list. If that raises or returns the wrong type, the answer is "unknown"."""

    def __init__(self, prices: PriceList, report: Callable[[Problem], None]) -> None:
        self._prices = prices
        self._report = report
        self._name = f"price list {type(prices).__name__}"

    def price(self, model: str) -> Price | None:
        price = self._guard(lambda: self._prices.price(model), Price)
        if price is None or not price.tariffs:
            return None
        return price

    def limits(self, model: str) -> Limits | None:
        return self._guard(lambda: self._prices.limits(model), Limits)

    def models(self) -> tuple[str, ...]:
        return self._guard(lambda: tuple(self._prices.models()), tuple) or ()

    def _guard(self, look_up: Callable[[], object], expected: type[T]) -> T | None:
        try:
            answer = look_up()
            if answer is None or isinstance(answer, expected):
                return answer
            raise TypeError(f"it gave {answer!r}, which is no {expected.__name__}")
        except Exception as error:
            logger.exception("The %s failed.", self._name)
            self._report(Problem(f"failed: {describe(error)}", self._name))
            return None
