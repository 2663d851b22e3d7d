"""Shows a grouped report on the screen: a row with a bar for each group, and its details."""

from collections.abc import Sequence

from treetop.api import AgentView, Figures, Measure, format_seconds
from treetop.reports import cells, chart, group_tables
from treetop.reports.costs import stacked_cost_bar
from treetop.reports.group_tables import CellsByTitle
from treetop.reports.groups import Group, Report
from treetop.reports.lines import Line, fit, joined, local_time, restyle, spread, width_of

_GAP = 2
_MOST_AGENTS_LISTED = 50
_LEAST_NAME_WIDTH = 8
_AMOUNT_WIDTH = 9
_SHARE_WIDTH = 5
_LABEL_WIDTH = 12
_TOKENS_WIDTH = 6
_REWARD_LABELS = {
    "SUCCESS": "succeeded",
    "TOOLS/ROLLOUT": "tools each",
    "$/ROLLOUT": "each",
    "$/SUCCESS": "a success",
}
# Each has a label, its measure, the measure that it is a part of, and a colour.
_TOKEN_KINDS: tuple[tuple[str, Measure, Measure, str], ...] = (
    ("input", "input", "input", "accent"),
    (" from cache", "cache_read", "input", "cache"),
    (" to cache", "cache_write", "input", "tool"),
    ("output", "output", "output", "cost"),
    (" reasoning", "reasoning", "output", "think"),
)


class GroupBoard:
    """The rows of a report, with the total first, ready to be drawn at any width.

    Making one goes through every group, and may be done in any thread. After that it does not
    change, and drawing a line takes no longer for a large report than for a small one.
    """

    def __init__(self, report: Report, trees: Sequence[AgentView]) -> None:
        self.report = report
        self.period = _period(trees)
        self.groups = [report.totals, *report.groups]
        self.index_of = {group.key: index for index, group in enumerate(self.groups)}
        self.premises = list(group_tables.premises(report))
        self.notes = list(group_tables.notes(report))
        self._names: list[Line] = [[("total", "")]]
        self._names += [joined(group_tables.name_cells(group), " · ") for group in report.groups]
        self._name_width = max(_LEAST_NAME_WIDTH, *map(width_of, self._names))
        self._cells = [self._cells_of(group) for group in self.groups]
        self._widths = {title: self._column_width(title) for title in self._cells[0]}
        self._dearest = [group.dearest_agents(_MOST_AGENTS_LISTED) for group in self.groups]

    def titles(self, width: int) -> Line:
        """Return the line of column titles."""
        name = " · ".join(self.report.by).upper()
        titles: CellsByTitle = {title: [(title, "")] for title in self._widths}
        name_width, bar_width, shown = self._layout(width)
        line = [*fit([(name, "")], name_width + _GAP + bar_width), *self._aligned(titles, shown)]
        return restyle(line, "dim bold")

    def row(self, index: int, width: int) -> Line:
        """Return a group's row. Its bar is its share of the total cost, coloured by cause."""
        name_width, bar_width, shown = self._layout(width)
        whole_usd = self.report.totals.figures.cost_usd
        line = [
            *fit(self._names[index], name_width),
            (" " * _GAP, ""),
            *stacked_cost_bar(self.groups[index].figures, whole_usd, bar_width),
            *self._aligned(self._cells[index], shown),
        ]
        return restyle(line, "bold") if index == 0 else line

    def name(self, index: int) -> Line:
        return self._names[index]

    def reward_line(self, index: int) -> Line:
        """Return a group's success and its cost, or nothing if it has no rollouts."""
        group = self.groups[index]
        if not group.rollouts:
            return []
        rewards = group_tables.reward_cells(self.report, group)
        return joined(
            cells.labelled(cell, _REWARD_LABELS[title]) for title, cell in rewards.items()
        )

    def agent_lines(self, index: int, width: int, height: int) -> list[Line]:
        """Return a line for each of a group's dearest agents, with what it spent in that group."""
        agents = self._dearest[index][:height]
        if not agents:
            return []
        _, dearest = agents[0]
        labels: list[Line] = [[(label, "")] for label, _ in agents]
        name_width = min(max(map(width_of, labels)), width // 3) + _GAP
        bar_width = width - name_width - _AMOUNT_WIDTH - _SHARE_WIDTH
        lines = []
        for label, (_, figures) in zip(labels, agents, strict=True):
            share = _share(figures.cost_usd, self.groups[index].figures.cost_usd)
            line = [*fit(label, name_width - _GAP), (" " * _GAP, "")]
            line += stacked_cost_bar(figures, dearest.cost_usd, bar_width)
            line += fit(cells.dollars(figures), _AMOUNT_WIDTH, right=True)
            line += fit(cells.percent(share, "dim"), _SHARE_WIDTH, right=True)
            lines.append(line)
        return lines

    def _cells_of(self, group: Group) -> CellsByTitle:
        """Return a group's cells, the most important first, since the last may not fit."""
        usage = group_tables.usage_cells(group)
        cost = usage.pop("COST")
        if self.report.what_if is None:
            share = _share(group.figures.cost_usd, self.report.totals.figures.cost_usd)
            row = {"COST": cost, "SHARE": cells.percent(share, "dim")}
        else:
            row = group_tables.what_if_cells(group)
        if "tool" in self.report.by:
            tools = group_tables.tool_cells(group)
            row |= {title: tools[title] for title in ("USES", "FAILED", "TIME")}
            if "COST" in row and not tools["COST"]:
                row |= {"COST": [], "SHARE": []}
        if group.rollouts:
            rewards = group_tables.reward_cells(self.report, group)
            row |= {title: rewards[title] for title in ("SUCCESS", "$/SUCCESS")}
        return row | usage | group_tables.speed_cells(group)

    def _column_width(self, title: str) -> int:
        return _GAP + max(len(title), *(width_of(row.get(title, [])) for row in self._cells))

    def _layout(self, width: int) -> tuple[int, int, list[str]]:
        """Return the widths of the name and of the bar, and the titles of the columns that fit."""
        name_width = min(self._name_width, width // 3)
        room = width - name_width - _GAP
        shown = []
        for title, column_width in self._widths.items():
            if room - column_width < width // 7:
                break
            shown.append(title)
            room -= column_width
        return name_width, max(0, room), shown

    def _aligned(self, row: CellsByTitle, titles: Sequence[str]) -> Line:
        line: Line = []
        for title in titles:
            line += fit(row.get(title, []), self._widths[title], right=True)
        return line


def token_lines(figures: Figures, width: int) -> list[Line]:
    """Return a bar for each kind of token, as a share of all the input or of all the output."""
    bar_width = max(0, width - _LABEL_WIDTH - _TOKENS_WIDTH)
    lines = []
    for label, measure, whole, style in _TOKEN_KINDS:
        share = _share(getattr(figures, measure), getattr(figures, whole))
        line = [(label.ljust(_LABEL_WIDTH), "dim"), *chart.bar(share or 0, bar_width, style)]
        lines.append([*line, *fit(cells.tokens(figures, measure), _TOKENS_WIDTH, right=True)])
    return lines


def speed_lines(figures: Figures, width: int) -> list[Line]:
    """Return a line for each measure of speed, and one for the number of tool calls."""
    facts = {
        "p50 call": cells.seconds(figures.latency_p50_s),
        "p95 call": cells.seconds(figures.latency_p95_s),
        "first token": cells.seconds(figures.first_token_p50_s),
        "tokens/s": cells.count(figures.tokens_per_s),
        "tool calls": cells.count(figures.tool_calls),
    }
    return [spread([(label, "dim")], value, width) for label, value in facts.items()]


def _period(trees: Sequence[AgentView]) -> str:
    """Name the time that the trees cover, in the local time zone, and say how long it is."""
    if not trees:
        return ""
    start = min(tree.started for tree in trees)
    end = max(tree.last_active for tree in trees)
    is_one_day = local_time(start, "%F") == local_time(end, "%F")
    until = local_time(end, "%H:%M" if is_one_day else "%d %b %H:%M")
    return f"{local_time(start, '%d %b %H:%M')} to {until} ({format_seconds(end - start)})"


def _share(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole else None
