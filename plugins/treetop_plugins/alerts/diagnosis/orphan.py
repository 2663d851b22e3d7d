"""The `orphan` alert: a child keeps spending after its parent has ended."""

from bisect import bisect_right
from collections.abc import Iterator
from math import inf

from treetop.api import AgentView, Alert, AlertSettings, CallView, Figures, format_count
from treetop.api.analysis import workers
from treetop_plugins.alerts.phrases import marked_cost
from treetop_plugins.alerts.summaries import Sum, Summaries


class Orphans:
    """Finds the children whose calls began after their parent was done, or had failed."""

    def __init__(self, settings: AlertSettings) -> None:
        self._settings = settings
        self._costs: Summaries[Sum] = Summaries()

    def check(self, parent: AgentView, now: float) -> Iterator[Alert]:
        if not _has_ended(parent):
            return
        ended = parent.event.at
        still_active = [child for child in parent.children if child.last_active > (ended or 0)]
        for child in workers(still_active):
            late = self._late_calls(child, ended)
            if late:
                figures = self._costs.of(child.id, late, Sum()).figures
                yield _alert(parent, child, late, figures)

    def _late_calls(self, child: AgentView, ended: float | None) -> tuple[CallView, ...]:
        if ended is None:
            # Without the time of the end, only a call that is going on now is sure to be late.
            return tuple(flight.call for flight in child.flights)
        first = bisect_right(child.calls, ended, key=lambda call: call.time or 0)
        late = tuple(call for call in child.calls[first:] if (call.event.started or inf) > ended)
        # One call just after the end is a child that is winding down.
        if len(late) == 1 and (late[0].time or 0) <= ended + self._settings.orphan_after_s:
            return ()
        return late


def _has_ended(parent: AgentView) -> bool:
    if parent.event.state not in ("done", "failed") or parent.state not in ("done", "failed"):
        return False
    if parent.event.origin != "wire":
        return True
    # The wire shows when an agent last called the model, and never whether it then waits for its
    # children. So an end that is dated by its last call is no evidence that it went before them.
    return not parent.calls or parent.event.at != parent.calls[-1].time


def _alert(
    parent: AgentView, child: AgentView, late: tuple[CallView, ...], figures: Figures
) -> Alert:
    calls = format_count(len(late), "call")
    if cost := marked_cost(figures):
        calls += f", costing {cost},"
    verb = "ended"
    if parent.state == "failed":
        verb = "was stopped" if parent.activity.error == "cancelled" else "failed"
    return Alert(
        kind="orphan",
        agent=child.id,
        at=late[0].time,
        message=f"{child.label} has made {calls} since its parent {parent.label} {verb}. "
        "Nobody may be waiting for its result, so stop it if it still runs.",
        sticky=parent.event.at is None,
    )
