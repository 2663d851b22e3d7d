"""Runs, or sets of repeated runs, side by side. Each tree is one run."""

from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from treetop.api import (
    AgentView,
    Figures,
    format_percent,
    format_seconds,
    format_tokens,
    format_usd,
)
from treetop.reports.fanouts import ended
from treetop.reports.group_tables import change_cell
from treetop.reports.lines import Line, table
from treetop.reports.rewards import Scoring, rollouts
from treetop.reports.snapshot import SCHEMA, Json, rounded

Measures = dict[str, float | None]
_FORMATS: dict[str, tuple[str, Callable[[float], str]]] = {
    "cost_usd": ("cost", format_usd),
    "tokens": ("tokens", format_tokens),
    "iterations": ("iterations", lambda count: f"{count:.1f}".removesuffix(".0")),
    "wall_s": ("wall time", format_seconds),
    "success": ("success", format_percent),
}


class Side(NamedTuple):
    name: str
    trees: Sequence[AgentView]


class Comparison:
    def __init__(self, sides: Sequence[Side], now: float, scoring: Scoring) -> None:
        self._sides, self._now, self._scoring = sides, now, scoring
        agents = (agent for side in sides for tree in side.trees for agent in tree.walk())
        self._tags = sorted({tag for agent in agents for tag in agent.event.tags or ()})

    def json(self) -> Json:
        sets = [
            {
                "name": side.name,
                "runs": len(side.trees),
                "exact": all(tree.total.exact for tree in side.trees),
                **self._summary(side, None),
                "tags": {tag: self._summary(side, tag) for tag in self._tags},
            }
            for side in self._sides
        ]
        return {"schema": SCHEMA, "sets": sets}

    def lines(self, width: int | None = None) -> list[Line]:
        rows: list[list[Line]] = [
            [[("runs", "")], *([(str(len(side.trees)), "")] for side in self._sides)]
        ]
        for tag in (None, *self._tags):
            if tag is not None:
                blank: list[Line] = [[("", "")]] * len(self._sides)
                rows += [[[("", "")], *blank], [[(f"tag {tag}", "accent bold")], *blank]]
            rows += self._rows(tag)
        return table(["", *(side.name for side in self._sides)], rows, width=width)

    def _rows(self, tag: str | None) -> Iterator[list[Line]]:
        summaries = [(side, self._summary(side, tag)) for side in self._sides]
        for key, (title, _) in _FORMATS.items():
            if any(summary[key]["mean"] is not None for _, summary in summaries):
                cells = (
                    _cell(key, side, summary[key], side is self._sides[0])
                    for side, summary in summaries
                )
                yield [[("time at work" if tag and key == "wall_s" else title, "")], *cells]

    def _summary(self, side: Side, tag: str | None) -> dict[str, Measures]:
        runs, first = (
            [self._measure(tree, tag) for tree in each.trees] for each in (side, self._sides[0])
        )
        summary = {}
        for key in _FORMATS:
            values, base = (
                [value for run in each if (value := run[key]) is not None] for each in (runs, first)
            )
            mean = fmean(values) if values else None
            change = mean / fmean(base) - 1 if mean is not None and any(base) else None
            spread = {
                "mean": mean,
                "min": min(values, default=None),
                "max": max(values, default=None),
                "change": change,
            }
            summary[key] = {name: rounded(value) for name, value in spread.items()}
        return summary

    def _measure(self, tree: AgentView, tag: str | None) -> Measures:
        agents = (
            [tree]
            if tag is None
            else [agent for agent in tree.walk() if tag in (agent.event.tags or ())]
        )
        figures = tree.total if tag is None else Figures.sum(agent.own for agent in agents)
        iterations = [
            agent.event.iterations for agent in agents if agent.event.iterations is not None
        ]
        scored = [each for each in rollouts(tree) if tag is None or tag in (each.event.tags or ())]
        outcomes = list(map(self._scoring.succeeded, scored))
        if not scored and tag is None and tree.state in ("done", "failed"):
            outcomes = [tree.state == "done"]
        counts = [count for count in (figures.input, figures.output) if count is not None]
        # A step that is visited again is one row, so only its time at work says anything.
        at_work_s = figures.model_s + figures.tool_s or None
        return {
            "cost_usd": figures.cost_usd,
            "tokens": sum(counts) if counts else None,
            "iterations": sum(iterations) if iterations else None,
            "wall_s": ended(tree, self._now) - tree.started if tag is None else at_work_s,
            "success": fmean(outcomes) if outcomes else None,
        }


def _cell(key: str, side: Side, measures: Measures, is_first: bool) -> Line:
    mean, least, most, show = measures["mean"], measures["min"], measures["max"], _FORMATS[key][1]
    if mean is None or least is None or most is None:
        return [("–", "dim")]
    mark = {"cost_usd": "cost_usd", "tokens": "output"}.get(key)
    marks = max((tree.total.mark(mark) for tree in side.trees), default="") if mark else ""  # type: ignore[arg-type]
    cell = [
        (marks + show(mean), ""),
        (f" ({show(least)} to {show(most)})" * (least != most), "dim"),
    ]
    change = change_cell(measures["change"], more_is_better=key == "success")
    return cell if is_first else [*cell, (f"{change[0][0]:>7}", change[0][1])]
