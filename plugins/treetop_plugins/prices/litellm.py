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
    found: dict[str, Limits] = {}
    for key, row in sorted(table.items()):
        if (
            isinstance(row, dict)
            and row.get("litellm_provider") in _MAKERS
            and row.get("mode") in ("chat", "responses")
        ):
            limits = stated_limits(row.get("max_output_tokens"), row.get("max_input_tokens"))
            name = key.lower().rpartition("/")[2]
            found[name] = limits
            found.setdefault(canonical_model(name), limits)
    return found


def stated_limits(cap: object, window: object) -> Limits:
    """A cap as large as the window is how catalogues say that they do not know it."""
    cap, window = (
        int(value) if isinstance(value, int | float) and value > 0 else None
        for value in (cap, window)
    )
    return Limits(cap=cap if cap != window else None, window=window)
