"""Puts runs, or sets of repeated runs, side by side. Each tree is one run."""

from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from treetop.api import (
    UNKNOWN,
    AgentView,
    Figures,
    Measure,
    format_percent,
    format_seconds,
    format_tokens,
    format_usd,
)
from treetop.reports import cells, chart, sections
from treetop.reports.fanouts import end_time
from treetop.reports.figures_json import Json, rounded
from treetop.reports.lines import Line, fit, table, width_of
from treetop.reports.rewards import Scoring, rollouts
from treetop.reports.snapshot import SCHEMA

_CHANGE_WIDTH = 7
_VALUE_WIDTH = 9
_LEAST_CHART_WIDTH = 56
_MOST_CHARTS_ABREAST = 2


class Side(NamedTuple):
    """One column of a comparison: a run, or several runs of the same thing."""

    name: str
    trees: Sequence[AgentView]


class _Quantity(NamedTuple):
    """Something that is compared, and so one row of the table."""

    key: str
    title: str
    format: Callable[[float], str]
    parts: tuple[Measure, ...] = ()
    """The figures that it is the sum of, and whose marks it carries."""
    more_is_better: bool = False


def _format_mean_count(count: float) -> str:
    return f"{count:.1f}".removesuffix(".0")


_QUANTITIES = (
    _Quantity("cost_usd", "cost", format_usd, parts=("cost_usd",)),
    _Quantity("tokens", "tokens", format_tokens, parts=("input", "output")),
    _Quantity("iterations", "iterations", _format_mean_count),
    _Quantity("wall_s", "wall time", format_seconds),
    _Quantity("success", "success", format_percent, more_is_better=True),
)


class _Run(NamedTuple):
    """What was measured in one tree, or in those of its agents that carry some tag."""

    figures: Figures
    values: dict[str, float | None]
    """The value of each quantity, by its key."""
    has_agents: bool


class _Summary(NamedTuple):
    """One quantity over the runs of a side. The fields are its keys in JSON."""

    mean: float | None = None
    min: float | None = None
    max: float | None = None
    change: float | None = None
    """The mean's change against that of the first side, where 0.25 is a quarter more."""


class Comparison:
    """Compares each side with the first, as whole runs and then for each tag of their agents."""

    def __init__(self, sides: Sequence[Side], now: float, scoring: Scoring) -> None:
        self._sides = sides
        self._now = now
        self._scoring = scoring
        self._tags = _all_tags(tree for side in sides for tree in side.trees)

    def json(self) -> Json:
        return {"schema": SCHEMA, "sets": [self._side_json(side) for side in self._sides]}

    def _side_json(self, side: Side) -> Json:
        return {
            "name": side.name,
            "runs": len(side.trees),
            "exact": all(tree.total.exact for tree in side.trees),
            **self._summaries_json(side, None),
            "tags": {tag: self._summaries_json(side, tag) for tag in self._tags},
        }

    def _summaries_json(self, side: Side, tag: str | None) -> Json:
        runs = self._runs(side, tag)
        baseline = self._runs(self._sides[0], tag)
        return {
            quantity.key: _summarise(quantity, runs, baseline)._asdict() for quantity in _QUANTITIES
        }

    def lines(self, width: int | None = None) -> list[Line]:
        """Return a table with a column for each side."""
        run_counts = [[(str(len(side.trees)), "")] for side in self._sides]
        blanks = [[("", "")] for _ in self._sides]
        rows = [[[("runs", "")], *run_counts], *self._rows(None)]
        for tag in self._tags:
            rows.append([[("", "")], *blanks])
            rows.append([[(f"tag {tag}", "accent bold")], *blanks])
            rows += self._rows(tag)
        return table(["", *(side.name for side in self._sides)], rows, width=width)

    def _rows(self, tag: str | None) -> list[list[Line]]:
        """Return a row for each quantity that is known on some side."""
        runs_by_side = [self._runs(side, tag) for side in self._sides]
        baseline = runs_by_side[0]
        rows = []
        for quantity in _QUANTITIES:
            if not any(_known_values(quantity, runs) for runs in runs_by_side):
                continue
            row = [[(_title(quantity, tag), "")]]
            row += [_cell(quantity, runs, baseline) for runs in runs_by_side]
            rows.append(row)
        return rows

    def chart_lines(self, width: int) -> list[Line]:
        """Return a chart for each quantity, with a bar for each side that has such agents."""
        count, chart_width = sections.divide(width, _LEAST_CHART_WIDTH, _MOST_CHARTS_ABREAST)
        lines = []
        for tag in (None, *self._tags):
            runs_by_side = [self._runs(side, tag) for side in self._sides]
            charts = [
                self._chart(quantity, tag, runs_by_side, chart_width)
                for quantity in _QUANTITIES
                if any(_known_values(quantity, runs) for runs in runs_by_side)
            ]
            lines += sections.grid(charts, count, chart_width)
        return lines

    def _chart(
        self, quantity: _Quantity, tag: str | None, runs_by_side: list[list[_Run]], width: int
    ) -> list[Line]:
        baseline = runs_by_side[0]
        means = [_summarise(quantity, runs, baseline).mean or 0 for runs in runs_by_side]
        longest = max(means) or 1
        names: list[Line] = [[(side.name, "")] for side in self._sides]
        name_width = min(max(map(width_of, names)), width // 2) + 2
        bar_width = max(0, width - name_width - _VALUE_WIDTH - _CHANGE_WIDTH)
        lines = [sections.heading(_title(quantity, tag), width, f"tag {tag}" if tag else "")]
        for name, runs, mean in zip(names, runs_by_side, means, strict=True):
            if not any(run.has_agents for run in runs):
                continue
            bar = chart.bar(mean / longest, bar_width, "accent" if runs is baseline else "model")
            value, *change = _cell(quantity, runs, baseline)
            figure = fit([value], _VALUE_WIDTH, right=True)
            lines.append([*fit(name, name_width), *bar, *figure, *change])
        return lines

    def _runs(self, side: Side, tag: str | None) -> list[_Run]:
        if tag is None:
            return [self._whole_run(tree) for tree in side.trees]
        return [self._tagged_part(tree, tag) for tree in side.trees]

    def _whole_run(self, tree: AgentView) -> _Run:
        outcomes = [self._scoring.succeeded(rollout) for rollout in rollouts(tree)]
        if not outcomes and tree.state in ("done", "failed"):
            outcomes = [tree.state == "done"]
        wall_s = end_time(tree, self._now) - tree.started
        return _measure([tree], tree.total, wall_s, outcomes)

    def _tagged_part(self, tree: AgentView, tag: str) -> _Run:
        agents = _with_tag(tree.walk(), tag)
        figures = Figures.sum(agent.own for agent in agents)
        outcomes = [self._scoring.succeeded(rollout) for rollout in _with_tag(rollouts(tree), tag)]
        # A workflow's step that is visited twice is one agent, whose wall time would span the
        # steps in between. Only its time at work says anything.
        at_work_s = figures.model_s + figures.tool_s
        return _measure(agents, figures, at_work_s or None, outcomes)


def _title(quantity: _Quantity, tag: str | None) -> str:
    return "time at work" if tag and quantity.key == "wall_s" else quantity.title


def _all_tags(trees: Iterable[AgentView]) -> list[str]:
    tags: set[str] = set()
    for tree in trees:
        for agent in tree.walk():
            tags.update(agent.event.tags or ())
    return sorted(tags)


def _with_tag(agents: Iterable[AgentView], tag: str) -> list[AgentView]:
    return [agent for agent in agents if tag in (agent.event.tags or ())]


def _measure(
    agents: Sequence[AgentView], figures: Figures, wall_s: float | None, outcomes: Sequence[bool]
) -> _Run:
    values = {
        "cost_usd": figures.cost_usd,
        "tokens": _sum_of_known([figures.input, figures.output]),
        "iterations": _sum_of_known(agent.event.iterations for agent in agents),
        "wall_s": wall_s,
        "success": fmean(outcomes) if outcomes else None,
    }
    return _Run(figures, values, bool(agents))


def _sum_of_known(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def _known_values(quantity: _Quantity, runs: Sequence[_Run]) -> list[float]:
    values = [run.values[quantity.key] for run in runs]
    return [value for value in values if value is not None]


def _summarise(quantity: _Quantity, runs: Sequence[_Run], baseline: Sequence[_Run]) -> _Summary:
    values = _known_values(quantity, runs)
    if not values:
        return _Summary()
    mean = fmean(values)
    baseline_values = _known_values(quantity, baseline)
    change = mean / fmean(baseline_values) - 1 if any(baseline_values) else None
    return _Summary(rounded(mean), rounded(min(values)), rounded(max(values)), rounded(change))


def _cell(quantity: _Quantity, runs: Sequence[_Run], baseline: Sequence[_Run]) -> Line:
    """Show the mean of the runs, their range if they differ, and the change from the baseline."""
    mean, least, most, change = _summarise(quantity, runs, baseline)
    if mean is None or least is None or most is None:
        return cells.figure(UNKNOWN)
    cell = [(_mark(quantity, runs) + quantity.format(mean), "")]
    if least != most:
        cell.append((f" ({quantity.format(least)} to {quantity.format(most)})", "dim"))
    if runs is not baseline:
        change_cell = cells.change(change, more_is_better=quantity.more_is_better)
        cell += [(text.rjust(_CHANGE_WIDTH), style) for text, style in change_cell]
    return cell


def _mark(quantity: _Quantity, runs: Sequence[_Run]) -> str:
    """Return the mark of a mean, which is that of the sum over the runs that are in it."""
    in_mean = [run.figures for run in runs if run.values[quantity.key] is not None]
    total = Figures.sum(in_mean, samples=False)
    if any(getattr(total, part) is None for part in quantity.parts):
        return "≥"
    return cells.joint_mark([total.mark(part) for part in quantity.parts])
