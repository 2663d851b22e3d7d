"""Lays out the rows of `treetop prices` as aligned text."""

from treetop.api import UNKNOWN
from treetop_plugins.prices.lookup import Row

_RATE_HEADINGS = {
    "input": "INPUT",
    "cache_read": "CACHE READ",
    "cache_write": "WRITE 5M",
    "cache_write_1h": "WRITE 1H",
    "output": "OUTPUT",
    "search": "SEARCH",
}
_LIMIT_HEADINGS = {"cap": "CAP", "window": "WINDOW"}


def rows_as_text(rows: list[Row], *, with_variants: bool) -> str:
    """Return a line for each model and, with `with_variants`, for each tier and region."""
    headings = ["MODEL", *_RATE_HEADINGS.values(), *_LIMIT_HEADINGS.values(), "SOURCE"]
    grid = [headings]
    for row in rows:
        grid.append(_cells(row))
        if with_variants:
            grid += _variant_cells(row)
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    lines = []
    for model, *figures, source in grid:
        aligned = map(str.rjust, figures, widths[1:])
        lines.append("  ".join([model.ljust(widths[0]), *aligned, source]).rstrip())
    return "\n".join([*lines, "", "US dollars per million tokens, and per thousand searches."])


def _cells(row: Row) -> list[str]:
    limits = {name: UNKNOWN if row[name] is None else f"{row[name]:,}" for name in _LIMIT_HEADINGS}
    if row["window_estimated"]:
        limits["window"] = f"~{limits['window']}"
    source = "; ".join([row["source"] or "unpriced", *row["notes"]])
    return [row["model"], *_rate_cells(row), *limits.values(), source]


def _variant_cells(row: Row) -> list[list[str]]:
    """Return the lines under a model, one for each of its tiers and regions."""
    no_limits = [""] * len(_LIMIT_HEADINGS)
    lines = []
    for tier, rates in row["service_tiers"].items():
        lines.append([f"  tier {tier}", *_rate_cells(rates), *no_limits, ""])
    for region, rates in row["regions"].items():
        note = f"{rates['factor']:g} times the rates of any tier"
        lines.append([f"  region {region}", *_rate_cells(rates), *no_limits, note])
    return lines


def _rate_cells(row: Row) -> list[str]:
    mark = "~" if row["estimated"] else ""
    return [UNKNOWN if row[name] is None else f"{mark}{row[name]:g}" for name in _RATE_HEADINGS]
