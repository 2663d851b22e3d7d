"""Finds a model's price and limits."""

import re
from collections.abc import Callable
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from msgspec import structs

from treetop.api import Limits, Price, PriceList, Problem, canonical_model
from treetop_plugins.prices import tables
from treetop_plugins.prices.tables import Tables

PUBLISHED_TOKENS_PER_S = {"gemini-3.5-flash-lite": 343.6, "muse-spark-1.2": 165.0}
# A version is the first number that is no parameter count, such as 70b.
_VERSION = re.compile(r"(?<![\d.])\d{1,2}(?:[.-]\d{1,2})?(?![\d.]|[bm]\b)")


class CataloguePrices(PriceList):
    def __init__(self, state_dir: Path, report: Callable[[Problem], None]) -> None:
        self._state_dir, self._report = state_dir, report

    @cached_property
    def _bundled(self) -> Tables:
        return tables.load(tables.BUNDLED)

    @cached_property
    def _library_version(self) -> str:
        return version("genai-prices")

    @cached_property
    def _updated(self) -> Tables:
        """An update is out of date once genai-prices itself has been upgraded."""
        updated = self._stored(tables.UPDATED)
        return updated if updated.library_version == self._library_version else Tables()

    @cached_property
    def _router(self) -> Tables:
        return self._stored(tables.ROUTER)

    def price(self, model: str) -> Price | None:
        name, canonical = model.strip().lower(), canonical_model(model)
        return (
            self._router.price(name)
            or self._listed(name)
            or self._updated.price(self._updated.names.get(canonical))
            or self._router.price(self._router.names.get(canonical))
            or self._stand_in(canonical)
        )

    def limits(self, model: str) -> Limits | None:
        names = model.strip().lower().rpartition("/")[2], canonical_model(model)
        sources = self._updated, self._bundled, self._router
        known = [
            source.limits[name] for source in sources for name in names if name in source.limits
        ]
        return Limits(
            cap=next((each.cap for each in known if each.cap), None),
            window=next((each.window for each in known if each.window), None),
            tokens_per_s=PUBLISHED_TOKENS_PER_S.get(names[1]),
        )

    def models(self) -> tuple[str, ...]:
        return tuple({**self._bundled.names, **self._updated.names, **self._router.names})

    def _stored(self, name: str) -> Tables:
        path = self._state_dir / name
        try:
            return tables.load(path) if path.exists() else Tables()
        except (OSError, ValueError):
            self._report(
                Problem(
                    "is damaged, so the bundled prices hold; run `treetop prices update`", str(path)
                )
            )
            return Tables()

    def _listed(self, name: str) -> Price | None:
        if name in self._updated.names:
            return self._updated.price(self._updated.names[name])
        if name in self._bundled.names and self._bundled.library_version == self._library_version:
            return self._updated.price(self._bundled.names[name]) or self._bundled.price(
                self._bundled.names[name]
            )
        from treetop_plugins.prices import library  # a quarter of a second, and 40 MB

        if (found := library.find(name)) is None or not library.bills_tokens(found[1]):
            return None
        return self._updated.price(found[0]) or library.price_of(found[1])

    def _stand_in(self, name: str) -> Price | None:
        """The price of the nearest earlier version of the same family."""
        family, wanted = _family_and_version(name)
        versions = ((*_family_and_version(other), other) for other in self.models())
        earlier = [
            (number, other) for kin, number, other in versions if kin == family and number < wanted
        ]
        price = self.price(max(earlier)[1]) if earlier else None
        return price and structs.replace(price, estimated=True)


def _family_and_version(name: str) -> tuple[str, tuple[int, ...]]:
    if (match := _VERSION.search(name)) is None:
        return name, ()
    return name[: match.start()] + "#" + name[match.end() :], tuple(
        map(int, re.split("[.-]", match[0]))
    )
