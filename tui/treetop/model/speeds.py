"""How fast each model writes."""

from collections import Counter
from collections.abc import Iterable

from treetop.api import Call, canonical_model
from treetop.api._sums import to_exact, to_float
from treetop.api._view import latency_of
from treetop.model.catalogue import Catalogue
from treetop.model.terms import counted_output, model_key

# In shorter calls, the wait for the first token hides the model's speed.
_TIMEABLE_OUTPUT = 4000


class Speeds:
    """Owns the tokens and seconds of all long calls, by model. Only the reader thread calls it."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._tokens: Counter[str] = Counter()
        self._exact_seconds: Counter[str] = Counter()

    def learn(self, removed: Iterable[Call], added: Iterable[Call]) -> bool:
        """Take in calls that went and came. Returns whether a speed may have changed."""
        changed = False
        for calls, sign in ((removed, -1), (added, 1)):
            for call in calls:
                output = counted_output(call, _TIMEABLE_OUTPUT)
                if output is None or call.basis == "lower_bound":
                    continue
                if latency_s := latency_of(call, is_hosted=True):
                    model = model_key(call)
                    self._tokens[model] += sign * output
                    self._exact_seconds[model] += sign * to_exact(latency_s)
                    changed = True
        return changed

    def of(self, model: str | None) -> float | None:
        """Return a model's tokens per second as learned from long calls, or else as published."""
        name = canonical_model(model or "")
        if self._exact_seconds[name]:
            return self._tokens[name] / to_float(self._exact_seconds[name])
        return self.published(model)

    def published(self, model: str | None) -> float | None:
        """Return a model's tokens per second as the price lists give it."""
        return self._catalogue.limits(model).tokens_per_s if model else None
