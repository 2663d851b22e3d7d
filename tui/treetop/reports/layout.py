"""Chooses the columns that fit a width, and lays rows out in them."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from treetop.api import Column, Problem, UserError
from treetop.reports import tree_cells
from treetop.reports.columns import (
    COLUMNS,
    FIGURE_COLUMNS,
    IDENTITY_COLUMNS,
    WIDE_FORMS,
    TreeColumn,
)
from treetop.reports.desk import session_name
from treetop.reports.doing import is_users_turn, takes_more_words
from treetop.reports.lines import Line, fit
from treetop.reports.plugin_columns import adapt_column
from treetop.reports.rows import RenderContext, Row


class _Priorities(NamedTuple):
    """The order in which columns are given room. Those of plugins come before the last group."""

    essential: tuple[str, ...]
    with_room: tuple[str, ...]
    with_more_room: tuple[str, ...]


class _Claim(NamedTuple):
    """The room that a column asks for, and what it must leave to the labels."""

    key: str
    width: int
    least_label_width: int


_FOR_A_FAN_OUT = _Priorities(
    ("now", "cost", "cap", "p95", "burn", "think", "hit"),
    ("host", "calls", "spark", "model", "gauge", "p50", "think_share", "output", "input"),
    ("context", "speed", "rate", "first_token", "tools", "provider", "branch"),
)
_FOR_A_DESK = _Priorities(
    ("now", "context", "cost", "cap"),
    ("host", "branch", "context_gauge", "provider", "burn"),
    ("hit", "model", "spark", "calls", "p95", "think", "output", "input", "rate", "tools"),
)
_BUILT_IN_KEYS = frozenset(column.key for column in COLUMNS)

# An essential column may squeeze the labels to the first width, and any other to the second.
_MIN_LABEL_WIDTH = 14
_GOOD_LABEL_WIDTH = 22
_GOOD_TITLE_WIDTH = 27
_WIDE_GAPS_FROM_WIDTH = 110
# The NOW column of a desk has room for a short command, as in `! permission: rm -r build  2m`.
_DESK_NOW_WIDTH = 29
# The choice looks at no more rows than this, so that it stays quick in a large forest.
_SAMPLE_ROWS = 200
_RECENT_TOOLS = 8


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
    *,
    is_desk: bool = False,
    kept: Container[str] = (),
) -> Layout:
    """Fit as many columns as possible into a width. The labels get the room that is left.

    `wanted` is the user's own list of keys, which replaces the automatic choice. The column whose
    key is `sort` is given room first. A desk has other columns than a fan-out, and a wide NOW.
    An optional column whose key is in `kept` stays although it is empty for the moment.
    """
    sample = rows[:_SAMPLE_ROWS]
    gap = 2 if width >= _WIDE_GAPS_FROM_WIDTH else 1
    priorities = _FOR_A_DESK if is_desk else _FOR_A_FAN_OUT
    good_label_width = _good_label_width(sample, width)
    keys = wanted
    if not wanted:
        keys = _automatic_keys(priorities, columns, sample)
        keys = _without_empty(keys, kept, columns, sample, context)
        if is_desk:
            columns = _sized_for_a_desk(columns, width)
            good_label_width = max(_GOOD_TITLE_WIDTH, width // 4)
        elif width >= _WIDE_GAPS_FROM_WIDTH and _shows_summaries(sample, context):
            columns = columns | {"now": _now_of_width(columns["now"], _DESK_NOW_WIDTH)}

    essential = {sort, "host", *priorities.essential, *wanted}
    claims = []
    for key in _by_priority(keys, sort):
        leaves = _MIN_LABEL_WIDTH if key in essential else good_label_width
        claims.append(_Claim(key, _column_width(columns[key], sort), leaves))
    widths, label_width = _share_out(claims, width, gap)

    if "now" in widths:
        extra = _extra_for_now(sample, context, widths["now"], label_width)
        widths["now"] += extra
        label_width -= extra
        columns = columns | {"now": _now_of_width(columns["now"], widths["now"])}
    left_to_right = dict.fromkeys([*wanted, *columns])
    chosen = [(columns[key], widths[key]) for key in left_to_right if key in widths]
    return Layout(((columns["agent"], label_width), *chosen), gap)


def _share_out(claims: Sequence[_Claim], width: int, gap: int) -> tuple[dict[str, int], int]:
    """Return the widths of the columns that fit, by key, and the room that is left for labels."""
    widths: dict[str, int] = {}
    label_width = width
    for claim in claims:
        needed = claim.width + gap
        narrow_key = WIDE_FORMS.get(claim.key)
        if narrow_key in widths:
            # A wide gauge takes the place of the narrow column for the same figure.
            needed = claim.width - widths[narrow_key]
        if label_width - needed >= claim.least_label_width:
            widths[claim.key] = claim.width
            label_width -= needed
    for wide_key, narrow_key in WIDE_FORMS.items():
        if wide_key in widths:
            widths.pop(narrow_key, None)
    return widths, label_width


def _sized_for_a_desk(columns: dict[str, TreeColumn], width: int) -> dict[str, TreeColumn]:
    """Give NOW room for commands, and the cap only its number. The rows do not change this."""
    now_width = min(width * 3 // 8, max(_DESK_NOW_WIDTH, width // 4))
    return columns | {
        "now": _now_of_width(columns["now"], max(tree_cells.NOW_WIDTH, now_width)),
        "cap": replace(
            columns["cap"], width=tree_cells.CAP_NUMBER_WIDTH, cell=tree_cells.plain_cap
        ),
    }


def _now_of_width(column: TreeColumn, width: int) -> TreeColumn:
    return replace(column, width=width, cell=partial(tree_cells.activity, width=width))


def _extra_for_now(
    sample: Sequence[Row], context: RenderContext, now_width: int, label_width: int
) -> int:
    """Return the cells that the labels give to the NOW column, so that no figure goes.

    An unusual activity may cut them short. A command or an age gets only what they do not use.
    """
    extra = 0
    if any(takes_more_words(row.agent) for row in sample):
        extra = min(label_width - _MIN_LABEL_WIDTH, tree_cells.WIDE_NOW_WIDTH - now_width)
    if _shows_summaries(sample, context) or any(is_users_turn(row.agent) for row in sample):
        unused = label_width - max(_MIN_LABEL_WIDTH, _longest_label_width(sample))
        extra = max(extra, min(unused, _DESK_NOW_WIDTH - now_width))
    return max(0, extra)


def _shows_summaries(sample: Sequence[Row], context: RenderContext) -> bool:
    """Finished tools count too, so that the answer does not change with each one that starts."""
    if not context.with_summaries:
        return False
    return any(tool.summary for row in sample for tool in row.agent.tools[-_RECENT_TOOLS:])


def _by_priority(keys: Sequence[str], sort: str | None) -> list[str]:
    """Return each key once, with `sort` first. The label is left out, since it is always shown."""
    if sort:
        keys = [sort, *keys]
    return [key for key in dict.fromkeys(keys) if key != "agent"]


def _automatic_keys(
    priorities: _Priorities, columns: dict[str, TreeColumn], sample: Sequence[Row]
) -> list[str]:
    """Return the keys of the columns that may be shown, the most useful first."""
    from_plugins = [key for key in columns if key not in _BUILT_IN_KEYS]
    keys = [*priorities.essential, *priorities.with_room, *from_plugins, *priorities.with_more_room]
    hosts = {row.agent.host for row in sample}
    if len(hosts) > 1:
        keys.insert(keys.index("burn"), "host")
    return keys


def _without_empty(
    keys: Sequence[str],
    kept: Container[str],
    columns: dict[str, TreeColumn],
    sample: Sequence[Row],
    context: RenderContext,
) -> list[str]:
    return [
        key for key in keys if key in kept or _has_something_to_show(columns[key], sample, context)
    ]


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
    return max(_GOOD_LABEL_WIDTH, min(_longest_label_width(sample), width // 5))


def _longest_label_width(sample: Sequence[Row]) -> int:
    longest = max((len(row.branch) + len(session_name(row.agent)) for row in sample), default=0)
    fold_marker_width = 2
    return longest + fold_marker_width
