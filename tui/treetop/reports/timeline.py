"""Draws a tree against time: a lane for each agent, charts of its spending, and its fan-outs."""

from collections.abc import Sequence
from itertools import accumulate, groupby, pairwise
from math import ceil
from typing import NamedTuple

from treetop.api import AgentView, format_tokens
from treetop.reports import cells, chart
from treetop.reports.fanouts import FanOut, critical_path, end_time, fan_outs
from treetop.reports.figures_json import Json, rounded_seconds
from treetop.reports.lines import Line, fit, joined, spread, wrapped
from treetop.reports.phases import Phase, phase_by_step, stretches
from treetop.reports.rows import Row, flatten
from treetop.reports.spending import Steps, whole_spending_by_step

_MINUTE_S = 60
_HOUR_S = 3600
_DAY_S = 86_400
# The intervals that the axis may have between its ticks. Beyond them, it uses whole days.
_TICK_INTERVALS_S = (
    *(0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30),
    *(minutes * _MINUTE_S for minutes in (1, 2, 5, 10, 15, 30)),
    *(hours * _HOUR_S for hours in (1, 2, 6, 12)),
)
_MIN_CELLS_BETWEEN_TICKS = 10
_MAX_TICKS = 10
_MIN_LABEL_WIDTH = 14
_MIN_LANE_WIDTH = 8
_MAX_BRANCH_WIDTH = 8
_MARKER_WIDTH = 2
_DURATION_WIDTH = 6
_ONE_LINE_FAN_OUT_WIDTH = 150
# A lane with no more calls and tools than this is drawn only when it is asked for.
_MAX_ENTRIES_OF_A_QUICK_LANE = 16
# The rate of a shorter fan-out says too little about a year.
_MIN_WALL_FOR_A_YEARLY_COST_S = _HOUR_S


class _Look(NamedTuple):
    """How a phase is drawn. Each has a height of its own, so that none depends on colour."""

    name: str
    glyph: str
    style: str
    critical_style: str
    """The style for an agent on the critical path."""


_LOOKS: dict[Phase, _Look] = {
    "first_token": _Look("first token", "▄", "model fade45", "warning fade45"),
    "generating": _Look("generating", "▆", "model", "warning"),
    "tool": _Look("tools", "▂", "tool fade15", "tool fade15"),
    "idle": _Look("idle", "·", "faint", "faint"),
}
_BLANK = _Look("", " ", "", "")


def _legend() -> Line:
    line: Line = []
    for look in _LOOKS.values():
        line += [(look.glyph, look.style), (f" {look.name}  ", "dim")]
    return [*line, ("◆", "warning"), (" critical path", "dim")]


LEGEND = _legend()


class Timeline:
    """One tree at one moment, laid out for a width. Each cell of a lane is one step of time.

    Making one does all the work that grows with the tree, so that any line is then quick to draw.
    It keeps the lanes that it has drawn, and only one thread at a time may use it.
    """

    def __init__(self, tree: AgentView, now: float, width: int) -> None:
        self.tree = tree
        self.rows = flatten([tree], is_folded=lambda agent: bool(agent.event.minor))
        self.row_numbers = {row.agent.id: index for index, row in enumerate(self.rows)}
        self.critical_path = critical_path(tree, now)
        self.fan_outs = fan_outs(tree, now)
        self.wall_s = end_time(tree, now) - tree.started
        self._now = now
        self._width = width
        self._label_width = _label_width(self.rows, width)
        lane_width = max(_MIN_LANE_WIDTH, width - self._label_width - _DURATION_WIDTH)
        self._steps = Steps.covering(tree.started, end_time(tree, now), lane_width)
        self._critical_ids = set(self.critical_path)
        self._spending = whole_spending_by_step(tree.walk(), self._steps)
        self._lanes = {
            index: self._draw_lane(row)
            for index, row in enumerate(self.rows)
            if len(row.agent.calls) + len(row.agent.tools) > _MAX_ENTRIES_OF_A_QUICK_LANE
        }

    def lines(self) -> list[Line]:
        """Return the whole timeline, as `treetop timeline` prints it."""
        lines = [self.axis()]
        lines += [self.lane(index) for index in range(len(self.rows))]
        lines += [spread([], LEGEND, self._width), [], *self.charts(height=2), []]
        for fan_out in self.fan_outs:
            lines += self.fan_out_lines(fan_out)
        if not self.fan_outs:
            lines += wrapped("No agents ran side by side.", self._width, "dim")
        return lines

    def axis(self) -> Line:
        """Return the heading of the lanes, with a tick at round times since the tree's start."""
        steps = self._steps
        cells_between_ticks = max(_MIN_CELLS_BETWEEN_TICKS, steps.number // _MAX_TICKS)
        interval_s = round_interval(cells_between_ticks * steps.step_s)
        ticks = int(self.wall_s / interval_s) + 1
        edges = [round(index * interval_s / steps.step_s) for index in range(ticks)]
        edges.append(steps.number + _DURATION_WIDTH)
        line = fit([("AGENT", "dim bold")], self._label_width)
        for index, (left, right) in enumerate(pairwise(edges)):
            label = tick_label(index * interval_s, interval_s)
            line += fit([("▏", "faint"), (label, "dim")], right - left)
        return line

    def lane(self, index: int) -> Line:
        """Return the label of a row's agent, its phases over time, and how long it lived."""
        if index not in self._lanes:
            self._lanes[index] = self._draw_lane(self.rows[index])
        return self._lanes[index]

    def _draw_lane(self, row: Row) -> Line:
        agent = row.agent
        is_critical = agent.id in self._critical_ids
        label = [
            (row.branch[-_MAX_BRANCH_WIDTH:], "faint"),
            (agent.label, "warning bold" if is_critical else ""),
        ]
        marker = ("◆ " if is_critical else "  ", "warning")
        line = [*fit(label, self._label_width - _MARKER_WIDTH), marker]
        phases = phase_by_step(agent, self._steps, self._now)
        for phase, run in groupby(phases):
            look = _LOOKS[phase] if phase else _BLANK
            style = look.critical_style if is_critical else look.style
            line.append((look.glyph * len(list(run)), style))
        duration = cells.seconds(end_time(agent, self._now) - agent.started)
        return line + fit(duration, _DURATION_WIDTH, right=True)

    def charts(self, height: int) -> list[Line]:
        """Return a chart of tokens in each step and one of the cost so far, each of this height."""
        spending = self._spending
        peak = format_tokens(max(spending.tokens) * _MINUTE_S / self._steps.step_s)
        burn = self._captioned(
            chart.area(spending.tokens, height, "accent"),
            [[("burn", "accent bold")], [(f"peak {peak}/min", "dim")]],
        )
        cost = self._captioned(
            chart.area(list(accumulate(spending.usd)), height, "cost"),
            [[("cost", "cost bold")], [("to ", "dim"), *cells.dollars(self.tree.total)]],
        )
        return burn + cost

    def _captioned(self, chart_lines: list[Line], caption: list[Line]) -> list[Line]:
        """Put a caption to the left of a chart, in the column of the labels."""
        lines = []
        for index, chart_line in enumerate(chart_lines):
            label = caption[index] if index < len(caption) else []
            lines.append(fit(label, self._label_width) + chart_line)
        return lines

    def fan_out_lines(self, fan_out: FanOut) -> list[Line]:
        """Describe a fan-out on one line, or on two if the width is too small for that."""
        outline = _fan_out_outline(fan_out)
        figures = _fan_out_figures(fan_out)
        if self._width >= _ONE_LINE_FAN_OUT_WIDTH:
            return [joined([*outline, *figures], " · ")]
        return [joined(outline, " · "), [("  ", ""), *joined(figures, " · ")]]

    def json(self) -> Json:
        return {
            "tree": self.tree.id,
            "wall_s": rounded_seconds(self.wall_s),
            "critical_path": self.critical_path,
            "fan_outs": [fan_out.json() for fan_out in self.fan_outs],
            "lanes": [self._lane_json(agent) for agent in self.tree.walk()],
        }

    def _lane_json(self, agent: AgentView) -> Json:
        in_order = sorted(stretches(agent, self._now), key=lambda stretch: stretch.start)
        return {
            "agent": agent.id,
            "label": agent.label,
            "started": agent.started,
            "ended": end_time(agent, self._now),
            "critical": agent.id in self._critical_ids,
            "stretches": [stretch._asdict() for stretch in in_order],
        }


def _label_width(rows: Sequence[Row], width: int) -> int:
    """Return room for the longest label and its marker, up to about a quarter of the width."""
    longest = max(len(row.branch) + len(row.agent.label) for row in rows)
    limit = max(_MIN_LABEL_WIDTH + _MARKER_WIDTH, width // 4)
    return max(_MIN_LABEL_WIDTH, min(longest + 1 + _MARKER_WIDTH, limit))


def round_interval(at_least_s: float) -> float:
    """Return the shortest round time between ticks that is at least this long."""
    for interval_s in _TICK_INTERVALS_S:
        if interval_s >= at_least_s:
            return interval_s
    return ceil(at_least_s / _DAY_S) * _DAY_S


def tick_label(at_s: float, interval_s: float) -> str:
    """Format a tick's time in the largest unit that fits into the interval between ticks."""
    if not at_s:
        return "0"
    for unit, unit_s in (("d", _DAY_S), ("h", _HOUR_S), ("m", _MINUTE_S)):
        if interval_s >= unit_s:
            return f"{at_s / unit_s:g}{unit}"
    return f"{at_s:g}s"


def _fan_out_outline(fan_out: FanOut) -> list[Line]:
    waits = "waits for " if fan_out.running else "waited for "
    return [
        [(f"{fan_out.parent.label} → {len(fan_out.workers)} workers", "bold")],
        cells.labelled(cells.seconds(fan_out.wall_s), "so far" if fan_out.running else "wall"),
        [(waits, "dim"), (fan_out.waited_for.label, "warning")],
    ]


def _fan_out_figures(fan_out: FanOut) -> list[Line]:
    figures = fan_out.figures
    parts = [
        cells.labelled(cells.seconds(figures.latency_p50_s), "p50"),
        cells.labelled(cells.seconds(figures.latency_p95_s), "p95"),
        cells.labelled(cells.dollars(figures), "a fan-out"),
        [*cells.derived_dollars(fan_out.usd_per_hour, figures), ("/h", "dim")],
    ]
    if fan_out.wall_s >= _MIN_WALL_FOR_A_YEARLY_COST_S:
        yearly = cells.derived_dollars(fan_out.usd_per_year, figures)
        parts.append([*yearly, ("/year at this rate", "dim")])
    return parts
