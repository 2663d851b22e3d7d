"""Guesses whether a model reasons out of sight, for the streams that do not say."""

import re

from treetop.api import canonical_model

# These models reason unless they are told not to.
_REASONING_MODELS = re.compile(
    r"(gpt-[5-9]|o\d|gemini-(2\.5|[3-9])|grok-(3-mini|[4-9])|muse-)(?!.*(chat|non-reasoning))"
)
_MAX_REMEMBERED = 1000


class ReasoningHabits:
    """Owns what finished calls have shown of each model's reasoning. Its owner does the locking."""

    def __init__(self) -> None:
        self._has_reasoned: dict[tuple[str, str | None], bool] = {}

    def is_expected(self, model: str, effort: str | None) -> bool:
        """Say whether the model reasons at this effort, by its earlier calls or else its name."""
        name = canonical_model(model)
        known = self._has_reasoned.get((name, effort))
        if known is not None:
            return known
        if effort is not None:
            return effort != "none"
        return _REASONING_MODELS.match(name) is not None

    def learn(self, model: str, effort: str | None, reasoning_tokens: int) -> None:
        """Take note of a finished call. A model that has reasoned once may always do so again."""
        if len(self._has_reasoned) > _MAX_REMEMBERED:
            return
        key = (canonical_model(model), effort)
        self._has_reasoned[key] = reasoning_tokens > 0 or self._has_reasoned.get(key, False)
