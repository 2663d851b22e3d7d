"""Prompts as the cache sees them, and what it cost when they missed it."""

from typing import NamedTuple

from treetop.api import CallView, format_usd

# These are the shares of a prompt that the cache serves when it is cold, and when it is warm.
COLD = 0.25
WARM = 0.5
# A prompt that falls below this share of the one before it was compacted.
_SHRUNK = 0.9
# Vendors cache no shorter prompts than this, and keep them for five minutes.
_CACHEABLE_INPUT = 2048
CACHE_LIFE_S = 300.0


class Prompt(NamedTuple):
    """The size of one call's input, and how much of it the cache served."""

    call: CallView
    size: int
    cached: int

    def missed(self, before: "Prompt") -> bool:
        """Say whether little of the prompt before it came from the cache."""
        return self.cached < COLD * min(before.size, self.size)

    def continues(self, before: "Prompt") -> bool:
        """Say whether it extends the prompt before it, so that the cache could have served it."""
        if before.size < _CACHEABLE_INPUT or self.size < _SHRUNK * before.size:
            return False
        return self.call.terms.model == before.call.terms.model

    @property
    def sent_at(self) -> float:
        return self.call.event.started or self.call.time or 0


def prompt_of(call: CallView) -> Prompt | None:
    """Return the call's prompt, or None if its log does not say what was cached."""
    usage = call.event.usage
    if usage is None or not usage.input or usage.cache_read is None or not call.event.is_single:
        return None
    return Prompt(call, usage.input, usage.cache_read)


class Misses(NamedTuple):
    """Sums over some prompts that missed the cache."""

    calls: int = 0
    first_at: float | None = None
    size: int = 0
    cached: int = 0
    saving_if_all_hit: float = 0.0
    """The dollars that the cache would have saved by serving the whole of each prompt."""
    saving_made: float = 0.0

    def plus(self, prompt: Prompt) -> "Misses":
        saving_per_token = _saving_per_token(prompt)
        return Misses(
            calls=self.calls + 1,
            first_at=self.first_at or prompt.call.time,
            size=self.size + prompt.size,
            cached=self.cached + prompt.cached,
            saving_if_all_hit=self.saving_if_all_hit + prompt.size * saving_per_token,
            saving_made=self.saving_made + prompt.cached * saving_per_token,
        )

    def extra_cost_text(self, usual_hit: float) -> str:
        """Say what the prompts cost beyond what they would have at the usual hit rate."""
        extra = usual_hit * self.saving_if_all_hit - self.saving_made
        return f", about {format_usd(extra)} extra" if extra > 0 else ""


def _saving_per_token(prompt: Prompt) -> float:
    cost = prompt.call.cost
    rates = prompt.call.terms.rates
    if cost is None or rates is None or rates.cache_read is None:
        return 0.0
    paid_per_token = (cost.fresh_input + cost.cache_write) / (prompt.size - prompt.cached)
    return paid_per_token - rates.cache_read / 1e6
