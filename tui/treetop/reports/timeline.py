"""The waterfall of a tree: a lane for each agent, its fan-outs, and a chart of its spending."""

from collections.abc import Iterator
from itertools import accumulate, groupby, pairwise
from math import ceil
from typing import NamedTuple

from treetop.api import AgentView, format_tokens, format_usd
from treetop.reports import burn_cache, cells, chart
from treetop.reports.fanouts import HOURS_A_YEAR, FanOut, critical_path, ended, fan_outs
from treetop.reports.lines import Line, fit, joined, spread, wrapped
from treetop.reports.rows import Row, flatten
from treetop.reports.snapshot import Json, seconds

# Each phase has a height of its own, so that none rests on colour.
PHASES = {
    "first_token": ("▄", "model fade45", "first token"),
    "generating": ("▆", "model", "generating"),
    "tool": ("▂", "tool fade15", "tools"),
    "idle": ("·", "faint", "idle"),
}
LEGEND: Line = [
    *(
        span
        for glyph, style, name in PHASES.values()
        for span in ((glyph, style), (f" {name}  ", "dim"))
    ),
    *(("◆", "warning"), (" critical path", "dim")),
]
_TICKS_S = (
    0.1,
    0.2,
    0.5,
    1,
    2,
    5,
    10,
    15,
    30,
    60,
    120,
    300,
    600,
    900,
    1800,
    3600,
    7200,
    21_600,
    43_200,
    86_400,
)
_TIME_WIDTH = 6


class Stretch(NamedTuple):
    phase: str
    start: float
    end: float


def stretches(agent: AgentView, now: float) -> Iterator[Stretch]:
    """Where a log has no time of the first token, the whole call counts as generating."""
    flying = {id(flight.call) for flight in agent.flights}
    for call in agent.calls:
        event = call.event
        end = now if id(call) in flying else event.ended
        if event.started is not None and end is not None and end >= event.started:
            first = min(end, max(event.started, event.first_token or 0))
            yield from [Stretch("first_token", event.started, first)] * (first > event.started)
            yield Stretch("generating", first, end)
    for tool in agent.tools:
        end = tool.ended or (
            now if agent.activity.doing == "tool" and tool.started == agent.activity.since else None
        )
        if tool.started is not None and end is not None and not tool.waits:
            yield Stretch("tool", tool.started, end)


def _tick_label(at_s: float, tick_s: float) -> str:
    unit_s, unit = next(
        (each for each in ((86_400, "d"), (3600, "h"), (60, "m")) if tick_s >= each[0]), (1, "s")
    )
    return f"{at_s / unit_s:g}{unit}" if at_s else "0"


class Timeline:
    def __init__(self, tree: AgentView, now: float, width: int) -> None:
        self.tree, self._now, self._width = tree, now, width
        self.rows = flatten([tree], is_folded=lambda agent: bool(agent.event.minor))
        self.critical = critical_path(tree, now)
        self.fan_outs = list(fan_outs(tree, now))
        self._start, self.wall_s = tree.started, ended(tree, now) - tree.started
        self._label_width = min(
            max(len(row.branch + row.agent.label) for row in self.rows) + 3, max(16, width // 4)
        )
        self._label_width = max(self._label_width, 14)
        self._steps = max(8, width - self._label_width - _TIME_WIDTH)
        self._step_s = max(self.wall_s, 0.001) / self._steps * 1.000001

    def axis(self) -> Line:
        least_s = max(10, self._steps // 10) * self._step_s
        tick_s = next(
            (each for each in _TICKS_S if each >= least_s),
            ceil(least_s / _TICKS_S[-1]) * _TICKS_S[-1],
        )
        starts = [
            round(index * tick_s / self._step_s) for index in range(int(self.wall_s / tick_s) + 1)
        ]
        line = fit([("AGENT", "dim bold")], self._label_width)
        for index, (start, end) in enumerate(pairwise([*starts, self._steps + _TIME_WIDTH])):
            line += fit([("▏", "faint"), (_tick_label(index * tick_s, tick_s), "dim")], end - start)
        return line

    def lane(self, row: Row) -> Line:
        agent, critical = row.agent, row.agent.id in self.critical
        label = [(row.branch[-8:], "faint"), (agent.label, "warning bold" if critical else "")]
        line = [*fit(label, self._label_width - 2), ("◆ " if critical else "  ", "warning")]
        for phase, run in groupby(self._phases(agent)):
            glyph, style, _ = PHASES.get(phase, (" ", "", ""))
            line.append(
                (glyph * len(list(run)), style.replace("model", "warning") if critical else style)
            )
        return line + fit(
            cells.seconds(ended(agent, self._now) - agent.started), _TIME_WIDTH, right=True
        )

    def _phases(self, agent: AgentView) -> list[str]:
        """For each cell, the phase that fills most of it. Work of any length outranks idling."""
        filled: list[dict[str, float]] = [{} for _ in range(self._steps)]
        lifetime = Stretch("idle", agent.started, ended(agent, self._now))
        for phase, start, end in (lifetime, *stretches(agent, self._now)):
            first, last = (start - self._start) / self._step_s, (end - self._start) / self._step_s
            for index in range(max(0, int(first)), min(self._steps, int(last) + 1)):
                share = -1 if phase == "idle" else min(last, index + 1) - max(first, index)
                filled[index][phase] = filled[index].get(phase, 0) + share
        return [max(cell, key=cell.__getitem__, default="") for cell in filled]

    def charts(self, height: int) -> list[Line]:
        spent = burn_cache.series(self.tree.walk(), self._start, self._step_s, self._steps)
        peak = format_tokens(max(spent.tokens) * 60 / self._step_s)
        burn: list[Line] = [[("burn", "accent bold")], [(f"peak {peak}/min", "dim")]]
        cost: list[Line] = [
            [("cost", "cost bold")],
            [("to ", "dim"), *cells.dollars(self.tree.total)],
        ]
        lines = []
        for labels, values, style in (
            (burn, spent.tokens, "accent"),
            (cost, list(accumulate(spent.usd)), "cost"),
        ):
            rows = chart.area(values, height, style)
            lines += [
                fit(labels[i] if i < 2 else [], self._label_width) + row
                for i, row in enumerate(rows)
            ]
        return lines

    def fan_out_lines(self, fan_out: FanOut) -> list[Line]:
        figures, hourly, mark = (
            fan_out.figures,
            fan_out.usd_per_hour,
            fan_out.figures.mark("cost_usd"),
        )
        what: list[Line] = [
            [(f"{fan_out.parent.label} → {len(fan_out.workers)} workers", "bold")],
            [*cells.seconds(fan_out.wall_s), (" so far" if fan_out.running else " wall", "dim")],
            [
                ("waits for " if fan_out.running else "waited for ", "dim"),
                (fan_out.waited_for.label, "warning"),
            ],
        ]
        price: list[Line] = [
            [*cells.seconds(figures.latency_p50_s), (" p50", "dim")],
            [*cells.seconds(figures.latency_p95_s), (" p95", "dim")],
            [*cells.dollars(figures), (" a fan-out", "dim")],
            [(mark + format_usd(hourly), ""), ("/h", "dim")],
            [
                (mark + format_usd(hourly and hourly * HOURS_A_YEAR), ""),
                ("/year at this rate", "dim"),
            ],
        ]
        one = joined([*what, *price], " · ")
        return (
            [one]
            if self._width >= 150
            else [joined(what, " · "), [("  ", ""), *joined(price, " · ")]]
        )

    def lines(self) -> list[Line]:
        lanes = [self.axis(), *map(self.lane, self.rows), spread([], LEGEND, self._width)]
        fanned = [line for each in self.fan_outs for line in self.fan_out_lines(each)]
        return [
            *lanes,
            [],
            *self.charts(2),
            [],
            *(fanned or wrapped("No agents ran side by side.", self._width, "dim")),
        ]

    def json(self) -> Json:
        def lane(agent: AgentView) -> Json:
            spans = sorted(stretches(agent, self._now), key=lambda stretch: stretch.start)
            return {
                "agent": agent.id,
                "label": agent.label,
                "started": agent.started,
                "ended": ended(agent, self._now),
                "critical": agent.id in self.critical,
                "stretches": [stretch._asdict() for stretch in spans],
            }

        return {
            "tree": self.tree.id,
            "wall_s": seconds(self.wall_s),
            "critical_path": self.critical,
            "fan_outs": [each.json() for each in self.fan_outs],
            "lanes": list(map(lane, self.tree.walk())),
        }
