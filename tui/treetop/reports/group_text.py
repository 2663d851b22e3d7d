"""Lays a grouped report out as text for a terminal, or as Markdown."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

from rich.cells import cell_len

from treetop.api import format_count
from treetop.history.questions import ALL_TIME
from treetop.reports import group_tables, markdown
from treetop.reports.group_tables import CellsByTitle
from treetop.reports.groupings import CALENDAR_FORMATS
from treetop.reports.groups import Group, Report
from treetop.reports.lines import Line, fit, local_time, plain, table, width_of, wrapped
from treetop.reports.rewards import Scoring

_UNLIMITED_WIDTH = 10_000
_USUAL_WIDTH = 80
_GAP = 2
_LEAST_NAME_WIDTH = 16
_LEAST_BAR_WIDTH = 6
_MOST_BAR_WIDTH = 30
_MARKDOWN_BAR_WIDTH = 12
# The character at index n fills n eighths of a cell from the left.
_PARTS_OF_A_BLOCK = ("", *"▏▎▍▌▋▊▉")
_GAP_BETWEEN_HALVES = 3
_TITLES_IN_HALVES = ("CALLS", "COST")


class _Table(NamedTuple):
    """A table with a row for each of some groups, and one for the total."""

    groups: Sequence[Group]
    cells_of: Callable[[Group], CellsByTitle]
    has_bars: bool = False


def report_lines(
    report: Report, width: int | None, height: int | None = None, *, wide: bool
) -> list[Line]:
    """Return a report that has groups. Each table is narrow, so 80 columns show every figure.

    Days that would scroll off a terminal of this `height` are set in two halves, if they then fit.
    """
    above = _paragraphs([heading(report), *group_tables.premises(report)], width)
    notes = _paragraphs(group_tables.notes(report), width)
    tables = _tables(report, wide=wide)
    lines = list(above)
    for each in tables:
        lay_out = _lines_with_bars if each.has_bars else _plain_lines
        lines += [*lay_out(report, each, width), []]
    lines += notes
    if wide:
        return lines if notes else lines[:-1]
    lines += _paragraphs([_what_wide_adds(report)], width)

    # The prompt that follows takes the terminal's last line.
    if width and height and len(lines) >= height and len(tables) == 1 and report.by == ["day"]:
        hint = _paragraphs([_what_wide_adds(report, "the tokens")], width)
        halves = _lines_in_halves(report, width)
        shorter = [*above, *halves, *notes, *hint]
        if len(shorter) < height and max(map(width_of, halves)) <= width:
            return shorter
    return lines


def _what_wide_adds(report: Report, *also: str) -> str:
    parts = [*also, "the cost by cause", "the speed"]
    if report.totals.rollouts and not _leads_with_rewards(report):
        parts.append("the rewards")
    return f"--wide adds {', '.join(parts[:-1])} and {parts[-1]}."


def _leads_with_rewards(report: Report) -> bool:
    """Tell whether rewards belong even without `--wide`. They say little of a date or a tool."""
    if report.scoring != Scoring():
        return True
    return not any(name == "tool" or name in CALENDAR_FORMATS for name in report.by)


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
    trees = format_count(len(report.trees), "tree")
    span = report.span
    if span is None or report.scope.period != ALL_TIME:
        return f"Period: {report.scope.words()} ({trees})"
    first, last = (local_time(at, "%F") for at in span)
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
    if report.totals.rollouts and (wide or _leads_with_rewards(report)):
        scored = [group for group in groups if group.rollouts]
        tables.append(_Table(scored, partial(group_tables.reward_cells, report)))
    return tables


def _titles_and_rows(report: Report, shown: _Table) -> tuple[list[str], list[list[Line]]]:
    """Return a table's cells: first those of the names, and then those of the figures."""
    rows = [
        [*group_tables.name_cells(group), *shown.cells_of(group).values()] for group in shown.groups
    ]
    totals = shown.cells_of(report.totals)
    total_name: list[Line] = [[("total", "")], *([] for _ in report.by[1:])]
    rows.append([*total_name, *totals.values()])
    return [*(name.upper() for name in report.by), *totals], rows


def _plain_lines(report: Report, shown: _Table, width: int | None) -> list[Line]:
    titles, rows = _titles_and_rows(report, shown)
    return table(titles, rows, left=len(report.by), width=width)


def _lines_with_bars(report: Report, shown: _Table, width: int | None) -> list[Line]:
    """Return a table whose last column is the cost, with a bar after each group's."""
    titles, rows = _titles_and_rows(report, shown)
    if width is not None:
        _squeeze(titles, rows, len(report.by), width - _GAP - _LEAST_BAR_WIDTH)
    return _table_with_bars(report, shown.groups, titles, rows, width or _USUAL_WIDTH)


def _table_with_bars(
    report: Report, groups: Sequence[Group], titles: list[str], rows: list[list[Line]], width: int
) -> list[Line]:
    """Align the cells, and give the rest of the width to the bars."""
    title_line, *group_lines, total_line = table(titles, rows, left=len(report.by))
    room = width - width_of(title_line) - _GAP
    bars = _bars(groups, min(_MOST_BAR_WIDTH, max(_LEAST_BAR_WIDTH, room)))
    for line, bar in zip(group_lines, bars, strict=True):
        if bar:
            line.append((" " * _GAP + bar, "cost"))
    return [title_line, *group_lines, total_line]


def _lines_in_halves(report: Report, width: int) -> list[Line]:
    """Return the calls and the cost of each group, with the later half beside the earlier."""

    def cells_of(group: Group) -> CellsByTitle:
        usage = group_tables.usage_cells(group)
        return {title: usage[title] for title in _TITLES_IN_HALVES}

    half_width = (width - _GAP_BETWEEN_HALVES) // 2
    titles, rows = _titles_and_rows(report, _Table(report.groups, cells_of))
    title_line, *lines = _table_with_bars(report, report.groups, titles, rows, half_width)
    half_width = max(map(width_of, lines))
    middle = (len(lines) + 1) // 2
    pairs = zip_longest([title_line, *lines[:middle]], [title_line, *lines[middle:]])
    return [
        [*fit(left, half_width + _GAP_BETWEEN_HALVES), *right] if right else left
        for left, right in pairs
    ]


def _squeeze(titles: list[str], rows: list[list[Line]], names: int, width: int) -> None:
    """Change the titles and rows so that they fit the width. The first `names` columns are names.

    Columns of figures are dropped until the names have some room, but never the last column. Names
    that are still too long are then shortened.
    """
    widths = [
        max(len(title), *(width_of(row[index]) for row in rows))
        for index, title in enumerate(titles)
    ]
    name_widths = widths[:names]
    figure_widths = widths[names:]

    def room_for_names() -> int:
        return width - sum(figure_widths) - _GAP * (len(titles) - 1)

    needed = sum(min(each, _LEAST_NAME_WIDTH) for each in name_widths)
    while room_for_names() < needed and len(figure_widths) > 1:
        del figure_widths[-2]
        del titles[-2]
        for row in rows:
            del row[-2]
    while sum(name_widths) > max(needed, room_for_names()):
        widest = name_widths.index(max(name_widths))
        name_widths[widest] -= 1
    for row in rows:
        for index, name_width in enumerate(name_widths):
            row[index] = _without_middle(row[index], name_width)


def _without_middle(name: Line, width: int) -> Line:
    """Shorten a name in its middle, since ids and branches often differ only at their ends."""
    if width_of(name) <= width:
        return name
    end = plain(name)[-(width // 2) :]
    while cell_len(end) > width // 2:
        end = end[1:]
    return [*fit(name, width - cell_len(end)), (end, "")]


def _bars(groups: Sequence[Group], width: int) -> list[str]:
    """Draw each group's cost, so that the dearest fills the width. Any cost at all is visible."""
    costs = [group.sums.cost_usd or 0 for group in groups]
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
