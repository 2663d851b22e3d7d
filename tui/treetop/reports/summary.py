"""The line of totals, and the text that `treetop snapshot` prints."""

from collections.abc import Sequence
from typing import NamedTuple

from treetop.api import (
    UNKNOWN,
    Burn,
    Figures,
    View,
    format_count,
    format_seconds,
    format_tokens,
    format_usd,
)
from treetop.reports import cells, layout
from treetop.reports.columns import TreeColumn
from treetop.reports.costs import caveats
from treetop.reports.desk import is_desk
from treetop.reports.lines import Line, joined, local_time, plain, wrapped
from treetop.reports.quota_text import quota_line, quotas_now
from treetop.reports.rows import RenderContext, flatten

_WHOLE_DOLLARS_FROM = 10


class TotalsParts(NamedTuple):
    """The parts of the line of totals."""

    needing_user: Line
    """It is empty if nobody waits for a permission or an answer."""
    busy: Line
    agents: Line
    token_rate: Line
    cost_rate: Line
    cost: Line
    reasoning_cost: Line


def totals_parts(view: View, totals: Figures, burn: Burn) -> TotalsParts:
    """Put the totals of a view into words."""
    agents = sum(tree.size for tree in view.trees)
    busy = sum(tree.busy for tree in view.trees)
    cost = cells.dollars(totals, style="cost bold")
    reasoning_cost = cells.dollars(totals, "reasoning_cost_usd", "think")
    busy_line = [(f"{busy:,} busy", "model" if busy else "dim")]
    return TotalsParts(
        _needing_user(sum(tree.needing_user for tree in view.trees)),
        busy_line,
        [(f"{format_count(agents, 'agent')}, ", ""), *busy_line],
        [(format_tokens(burn.tokens_per_min), "bold"), (" tok/min", "dim")],
        [(_hourly_cost(totals, burn.usd_per_hour), "bold"), ("/h", "dim")],
        cost,
        [(" (think ", "dim"), *reasoning_cost, (")", "dim")],
    )


def _needing_user(count: int) -> Line:
    if not count:
        return []
    verb = "needs" if count == 1 else "need"
    return [(f"{count:,} {verb} you", cells.NEEDS_YOU_STYLE)]


def cost_period(view: View, now: float, window_s: float | None) -> str:
    """Name the time in which the view's cost arose, as in `since 09:14` or `over 3d`.

    The window selects whole trees, so their cost can be older than it. `since` is used only if
    nothing is, because trees that ended before the window began are missing from the sum.
    """
    starts = [tree.started for tree in view.trees if tree.started > 0]
    if not starts:
        return ""
    start = min(starts)
    is_in_window = window_s is None or start >= now - window_s
    if is_in_window and local_time(start, "%F") == local_time(now, "%F"):
        return f"since {local_time(start, '%H:%M')}"
    duration_s = max(tree.last_active for tree in view.trees) - start
    return f"over {format_seconds(duration_s)}" if duration_s > 0 else ""


def _hourly_cost(totals: Figures, usd: float) -> str:
    if totals.cost_usd is None:
        return UNKNOWN
    mark = totals.mark("cost_usd") if usd else ""
    amount = f"${usd:,.0f}" if usd >= _WHOLE_DOLLARS_FROM else format_usd(usd)
    return cells.quiet(mark + amount)


def snapshot_lines(
    view: View,
    context: RenderContext,
    columns: dict[str, TreeColumn],
    wanted: Sequence[str],
    width: int,
    *,
    wraps_notes: bool = False,
) -> list[Line]:
    """Return the totals, a row for each agent, and then the alerts, quotas and caveats.

    Each of those notes is one line, which suits a script. `wraps_notes` breaks them to the width.
    """
    totals = view.totals()
    burn = context.burns.total_burn(view.trees)
    rows = flatten(view.trees)
    table = layout.choose(
        columns, rows, context, width, wanted, is_desk=is_desk(view.trees, view.now)
    )
    parts = totals_parts(view, totals, burn)
    cost = parts.cost + parts.reasoning_cost
    counts = joined([parts.needing_user, parts.agents], " · ")
    lines = [joined([counts, parts.token_rate, parts.cost_rate, cost], "   "), table.titles()]
    lines += [table.row(row, context) for row in rows]
    notes = _notes(view, totals)
    if wraps_notes:
        notes = [line for note in notes for line in wrapped(plain(note), width, indent="  ")]
    if notes:
        lines += [[], *notes]
    return lines


def _notes(view: View, totals: Figures) -> list[Line]:
    lines = []
    for alert in view.alerts:
        lines.append([*cells.alert_glyph(alert), (f" {alert.kind}: {alert.message}", "")])
    for quota in quotas_now(view, view.now):
        lines.append([("quota: ", "dim"), *quota_line(quota)])
    for caveat in caveats(totals):
        lines.append([(f"note: {caveat}", "dim")])
    return lines
