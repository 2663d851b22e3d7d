"""The `budget` alert: a tree costs more, or burns faster, than the user's limit."""

from collections.abc import Iterator

from treetop.api import AgentView, Alert, AlertSettings, format_usd


class OverBudget:
    """Holds each tree against the limits on its cost and on its cost for each hour."""

    def __init__(self, settings: AlertSettings) -> None:
        self._settings = settings

    def check(self, tree: AgentView, now: float) -> Iterator[Alert]:
        if tree.parent is not None:
            return
        if self._settings.budget_usd is not None:
            yield from _check_cost(tree, self._settings.budget_usd)
        if self._settings.budget_usd_per_hour is not None:
            yield from _check_burn(tree, self._settings.budget_usd_per_hour, now)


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
