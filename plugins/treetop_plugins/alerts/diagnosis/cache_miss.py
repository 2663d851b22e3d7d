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
)
from treetop.api.analysis import COLD, WARM, Prompt, by_role_and_model, prompt_of
from treetop_plugins.alerts.diagnosis.misses import Misses
from treetop_plugins.alerts.diagnosis.slow_steps import was_slow_step
from treetop_plugins.alerts.summaries import Summaries

_PREFIX_ADVICE = "Look for something that changes early in its prompt, such as a time."


class _Expiry(NamedTuple):
    """A prompt that missed a warm cache because it came too long after the one before it."""

    before: Prompt
    prompt: Prompt
    usual_hit: float

    @property
    def gap_s(self) -> float:
        return self.prompt.sent_at - self.before.sent_at


class _CacheHistory:
    """A summary of how an agent's prompts have fared in the cache.

    A miss after a gap longer than the cache's life has its explanation, and is kept apart from
    the misses that have none.
    """

    def __init__(self, least_misses: int) -> None:
        self.all_misses = Misses()
        self.expiries: tuple[_Expiry, ...] = ()
        self.collapse = Misses()
        """The latest run of misses after hits that was long enough for an alert."""
        self.hit_before_collapse = 0.0
        self._least_misses = least_misses
        self._before: Prompt | None = None
        self._usual_hit = 0.0
        self._run = Misses()

    def add(self, call: CallView) -> None:
        prompt = prompt_of(call, self._before)
        if prompt is None:
            return
        before = self._before
        self._before = prompt
        if before is None or not prompt.continues(before):
            return
        if not prompt.missed(before):
            self._usual_hit = prompt.cached / prompt.size
            self._run = Misses()
        elif not prompt.came_too_late(before):
            self._add_miss(prompt)
        elif self._usual_hit >= WARM:
            self.expiries += (_Expiry(before, prompt, self._usual_hit),)

    def _add_miss(self, prompt: Prompt) -> None:
        self.all_misses = self.all_misses.plus(prompt)
        self._run = self._run.plus(prompt)
        if self._usual_hit >= WARM and self._run.calls >= self._least_misses:
            self.collapse = self._run
            self.hit_before_collapse = self._usual_hit


class CacheMisses:
    """Owns the agents' cache histories, which its two checks share."""

    def __init__(self, settings: AlertSettings) -> None:
        self._least_misses = settings.cache_miss_calls
        self._summaries: Summaries[_CacheHistory] = Summaries()

    def compare(self, workers: Sequence[AgentView]) -> Iterator[Alert]:
        """Find the workers that keep missing the cache while alike siblings hit it."""
        for alike in by_role_and_model(filter(_could_have_hit, workers)):
            hit_rates = sorted(worker.own.cache_hit or 0.0 for worker in alike)
            # Leaving out the coldest leaves a cold worker out of its siblings' median.
            usual = median(hit_rates[1:] or [0.0])
            if usual < WARM:
                continue
            for worker in alike:
                if (worker.own.cache_hit or 0.0) < COLD:
                    yield from self._check_cold_worker(worker, usual)

    def check(self, agent: AgentView, now: float) -> Iterator[Alert]:
        """Find a collapse of the agent's own hits, or else steps that outlasted the cache."""
        if not agent.own.cache_read:
            return
        history = self._history(agent)
        if history.collapse.calls:
            yield _collapse_alert(agent, history.collapse, history.hit_before_collapse)
            return
        expiries = [
            each for each in history.expiries if was_slow_step(agent, each.before, each.prompt)
        ]
        if expiries:
            yield _expiry_alert(agent, expiries)

    def _history(self, agent: AgentView) -> _CacheHistory:
        return self._summaries.of(agent.id, agent.calls, _CacheHistory(self._least_misses))

    def _check_cold_worker(self, worker: AgentView, usual: float) -> Iterator[Alert]:
        history = self._history(worker)
        misses = history.all_misses
        if misses.calls < self._least_misses or history.collapse.calls:
            return  # A collapse has its own alert.
        yield Alert(
            kind="cache_miss",
            agent=worker.id,
            at=misses.first_at,
            message=f"{worker.label} hits the cache on {format_percent(worker.own.cache_hit)} "
            f"of its input and its siblings on {format_percent(usual)}"
            f"{misses.extra_cost_text(usual)}. {_PREFIX_ADVICE}",
        )


def _could_have_hit(worker: AgentView) -> bool:
    return worker.own.cache_hit is not None and worker.own.metered > 1


def _collapse_alert(agent: AgentView, misses: Misses, usual_hit: float) -> Alert:
    noun = "call" if misses.calls == 1 else "calls"
    return Alert(
        kind="cache_miss",
        agent=agent.id,
        at=misses.first_at,
        message=f"{agent.label}'s cache hits fell from {format_percent(usual_hit)} "
        f"to {format_percent(misses.cached / misses.size)} for {misses.calls} {noun}: "
        f"{_resent_text(misses, usual_hit)}. {_PREFIX_ADVICE}",
    )


def _expiry_alert(agent: AgentView, expiries: list[_Expiry]) -> Alert:
    misses = Misses()
    for expiry in expiries:
        misses = misses.plus(expiry.prompt)
    gap = format_seconds(min(expiry.gap_s for expiry in expiries))
    when = f"after a gap of {gap}"
    if len(expiries) > 1:
        when = f"{len(expiries)} times, after gaps of {gap} or more"
    return Alert(
        kind="cache_miss",
        agent=agent.id,
        cause="expired",
        at=misses.first_at,
        severity="info",
        message=f"{agent.label}'s cache expired {when}: "
        f"{_resent_text(misses, expiries[0].usual_hit)}. "
        "Shorter steps or a one-hour cache would avoid that.",
    )


def _resent_text(misses: Misses, usual_hit: float) -> str:
    resent = format_tokens(misses.size - misses.cached)
    return f"{resent} tokens were sent again{misses.extra_cost_text(usual_hit)}"
