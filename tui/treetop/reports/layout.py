"""Chooses the columns that fit a width, and lays rows out in them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from treetop.api import Column, Problem, UserError
from treetop.reports import tree_cells
from treetop.reports.columns import COLUMNS, FIGURE_COLUMNS, IDENTITY_COLUMNS, TreeColumn
from treetop.reports.doing import takes_more_words
from treetop.reports.lines import Line, fit
from treetop.reports.plugin_columns import adapt_column
from treetop.reports.rows import RenderContext, Row

# Columns are given room in this order. Those of plugins come before the last group.
_ESSENTIAL = ("now", "cost", "cap", "p95", "burn", "think", "hit")
_WITH_ROOM = ("host", "calls", "spark", "model", "gauge", "p50", "think_share", "output", "input")
_WITH_MORE_ROOM = ("speed", "rate", "first_token", "tools", "provider")
_BUILT_IN_KEYS = frozenset(column.key for column in COLUMNS)

# An essential column may squeeze the labels to the first width, and any other to the second.
_MIN_LABEL_WIDTH = 14
_GOOD_LABEL_WIDTH = 22
_WIDE_GAPS_FROM_WIDTH = 110
# The choice looks at no more rows than this, so that it stays quick in a large forest.
_SAMPLE_ROWS = 200


def all_columns(
    from_plugins: Sequence[Column], report: Callable[[Problem], None]
) -> dict[str, TreeColumn]:
    """Return the built-in columns and those of plugins by key, from left to right."""
    adapted = [adapt_column(column, report) for column in from_plugins]
    return {column.key: column for column in (*IDENTITY_COLUMNS, *adapted, *FIGURE_COLUMNS)}


def check_keys(keys: Sequence[str], columns: dict[str, TreeColumn]) -> None:
    """Raise UserError if one of the keys names no column."""
    for key in keys:
        if key not in columns:
            raise UserError(f"There is no column {key!r}; choose from {', '.join(columns)}.")


@dataclass(frozen=True)
class Layout:
    """The columns on show, each with its width, and the number of spaces between them."""

    columns: tuple[tuple[TreeColumn, int], ...]
    gap: int

    def titles(self, sort: str | None = None, descending: bool = True) -> Line:
        """Return the heading, with an arrow on the column whose key is `sort`."""
        line: Line = []
        for column, width in self.columns:
            title = column.title
            style = "dim bold"
            if column.key == sort:
                arrow = "↓" if descending else "↑"
                title = title + arrow if column.left_aligned else arrow + title
                style = "accent bold"
            # A title that is aligned right may reach into the gap before its column.
            gap = self.gap if line else 0
            if column.left_aligned:
                title = " " * gap + title
            line += fit([(title, style)], gap + width, right=not column.left_aligned)
        return line

    def row(
        self, row: Row, context: RenderContext, styles: Mapping[str, str] | None = None
    ) -> Line:
        """Return an agent's line. `styles` replaces the style of some cells, by column key."""
        line: Line = []
        gap = (" " * self.gap, "")
        for column, width in self.columns:
            if line:
                line.append(gap)
            if column.key == "agent":
                cell = tree_cells.label(row, context, width)
            else:
                cell = column.cell(row, context)
            if styles and column.key in styles:
                cell = [(text, styles[column.key]) for text, _ in cell]
            line += fit(cell, width, right=not column.left_aligned)
        return line

    def column_at(self, x: int) -> TreeColumn:
        """Return the column that lies `x` cells from the left, or the last one."""
        for column, width in self.columns:
            x -= width + self.gap
            if x < 0:
                return column
        last_column, _ = self.columns[-1]
        return last_column


def choose(
    columns: dict[str, TreeColumn],
    rows: Sequence[Row],
    context: RenderContext,
    width: int,
    wanted: Sequence[str] = (),
    sort: str | None = None,
) -> Layout:
    """Fit as many columns as possible into a width. The labels get the room that is left.

    `wanted` is the user's own list of keys, which replaces the automatic choice. The column whose
    key is `sort` is given room first.
    """
    sample = rows[:_SAMPLE_ROWS]
    gap = 2 if width >= _WIDE_GAPS_FROM_WIDTH else 1
    essential = {sort, "host", *_ESSENTIAL, *wanted}
    good_label_width = _good_label_width(sample, width)
    widths: dict[str, int] = {}
    label_width = width
    for key in _by_priority(wanted or _automatic_keys(columns, sample, context), sort):
        column_width = _column_width(columns[key], sort)
        needed = column_width + gap
        if key == "gauge" and "cap" in widths:
            # The gauge takes the place of the narrow column for the same figure.
            needed = column_width - widths["cap"]
        least_label_width = _MIN_LABEL_WIDTH if key in essential else good_label_width
        if label_width - needed >= least_label_width:
            widths[key] = column_width
            label_width -= needed
    if "gauge" in widths:
        widths.pop("cap", None)
    left_to_right = dict.fromkeys([*wanted, *columns])
    chosen = [(columns[key], widths[key]) for key in left_to_right if key in widths]
    return _widen_now(Layout(((columns["agent"], label_width), *chosen), gap), sample)


def _widen_now(layout: Layout, sample: Sequence[Row]) -> Layout:
    """Widen the NOW column if a row needs it. The labels give the room, so that no figure goes."""
    has_now = any(column.key == "now" for column, _ in layout.columns)
    if not has_now or not any(takes_more_words(row.agent.activity) for row in sample):
        return layout
    (labels, label_width), *others = layout.columns
    spare = max(0, label_width - _MIN_LABEL_WIDTH)
    extra = min(spare, tree_cells.WIDE_NOW_WIDTH - tree_cells.NOW_WIDTH)
    columns = [(labels, label_width - extra)]
    for column, width in others:
        if column.key == "now":
            cell = partial(tree_cells.activity, width=width + extra)
            columns.append((replace(column, cell=cell), width + extra))
        else:
            columns.append((column, width))
    return Layout(tuple(columns), layout.gap)


def _by_priority(keys: Sequence[str], sort: str | None) -> list[str]:
    """Return each key once, with `sort` first. The label is left out, since it is always shown."""
    if sort:
        keys = [sort, *keys]
    return [key for key in dict.fromkeys(keys) if key != "agent"]


def _automatic_keys(
    columns: dict[str, TreeColumn], sample: Sequence[Row], context: RenderContext
) -> list[str]:
    """Return the keys of the columns that are worth showing, the most useful first."""
    from_plugins = [key for key in columns if key not in _BUILT_IN_KEYS]
    keys = [*_ESSENTIAL, *_WITH_ROOM, *from_plugins, *_WITH_MORE_ROOM]
    hosts = {row.agent.host for row in sample}
    if len(hosts) > 1:
        keys.insert(keys.index("burn"), "host")
    return [key for key in keys if _has_something_to_show(columns[key], sample, context)]


def _has_something_to_show(
    column: TreeColumn, sample: Sequence[Row], context: RenderContext
) -> bool:
    if not column.optional:
        return True
    return any(column.value(row.agent, context) is not None for row in sample)


def _column_width(column: TreeColumn, sort: str | None) -> int:
    arrow_width = 1 if column.key == sort else 0
    return max(column.width, len(column.title) + arrow_width)


def _good_label_width(sample: Sequence[Row], width: int) -> int:
    """Return the room that labels should keep: enough for the longest, up to a fifth of a line."""
    longest = max((len(row.branch) + len(row.agent.label) for row in sample), default=0)
    fold_marker_width = 2
    return max(_GOOD_LABEL_WIDTH, min(longest + fold_marker_width, width // 5))
