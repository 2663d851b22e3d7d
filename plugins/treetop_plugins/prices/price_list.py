"""Finds a model's price and limits in the bundled tables and in those that the user has fetched."""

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
# A model's version is the first number in its name that is not a parameter count, such as 70b.
_VERSION = re.compile(r"(?<![\d.])\d{1,2}(?:[.-]\d{1,2})?(?![\d.]|[bm]\b)")


class CataloguePrices(PriceList):
    """Prices and limits from three tables: the bundled one, an update of it, and a router's.

    Each table is loaded when it is first needed and never changes after that, so any thread may
    call this.
    """

    def __init__(self, state_dir: Path, report: Callable[[Problem], None]) -> None:
        self._state_dir = state_dir
        self._report = report

    def price(self, model: str) -> Price | None:
        """Look for the exact name, then the canonical one, and then an earlier version."""
        name = model.strip().lower()
        canonical = canonical_model(model)
        return (
            self._router.price(name)
            or self._library_price(name)
            or self._updated.price_by_name(canonical)
            or self._router.price_by_name(canonical)
            or self._earlier_versions_price(canonical)
        )

    def limits(self, model: str) -> Limits | None:
        """Take the cap and the window each from the first table that has it."""
        name = model.strip().lower().rpartition("/")[2]
        canonical = canonical_model(model)
        known = [
            table.limits[spelling]
            for table in (self._updated, self._bundled, self._router)
            for spelling in (name, canonical)
            if spelling in table.limits
        ]
        return Limits(
            cap=next((limits.cap for limits in known if limits.cap), None),
            window=next((limits.window for limits in known if limits.window), None),
            tokens_per_s=PUBLISHED_TOKENS_PER_S.get(canonical),
        )

    def models(self) -> tuple[str, ...]:
        """Return each name that has a price in any of the tables."""
        return tuple(self._bundled.names | self._updated.names | self._router.names)

    @cached_property
    def _library_version(self) -> str:
        return version("genai-prices")

    @cached_property
    def _bundled(self) -> Tables:
        return tables.load(tables.BUNDLED)

    @cached_property
    def _updated(self) -> Tables:
        updated = self._load_stored(tables.UPDATED)
        # An update is out of date once genai-prices itself has been upgraded.
        if updated.library_version != self._library_version:
            return Tables()
        return updated

    @cached_property
    def _router(self) -> Tables:
        return self._load_stored(tables.ROUTER)

    def _load_stored(self, file_name: str) -> Tables:
        """Return a table from the state folder, or an empty one if it is missing or damaged."""
        path = self._state_dir / file_name
        try:
            return tables.load(path) if path.exists() else Tables()
        except (OSError, ValueError):
            message = "is damaged, so the bundled prices hold; run `treetop prices update`"
            self._report(Problem(message, str(path)))
            return Tables()

    def _library_price(self, name: str) -> Price | None:
        """Return the price from genai-prices, without importing it if a table has the name."""
        if name in self._updated.names:
            return self._updated.price_by_name(name)
        if name in self._bundled.names and self._bundled.library_version == self._library_version:
            key = self._bundled.names[name]
            return self._updated.price(key) or self._bundled.price(key)

        from treetop_plugins.prices import library

        found = library.find(name)
        if found is None:
            return None
        key, model = found
        if not library.bills_tokens(model):
            return None
        return self._updated.price(key) or library.price_of(model)

    def _earlier_versions_price(self, name: str) -> Price | None:
        """Return the price of the nearest earlier version of the same family, as an estimate."""
        family, number = _family_and_version(name)
        earlier = []
        for other in self.models():
            other_family, other_number = _family_and_version(other)
            if other_family == family and other_number < number:
                earlier.append((other_number, other))
        if not earlier:
            return None
        _, nearest = max(earlier)
        price = self.price(nearest)
        return structs.replace(price, estimated=True) if price else None


def _family_and_version(name: str) -> tuple[str, tuple[int, ...]]:
    """Split a name such as `gemini-3.5-flash` into `gemini-#-flash` and `(3, 5)`."""
    match = _VERSION.search(name)
    if match is None:
        return name, ()
    family = name[: match.start()] + "#" + name[match.end() :]
    number = tuple(int(part) for part in re.split("[.-]", match[0]))
    return family, number
