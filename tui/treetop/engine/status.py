"""Gathers what `treetop status` tells, and builds views only of the trees that can have news."""

import math

from msgspec import Struct, structs

from treetop.api import Agent, AgentView, Quota, Spent, View
from treetop.api.sessions import unanswered_tools
from treetop.history.daily_spending import UNKNOWN_AMOUNT, DailySpending, DayAmounts, spent_since
from treetop.history.days import start_of_day, start_of_month
from treetop.history.questions import Period, Question, Survey, TreeAnswer
from treetop.model.quotas import Quotas


class TreeStatus(Struct, frozen=True, array_like=True, gc=False):
    """What the status line needs of one tree, as far as its logs tell."""

    amounts: DayAmounts
    quotas: list[tuple[str | None, Quota]]
    """Each comes with its host."""
    is_at_rest: bool
    """Whether it neither works nor waits for an answer, unless a probe names its log."""
    has_unanswered_tools: bool
    place: tuple[str | None, str | None]
    """Its provider and its working folder."""


class StatusQuestion(Question[TreeStatus]):
    """Asks for a `TreeStatus`."""

    key = "status"
    answer_type = TreeStatus

    def answer(self, tree: AgentView, period: Period, now: float) -> TreeStatus:
        agents = list(tree.walk())
        has_unanswered_tools = bool(unanswered_tools(tree))
        is_active = bool(tree.busy or tree.needing_user) or has_unanswered_tools
        return TreeStatus(
            amounts=DailySpending().answer(tree, period, now).amounts(),
            quotas=[(each.host, quota) for each in agents for quota in each.event.quotas or ()],
            is_at_rest=not is_active and all(each.state != "silent" for each in agents),
            has_unanswered_tools=has_unanswered_tools,
            place=(tree.provider, tree.workplace.cwd),
        )


def trees_with_news(survey: Survey[TreeStatus]) -> list[TreeAnswer[TreeStatus]]:
    """Return the trees that are not at rest, and those that a probe could mistake for them.

    A probe that goes by folders would tie a program to the wrong session if it saw only that one.
    """
    asking_since: dict[tuple[str | None, str | None], float] = {}
    for tree in survey.trees:
        if tree.answer.has_unanswered_tools:
            asking_since.setdefault(tree.answer.place, tree.started)
    return [
        tree
        for tree in survey.trees
        if not tree.answer.is_at_rest
        or tree.last_active >= asking_since.get(tree.answer.place, math.inf)
    ]


def with_spending(view: View, survey: Survey[TreeStatus], since_s: float | None) -> View:
    """Add the spending of a survey that reached `since_s` back."""
    amounts = [amount for tree in survey.trees for amount in tree.answer.amounts]

    def spent_from(start: float) -> Spent:
        spent = spent_since(amounts, start)
        is_covered = since_s is None or view.now - since_s <= start
        return spent if is_covered else Spent.sum([spent, UNKNOWN_AMOUNT])

    return structs.replace(
        view,
        spent_today=spent_from(start_of_day(view.now)),
        spent_this_month=spent_from(start_of_month(view.now)),
    )


def with_skipped_trees(view: View, survey: Survey[TreeStatus], since_s: float | None) -> View:
    """Add the problems of a survey, and the quotas of its trees from the last `since_s`."""
    reports = list(view.quotas)
    for tree in survey.trees:
        if since_s is None or tree.last_active >= view.now - since_s:
            reports += tree.answer.quotas
    quotas = Quotas()
    for host, quota in reports:
        quotas.note([Agent(id="", quotas=(quota,))], host=host, written_at=view.now, now=view.now)
    return structs.replace(view, quotas=quotas.latest, problems=view.problems + survey.problems)
