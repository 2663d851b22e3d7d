"""Breaks a cost down by cause."""

from typing import NamedTuple

from treetop.api import Figures, format_count, format_usd
from treetop.reports import cells, chart
from treetop.reports.lines import Line, fit

_NAME_WIDTH = 13
_AMOUNT_WIDTH = 9
_SHARE_WIDTH = 5


class CostPart(NamedTuple):
    """One cause of cost, and how it is shown."""

    key: str
    """Its field in `Cost`, and its key in JSON."""
    name: str
    title: str
    """Its heading in a table."""
    style: str


COST_PARTS = (
    CostPart("fresh_input", "fresh input", "FRESH", "accent"),
    CostPart("cache_read", "cache reads", "CACHE R", "cache"),
    CostPart("cache_write", "cache writes", "CACHE W", "tool"),
    CostPart("reasoning", "reasoning", "THINK", "think"),
    CostPart("answer", "answer", "ANSWER", "cost"),
    CostPart("search", "search fees", "SEARCH", "good"),
    CostPart("unsplit", "not itemised", "OTHER", "dim"),
    CostPart("request", "request fees", "REQUEST", "model"),
)
"""In the order of the CSV's columns, which scripts may rely on. A new part goes at the end."""

# A log may leave out the counts for these. Their cost then lies inside fresh input or the answer.
_PARTS_WITH_OPTIONAL_COUNTS = ("cache_read", "cache_write", "reasoning")
# These are listed even without an amount, so that the reader can tell unknown from nothing.
_ALWAYS_LISTED = ("fresh_input", "cache_read", "reasoning", "answer")


def cost_split(figures: Figures) -> dict[str, float | None]:
    """Return the dollars for each key of `COST_PARTS`. The known ones add up to the cost."""
    if figures.cost_usd is None:
        return {part.key: None for part in COST_PARTS}
    split = {part.key: getattr(figures.cost, part.key) for part in COST_PARTS}
    # A group can hold a breakdown without the calls whose cost that moves between the causes.
    for source, target in (("answer", "reasoning"), ("fresh_input", "cache_write")):
        if split[source] < 0:
            split[target] += split[source]
            split[source] = 0.0
    for key in _PARTS_WITH_OPTIONAL_COUNTS:
        if getattr(figures, key) is None:
            split[key] = None
    return split


def cache_saved_usd(figures: Figures) -> float | None:
    """Return what the cache saved, or None if the cost or the cache reads are unknown."""
    if figures.cost_usd is None or figures.cache_read is None:
        return None
    return figures.cost.saved


def cache_saved_text(figures: Figures) -> str:
    """Format what the cache saved.

    Writes to the cache reduce the saving, so missing calls could move it either way. It is
    therefore an estimate, and never a lower bound, when the cost is not exact.
    """
    saved = cache_saved_usd(figures)
    if saved and figures.mark("cost_usd"):
        return f"~{format_usd(saved)}"
    return format_usd(saved)


def listed_parts(figures: Figures) -> list[tuple[CostPart, float | None, float | None]]:
    """Return the causes that are worth listing, each with its dollars and its share of the cost."""
    split = cost_split(figures)
    listed = []
    for part in COST_PARTS:
        usd = split[part.key]
        if not usd and part.key not in _ALWAYS_LISTED:
            continue
        share = usd / figures.cost_usd if usd is not None and figures.cost_usd else None
        listed.append((part, usd, share))
    return listed


def cost_lines(figures: Figures, width: int) -> list[Line]:
    """Return a line for each cause of cost, with a bar, the amount and its share."""
    bar_width = max(0, width - _NAME_WIDTH - _AMOUNT_WIDTH - _SHARE_WIDTH - 1)
    lines = []
    for part, usd, share in listed_parts(figures):
        lines.append(
            [
                (part.name.ljust(_NAME_WIDTH), "dim"),
                *chart.bar(share or 0, bar_width, part.style),
                *fit(cells.derived_dollars(usd, figures, part.style), _AMOUNT_WIDTH, right=True),
                *fit(cells.percent(share, "dim"), _SHARE_WIDTH, right=True),
            ]
        )
    return lines


def stacked_cost_bar(figures: Figures, whole_usd: float | None, width: int) -> Line:
    """Draw a cost as a share of `whole_usd`, with a stretch in the colour of each cause."""
    line: Line = []
    filled = 0
    if whole_usd:
        split = cost_split(figures)
        usd_so_far = 0.0
        for part in COST_PARTS:
            # Rounding the running total, and not each part, keeps the whole bar's length true.
            usd_so_far += split[part.key] or 0
            end = min(width, round(width * usd_so_far / whole_usd))
            if split[part.key]:
                end = max(end, min(1, width))
            if end > filled:
                line.append(("━" * (end - filled), part.style))
                filled = end
    return [*line, ("─" * (width - filled), "faint")]


def caveats(totals: Figures) -> list[str]:
    """Return the reasons why a total is not exact."""
    notes = []
    if totals.unpriced:
        calls = format_count(totals.unpriced, "call")
        notes.append(f"{calls} unpriced; set prices under [prices] in the config file")
    if totals.unsettled:
        notes.append(f"{format_count(totals.unsettled, 'call')} without final usage")
    return notes
