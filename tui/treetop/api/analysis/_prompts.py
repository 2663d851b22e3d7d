"""Prompts as the cache sees them."""

from typing import NamedTuple

from treetop.api._events import Usage
from treetop.api._view import CallView

COLD = 0.25
"""The cache is cold if it serves less than this share of a prompt."""
WARM = 0.5
"""The cache is warm if it serves at least this share of a prompt."""
# A prompt that falls below this share of the one before it was compacted.
_SHRUNK = 0.9
# Vendors cache no shorter prompts than this.
_CACHEABLE_INPUT = 2048
CACHE_LIFE_S = 300.0
"""How long vendors keep a prompt in their cache, unless a request asks for longer."""
_HOUR_S = 3600.0


class Prompt(NamedTuple):
    """The size of one call's input, and how much of it the cache served."""

    call: CallView
    """The call that sent it."""
    size: int
    """Its input tokens, including those from the cache."""
    cached: int
    """The tokens that were read from the cache."""
    life_s: float
    """How long the cache keeps it, going by the agent's latest write to the cache."""

    def continues(self, before: "Prompt") -> bool:
        """Say whether it extends the prompt before it, so that the cache could have served it."""
        if before.size < _CACHEABLE_INPUT or self.size < _SHRUNK * before.size:
            return False
        return self.call.terms.model == before.call.terms.model

    def repeated(self, before: "Prompt") -> int:
        """Return how many of its tokens the prompt that it continues had sent already."""
        return min(before.size, self.size)

    def missed(self, before: "Prompt") -> bool:
        """Say whether little of the prompt before it came from the cache."""
        return self.cached < COLD * self.repeated(before)

    def came_too_late(self, before: "Prompt") -> bool:
        """Say whether the cache had let go of the prompt before it."""
        return self.sent_at - before.sent_at >= before.life_s

    @property
    def sent_at(self) -> float:
        """When the request was sent, or else when the call was last heard of."""
        return self.call.event.started or self.call.time or 0

    @property
    def saving_per_token(self) -> float | None:
        """The dollars that each uncached token cost beyond a cache read, or None if unknown."""
        cost = self.call.cost
        rates = self.call.terms.rates
        usage = self.call.event.usage
        if cost is None or rates is None or usage is None:
            return None
        listed = rates.cost(usage)
        if rates.cache_read is None or self.cached == self.size or not listed.total:
            return 0.0
        paid_per_token = (listed.fresh_input + listed.cache_write) / (self.size - self.cached)
        # A cost from the log can differ from the list's, and its parts differ in proportion.
        return (paid_per_token - rates.cache_read / 1e6) * cost.total / listed.total


def prompt_of(call: CallView, before: Prompt | None) -> Prompt | None:
    """Return the call's prompt. `before` is the agent's previous prompt, if it has one.

    The result is None if the log does not say what was cached, and for a call on the side.
    """
    event = call.event
    usage = event.usage
    if usage is None or not usage.input or usage.cache_read is None:
        return None
    if not event.is_single or event.context_tokens == 0:
        return None
    return Prompt(call, usage.input, usage.cache_read, _life_s(usage, before))


def _life_s(usage: Usage, before: Prompt | None) -> float:
    if not usage.cache_write:
        return before.life_s if before else CACHE_LIFE_S
    # Where a prompt is written with several lives, the one that holds most of it decides.
    if 2 * (usage.cache_write_12h or 0) > usage.cache_write:
        return 12 * _HOUR_S
    if 2 * (usage.cache_write_1h or 0) > usage.cache_write:
        return _HOUR_S
    return CACHE_LIFE_S
