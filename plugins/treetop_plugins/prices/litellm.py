"""Output caps from the model table of LiteLLM (MIT), since genai-prices has none."""

from typing import Any

from treetop.api import Limits, canonical_model

URL = "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json"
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


def limits_from(table: dict[str, Any]) -> dict[str, Limits]:
    """Return the limits of the makers' chat models, by their listed and their canonical names."""
    found: dict[str, Limits] = {}
    for key, row in sorted(table.items()):
        if not _is_makers_chat_model(row):
            continue
        limits = stated_limits(row.get("max_output_tokens"), row.get("max_input_tokens"))
        name = key.lower().rpartition("/")[2]
        found[name] = limits
        found.setdefault(canonical_model(name), limits)
    return found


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


def _positive_int(value: object) -> int | None:
    if isinstance(value, int | float) and value > 0:
        return int(value)
    return None
