"""Keeps a plugin's price list from stopping the monitor."""

from collections.abc import Callable
from typing import Any

from treetop.api import Limits, Price, PriceList, Problem
from treetop.ingest.plugins import describe


class GuardedPrices(PriceList):
    def __init__(self, prices: PriceList, report: Callable[[Problem], None]) -> None:
        self._prices, self._report = prices, report

    def price(self, model: str) -> Price | None:
        price = self._ask(lambda: self._prices.price(model), Price)
        return price if price is not None and price.tariffs else None

    def limits(self, model: str) -> Limits | None:
        return self._ask(lambda: self._prices.limits(model), Limits)  # type: ignore[no-any-return]

    def models(self) -> tuple[str, ...]:
        return self._ask(lambda: tuple(self._prices.models()), tuple) or ()

    def _ask(self, question: Callable[[], object], kind: type) -> Any:
        try:
            answer = question()
            if answer is not None and not isinstance(answer, kind):
                raise TypeError(f"it gave {answer!r}, which is no {kind.__name__}")
        except Exception as error:
            self._report(
                Problem(f"failed: {describe(error)}", f"price list {type(self._prices).__name__}")
            )
            return None
        return answer
