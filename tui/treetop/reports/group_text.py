"""Lays a grouped report out as text for a terminal, or as Markdown."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from treetop.history.questions import ALL_TIME
from treetop.reports import group_tables, markdown
from treetop.reports.group_tables import DELETED_MARK, CellsByTitle
from treetop.reports.groups import Group, Report
from treetop.reports.lines import Line, counted, fit, local_time, plain, table, width_of, wrapped

_UNLIMITED_WIDTH = 10_000
_USUAL_WIDTH = 80
_GAP = 2
_LEAST_NAME_WIDTH = 16
_LEAST_BAR_WIDTH = 6
_MOST_BAR_WIDTH = 30
_MARKDOWN_BAR_WIDTH = 12
# The character at index n fills n eighths of a cell from the left.
_PARTS_OF_A_BLOCK = ("", *"▏▎▍▌▋▊▉")
_MORE_WITH_WIDE = "--wide adds the cost by cause, and the speed."


class _Table(NamedTuple):
    """A table with a row for each of some groups, and one for the total."""

    groups: Sequence[Group]
    cells_of: Callable[[Group], CellsByTitle]
    has_bars: bool = False


def report_lines(report: Report, width: int | None, *, wide: bool) -> list[Line]:
    """Return a report that has groups. Each table is narrow, so 80 columns show every figure."""
    lines = _paragraphs([heading(report), *group_tables.premises(report)], width)
    for each in _tables(report, wide=wide):
        lay_out = _lines_with_bars if each.has_bars else _plain_lines
        lines += [*lay_out(report, each, width), []]
    notes = list(group_tables.notes(report))
    if not wide:
        notes.append(_MORE_WITH_WIDE)
    return lines + _paragraphs(notes, width)


def report_markdown(report: Report, *, wide: bool) -> str:
    """Return a report that has groups as Markdown, without a final newline."""
    blocks = [f"**{markdown.escape(heading(report))}**"]
    blocks += map(markdown.escape, group_tables.premises(report))
    blocks += [_markdown_table(report, each) for each in _tables(report, wide=wide)]
    if notes := list(group_tables.notes(report)):
        blocks.append("\n".join(f"- {markdown.escape(note)}" for note in notes))
    return "\n\n".join(blocks)


def heading(report: Report) -> str:
    """Name the period. Unless the user chose the days, also say which ones hold the work."""
    trees = counted(len(report.trees), "tree")
    if report.scope.period != ALL_TIME:
        return f"Period: {report.scope.words()} ({trees})"
    first = local_time(min(tree.started for tree in report.trees), "%F")
    last = local_time(max(tree.last_active for tree in report.trees), "%F")
    days = first if first == last else f"{first} to {last}"
    return f"Period: {report.scope.words()} ({trees}, {days})"


def _tables(report: Report, *, wide: bool) -> list[_Table]:
    groups = report.groups
    tables = []
    if report.what_if is not None:
        tables.append(_Table(groups, group_tables.what_if_cells))
    if "tool" in report.by:
        tables.append(_Table(groups, group_tables.tool_cells, has_bars=True))
        if wide:
            tables.append(_Table(groups, group_tables.usage_cells))
    else:
        tables.append(_Table(groups, group_tables.usage_cells, has_bars=True))
    if wide:
        parts = group_tables.shown_cost_parts(report)
        tables.append(_Table(groups, partial(group_tables.cost_cells, parts)))
        tables.append(_Table(groups, group_tables.speed_cells))
    if report.totals.rollouts:
        scored = [group for group in groups if group.rollouts]
        tables.append(_Table(scored, partial(group_tables.reward_cells, report)))
    return tables


def _titles_and_rows(report: Report, shown: _Table) -> tuple[list[str], list[list[Line]]]:
    """Return a table's cells: first those of the names, and then those of the figures."""
    rows = [[*_name_cells(group), *shown.cells_of(group).values()] for group in shown.groups]
    totals = shown.cells_of(report.totals)
    total_name: list[Line] = [[("total", "")], *([] for _ in report.by[1:])]
    rows.append([*total_name, *totals.values()])
    return [*(name.upper() for name in report.by), *totals], rows


def _name_cells(group: Group) -> list[Line]:
    names = group_tables.key_cells(group)
    if group.deleted_trees:
        # The mark comes first, so that it stays when a long name is cut.
        names[0] = [(DELETED_MARK, "dim"), *names[0]]
    return names


def _plain_lines(report: Report, shown: _Table, width: int | None) -> list[Line]:
    titles, rows = _titles_and_rows(report, shown)
    return table(titles, rows, left=len(report.by), width=width)


def _lines_with_bars(report: Report, shown: _Table, width: int | None) -> list[Line]:
    """Return a table whose last column is the cost, with a bar after each group's."""
    titles, rows = _titles_and_rows(report, shown)
    names = len(report.by)
    if width is not None:
        _squeeze(titles, rows, names, width - _GAP - _LEAST_BAR_WIDTH)
    title_line, *group_lines, total_line = table(titles, rows, left=names)
    room = (width or _USUAL_WIDTH) - width_of(title_line) - _GAP
    bars = _bars(shown.groups, min(_MOST_BAR_WIDTH, max(_LEAST_BAR_WIDTH, room)))
    for line, bar in zip(group_lines, bars, strict=True):
        line.append((" " * _GAP + bar, "cost"))
    return [title_line, *group_lines, total_line]


def _squeeze(titles: list[str], rows: list[list[Line]], names: int, width: int) -> None:
    """Make a table fit: cut the longest names, and then drop figures, but never the last column."""
    widths = [
        max(len(title), *(width_of(row[index]) for row in rows))
        for index, title in enumerate(titles)
    ]
    while sum(widths) + _GAP * (len(widths) - 1) > width:
        longest = max(widths[:names])
        if longest > _LEAST_NAME_WIDTH:
            widths[widths.index(longest)] -= 1
        elif len(widths) > names + 1:
            del widths[-2], titles[-2]
            for row in rows:
                del row[-2]
        else:
            break
    for row in rows:
        row[:names] = map(fit, row[:names], widths)


def _bars(groups: Sequence[Group], width: int) -> list[str]:
    """Draw each group's cost, so that the dearest fills the width. Any cost at all is visible."""
    costs = [group.figures.cost_usd or 0 for group in groups]
    dearest = max(costs)
    bars = []
    for cost in costs:
        eighths = max(1, round(8 * width * cost / dearest)) if cost > 0 else 0
        blocks, rest = divmod(eighths, 8)
        bars.append("█" * blocks + _PARTS_OF_A_BLOCK[rest])
    return bars


def _markdown_table(report: Report, shown: _Table) -> str:
    titles, rows = _titles_and_rows(report, shown)
    *group_rows, total_row = ([markdown.escape(plain(cell)) for cell in row] for row in rows)
    total_row = [f"**{cell}**" if cell else "" for cell in total_row]
    titles = [markdown.escape(title) for title in titles]
    if shown.has_bars:
        for row, bar in zip(group_rows, _bars(shown.groups, _MARKDOWN_BAR_WIDTH), strict=True):
            row.append(bar)
        titles.append("")
        total_row.append("")
    return markdown.table(titles, [*group_rows, total_row], left=len(report.by))


def _paragraphs(texts: Iterable[str], width: int | None) -> list[Line]:
    lines = []
    for text in texts:
        lines += wrapped(text, width or _UNLIMITED_WIDTH, indent="  ")
    return lines
