"""Works out what was spent before a given time, from the history and the logs on this machine."""

import math
from collections.abc import Iterator, Sequence

from treetop.api._gate import is_unread
from treetop.engine.runtime import Runtime
from treetop.engine.spending import Past
from treetop.engine.survey import survey
from treetop.history.daily_spending import DailySpending, LoneCall, TreeSpending, summed_by_day
from treetop.history.days import calls_in, day_of, start_of_day, start_of_month
from treetop.history.questions import Period, Survey, TreeAnswer

# The window must still reach back far enough when the reading has ended.
_READING_MARGIN_S = 3600.0


def read_past(runtime: Runtime, start: float, cut: float, now: float, *, is_last: bool) -> Past:
    """Add up the calls from `start`, which is a midnight or minus infinity, until `cut`."""
    since_s = None if start == -math.inf else now - start + _READING_MARGIN_S
    result = survey(runtime, DailySpending(), since_s=since_s)
    month_start = start_of_month(now)
    first_day = day_of(month_start)
    this_month = [tree for tree in result.trees if tree.last_active >= month_start]
    trees = [tree.answer for tree in this_month if tree.last_active < cut]
    trees += _until_cut(result, [tree for tree in this_month if tree.last_active >= cut], cut)
    amounts = [(day, spent) for tree in trees for day, spent in tree.days if day >= first_day]
    return Past(
        start=start,
        cut=cut,
        days=summed_by_day(amounts),
        movable=[call for tree in trees for call in tree.movable],
        tree_keys=frozenset(tree.key for tree in trees),
        has_gaps=any(is_unread(problem) for problem in result.problems),
        is_last=is_last,
    )


def _until_cut(
    result: Survey[TreeSpending], trees: Sequence[TreeAnswer[TreeSpending]], cut: float
) -> Iterator[TreeSpending]:
    """Yield what these trees had spent at the cut.

    No monitor can read a deleted log, so such a tree's later calls are added as movable ones.
    """
    deleted = {tree.answer.key for tree in trees if tree.is_deleted}
    for view in result.load(trees):
        spending = DailySpending().answer(view, Period(end=cut), result.now)
        if spending.key in deleted:
            for agent in view.walk():
                later = calls_in(Period(start=cut), agent)
                spending.movable.extend(LoneCall.of(agent, call) for call in later)
        if view.started < cut or spending.key in deleted:
            yield spending


def start_for_budgets(runtime: Runtime, now: float) -> float:
    """Return how far back today's figure and the user's budgets need the logs."""
    if runtime.config.alerts.budget_usd_per_month is None:
        return start_of_day(now)
    return start_of_month(now)


def read_in_stages(runtime: Runtime, cut: float, now: float, *, is_first: bool) -> Iterator[Past]:
    """Yield today's part first if someone waits for it, and then the whole.

    With the history on, the whole is every log there is, which brings the index up to date.
    """
    today = start_of_day(now)
    start = -math.inf if runtime.config.history else start_for_budgets(runtime, now)
    if is_first and start < today:
        yield read_past(runtime, today, cut, now, is_last=False)
    yield read_past(runtime, start, cut, now, is_last=True)
