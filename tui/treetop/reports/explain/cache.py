"""Finds input that was paid for in full although the cache had held it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from treetop.api import AgentView, format_count, format_seconds, format_tokens
from treetop.api.analysis import CACHE_LIFE_S, WARM, Prompt, prompt_of
from treetop.history.days import call_time
from treetop.history.questions import Period
from treetop.reports.explain.cases import Amount, Case, Charge, ChargedCase, named

_HOUR_S = 3600.0
# Without any use of the cache, only prompts that keep growing show that they are one conversation.
_LEAST_GROWING_PROMPTS = 3
_LEAST_GROWING_SHARE = 0.8
# Vendors drop a prompt now and then by chance. A stray miss counts only if it lost this much.
_LARGE_MISS_TOKENS = 50_000


class _Miss(NamedTuple):
    """A prompt that repeated the one before it, and did not get it from the cache."""

    before: Prompt
    prompt: Prompt

    @property
    def tokens(self) -> int:
        """The tokens that the cache could have served, and did not."""
        return self.prompt.repeated(self.before) - self.prompt.cached

    @property
    def gap_s(self) -> float:
        return self.prompt.sent_at - self.before.sent_at

    @property
    def extra_usd(self) -> float | None:
        saving = self.prompt.saving_per_token
        return None if saving is None else max(0.0, self.tokens * saving)


def find_cache_losses(agent: AgentView, period: Period, least_misses: int) -> Iterator[ChargedCase]:
    """Yield a case for the agent's idle gaps, and one for its misses that no gap explains."""
    prompts = _prompts(agent)
    if not (_uses_cache(prompts) or _is_priced_conversation(prompts)):
        return
    misses, expiries = _sort_misses(agent, prompts)
    if len(misses) < least_misses:
        misses = [miss for miss in misses if miss.tokens >= _LARGE_MISS_TOKENS]
    misses = [miss for miss in misses if call_time(agent, miss.prompt.call) in period]
    expiries = [miss for miss in expiries if call_time(agent, miss.prompt.call) in period]
    if misses:
        yield _miss_case(agent, misses, _uses_cache(prompts))
    if expiries:
        yield _idle_case(agent, expiries)


def _prompts(agent: AgentView) -> list[Prompt]:
    prompts: list[Prompt] = []
    for call in agent.calls:
        if prompt := prompt_of(call, prompts[-1] if prompts else None):
            prompts.append(prompt)
    return prompts


def _uses_cache(prompts: Sequence[Prompt]) -> bool:
    return any(prompt.cached or _wrote_to_cache(prompt) for prompt in prompts)


def _wrote_to_cache(prompt: Prompt) -> bool:
    usage = prompt.call.event.usage
    return usage is not None and bool(usage.cache_write)


def _is_priced_conversation(prompts: Sequence[Prompt]) -> bool:
    """Say whether a cache would have helped. It cannot serve a series of unrelated requests."""
    growing = sum(1 for before, prompt in pairwise(prompts) if prompt.size >= before.size)
    if growing < max(_LEAST_GROWING_PROMPTS, _LEAST_GROWING_SHARE * (len(prompts) - 1)):
        return False
    return any(prompt.saving_per_token for prompt in prompts)


def _sort_misses(agent: AgentView, prompts: Sequence[Prompt]) -> tuple[list[_Miss], list[_Miss]]:
    """Return the misses that have no known cause, and those that followed an idle gap."""
    misses = []
    expiries = []
    misses_in_a_row = 0
    for before, prompt in pairwise(prompts):
        if not _could_have_hit(agent, before, prompt):
            continue
        # A gap is not to blame if the agent keeps missing the cache anyway.
        if misses_in_a_row < 2 and prompt.came_too_late(before):
            # Other sessions keep a shared system prompt warm, so an expiry need not lose it all.
            if prompt.cached < WARM * prompt.repeated(before):
                expiries.append(_Miss(before, prompt))
        elif prompt.missed(before):
            misses.append(_Miss(before, prompt))
            misses_in_a_row += 1
        else:
            misses_in_a_row = 0
    return misses, expiries


def _could_have_hit(agent: AgentView, before: Prompt, prompt: Prompt) -> bool:
    compacted_at = agent.event.compacted_at
    if compacted_at is not None and before.sent_at < compacted_at <= prompt.sent_at:
        return False
    # Requests that are sent together cannot read each other's prompts from the cache.
    is_concurrent = prompt.sent_at < (before.call.event.first_token or before.sent_at)
    return prompt.continues(before) and not is_concurrent


def _miss_case(agent: AgentView, misses: Sequence[_Miss], uses_cache: bool) -> ChargedCase:
    evidence = (
        f"{named(agent.label)} missed the cache on {format_count(len(misses), 'call')}, "
        f"and paid in full for {_tokens_text(misses)} that it had sent before."
    )
    next_step = "Look for something that changes early in its prompt, such as a time or its tools."
    if not uses_cache:
        next_step = (
            "It never read from the cache. Check that caching is on, "
            "and that nothing changes early in its prompt, such as a time."
        )
    return _charged("cache_miss", agent, misses, evidence, next_step)


def _idle_case(agent: AgentView, expiries: Sequence[_Miss]) -> ChargedCase:
    longest = max(expiries, key=lambda expiry: expiry.gap_s)
    gap = format_seconds(longest.gap_s)
    pauses = f"for {gap}" if len(expiries) == 1 else f"{len(expiries)} times, for up to {gap}"
    evidence = (
        f"{named(agent.label)} paused {pauses}, which outlasted its {_life_text(expiries)}. "
        f"It then paid in full for {_tokens_text(expiries)} that it had sent before."
    )
    next_step = "Compact the session before a long break, or start a new one after it."
    if avoidable := sum(1 for expiry in expiries if _fits_longer_cache(expiry)):
        which = "that" if avoidable == len(expiries) else f"{avoidable} of them"
        next_step += f" A one-hour cache would have covered {which}, though its writes cost more."
    return _charged("idle_gap", agent, expiries, evidence, next_step)


def _fits_longer_cache(expiry: _Miss) -> bool:
    rates = expiry.prompt.call.terms.rates
    return expiry.gap_s < _HOUR_S and rates is not None and rates.cache_write_1h is not None


def _life_text(expiries: Sequence[_Miss]) -> str:
    """Name the cache by its life, if the log shows that. Without writes, it is the vendor's."""
    lives_s = {expiry.before.life_s for expiry in expiries}
    if len(lives_s) > 1 or not any(_wrote_to_cache(expiry.prompt) for expiry in expiries):
        return "cache"
    life_s = lives_s.pop()
    return "5-minute cache" if life_s == CACHE_LIFE_S else f"{life_s / _HOUR_S:.0f}-hour cache"


def _tokens_text(misses: Sequence[_Miss]) -> str:
    return f"{format_tokens(sum(miss.tokens for miss in misses))} tokens"


def _charged(
    kind: str, agent: AgentView, misses: Sequence[_Miss], evidence: str, next_step: str
) -> ChargedCase:
    # No log says which tokens two prompts have in common, so this is always an estimate.
    amount = Amount.sum([Amount(miss.extra_usd, "~") for miss in misses])
    charges = [(miss.prompt.call, Charge(uncached_input=miss.extra_usd or 0.0)) for miss in misses]
    return ChargedCase(Case(kind, agent.id, amount, evidence, next_step), charges)
