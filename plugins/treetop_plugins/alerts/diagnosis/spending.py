"""Spending that nobody wants, and prompts that outgrow the model."""

from collections.abc import Iterator

from treetop.api import AgentView, Alert, AlertSettings, format_percent, format_usd
from treetop_plugins.alerts.diagnosis.common import cost_phrase, workers


def orphan(settings: AlertSettings, parent: AgentView, now: float) -> Iterator[Alert]:
    if parent.event.state not in ("done", "failed") or parent.state != parent.event.state:
        return
    ended = parent.event.at
    for child in workers(parent):
        if (
            ended is None
        ):  # without the time of the end, only a call that is going on now is sure to be late
            late = [flight.call for flight in child.flights]
        else:
            late = [call for call in child.calls if (call.event.started or call.time or 0) > ended]
        # One call just after the end is a child that is winding down.
        if len(late) > 1 or (
            late and (ended is None or (late[0].time or 0) > ended + settings.orphan_after_s)
        ):
            calls = f"{len(late)} call{'s' * (len(late) > 1)}{cost_phrase(late, ', costing {},')}"
            verb = "failed" if parent.state == "failed" else "ended"
            message = f"{child.label} has made {calls} since its parent {parent.label} {verb}"
            yield Alert(
                kind="orphan",
                agent=child.id,
                at=late[0].time,
                message=message,
                sticky=ended is None,
            )


def budget(settings: AlertSettings, tree: AgentView, now: float) -> Iterator[Alert]:
    if tree.parent is not None:
        return
    cost, mark, limit = tree.total.cost_usd, tree.total.mark("cost_usd"), settings.budget_usd
    if limit is not None and cost is not None and cost > limit:
        yield Alert(
            kind="budget",
            agent=tree.id,
            cause="cost",
            severity="critical" if cost > 2 * limit else "warning",
            basis="estimated" if "cost_usd" in tree.total.estimated else "reported",
            message=f"{tree.label} has cost {mark}{format_usd(cost)}, over its budget of {format_usd(limit)}",
        )
    limit = settings.budget_usd_per_hour
    if limit is not None and (rate := tree.burn(now).usd_per_hour) > limit:
        message = f"{tree.label} burned {mark}{format_usd(rate)}/h, over its limit of {format_usd(limit)}/h"
        yield Alert(kind="budget", agent=tree.id, cause="burn", sticky=True, message=message)


def context(settings: AlertSettings, agent: AgentView, now: float) -> Iterator[Alert]:
    filled = [
        (usage.input / call.terms.window, usage.input, call)
        for call in agent.calls
        if (usage := call.event.usage)
        and usage.input
        and call.terms.window
        and call.event.is_single
    ]
    share, size, call = max(filled, key=lambda each: each[0], default=(0, 0, None))
    # A prompt far beyond the listed window shows that this deployment has a larger one.
    if call is not None and share >= settings.context and (share <= 1.05 or call.event.window):
        yield Alert(
            kind="context",
            agent=agent.id,
            at=call.time,
            message=f"{agent.label} filled {format_percent(share)} of its context window: {size:,} of "
            f"{call.terms.window:,} tokens{cost_phrase([call], ', at {} a call')}",
        )
