"""Prices and limits of models, and the arithmetic that turns tokens into dollars."""

from functools import lru_cache
from typing import Annotated, TypeAlias

from msgspec import Meta, Struct, structs

from treetop.api._events import Usage

Rate: TypeAlias = Annotated[float, Meta(ge=0, le=1e9)]
_DAY_S = 86_400
# 1 January 1970 was a Thursday.
_EPOCH_WEEKDAY = 3
# The fields of `Rates` that do not price tokens.
_FEES = ("search", "request")
# Each is both a count of `Usage` and a field of `Rates`.
_RARE_TOKENS = ("cache_write_12h", "audio_input", "audio_output", "image_output")


class Cost(Struct, frozen=True, gc=False):
    """A cost in dollars, split by what it paid for."""

    fresh_input: float = 0.0
    """The input that was neither read from the prompt cache nor written to it."""
    cache_read: float = 0.0
    """The input that was read from the cache."""
    cache_write: float = 0.0
    """The input that was written to the cache."""
    reasoning: float = 0.0
    """The output that was spent on thinking."""
    answer: float = 0.0
    """The rest of the output."""
    search: float = 0.0
    """The fees for web searches."""
    unsplit: float = 0.0
    """A cost from a log that no price list can break down."""
    saved: float = 0.0
    """What the cache saved, less the surcharge on writes to it. It is not part of `total`."""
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
    """The rate for fresh input."""
    output: Rate
    """The rate for output."""
    cache_read: Rate | None = None
    """The rate for input that is read from the prompt cache. None means that of `input`."""
    cache_write: Rate | None = None
    """The rate for input that is written to the cache. None means that of `input`."""
    cache_write_1h: Rate | None = None
    """The rate for input that is cached for an hour. None means that of `cache_write`."""
    reasoning: Rate | None = None
    """The rate for thinking. None means that of `output`."""
    search: Rate = 0.0
    """The fee for a thousand web searches. A 0 means unknown, unless the tokens are free too."""
    request: Rate = 0.0
    """The fee for a thousand requests."""
    cache_write_12h: Rate | None = None
    """The rate for input that is cached for twelve hours. None makes its cost a lower bound."""
    audio_input: Rate | None = None
    """The rate for audio in the input. None makes its cost a lower bound."""
    audio_output: Rate | None = None
    """The rate for audio in the output. None makes its cost a lower bound."""
    image_output: Rate | None = None
    """The rate for images in the output. None makes their cost a lower bound."""

    @property
    def is_free(self) -> bool:
        """Whether the model's tokens cost nothing."""
        return not (self.input or self.output)

    def scaled(self, factor: float) -> "Rates":
        """Return these rates with those of all tokens multiplied. Fees stay as they are."""
        return _scaled(self, factor)

    def covers(self, usage: Usage) -> bool:
        """Whether all that a response used has a rate. If not, its cost is a lower bound."""
        if usage.searches and not self.search:
            return self.is_free
        # A list with no rate for any cache write bills them all as input, so nothing is missing.
        if usage.cache_write_1h and self.cache_write_1h is None and self.cache_write is not None:
            return self.is_free
        # This runs for every call, and few have any of these.
        if usage.cache_write_12h or usage.audio_input or usage.audio_output or usage.image_output:
            return self.is_free or self._covers_rare_tokens(usage)
        return True

    def _covers_rare_tokens(self, usage: Usage) -> bool:
        used = [kind for kind in _RARE_TOKENS if getattr(usage, kind)]
        return all(getattr(self, kind) is not None for kind in used)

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
        if usage.audio_input:
            # No count says how much audio was cached, so it is taken to be fresh if it can be.
            fresh_usd += _premium_usd(min(usage.audio_input, fresh), self.audio_input, self.input)
        if usage.audio_output or usage.image_output:
            answer_usd += _premium_usd(usage.audio_output, self.audio_output, self.output)
            answer_usd += _premium_usd(usage.image_output, self.image_output, self.output)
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
        rate = self.input if self.cache_write is None else self.cache_write
        usd = (usage.cache_write or 0) * rate / 1e6
        if usage.cache_write_1h or usage.cache_write_12h:
            usd += _premium_usd(usage.cache_write_1h, self.cache_write_1h, rate)
            usd += _premium_usd(usage.cache_write_12h, self.cache_write_12h, rate)
        return usd


def _premium_usd(tokens: int | None, own_rate: float | None, usual_rate: float) -> float:
    """Return what some tokens cost beyond the usual rate, at which they are already counted."""
    if not tokens or own_rate is None:
        return 0.0
    return tokens * (own_rate - usual_rate) / 1e6


# The cache lets all calls in a region share one object.
@lru_cache(maxsize=1024)
def _scaled(rates: Rates, factor: float) -> Rates:
    changes = {
        name: round(rate * factor, 9)
        for name, rate in structs.asdict(rates).items()
        if rate is not None and name not in _FEES
    }
    return structs.replace(rates, **changes)


class Tariff(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Rates, and the conditions under which they hold."""

    rates: Rates
    """The rates that apply while all the conditions hold."""
    since: float = 0.0
    """The time from which they hold, in epoch seconds."""
    hours: tuple[float, float] | None = None
    """The start and end of the daily period in which they hold, in seconds after midnight UTC."""
    above_input: int | None = None
    """The rates hold only for calls with more input tokens than this."""
    service_tier: str | None = None
    """The tier for which they hold, such as `priority`. None means any tier."""
    weekdays: tuple[int, ...] | None = None
    """The days in UTC on which the rates hold, with 0 for Monday."""
    estimated: bool = False
    """Whether the rates were worked out from others, because no list states them."""

    def holds(self, at: float, input_tokens: int, service_tier: str | None) -> bool:
        """Whether these rates apply to a call with this time, size and service tier."""
        if at < self.since:
            return False
        if self.service_tier is not None and self.service_tier != service_tier:
            return False
        if self.above_input is not None and input_tokens <= self.above_input:
            return False
        if self.weekdays and (at // _DAY_S + _EPOCH_WEEKDAY) % 7 not in self.weekdays:
            return False
        if self.hours is None:
            return True
        start, end = self.hours
        # Counting from the start also works for hours that run past midnight.
        return (at - start) % _DAY_S < (end - start) % _DAY_S


class Price(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a model costs. The last tariff that holds applies, or else the first."""

    model: str
    """The model's name in the price list."""
    source: str
    """Where the price comes from, for the user to read."""
    tariffs: tuple[Tariff, ...]
    """One or more tariffs. Put the general one first, and its exceptions after it."""
    estimated: bool = False
    """Whether it stands in for a model that has no price of its own."""
    regions: tuple[tuple[str, float], ...] = ()
    """Each region that has its own prices, with the factor on the rates of all tokens."""
    unlisted: tuple[str, ...] = ()
    """On a call's price, treetop names here the call's tier and region if they have no rates."""

    def tariff(self, at: float, input_tokens: int = 0, service_tier: str | None = None) -> Tariff:
        """Return the tariff for a call. For a tier that has no rates, it is a standard one."""
        for tariff in reversed(self.tariffs):
            if tariff.holds(at, input_tokens, service_tier):
                return tariff
        return self.tariffs[0]

    def rates(self, at: float, input_tokens: int = 0, service_tier: str | None = None) -> Rates:
        """Return the rates for a call with this time, size and service tier."""
        return self.tariff(at, input_tokens, service_tier).rates

    def service_tiers(self) -> list[str]:
        """Return the tiers that have tariffs of their own, sorted."""
        return sorted({tariff.service_tier for tariff in self.tariffs if tariff.service_tier})


class Limits(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A model's output cap and context window in tokens, and its published speed."""

    cap: int | None = None
    """The most tokens that one response can have, including reasoning."""
    window: int | None = None
    """The most tokens that the model's context can hold."""
    tokens_per_s: float | None = None
    """The published speed of its output."""
    window_estimated: bool = False
    """Whether the window is that of an earlier version, because none is listed for this model."""


class PriceList:
    """A source of prices and limits.

    Each model is asked for once. The lists of other plugins outrank the bundled ones.
    """

    def price(self, model: str) -> Price | None:
        """Return the price of a model, whose name is spelt as in a log, or None if unknown."""
        return None

    def limits(self, model: str) -> Limits | None:
        """Return the limits of a model, whose name is spelt as in a log, or None if unknown."""
        return None

    def models(self) -> tuple[str, ...]:
        """Return the names of the models to offer to the user in lists."""
        return ()
