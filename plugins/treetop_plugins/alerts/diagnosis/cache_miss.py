"""The `cache_miss` alert: an agent pays for input that the cache could have served."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from treetop.api import (
    AgentView,
    Alert,
    AlertSettings,
    CallView,
    Tool,
    format_percent,
    format_seconds,
    format_tokens,
)
from treetop.api.analysis import CACHE_LIFE_S, COLD, WARM, Prompt, by_role_and_model, prompt_of
from treetop_plugins.alerts.diagnosis.prompts import Misses
from treetop_plugins.alerts.history import Summaries

# A longer gap is more likely a machine that slept than a step that was slow.
_LONGEST_STEP_S = 3600.0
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
        expiries = [expiry for expiry in history.expiries if _was_slow_step(agent, expiry)]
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


def _was_slow_step(agent: AgentView, expiry: _Expiry) -> bool:
    """Say whether the agent's own work filled the gap, and no wait for a person or a task."""
    before = expiry.before.call
    if expiry.gap_s > _LONGEST_STEP_S:
        return False
    if (before.latency_s or 0) >= CACHE_LIFE_S:
        return True
    tools = _tools_between(agent, expiry.before.sent_at, expiry.prompt.sent_at)
    if not tools:
        return before.event.stop == "tool"
    return any(_work_s(agent, tool) > expiry.gap_s / 2 for tool in tools)


def _tools_between(agent: AgentView, start: float, end: float) -> Sequence[Tool]:
    first = bisect_left(agent.tools, start, key=_began)
    last = bisect_right(agent.tools, end, key=_began)
    return agent.tools[first:last]


def _began(tool: Tool) -> float:
    return tool.running_since or tool.started or 0


def _work_s(agent: AgentView, tool: Tool) -> float:
    """Return the time for which the tool, or the children that it waited for, surely worked."""
    if _may_be_prompt(tool) or tool.ended is None:
        return 0.0
    open_s = tool.ended - _began(tool)
    if tool.waits:
        return open_s - _childrens_prompts_s(agent, _began(tool), tool.ended)
    return open_s


def _may_be_prompt(tool: Tool) -> bool:
    return tool.running_since is None and bool(tool.waiting_for or tool.may_ask)


def _childrens_prompts_s(parent: AgentView, start: float, end: float) -> float:
    """Return the longest that one line of descendants may have waited for a person in this time."""
    longest_s = 0.0
    for child in parent.children:
        if child.last_active > start:
            own_s = sum(map(_prompt_s, _tools_between(child, start, end)))
            longest_s = max(longest_s, own_s + _childrens_prompts_s(child, start, end))
    return longest_s


def _prompt_s(tool: Tool) -> float:
    if tool.started is None:
        return 0.0
    if _may_be_prompt(tool):
        return (tool.ended or tool.started) - tool.started
    return _began(tool) - tool.started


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
