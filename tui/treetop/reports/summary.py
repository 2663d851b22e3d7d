"""The line of totals, and the text that `treetop snapshot` prints."""

from collections.abc import Sequence

from treetop.api import UNKNOWN, Burn, Figures, View, format_tokens, format_usd
from treetop.reports import cells, layout
from treetop.reports.columns import TreeColumn
from treetop.reports.lines import Line, counted, joined
from treetop.reports.rows import RenderContext, flatten

_WHOLE_DOLLARS_FROM = 10


def totals_parts(view: View, totals: Figures, burn: Burn) -> list[Line]:
    """Return the parts of the line of totals: agents, tokens a minute, hourly cost and cost."""
    agents = sum(tree.size for tree in view.trees)
    busy = sum(tree.busy for tree in view.trees)
    cost = cells.dollars(totals, style="cost bold")
    reasoning_cost = cells.dollars(totals, "reasoning_cost_usd", "think")
    return [
        [(f"{counted(agents, 'agent')}, ", ""), (f"{busy:,} busy", "model" if busy else "dim")],
        [(format_tokens(burn.tokens_per_min), "bold"), (" tok/min", "dim")],
        [(_hourly_cost(totals, burn.usd_per_hour), "bold"), ("/h", "dim")],
        [*cost, (" (think ", "dim"), *reasoning_cost, (")", "dim")],
    ]


def _hourly_cost(totals: Figures, usd: float) -> str:
    if totals.cost_usd is None:
        return UNKNOWN
    mark = totals.mark("cost_usd") if usd else ""
    amount = f"${usd:,.0f}" if usd >= _WHOLE_DOLLARS_FROM else format_usd(usd)
    return mark + amount


def caveats(totals: Figures) -> list[str]:
    """Return the reasons why a total is not exact."""
    notes = []
    if totals.unpriced:
        calls = counted(totals.unpriced, "call")
        notes.append(f"{calls} unpriced; set prices under [prices] in the config file")
    if totals.unsettled:
        notes.append(f"{counted(totals.unsettled, 'call')} without final usage")
    return notes


def snapshot_lines(
    view: View,
    context: RenderContext,
    columns: dict[str, TreeColumn],
    wanted: Sequence[str],
    width: int,
) -> list[Line]:
    """Return the totals, a row for each agent, and then the alerts and caveats."""
    totals = view.totals()
    burn = context.burns.total_burn(view.trees)
    rows = flatten(view.trees)
    table = layout.choose(columns, rows, context, width, wanted)
    lines = [joined(totals_parts(view, totals, burn), "   "), table.titles()]
    lines += [table.row(row, context) for row in rows]
    notes = _notes(view, totals)
    if notes:
        lines += [[], *notes]
    return lines


def _notes(view: View, totals: Figures) -> list[Line]:
    lines = []
    for alert in view.alerts:
        lines.append([*cells.alert_glyph(alert), (f" {alert.kind}: {alert.message}", "")])
    for caveat in caveats(totals):
        lines.append([(f"note: {caveat}", "dim")])
    return lines
