"""The line of totals, and the snapshot as a table."""

from collections.abc import Sequence

from treetop.api import Burn, Figures, View, format_tokens, format_usd
from treetop.reports import cells, layout
from treetop.reports.columns import TreeColumn
from treetop.reports.lines import Line, counted, joined, width_of
from treetop.reports.rows import RenderContext, flatten


def totals_parts(view: View, totals: Figures, burn: Burn) -> list[Line]:
    agents, busy = sum(tree.size for tree in view.trees), sum(tree.busy for tree in view.trees)
    hourly = burn.usd_per_hour if totals.cost_usd is not None else None
    rate = f"${hourly:,.0f}" if hourly and hourly >= 10 else format_usd(hourly)
    return [
        [(counted(agents, "agent") + ", ", ""), (f"{busy:,} busy", "model" if busy else "dim")],
        [(format_tokens(burn.tokens_per_min), "bold"), (" tok/min", "dim")],
        [(totals.mark("cost_usd") * bool(burn.usd_per_hour) + rate, "bold"), ("/h", "dim")],
        [
            *cells.dollars(totals, style="cost bold"),
            (" (think ", "dim"),
            *cells.dollars(totals, "reasoning_cost_usd", "think"),
            (")", "dim"),
        ],
    ]


def caveats(totals: Figures) -> list[str]:
    """Why a total is not exact."""
    notes = []
    if totals.unpriced:
        notes.append(
            f"{counted(totals.unpriced, 'call')} unpriced; set prices under [prices] in the config file"
        )
    if totals.unsettled:
        notes.append(f"{counted(totals.unsettled, 'call')} without final usage")
    return notes


def snapshot_lines(
    view: View,
    scene: RenderContext,
    columns: dict[str, TreeColumn],
    wanted: Sequence[str],
    width: int,
) -> list[Line]:
    rows, totals = flatten(view.trees), view.totals()
    chosen = layout.choose(columns, rows, scene, width, wanted)
    lines = [
        joined(totals_parts(view, totals, scene.meter.total_burn(view.trees)), "   "),
        chosen.titles(),
    ]
    lines += [chosen.row(row, scene) for row in rows]
    notes: list[Line] = [
        [*cells.alert_glyph(alert), (f" {alert.kind}: {alert.message}", "")]
        for alert in view.alerts
    ]
    notes += [[(f"note: {note}", "dim")] for note in caveats(totals)]
    return lines + ([[], *notes] if any(map(width_of, notes)) else [])
