"""The question that an explanation asks of each tree."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct, structs

from treetop.api import AgentView, CallView, Figures
from treetop.history.questions import Period, Question
from treetop.reports.explain.cases import Case, ChargedCase, call_time, calls_in, shared_usd
from treetop.reports.explain.lost_work import find_truncated
from treetop.reports.explain.reasoning import find_reasoning
from treetop.reports.lines import local_time


class TreeCases(Struct, frozen=True, array_like=True):
    """What one tree spent in the period, and the cases that were found in it."""

    label: str
    project: str | None
    days: dict[str, Figures]
    """The figures of each local date, without latencies."""
    cases: list[Case]


class CasesQuestion(Question[TreeCases]):
    """Asks what a tree's money went on."""

    key = "explain"
    answer_type = TreeCases

    def answer(self, tree: AgentView, period: Period, now: float) -> TreeCases:
        charged = list(_find_cases(tree, period))
        cases = [
            structs.replace(found.case, shared_usd=shared)
            for found, shared in zip(charged, shared_usd(charged), strict=True)
        ]
        return TreeCases(tree.label, tree.workplace.project, _figures_by_day(tree, period), cases)


def _find_cases(tree: AgentView, period: Period) -> Iterator[ChargedCase]:
    yield from find_reasoning(tree, period)
    for agent in tree.walk():
        yield from find_truncated(agent, period)


def _figures_by_day(tree: AgentView, period: Period) -> dict[str, Figures]:
    calls_by_day: defaultdict[str, list[CallView]] = defaultdict(list)
    partial_days = set()
    for agent in tree.walk():
        days = set()
        for call in calls_in(period, agent, agent.calls):
            day = _date(call_time(agent, call))
            calls_by_day[day].append(call)
            days.add(day)
        if agent.event.partial:
            partial_days |= days
            if not agent.calls and agent.last_active in period:
                partial_days.add(_date(agent.last_active))
    return {
        day: _without_latencies(Figures.of_calls(calls_by_day[day], partial=day in partial_days))
        for day in sorted({*calls_by_day, *partial_days})
    }


def _date(at: float) -> str:
    return local_time(at, "%Y-%m-%d")


def _without_latencies(figures: Figures) -> Figures:
    return structs.replace(figures, latencies_s=(), first_tokens_s=())
