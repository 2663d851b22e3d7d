"""Puts the answers of the trees together into one explanation."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import structs

from treetop.api import AgentView, AlertSettings, Figures, View, format_count
from treetop.engine.survey import survey_of_view
from treetop.history.questions import Survey, TreeAnswer
from treetop.reports.explain.cases import named
from treetop.reports.explain.change import (
    Comparison,
    DatedRun,
    RunsQuestion,
    compare_runs,
    dated_runs,
)
from treetop.reports.explain.findings import Explanation, Finding, TreeCost
from treetop.reports.explain.question import CasesQuestion, TreeCases
from treetop.reports.explain.ranking import PlacedCase, rank
from treetop.reports.lines import local_time

_DEFAULT_SETTINGS = AlertSettings()


def explain_view(
    view: View,
    trees: Sequence[AgentView] | None = None,
    settings: AlertSettings = _DEFAULT_SETTINGS,
) -> Explanation:
    """Explain some trees of a view, or all of them. The view's trees are the earlier runs."""
    chosen = view if trees is None else structs.replace(view, trees=tuple(trees))
    survey = survey_of_view(chosen, CasesQuestion(settings))
    known_runs = dated_runs(survey_of_view(view, RunsQuestion()).trees)
    return explain_survey(survey, _span_in_words(survey.trees), known_runs)


def explain_survey(
    survey: Survey[TreeCases], period: str, known_runs: Sequence[DatedRun] | None = None
) -> Explanation:
    """Explain the trees that answered `CasesQuestion`.

    `period` says in words what was read. `known_runs` are those to compare with, and include the
    survey's own, which are the default.
    """
    trees = [tree for tree in survey.trees if tree.answer.days]
    days = _figures_by_day(trees)
    totals = Figures.sum((figures for _, figures in days), samples=False)
    cases = [case for tree in trees for case in _placed_cases(tree, is_alone=len(trees) == 1)]
    runs = dated_runs(trees)
    comparisons = list(compare_runs(runs, runs if known_runs is None else known_runs))
    cases += [_placed_change(each, cases) for each in comparisons if each.is_dearer]
    costs = sorted(map(_tree_cost, trees), key=lambda tree: -(tree.figures.cost_usd or 0))
    findings = rank(cases, totals.cost_usd)
    return Explanation(
        period=period,
        totals=totals,
        findings=findings,
        trees=tuple(costs),
        days=days,
        notes=(*_comparison_notes(comparisons, findings), *_notes(totals, costs)),
    )


def _span_in_words(trees: Sequence[TreeAnswer[TreeCases]]) -> str:
    dates = sorted({date for tree in trees for date in tree.answer.days})
    if len(dates) > 1:
        return f"{dates[0]} to {dates[-1]}"
    return dates[0] if dates else "so far"


def _figures_by_day(trees: Sequence[TreeAnswer[TreeCases]]) -> tuple[tuple[str, Figures], ...]:
    parts: defaultdict[str, list[Figures]] = defaultdict(list)
    for tree in trees:
        for date, figures in tree.answer.days.items():
            parts[date].append(figures)
    return tuple((date, Figures.sum(parts[date], samples=False)) for date in sorted(parts))


def _tree_cost(tree: TreeAnswer[TreeCases]) -> TreeCost:
    return TreeCost(
        id=tree.tree_id,
        label=tree.answer.label,
        project=tree.answer.project,
        started=tree.started,
        last_active=tree.last_active,
        figures=Figures.sum(tree.answer.days.values(), samples=False),
        is_deleted=tree.is_deleted,
    )


def _placed_cases(tree: TreeAnswer[TreeCases], *, is_alone: bool) -> list[PlacedCase]:
    cases = [
        PlacedCase(case, tree.tree_id, "" if is_alone else _place(tree, case.evidence), [])
        for case in tree.answer.cases
    ]
    for placed in cases:
        placed.shared += [(cases[other], usd) for other, usd in placed.case.shared_usd.items()]
    return cases


def _placed_change(comparison: Comparison, cases: Sequence[PlacedCase]) -> PlacedCase:
    """Place the case of dearer runs. It can overlap with any case in those runs."""
    tree_ids = {run.tree_id for run in comparison.runs}
    case = comparison.case()
    inside = [other for other in cases if other.tree in tree_ids]
    placed = PlacedCase(case, case.agent, "", [(other, other.usd) for other in inside])
    for other in inside:
        other.shared.append((placed, other.usd))
    return placed


def _place(tree: TreeAnswer[TreeCases], evidence: str) -> str:
    """Say which run a case is from, without repeating its label."""
    began = local_time(tree.started, "%Y-%m-%d %H:%M")
    if evidence.startswith(f"{named(tree.answer.label)} "):
        return f"The run began on {began}."
    return f"That was in {named(tree.answer.label)}, begun on {began}."


def _comparison_notes(comparisons: Sequence[Comparison], findings: Sequence[Finding]) -> list[str]:
    """One line of context helps, but a line for every project would bury the findings."""
    if len(comparisons) != 1 or any(finding.kind == "change" for finding in findings):
        return []
    return [comparisons[0].sentence()]


def _notes(totals: Figures, trees: Sequence[TreeCost]) -> list[str]:
    notes = []
    if totals.unpriced:
        notes.append(
            f"The dollars leave out {format_count(totals.unpriced, 'call')} with no known price. "
            "`treetop prices` shows how to add one."
        )
    if deleted := sum(1 for tree in trees if tree.is_deleted):
        notes.append(f"This includes {format_count(deleted, 'run')} whose logs were deleted.")
    return notes
