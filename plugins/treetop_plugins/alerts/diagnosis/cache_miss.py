"""The `cache_miss` alert: an agent pays for input that the cache could have served."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from treetop.api import (
    AgentView,
    Alert,
    AlertSettings,
    CallView,
    format_percent,
    format_seconds,
    format_tokens,
    format_usd,
)
from treetop_plugins.alerts.history import Summaries

# These are the shares of a prompt that the cache serves when it is cold, and when it is warm.
_COLD = 0.25
_WARM = 0.5
# A prompt that falls below this share of the one before it was compacted.
_SHRUNK = 0.9
# Vendors cache no shorter prompts than this, and keep them for five minutes.
_CACHEABLE_INPUT = 2048
_CACHE_LIFE_S = 300.0


class _Prompt(NamedTuple):
    """The size of one call's input, and how much of it the cache served."""

    call: CallView
    size: int
    cached: int

    def missed(self, before: "_Prompt") -> bool:
        """Say whether little came from the cache, although the prompt before could have."""
        could_hit = min(before.size, self.size)
        return could_hit >= _CACHEABLE_INPUT and self.cached < _COLD * could_hit


def _prompt_of(call: CallView) -> _Prompt | None:
    usage = call.event.usage
    if usage is None or not usage.input or usage.cache_read is None or not call.event.is_single:
        return None
    return _Prompt(call, usage.input, usage.cache_read)


class _Misses(NamedTuple):
    """Sums over some prompts that missed the cache."""

    calls: int = 0
    first_at: float | None = None
    size: int = 0
    cached: int = 0
    saving_if_all_hit: float = 0.0
    """The dollars that the cache would have saved by serving the whole of each prompt."""
    saving_made: float = 0.0

    def plus(self, prompt: _Prompt) -> "_Misses":
        saving_per_token = _saving_per_token(prompt)
        return _Misses(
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


def _saving_per_token(prompt: _Prompt) -> float:
    cost = prompt.call.cost
    rates = prompt.call.terms.rates
    if cost is None or rates is None or rates.cache_read is None:
        return 0.0
    paid_per_token = (cost.fresh_input + cost.cache_write) / (prompt.size - prompt.cached)
    return paid_per_token - rates.cache_read / 1e6


class _AllMisses:
    """A summary of all of an agent's prompts that missed the cache."""

    def __init__(self) -> None:
        self.misses = _Misses()
        self._before: _Prompt | None = None

    def add(self, call: CallView) -> None:
        prompt = _prompt_of(call)
        if prompt is None:
            return
        if self._before is not None and prompt.missed(self._before):
            self.misses = self.misses.plus(prompt)
        self._before = prompt


class ColdWorkers:
    """Finds the workers that keep missing the cache while their siblings hit it."""

    def __init__(self, settings: AlertSettings) -> None:
        self._settings = settings
        self._summaries: Summaries[_AllMisses] = Summaries()

    def compare(self, workers: Sequence[AgentView]) -> Iterator[Alert]:
        hit_rates = {}
        for worker in workers:
            hit_rate = worker.own.cache_hit
            if hit_rate is not None and worker.own.metered > 1:
                hit_rates[worker] = hit_rate
        if len(hit_rates) < 2:
            return
        # A cold worker is left out of its siblings' median by leaving out the coldest.
        usual = median(sorted(hit_rates.values())[1:])
        if usual < _WARM:
            return
        for worker, hit_rate in hit_rates.items():
            if hit_rate < _COLD:
                yield from self._check_cold_worker(worker, usual)

    def _check_cold_worker(self, worker: AgentView, usual: float) -> Iterator[Alert]:
        misses = self._summaries.of(worker.id, worker.calls, _AllMisses()).misses
        if misses.calls < self._settings.cache_miss_calls:
            return
        yield Alert(
            kind="cache_miss",
            agent=worker.id,
            at=misses.first_at,
            message=f"{worker.label} hits the cache on {format_percent(worker.own.cache_hit)} "
            f"of its input and its siblings on {format_percent(usual)}"
            + misses.extra_cost_text(usual),
        )


class _FirstCollapse:
    """A summary that holds the first run of misses after hits that is worth an alert.

    One miss is chance, unless a slow turn outlived the cache.
    """

    def __init__(self, least_misses: int, is_root: bool) -> None:
        self.misses = _Misses()
        self.usual_hit = 0.0
        self.gap_s = 0.0
        self._least_misses = least_misses
        self._is_root = is_root
        self._before: _Prompt | None = None
        self._is_over = False

    @property
    def is_found(self) -> bool:
        return self.misses.calls >= self._least_misses or self.gap_s > 0

    def add(self, call: CallView) -> None:
        prompt = None if self._is_over else _prompt_of(call)
        if prompt is None:
            return
        before = self._before
        self._before = prompt
        if before is None or not _continues(before, prompt):
            return
        if not prompt.missed(before):
            self._add_hit(prompt)
        elif self.usual_hit >= _WARM:
            self.misses = self.misses.plus(prompt)
            self.gap_s = self.gap_s or self._gap_that_outlived_cache(before.call, call)

    def _add_hit(self, prompt: _Prompt) -> None:
        if self.is_found:
            self._is_over = True
        else:
            self.usual_hit = prompt.cached / prompt.size
            self.misses = _Misses()

    def _gap_that_outlived_cache(self, before: CallView, after: CallView) -> float:
        # Between a root's turns, the gap is the user's break and no fault.
        if self._is_root and before.event.stop != "tool":
            return 0.0
        gap_s = _requested_at(after) - _requested_at(before)
        return gap_s if gap_s >= _CACHE_LIFE_S else 0.0


def _continues(before: _Prompt, prompt: _Prompt) -> bool:
    """Say whether the prompt extends the one before it, so that the cache could have served it."""
    if before.size < _CACHEABLE_INPUT or prompt.size < _SHRUNK * before.size:
        return False
    return prompt.call.terms.model == before.call.terms.model


def _requested_at(call: CallView) -> float:
    return call.event.started or call.time or 0


class CacheCollapse:
    """Finds the agents whose own cache hits have collapsed."""

    def __init__(self, settings: AlertSettings) -> None:
        self._settings = settings
        self._summaries: Summaries[_FirstCollapse] = Summaries()

    def check(self, agent: AgentView, now: float) -> Iterator[Alert]:
        if not agent.own.cache_read:
            return
        is_root = agent.parent is None
        empty = _FirstCollapse(self._settings.cache_miss_calls, is_root)
        collapse = self._summaries.of((agent.id, is_root), agent.calls, empty)
        if not collapse.is_found:
            return
        misses = collapse.misses
        if collapse.gap_s:
            cause = f"after a gap of {format_seconds(collapse.gap_s)}"
        else:
            cause = f"for {misses.calls} calls"
        yield Alert(
            kind="cache_miss",
            agent=agent.id,
            at=misses.first_at,
            message=f"{agent.label}'s cache hits fell from {format_percent(collapse.usual_hit)} "
            f"to {format_percent(misses.cached / misses.size)} {cause}: "
            f"{format_tokens(misses.size - misses.cached)} tokens were sent again"
            + misses.extra_cost_text(collapse.usual_hit),
        )
