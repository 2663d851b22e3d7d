"""A grouped report as tables and as CSV."""

import csv
import io
from collections.abc import Callable, Iterator
from decimal import Decimal

from treetop.api import canonical_model, format_percent, format_usd
from treetop.reports import cells
from treetop.reports.groups import NONE, Group, Report
from treetop.reports.lines import Line, counted, restyle, table, wrapped
from treetop.reports.snapshot import cost_split
from treetop.reports.summary import caveats

Cells = dict[str, Line]
_COST_TITLES = ("FRESH", "CACHE R", "CACHE W", "THINK", "ANSWER", "SEARCH", "OTHER")


def report_lines(report: Report, width: int | None) -> list[Line]:
    """Several narrow tables, so that an 80-column terminal shows every figure."""
    sections: list[Callable[[Report, Group], Cells]] = [_usage, _cost, _speed]
    sections += [_rewards] * bool(report.totals.rollouts)
    if report.what_if is not None:
        sections.insert(0, _what_if)
    lines = [
        line for note in _premises(report) for line in wrapped(note, width or 10_000, "bold", "  ")
    ]
    for section in sections:
        groups = [group for group in report.groups if section is not _rewards or group.rollouts]
        rows = [[*_key(report, group), *section(report, group).values()] for group in groups]
        totals = section(report, report.totals)
        total_key: list[Line] = [[("total", "")], *([[("", "")]] * (len(report.by) - 1))]
        rows.append([restyle(cell, "bold") for cell in (*total_key, *totals.values())])
        lines += [
            *table([*map(str.upper, report.by), *totals], rows, left=len(report.by), width=width),
            [],
        ]
    return lines + [
        line for note in _notes(report) for line in wrapped(note, width or 10_000, "dim", "  ")
    ]


def _key(report: Report, group: Group) -> list[Line]:
    return [[(part or NONE, "" if part else "dim")] for part in group.key]


def _usage(report: Report, group: Group) -> Cells:
    figures = group.figures
    return {
        "CALLS": cells.count(figures.calls),
        "INPUT": cells.tokens(figures, "input"),
        "HIT": cells.percent(figures.cache_hit, "cache"),
        "OUTPUT": cells.tokens(figures, "output"),
        "REASONING": cells.tokens(figures, "reasoning"),
        "COST": cells.dollars(figures),
    }


def _cost(report: Report, group: Group) -> Cells:
    figures = group.figures
    split, anywhere, mark = (
        cost_split(figures),
        cost_split(report.totals.figures),
        figures.mark("cost_usd"),
    )
    return {
        title: cells.figure(mark * bool(split[key]) + format_usd(split[key]), style)
        for title, (key, _, style) in zip(_COST_TITLES, cells.COST_PARTS, strict=True)
        if anywhere[key] or key not in ("search", "unsplit")
    }


def _speed(report: Report, group: Group) -> Cells:
    figures = group.figures
    saved = (
        figures.cost.saved
        if figures.cost_usd is not None and figures.cache_read is not None
        else None
    )
    return {
        "CACHE SAVED": cells.figure(
            "~" * bool(saved and figures.mark("cost_usd")) + format_usd(saved), "good"
        ),
        "P50": cells.seconds(figures.latency_p50_s),
        "P95": cells.seconds(figures.latency_p95_s),
        "TTFT": cells.seconds(figures.first_token_p50_s),
        "TOK/S": cells.count(figures.tokens_per_s),
        "TOOLS": cells.count(figures.tool_calls),
    }


def _rewards(report: Report, group: Group) -> Cells:
    row, mark = report.group_json(group), group.figures.mark("cost_usd")
    over = (
        f" ({row['tool_calls_over_optimal']:.2f}×)"
        if row["tool_calls_over_optimal"] is not None
        else ""
    )
    return {
        "SUCCESS": [
            (f"{row['successes']} of {row['rollouts']} ({format_percent(row['success_rate'])})", "")
        ],
        "TOOLS/ROLLOUT": [(f"{row['tool_calls_per_rollout']:.1f}{over}", "")],
        "$/ROLLOUT": cells.figure(mark + format_usd(row["cost_per_rollout_usd"]), "cost"),
        "$/SUCCESS": cells.figure(
            mark * bool(row["successes"]) + format_usd(row["cost_per_success_usd"]), "cost"
        ),
    }


def _what_if(report: Report, group: Group) -> Cells:
    before, after = group.actual, group.figures
    change = (
        after.cost_usd / before.cost_usd - 1
        if before.cost_usd and after.cost_usd is not None
        else None
    )
    return {
        "ACTUAL": cells.figure(before.mark("cost_usd") + _precise(before.cost_usd)),
        "WHAT IF": cells.figure(after.mark("cost_usd") + _precise(after.cost_usd), "cost"),
        "CHANGE": change_cell(change),
        "OVER CAP": cells.figure(str(group.over_cap), "critical"),
    }


def _precise(usd: float | None) -> str:
    """Prices are being compared here, so cents are not enough."""
    return f"${usd:.4f}" if usd and 0.001 <= usd < 10 else format_usd(usd)


def change_cell(change: float | None, *, more_is_better: bool = False) -> Line:
    if change is None or abs(change) < 0.005:
        return cells.figure("–" if change is None else "0%", "dim")
    return [(f"{change:+.0%}", "good" if (change > 0) == more_is_better else "warning")]


def _premises(report: Report) -> Iterator[str]:
    if (what_if := report.what_if) is not None:
        swaps = [f"{source} priced as {target}" for source, target in what_if.swaps.items()]
        swaps += [f"{what_if.verbosity:g}× the output"] * (what_if.verbosity != 1)
        yield f"What if: {', '.join(swaps)}. {counted(report.totals.over_cap, 'response')} would pass the cap."
        used = {what_if.source_of(model) for model in report.totals.actual.models}
        yield from (
            f"No call was made on {source}." for source in what_if.swaps if source not in used
        )


def _notes(report: Report) -> Iterator[str]:
    for group in report.groups if "model" in report.by else ():
        served = group.key[report.by.index("model")] or NONE
        for asked, calls in sorted(group.requested.items()):
            if canonical_model(asked) != canonical_model(served):
                yield f"Requested {asked}, served {served}: {counted(calls, 'call')}."
    if report.overlapping:
        yield "Agents with several tags count under each; the total counts them once."
    yield from (note[0].upper() + note[1:] + "." for note in caveats(report.totals.figures))


def report_csv(report: Report) -> str:
    rows = report.flat_rows()
    text = io.StringIO()
    writer = csv.DictWriter(
        text,
        list(dict.fromkeys([*report.by, *(name for row in rows for name in row)])),
        lineterminator="\n",
    )
    writer.writeheader()
    writer.writerows({name: _csv_value(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def _csv_value(value: object) -> object:
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    if isinstance(value, bool):
        return str(value).lower()
    return f"{Decimal(repr(value)):f}" if isinstance(value, float) else value
