"""Agents that pay for input which the cache could have served."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

from msgspec import Struct, structs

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
from treetop_plugins.alerts.diagnosis.common import workers

_COLD, _WARM, _SHRUNK = 0.25, 0.5, 0.9
# Vendors cache no shorter prompts, and keep them for five minutes.
_CACHEABLE_INPUT = 2048
_CACHE_LIFE_S = 300.0


class _Prompt(Struct, gc=False):
    call: CallView
    size: int
    cached: int


def _prompts(agent: AgentView) -> list[_Prompt]:
    return [
        _Prompt(call, usage.input, usage.cache_read)
        for call in agent.calls
        if (usage := call.event.usage)
        and usage.input
        and usage.cache_read is not None
        and call.event.is_single
    ]


def cold_among_warm(settings: AlertSettings, parent: AgentView, now: float) -> Iterator[Alert]:
    hits = {
        worker: hit
        for worker in workers(parent)
        if (hit := worker.own.cache_hit) is not None and worker.own.metered > 1
    }
    for worker, hit in hits.items():
        if hit >= _COLD or len(hits) < 2:
            continue
        # Only a prompt that follows one of a cacheable size could have hit.
        misses = [
            p
            for before, p in pairwise(_prompts(worker))
            if before.size >= _CACHEABLE_INPUT and p.cached < _COLD * before.size
        ]
        if len(misses) < settings.cache_miss_calls:
            continue
        usual = median(other for sibling, other in hits.items() if sibling is not worker)
        if usual >= _WARM:
            message = f"{worker.label} hits the cache on {format_percent(hit)} of its input"
            message += f" and its siblings on {format_percent(usual)}"
            yield Alert(
                kind="cache_miss",
                agent=worker.id,
                at=misses[0].call.time,
                message=message + _stake(misses, usual),
            )


def collapse(settings: AlertSettings, agent: AgentView, now: float) -> Iterator[Alert]:
    """One miss is chance, unless a slow turn outlived the cache. A prompt that shrinks was compacted."""
    if not agent.own.cache_read:
        return
    usual, gap_s = 0.0, 0.0
    misses: list[_Prompt] = []
    for before, prompt in pairwise(_prompts(agent)):
        if (
            before.size < _CACHEABLE_INPUT
            or prompt.size < _SHRUNK * before.size
            or prompt.call.terms.model != before.call.terms.model
        ):
            continue
        if prompt.cached >= _COLD * before.size:
            if len(misses) >= settings.cache_miss_calls or gap_s:
                break
            usual, misses = prompt.cached / prompt.size, []
        elif usual >= _WARM:
            misses.append(prompt)
            gap_s = gap_s or _outlived_s(agent, before.call, prompt.call)
    if len(misses) >= settings.cache_miss_calls or gap_s:
        now_hit = sum(prompt.cached for prompt in misses) / sum(prompt.size for prompt in misses)
        again = format_tokens(sum(prompt.size - prompt.cached for prompt in misses))
        cause = f" after a gap of {format_seconds(gap_s)}" if gap_s else f" for {len(misses)} calls"
        message = f"{agent.label}'s cache hits fell from {format_percent(usual)} to {format_percent(now_hit)}"
        message += f"{cause}: {again} tokens were sent again"
        yield Alert(
            kind="cache_miss",
            agent=agent.id,
            at=misses[0].call.time,
            message=message + _stake(misses, usual),
        )


def _outlived_s(agent: AgentView, before: CallView, after: CallView) -> float:
    """The gap between two requests, if it passed the cache's life. A user's break is no fault."""
    gap_s = (after.event.started or after.time or 0) - (before.event.started or before.time or 0)
    return (
        gap_s
        if gap_s >= _CACHE_LIFE_S and (agent.parent is not None or before.event.stop == "tool")
        else 0.0
    )


def _stake(misses: Sequence[_Prompt], usual_hit: float) -> str:
    """What the prompts cost beyond what they would have at the usual hit rate."""
    extra = 0.0
    for call, size, cached in map(structs.astuple, misses):
        cost, rates = call.cost, call.terms.rates
        if cost is not None and rates is not None and rates.cache_read is not None:
            paid = (cost.fresh_input + cost.cache_write) / (size - cached)
            extra += max(0.0, usual_hit * size - cached) * (paid - rates.cache_read / 1e6)
    return f", about {format_usd(extra)} extra" if extra > 0 else ""
