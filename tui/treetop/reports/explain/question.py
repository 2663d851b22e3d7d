"""The question that an explanation asks of each tree."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import structs

from treetop.api import AgentView, AlertSettings, CallView, Figures
from treetop.history.days import call_time, calls_in, day_of, figures_of
from treetop.history.questions import Period, Question
from treetop.reports.explain.cache import find_cache_losses
from treetop.reports.explain.cases import Case, ChargedCase, shared_usd
from treetop.reports.explain.change import RunAnswer, run_of
from treetop.reports.explain.long_context import find_long_context
from treetop.reports.explain.loops import find_loops
from treetop.reports.explain.lost_work import find_failed, find_truncated
from treetop.reports.explain.outliers import find_outliers
from treetop.reports.explain.reasoning import find_reasoning


class TreeCases(RunAnswer, frozen=True, array_like=True):
    """What one tree spent in the period, and the cases that were found in it."""

    label: str
    project: str | None
    days: dict[str, Figures]
    """The figures of each local date, without latencies and tools."""
    cases: list[Case]


class CasesQuestion(Question[TreeCases]):
    """Asks what a tree's money went on."""

    answer_type = TreeCases

    def __init__(self, settings: AlertSettings) -> None:
        self._loop_repeats = settings.loop_repeats
        self._least_misses = settings.cache_miss_calls
        self.key = f"explain loop_repeats={self._loop_repeats} misses={self._least_misses}"

    def answer(self, tree: AgentView, period: Period, now: float) -> TreeCases:
        charged = [found for found in self._find_cases(tree, period) if found.case.amount.usd != 0]
        cases = [
            structs.replace(found.case, shared_usd=shared)
            for found, shared in zip(charged, shared_usd(charged), strict=True)
        ]
        return TreeCases(
            label=tree.label,
            project=tree.workplace.project,
            days=_figures_by_day(tree, period),
            cases=cases,
            run=run_of(tree) if _lies_within(tree, period) else None,
        )

    def _find_cases(self, tree: AgentView, period: Period) -> Iterator[ChargedCase]:
        yield from find_outliers(tree, period)
        yield from find_reasoning(tree, period)
        for agent in tree.walk():
            yield from find_cache_losses(agent, period, self._least_misses)
            yield from find_long_context(agent, period)
            yield from find_loops(agent, period, self._loop_repeats)
            yield from find_failed(agent, period)
            yield from find_truncated(agent, period)


def _lies_within(tree: AgentView, period: Period) -> bool:
    return all(call_time(agent, call) in period for agent in tree.walk() for call in agent.calls)


def _figures_by_day(tree: AgentView, period: Period) -> dict[str, Figures]:
    parts: defaultdict[str, list[Figures]] = defaultdict(list)
    for agent in tree.walk():
        for day, calls in _calls_by_day(agent, period).items():
            parts[day].append(figures_of(agent, calls))
    return {day: _calls_only(Figures.sum(parts[day], samples=False)) for day in sorted(parts)}


def _calls_by_day(agent: AgentView, period: Period) -> dict[str, list[CallView]]:
    # An agent without calls still counts if it spent what no log shows.
    if not agent.calls and agent.event.partial and agent.last_active in period:
        return {day_of(agent.last_active): []}
    calls_by_day: defaultdict[str, list[CallView]] = defaultdict(list)
    for call in calls_in(period, agent):
        calls_by_day[day_of(call_time(agent, call))].append(call)
    return calls_by_day


def _calls_only(figures: Figures) -> Figures:
    """Leave out the latencies, which are large, and the tools, which are not split by day."""
    return structs.replace(figures, latencies_s=(), first_tokens_s=(), tool_calls=0, tool_s=0.0)
