"""Chooses the columns that fit a width, and lays rows out in them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from treetop.api import AgentView, Column, Problem, UserError, printable
from treetop.reports.columns import COLUMNS, TreeColumn
from treetop.reports.lines import Line, fit, width_of
from treetop.reports.rows import RenderContext, Row

_ESSENTIAL = ("now", "cost", "cap", "p95", "burn", "think", "hit")
_WITH_ROOM = ("host", "calls", "spark", "model", "gauge", "p50", "think_share", "output", "input")
_WITH_MORE_ROOM = ("speed", "rate", "first_token", "tools", "provider")
_LEAST_LABEL, _GOOD_LABEL = 14, 22
# Whether an optional column has any value is judged from this many rows.
_SAMPLE_ROWS = 200


def all_columns(
    extra: Sequence[Column], report: Callable[[Problem], None]
) -> dict[str, TreeColumn]:
    """The built-in columns, with plugins' before the last ones, so that the cap stays at the edge."""
    columns = [*COLUMNS[:5], *(_adapt(column, report) for column in extra), *COLUMNS[5:]]
    return {column.key: column for column in columns}


def check_keys(keys: Sequence[str], columns: dict[str, TreeColumn]) -> None:
    for key in keys:
        if key not in columns:
            raise UserError(f"There is no column {key!r}; choose from {', '.join(columns)}.")


def _adapt(column: Column, report: Callable[[Problem], None]) -> TreeColumn:
    def guarded(agent: AgentView, scene: RenderContext) -> tuple[Any, str]:
        try:
            value = column.value(agent, scene.figures(agent))
            return (
                (None, "")
                if value is None
                else ((isinstance(value, str), value), printable(column.format(value)))
            )
        except Exception as error:
            report(Problem(f"failed: {error!r}", f"column {column.key}"))
            return None, ""

    return TreeColumn(
        column.key,
        printable(column.title),
        max(column.width, len(column.title)),
        column.description,
        lambda agent, scene: guarded(agent, scene)[0],
        lambda row, scene: [(guarded(row.agent, scene)[1], "")],
        optional=True,
    )


@dataclass(frozen=True)
class Layout:
    columns: tuple[tuple[TreeColumn, int], ...]
    """Each with its width."""
    gap: int

    def titles(self, sort: str | None = None, descending: bool = True) -> Line:
        line: Line = []
        for index, (column, width) in enumerate(self.columns):
            title, room = column.title, width + self.gap * bool(index)
            if column.key == sort:
                arrow = "↓" if descending else "↑"
                title = title + arrow if column.left else arrow + title
            cell = [
                (
                    " " * (room - width) * column.left + title,
                    "accent bold" if column.key == sort else "dim bold",
                )
            ]
            line += fit(cell, room, right=not column.left)
        return line

    def row(self, row: Row, scene: RenderContext) -> Line:
        line: Line = []
        for column, width in self.columns:
            line += [(" " * self.gap, "")] if line else []
            cell = column.cell(row, scene)
            if (
                column.key == "agent" and row.folded
            ):  # the label gives way to the count of what is hidden
                hidden = f" +{row.agent.size - 1}"
                cell = [*fit(cell, min(width_of(cell), width - len(hidden))), (hidden, "dim")]
            line += fit(cell, width, right=not column.left)
        return line

    def column_at(self, x: int) -> TreeColumn:
        for column, width in self.columns:
            x -= width + self.gap
            if x < 0:
                return column
        return self.columns[-1][0]


def choose(
    columns: dict[str, TreeColumn],
    rows: Sequence[Row],
    scene: RenderContext,
    width: int,
    wanted: Sequence[str] = (),
    sort: str | None = None,
) -> Layout:
    """`wanted` is the user's own list. The column that rows are sorted by is always shown."""
    sample, gap = rows[:_SAMPLE_ROWS], 1 if width < 110 else 2
    built_in = {column.key for column in COLUMNS}
    extra = [key for key in columns if key not in built_in]
    candidates = [
        key
        for key in wanted or (*_ESSENTIAL, *_WITH_ROOM, *extra, *_WITH_MORE_ROOM)
        if key != "agent"
    ]
    if not wanted and len({row.agent.host for row in sample}) > 1:
        candidates.insert(4, "host")
    longest = max((len(row.branch) + len(row.agent.label) + 2 for row in sample), default=0)
    good_label = max(_GOOD_LABEL, min(longest, width // 5))
    chosen: dict[str, int] = {}
    room = width
    for key in dict.fromkeys([sort, *candidates] if sort and sort != "agent" else candidates):
        column = columns[key]
        if (
            column.optional
            and not wanted
            and key != sort
            and all(column.value(row.agent, scene) is None for row in sample)
        ):
            continue
        wide = max(column.width, len(column.title) + (key == sort))  # room for the arrow
        needed = wide - chosen["cap"] if key == "gauge" and "cap" in chosen else wide + gap
        essential = wanted or key in (sort, "host", *_ESSENTIAL)
        if room - needed >= (_LEAST_LABEL if essential else good_label):
            chosen[key], room = wide, room - needed
    if "gauge" in chosen:
        chosen.pop("cap", None)
    order = [key for key in dict.fromkeys([*wanted, *columns]) if key in chosen]
    return Layout(((columns["agent"], room), *((columns[key], chosen[key]) for key in order)), gap)
