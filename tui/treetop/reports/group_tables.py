"""The cells and the notes of a grouped report, for the terminal, Markdown and the screen alike."""

from collections.abc import Iterator, Sequence

from treetop.api import (
    Figures,
    canonical_model,
    format_count,
    format_percent,
    format_usd,
    printable,
)
from treetop.reports import cells
from treetop.reports.costs import COST_PARTS, CostPart, cache_saved_text, caveats, cost_split
from treetop.reports.groups import NONE, Group, Report
from treetop.reports.lines import Line, plain
from treetop.reports.tool_turns import SEVERAL_TOOLS

CellsByTitle = dict[str, Line]

DELETED_MARK = "*"
"""Comes before the name of a group that includes trees with deleted logs."""

_LEAST_VISIBLE_S = 0.1

# These causes of cost get a column only if the report holds some.
_RARE_COST_PARTS = ("search", "unsplit", "request")


def name_cells(group: Group) -> list[Line]:
    """Return a cell for each part of the group's name, marked if some logs were deleted."""
    # Names are made printable as they are read, but a tree's id stays as its log wrote it.
    names = [[(printable(name), "")] if name else [(NONE, "dim")] for name in group.key]
    if group.deleted_trees:
        # The mark comes first, so that it stays when a long name is cut.
        names[0] = [(DELETED_MARK, "dim"), *names[0]]
    return names


def usage_cells(group: Group) -> CellsByTitle:
    """Return the group's calls, tokens and cost."""
    figures = group.sums
    return {
        "CALLS": cells.calls(figures),
        "INPUT": cells.tokens(figures, "input"),
        "HIT": cells.percent(figures.cache_hit, "cache"),
        "OUTPUT": cells.tokens(figures, "output"),
        "REASONING": cells.tokens(figures, "reasoning"),
        "COST": _to_the_cent(figures),
    }


def _to_the_cent(figures: Figures) -> Line:
    """Show a cost with its cents however large it is, since a report is held against a bill."""
    usd = figures.cost_usd
    if usd is None or usd < 1:
        return cells.dollars(figures)
    return cells.figure(f"{figures.mark('cost_usd')}${usd:,.2f}", "cost")


def tool_cells(group: Group) -> CellsByTitle:
    """Return the use of the group's tools, and the calls that asked for them."""
    figures = group.figures
    usage = usage_cells(group)
    is_used = figures.tool_calls > 0
    # The calls that asked for this tool may all count under another name, and it was not free.
    has_calls = figures.calls or figures.metered
    return {
        "USES": cells.count(figures.tool_calls) if is_used else [],
        "FAILED": cells.count(group.failed_tools) if is_used else [],
        "TIME": cells.seconds(figures.tool_s or None) if is_used else [],
        **{title: usage[title] if has_calls else [] for title in ("CALLS", "OUTPUT", "COST")},
    }


def shown_cost_parts(report: Report) -> list[CostPart]:
    """Return the causes of cost that get a column."""
    split = cost_split(report.totals.figures)
    return [part for part in COST_PARTS if split[part.key] or part.key not in _RARE_COST_PARTS]


def cost_cells(parts: Sequence[CostPart], group: Group) -> CellsByTitle:
    """Return the group's cost for each of these causes."""
    split = cost_split(group.figures)
    return {
        part.title: cells.derived_dollars(split[part.key], group.figures, part.style)
        for part in parts
    }


def speed_cells(group: Group) -> CellsByTitle:
    """Return what the cache saved, the speed of the calls, and the number of tool calls."""
    figures = group.figures
    return {
        "CACHE SAVED": cells.figure(cache_saved_text(figures), "good"),
        "P50": cells.seconds(figures.latency_p50_s),
        "P95": cells.seconds(figures.latency_p95_s),
        "TTFT": cells.seconds(figures.first_token_p50_s),
        "TOK/S": cells.count(figures.tokens_per_s),
        "TOOLS": cells.count(figures.tool_calls),
    }


def reward_cells(report: Report, group: Group) -> CellsByTitle:
    """Return the success of the group's rollouts and its cost. The group must have some."""
    score = report.scoring.json(group.rollouts, group.rollouts_cost_usd)
    success_rate = format_percent(score["success_rate"])
    tool_calls = f"{score['tool_calls_per_rollout']:.1f}"
    if score["tool_calls_over_optimal"] is not None:
        tool_calls += f" ({score['tool_calls_over_optimal']:.2f}×)"
    return {
        "SUCCESS": [(f"{score['successes']} of {score['rollouts']} ({success_rate})", "")],
        "TOOLS/ROLLOUT": [(tool_calls, "")],
        "$/ROLLOUT": cells.derived_dollars(score["cost_per_rollout_usd"], group.figures, "cost"),
        "$/SUCCESS": cells.derived_dollars(score["cost_per_success_usd"], group.figures, "cost"),
    }


def what_if_cells(group: Group) -> CellsByTitle:
    """Return the group's real cost beside the supposed one."""
    actual = group.actual
    imagined = group.figures
    change = None
    if actual.cost_usd and imagined.cost_usd is not None:
        change = imagined.cost_usd / actual.cost_usd - 1
    return {
        "ACTUAL": cells.figure(actual.mark("cost_usd") + _precise(actual.cost_usd)),
        "WHAT IF": cells.figure(imagined.mark("cost_usd") + _precise(imagined.cost_usd), "cost"),
        "CHANGE": cells.change(change),
        "OVER CAP": cells.figure(str(group.over_cap), "critical"),
    }


def _precise(usd: float | None) -> str:
    """Format small amounts to four places, since cents are too coarse for comparing prices."""
    if usd is None or usd < 0.001:
        return format_usd(usd)
    if usd < 1:
        return f"${usd:.4f}"
    return f"${usd:,.2f}"


def premises(report: Report) -> Iterator[str]:
    """Say what is being supposed, and name any model to be replaced that was never used."""
    what_if = report.what_if
    if what_if is None:
        return
    totals = report.totals
    changes = [f"{source} priced as {target}" for source, target in what_if.swaps.items()]
    if what_if.verbosity != 1:
        changes.append(f"{what_if.verbosity:g}× the output")
    responses = format_count(totals.over_cap, "response")
    yield f"What if: {', '.join(changes)}. {responses} would pass the cap."
    used_sources = {what_if.source_of(model) for model in totals.actual.models}
    for source in what_if.swaps:
        if source not in used_sources:
            yield f"No call was made on {source}."


def notes(report: Report) -> Iterator[str]:
    """Say what the reader must know to read the figures rightly."""
    if "model" in report.by:
        yield from _substituted_models(report)
    if report.overlapping:
        yield "Agents with several tags count under each; the total counts them once."
    if "tool" in report.by:
        yield from _how_tools_count(report)
    if names := report.partly_read():
        rows = names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}"
        yield f"{rows} may be incomplete: add --since all, or choose days with --from."
    if report.totals.deleted_trees:
        yield f"{DELETED_MARK} {deleted_note(report)}"
    for caveat in caveats(report.totals.sums):
        yield f"{caveat}."


def _how_tools_count(report: Report) -> Iterator[str]:
    yield (
        "COST is that of the calls that asked for the tool. Each call counts once: under "
        f"{SEVERAL_TOOLS} if it served more than one tool, and under {NONE} if it asked for none."
    )
    overlap_s = sum(group.figures.tool_s for group in report.groups) - report.totals.figures.tool_s
    if overlap_s >= _LEAST_VISIBLE_S:
        yield "Tools that ran at the same time count once in the total TIME."


def deleted_note(report: Report) -> str:
    """Say how much of the total comes from trees with deleted logs."""
    cost = plain(_to_the_cent(report.totals.deleted))
    trees = format_count(report.totals.deleted_trees, "tree")
    return f"Includes {trees} ({cost}) with deleted logs, counted from the history."


def _substituted_models(report: Report) -> Iterator[str]:
    """Say where the model that answered was not the one that was asked for."""
    model_column = report.by.index("model")
    for group in report.groups:
        served = group.names[model_column]
        for requested, calls in sorted(group.requested_models.items()):
            if canonical_model(requested) != canonical_model(served):
                yield f"Requested {requested}, served {served}: {format_count(calls, 'call')}."
