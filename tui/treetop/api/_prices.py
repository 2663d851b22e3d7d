"""Prices and limits of models, and the arithmetic that turns tokens into dollars."""

from typing import Annotated, TypeAlias

from msgspec import Meta, Struct

from treetop.api._events import Usage

Rate: TypeAlias = Annotated[float, Meta(ge=0, le=1e9)]
_DAY_S = 86_400


class Cost(Struct, frozen=True, gc=False):
    """Dollars by cause. `unsplit` is a cost from a log that no price list can break down."""

    fresh_input: float = 0.0
    cache_read: float = 0.0
    cache_write: float = 0.0
    reasoning: float = 0.0
    answer: float = 0.0
    search: float = 0.0
    unsplit: float = 0.0
    saved: float = 0.0
    """What the cache saved against fresh input, less the premium on writes. Not in the total."""
    request: float = 0.0
    """The fee that some models charge for each request."""

    @property
    def total(self) -> float:
        """All that was paid."""
        prompt = self.fresh_input + self.cache_read + self.cache_write
        return prompt + self.reasoning + self.answer + self.search + self.request + self.unsplit


class Rates(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Dollars per million tokens, and per thousand searches or requests."""

    input: Rate
    output: Rate
    cache_read: Rate | None = None
    """This and `cache_write` default to `input`."""
    cache_write: Rate | None = None
    cache_write_1h: Rate | None = None
    """Defaults to `cache_write`."""
    reasoning: Rate | None = None
    """Defaults to `output`."""
    search: Rate = 0.0
    request: Rate = 0.0

    def cost(self, usage: Usage) -> Cost:
        """Return what one response costs. Unknown counts cost nothing."""
        read = usage.cache_read or 0
        written = usage.cache_write or 0
        reasoning = usage.reasoning or 0
        fresh = usage.input - read - written if usage.input else 0
        answer = usage.output - reasoning if usage.output else 0
        read_rate = self.input if self.cache_read is None else self.cache_read
        reasoning_rate = self.output if self.reasoning is None else self.reasoning
        read_usd = read * read_rate / 1e6
        write_usd = self._cache_write_usd(usage) if written else 0.0
        fresh_usd = fresh * self.input / 1e6
        reasoning_usd = reasoning * reasoning_rate / 1e6
        answer_usd = answer * self.output / 1e6
        search_usd = (usage.searches or 0) * self.search / 1e3
        unsplit_usd = 0.0
        saved_usd = (read + written) * self.input / 1e6 - read_usd - write_usd
        request_usd = self.request / 1e3
        # This runs for every call, and keywords would make it slower.
        return Cost(
            fresh_usd,
            read_usd,
            write_usd,
            reasoning_usd,
            answer_usd,
            search_usd,
            unsplit_usd,
            saved_usd,
            request_usd,
        )

    def _cache_write_usd(self, usage: Usage) -> float:
        long_lived = usage.cache_write_1h or 0
        short_lived = (usage.cache_write or 0) - long_lived
        short_rate = self.input if self.cache_write is None else self.cache_write
        long_rate = short_rate if self.cache_write_1h is None else self.cache_write_1h
        return (short_lived * short_rate + long_lived * long_rate) / 1e6


class Tariff(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Rates, and the conditions under which they hold."""

    rates: Rates
    since: float = 0.0
    """In epoch seconds."""
    hours: tuple[float, float] | None = None
    """From and until, in seconds after midnight UTC."""
    above_input: int | None = None
    """The rates hold only for calls with more input tokens than this."""
    service_tier: str | None = None

    def holds(self, at: float, input_tokens: int, service_tier: str | None) -> bool:
        """Whether these rates apply to a call with this time, size and service tier."""
        if at < self.since:
            return False
        if self.service_tier is not None and self.service_tier != service_tier:
            return False
        if self.above_input is not None and input_tokens <= self.above_input:
            return False
        if self.hours is None:
            return True
        start, end = self.hours
        # Counting from the start also works for hours that run past midnight.
        return (at - start) % _DAY_S < (end - start) % _DAY_S


class Price(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a model costs. The last tariff that holds applies, or else the first."""

    model: str
    source: str
    """Where it comes from, for the user to read."""
    tariffs: tuple[Tariff, ...]
    estimated: bool = False
    """It stands in for a model that has no price of its own."""

    def rates(self, at: float, input_tokens: int = 0, service_tier: str | None = None) -> Rates:
        """Return the rates for a call with this time, size and service tier."""
        for tariff in reversed(self.tariffs[1:]):
            if tariff.holds(at, input_tokens, service_tier):
                return tariff.rates
        return self.tariffs[0].rates


class Limits(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A model's output cap and context window in tokens, and its published speed."""

    cap: int | None = None
    window: int | None = None
    tokens_per_s: float | None = None


class PriceList:
    """A source of prices and limits.

    Each model is asked for once. The lists of other plugins outrank the bundled ones.
    """

    def price(self, model: str) -> Price | None:
        """The price of a model, spelt as in a log."""
        return None

    def limits(self, model: str) -> Limits | None:
        """The limits of a model, spelt as in a log."""
        return None

    def models(self) -> tuple[str, ...]:
        """Names to offer in lists and pickers."""
        return ()
