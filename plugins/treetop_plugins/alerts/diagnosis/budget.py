"""The `budget` alert: a tree, a day or a month costs more than the user's limit."""

import time
from collections.abc import Iterator

from treetop.api import AgentView, Alert, AlertSettings, Spent, View, format_usd


class OverBudget:
    """Holds each tree's cost and burn, and all trees' spending, against the user's limits."""

    def __init__(self, settings: AlertSettings) -> None:
        self._settings = settings

    def check(self, tree: AgentView, now: float) -> Iterator[Alert]:
        if tree.parent is not None:
            return
        if self._settings.budget_usd is not None:
            yield from _check_cost(tree, self._settings.budget_usd)
        if self._settings.budget_usd_per_hour is not None:
            yield from _check_burn(tree, self._settings.budget_usd_per_hour, now)

    def check_all(self, view: View) -> Iterator[Alert]:
        """The date is the alert's cause, so it fires once for each day and each month."""
        day_limit = self._settings.budget_usd_per_day
        if day_limit is not None:
            day = time.strftime("%Y-%m-%d", time.localtime(view.now))
            yield from _check_period("today", day, view.spent_today, day_limit)
        month_limit = self._settings.budget_usd_per_month
        if month_limit is not None:
            month = time.strftime("%Y-%m", time.localtime(view.now))
            yield from _check_period("this month", month, view.spent_this_month, month_limit)


def _check_period(name: str, date: str, spent: Spent | None, limit: float) -> Iterator[Alert]:
    if spent is None or spent.usd <= limit:
        return
    yield Alert(
        kind="budget",
        agent="",
        label=name,
        cause=date,
        basis="estimated" if spent.is_estimate else "reported",
        message=f"All trees have cost {spent.mark}{format_usd(spent.usd)} {name}, "
        f"over the budget of {format_usd(limit)}. `treetop explain` says where it went.",
    )


def _check_cost(tree: AgentView, limit: float) -> Iterator[Alert]:
    cost = tree.total.cost_usd
    if cost is None or cost <= limit:
        return
    yield Alert(
        kind="budget",
        agent=tree.id,
        cause="cost",
        severity="critical" if cost > 2 * limit else "warning",
        basis="estimated" if "cost_usd" in tree.total.estimated else "reported",
        message=f"{tree.label} has cost {tree.total.mark('cost_usd')}{format_usd(cost)}, "
        f"over its budget of {format_usd(limit)}. Stop it, or raise the budget.",
    )


def _check_burn(tree: AgentView, limit: float, now: float) -> Iterator[Alert]:
    rate = tree.burn(now).usd_per_hour
    if rate <= limit:
        return
    yield Alert(
        kind="budget",
        agent=tree.id,
        cause="burn",
        sticky=True,
        message=f"{tree.label} burned {tree.total.mark('cost_usd')}{format_usd(rate)}/h, "
        f"over its limit of {format_usd(limit)}/h. Sort by burn to see which agent it is.",
    )
