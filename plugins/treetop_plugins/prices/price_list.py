"""Finds a model's price and limits in the bundled tables and in those that the user has fetched."""

import re
from collections.abc import Callable
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from msgspec import structs

from treetop.api import Limits, Price, PriceList, Problem, canonical_model
from treetop_plugins.prices import corrections, gaps, tables
from treetop_plugins.prices.sellers import is_another_sellers_price, split_seller
from treetop_plugins.prices.staleness import newer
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
            or self._updated_price_by_name(canonical)
            or self._router.price_by_name(canonical)
            or self._litellm_price(name)
            or self._earlier_versions_price(canonical)
        )

    def limits(self, model: str) -> Limits | None:
        """Return the listed limits. A model with no window borrows an earlier version's."""
        limits = self._listed_limits(model)
        if limits.window:
            return limits
        earlier = self._earlier_version(canonical_model(model))
        window = self._listed_limits(earlier).window if earlier else None
        return structs.replace(limits, window=window, window_estimated=window is not None)

    def models(self) -> tuple[str, ...]:
        """Return each name that has a price in any of the tables."""
        return tuple(self._bundled.names | self._updated.names | self._router.names)

    def _listed_limits(self, model: str) -> Limits:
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

    @cached_property
    def _library_version(self) -> str:
        # Importing `importlib.metadata` takes 20 ms, and a folder's name usually tells as much.
        if _is_library_installed_as(self._bundled.library_version):
            return self._bundled.library_version

        from importlib.metadata import version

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
            return tables.load_checked(path) if path.exists() else Tables()
        except (OSError, ValueError, RecursionError):
            message = "is damaged, so the bundled prices hold; run `treetop prices update`"
            self._report(Problem(message, str(path)))
            return Tables()

    def _library_price(self, name: str) -> Price | None:
        """Return the price from genai-prices, with its gaps filled."""
        key, installed = self._find_installed(name)
        updated_key = self._updated.names.get(name)
        if updated_key != key and updated_key in self._updated.prices:
            return self._updated_price_by_name(name)
        if key is None:
            return None
        price = self._filled(key, newer(self._updated.price(key), installed))
        if price is not None and is_another_sellers_price(name, key):
            return structs.replace(price, estimated=True)
        return price

    def _find_installed(self, name: str) -> tuple[str | None, Price | None]:
        """Return a model's key and installed price, without the library if a table has them."""
        if self._bundled.library_version == self._library_version:
            key = self._bundled.names.get(name) or self._updated.names.get(name)
            if key is not None and (key in self._bundled.prices or key in self._updated.prices):
                return key, self._bundled.price(key)

        from treetop_plugins.prices import library

        found = library.find(name)
        if found is None:
            return None, None
        key, model = found
        if not library.bills_tokens(model):
            return None, None
        return key, library.price_of(model)

    def _updated_price_by_name(self, name: str) -> Price | None:
        key = self._updated.names.get(name)
        return self._filled(key, self._updated.price(key)) if key else None

    def _filled(self, key: str, price: Price | None) -> Price | None:
        if price is None:
            return None
        return gaps.filled(corrections.corrected(key, price), self._supplement(key))

    def _supplement(self, key: str) -> Price | None:
        return self._updated.supplement(key) or self._bundled.supplement(key)

    def _litellm_price(self, name: str) -> Price | None:
        """Return the price of a model that only LiteLLM lists."""
        price = self._supplement(name.rpartition("/")[2]) or self._supplement(canonical_model(name))
        if price is None:
            return None
        price = gaps.filled(price, price)
        seller, _ = split_seller(name)
        return structs.replace(price, estimated=seller is not None)

    def _earlier_versions_price(self, name: str) -> Price | None:
        """Return the price of the nearest earlier version, as an estimate."""
        earlier = self._earlier_version(name)
        price = self.price(earlier) if earlier else None
        return structs.replace(price, estimated=True) if price else None

    def _earlier_version(self, name: str) -> str | None:
        """Return the name of the nearest earlier version of the same family that has a price."""
        family, number = _family_and_version(name)
        earlier = []
        for other in self.models():
            other_family, other_number = _family_and_version(other)
            if other_family == family and other_number < number:
                earlier.append((other_number, other))
        if not earlier:
            return None
        _, nearest = max(earlier)
        return nearest


def _is_library_installed_as(version: str) -> bool:
    """Return whether the metadata beside genai-prices' code is that of this version."""
    spec = find_spec("genai_prices")
    if spec is None or spec.origin is None:
        return False
    return Path(spec.origin).parent.with_name(f"genai_prices-{version}.dist-info").is_dir()


def _family_and_version(name: str) -> tuple[str, tuple[int, ...]]:
    """Split a name such as `gemini-3.5-flash` into `gemini-#-flash` and `(3, 5)`."""
    match = _VERSION.search(name)
    if match is None:
        return name, ()
    family = name[: match.start()] + "#" + name[match.end() :]
    number = tuple(int(part) for part in re.split("[.-]", match[0]))
    return family, number
