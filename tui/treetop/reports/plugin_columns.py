"""Turns a plugin's `Column` into a column of the tree that cannot break the screen."""

from collections.abc import Callable
from typing import Any, NamedTuple, get_args

from treetop.api import AgentView, CellStyle, Column, Problem, printable
from treetop.reports.columns import TreeColumn
from treetop.reports.lines import Line
from treetop.reports.rows import RenderContext, Row


class _Result(NamedTuple):
    """What a plugin's column gives for one agent."""

    sort_key: tuple[bool, Any] | None
    text: str
    style: str = ""


_BLANK = _Result(sort_key=None, text="")


def _style(column: Column, value: float | str) -> str:
    """Return the theme's word for a cell's style."""
    style = "plain" if column.style is None else column.style(value)
    if style not in get_args(CellStyle):
        raise ValueError(f"{style!r} is not a CellStyle")
    return "" if style == "plain" else style


def adapt_column(column: Column, report: Callable[[Problem], None]) -> TreeColumn:
    """Wrap the column. If its code raises, the cell is blank and `report` gets the problem."""

    def evaluate(agent: AgentView, context: RenderContext) -> _Result:
        try:
            value = column.value_at(agent, context.figures(agent), context.now)
            if value is None:
                return _BLANK
            # Text and numbers cannot be compared, so the key sorts them apart.
            sort_key = (isinstance(value, str), value)
            return _Result(sort_key, printable(column.format(value)), _style(column, value))
        except Exception as error:
            report(Problem(f"failed: {error!r}", f"column {column.key}"))
            return _BLANK

    def cell(row: Row, context: RenderContext) -> Line:
        result = evaluate(row.agent, context)
        return [(result.text, result.style)]

    return TreeColumn(
        key=column.key,
        title=printable(column.title),
        width=max(column.width, len(column.title)),
        description=column.description,
        value=lambda agent, context: evaluate(agent, context).sort_key,
        cell=cell,
        left_aligned=column.align == "left",
        optional=True,
    )
