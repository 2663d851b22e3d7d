"""Reads the model table of LiteLLM (MIT), for the caps and the rates that genai-prices lacks."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import structs

from treetop.api import Limits, Price, Rates, Tariff, canonical_model
from treetop_plugins.prices.corrections import FAST_MODE_FACTORS
from treetop_plugins.prices.tables import Tables

SOURCE = "LiteLLM"
URL = "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json"
_MAX_TOKENS = 10**12
_MAKERS = {
    "anthropic",
    "deepseek",
    "gemini",
    "meta",
    "minimax",
    "mistral",
    "moonshot",
    "openai",
    "xai",
    "zai",
}
# For each field of `Rates`, the key of its price for one token. A key may go on with a size of
# input and then a tier, as in `input_cost_per_token_above_272k_tokens_flex`.
_RATE_KEYS = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cache_read": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
    "cache_write_1h": "cache_creation_input_token_cost_above_1hr",
    "cache_write_12h": "cache_creation_input_token_cost_above_12hr",
    "audio_input": "input_cost_per_audio_token",
    "audio_output": "output_cost_per_audio_token",
    "image_output": "output_cost_per_image_token",
}
_TIER_SUFFIXES = {
    "batch": "_batches",
    "flex": "_flex",
    "priority": "_priority",
    "ultrafast": "_ultrafast",
}
_SIZE_KEY = re.compile(r"input_cost_per_token_above_(\d+)k_tokens")
_REGION_KEY_PREFIX = "regional_processing_uplift_multiplier_"

Row = dict[str, Any]


def limits_from(table: dict[str, Any]) -> dict[str, Limits]:
    """Return the limits of the makers' chat models, by their listed and their canonical names."""
    found: dict[str, Limits] = {}
    for name, row in _makers_rows(table):
        limits = stated_limits(row.get("max_output_tokens"), row.get("max_input_tokens"))
        found[name] = limits
        found.setdefault(canonical_model(name), limits)
    return found


def add_supplements(tables: Tables, table: dict[str, Any]) -> None:
    """Store the prices of the makers' chat models beside those that genai-prices gave."""
    for name, row in _makers_rows(table):
        price = _price(name, row)
        if price is None:
            continue
        key = tables.names.get(name, name)
        # Several names can share a key. The row with the model's own name is the most reliable.
        if key not in tables.supplements or key.lower().endswith(f"/{name}"):
            tables.add_supplement(key, price)


def _makers_rows(table: dict[str, Any]) -> Iterator[tuple[str, Row]]:
    for key, row in sorted(table.items()):
        if _is_makers_chat_model(row):
            yield key.lower().rpartition("/")[2], row


def _price(name: str, row: Row) -> Price | None:
    standard = _tariffs(row, None)
    if not standard or standard[0].above_input:
        return None
    tariffs = list(standard)
    for tier in _TIER_SUFFIXES:
        tariffs += _tariffs(row, tier)
    if row["litellm_provider"] == "openai":
        # OpenAI's fast mode is its priority tier under another name.
        tariffs += [structs.replace(t, service_tier="fast") for t in _tariffs(row, "priority")]
    factors = _factors(name, row)
    if fast_factor := factors.pop("fast", None):
        for tariff in standard:
            rates = tariff.rates.scaled(fast_factor)
            tariffs.append(structs.replace(tariff, rates=rates, service_tier="fast"))
    regions = tuple(sorted(factors.items()))
    return Price(model=name, source=SOURCE, tariffs=tuple(tariffs), regions=regions)


def _tariffs(row: Row, tier: str | None) -> list[Tariff]:
    """Return a tier's tariff for each size of input that the row gives rates for."""
    size_keys = filter(None, map(_SIZE_KEY.fullmatch, row))
    sizes_k = sorted(int(match[1]) for match in size_keys)
    tariffs = []
    for size_k in [0, *sizes_k]:
        suffix = f"_above_{size_k}k_tokens" if size_k else ""
        if tier:
            suffix += _TIER_SUFFIXES[tier]
        rates = {
            name: round(row[key + suffix] * 1e6, 9)
            for name, key in _RATE_KEYS.items()
            if _is_positive(row.get(key + suffix))
        }
        if "input" in rates and "output" in rates:
            tariff = Tariff(
                rates=Rates(**rates, **_search_fee(row)),
                above_input=size_k * 1000 or None,
                service_tier=tier,
            )
            tariffs.append(tariff)
    return tariffs


def _search_fee(row: Row) -> dict[str, float]:
    """Return the `search` field of `Rates`, unless the fee depends on the size of the results."""
    fees = set((row.get("search_context_cost_per_query") or {}).values())
    if len(fees) != 1:
        return {}
    return {"search": round(fees.pop() * 1e3, 9)}


def _factors(name: str, row: Row) -> dict[str, float]:
    """Return the factors on all rates: one for each region, and `fast` for Claude's fast mode."""
    factors = {}
    if name in FAST_MODE_FACTORS:
        factors["fast"] = FAST_MODE_FACTORS[name]
    if row["litellm_provider"] == "anthropic":
        factors |= row.get("provider_specific_entry") or {}
    for key, value in row.items():
        if key.startswith(_REGION_KEY_PREFIX):
            factors[key.removeprefix(_REGION_KEY_PREFIX)] = value
    return {key: factor for key, factor in factors.items() if _is_positive(factor)}


def _is_makers_chat_model(row: object) -> bool:
    if not isinstance(row, dict):
        return False
    return row.get("litellm_provider") in _MAKERS and row.get("mode") in ("chat", "responses")


def stated_limits(cap: object, window: object) -> Limits:
    """Return the limits for a catalogue's two values, without any that is no real limit."""
    cap_tokens = _positive_int(cap)
    window_tokens = _positive_int(window)
    # A catalogue that does not know a model's cap repeats its context window.
    if cap_tokens == window_tokens:
        cap_tokens = None
    return Limits(cap=cap_tokens, window=window_tokens)


def _positive_int(value: Any) -> int | None:
    return int(value) if _is_positive(value) and value <= _MAX_TOKENS else None


def _is_positive(value: object) -> bool:
    return isinstance(value, int | float) and value > 0
