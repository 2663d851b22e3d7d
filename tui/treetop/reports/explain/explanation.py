"""Puts the answers of the trees together into one explanation."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import structs

from treetop.api import AgentView, Figures, View
from treetop.engine.survey import survey_of_view
from treetop.history.questions import Survey, TreeAnswer
from treetop.reports.explain.findings import Explanation, TreeCost
from treetop.reports.explain.question import CasesQuestion, TreeCases
from treetop.reports.explain.ranking import PlacedCase, rank
from treetop.reports.lines import counted, local_time


def explain_view(view: View, trees: Sequence[AgentView] | None = None) -> Explanation:
    """Explain some trees of a view, or all of them."""
    chosen = view if trees is None else structs.replace(view, trees=tuple(trees))
    survey = survey_of_view(chosen, CasesQuestion())
    return explain_survey(survey, _span_in_words(survey.trees))


def explain_survey(survey: Survey[TreeCases], period: str) -> Explanation:
    """Explain the trees that answered `CasesQuestion`. `period` says in words what was read."""
    trees = [tree for tree in survey.trees if tree.answer.days]
    days = _figures_by_day(trees)
    totals = Figures.sum((figures for _, figures in days), samples=False)
    cases = [case for tree in trees for case in _placed_cases(tree, is_alone=len(trees) == 1)]
    costs = sorted(map(_tree_cost, trees), key=lambda tree: -(tree.figures.cost_usd or 0))
    return Explanation(
        period=period,
        totals=totals,
        findings=rank(cases, totals.cost_usd),
        trees=tuple(costs),
        days=days,
        notes=tuple(_notes(totals, costs)),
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


def _place(tree: TreeAnswer[TreeCases], evidence: str) -> str:
    """Say which run a case is from, without repeating its label."""
    began = local_time(tree.started, "%Y-%m-%d %H:%M")
    if evidence.startswith(f"{tree.answer.label} "):
        return f"The run began on {began}."
    return f"That was in {tree.answer.label}, begun on {began}."


def _notes(totals: Figures, trees: Sequence[TreeCost]) -> list[str]:
    notes = []
    if totals.unpriced:
        notes.append(
            f"The dollars leave out {counted(totals.unpriced, 'call')} with no known price. "
            "`treetop prices` shows how to add one."
        )
    if deleted := sum(1 for tree in trees if tree.is_deleted):
        notes.append(f"This includes {counted(deleted, 'run')} whose logs were deleted.")
    return notes
