"""Finds the figures that are far from those of an agent's siblings."""

from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from math import ceil
from typing import Any, NamedTuple

from treetop.api import AgentView
from treetop.reports.columns import TreeColumn
from treetop.reports.rows import RenderContext, Row
from treetop.reports.tree_cells import CACHE_WARM_UP_CALLS

# With fewer siblings than this, nothing can be called typical.
_MIN_PEERS = 4
# What is typical comes from a sample, so that 10,000 siblings cost no more than a few.
_SAMPLE_SIZE = 32
_KEEP_FOR_S = 2.0
# A high outlier is this many times the median. It must also be well above the upper quartile,
# which keeps siblings that simply vary a lot from being marked.
_TIMES_MEDIAN = 3.0
_TIMES_UPPER_QUARTILE = 2.5
_USUAL_MODEL_SHARE = 0.8


class Rank(Enum):
    """How an outlier compares with the other outliers in its column."""

    LEADING = auto()
    LESSER = auto()
    """A sibling's figure is more than twice as high again."""


class _HighRule(NamedTuple):
    """How to judge a column in which a high figure is the one to notice."""

    least: float
    """A smaller figure is not worth a look, however it compares."""
    ignores_zeros: bool = False
    """Siblings at zero are at rest, and say nothing about the pace of those at work."""


_HIGH_RULES = {
    "cost": _HighRule(0.05, ignores_zeros=True),
    "think": _HighRule(0.05),
    "think_share": _HighRule(0.5),
    "burn": _HighRule(10_000, ignores_zeros=True),
    "rate": _HighRule(1.0, ignores_zeros=True),
    "input": _HighRule(50_000, ignores_zeros=True),
    "output": _HighRule(5_000, ignores_zeros=True),
    "calls": _HighRule(10, ignores_zeros=True),
    "tools": _HighRule(10, ignores_zeros=True),
    "first_token": _HighRule(3.0),
    "p50": _HighRule(5.0),
    "p95": _HighRule(5.0),
}
_LOW_KEYS = ("hit", "speed")
_JUDGED_KEYS = frozenset([*_HIGH_RULES, *_LOW_KEYS, "model"])


class Outliers:
    """Owns a short-lived sample of each group of siblings. Only the drawing thread calls it."""

    def __init__(self, context: RenderContext) -> None:
        self._context = context
        self._samples: dict[tuple[object, ...], list[Any]] = {}
        self._sampled_for: object = None

    def ranks(self, row: Row, columns: Sequence[TreeColumn]) -> dict[str, Rank]:
        """Return the agent's rank in each column in which it is an outlier, by the column's key.

        Roots are separate jobs, so they are never compared with each other.
        """
        if row.agent.parent is None or row.agent.event.minor or len(row.siblings) < _MIN_PEERS:
            return {}
        moment = (self._context.now // _KEEP_FOR_S, self._context.own)
        if moment != self._sampled_for:
            self._sampled_for = moment
            self._samples.clear()
        judged = (column for column in columns if column.key in _JUDGED_KEYS)
        outlying = (column for column in judged if self._is_outlier(row, column))
        return {column.key: self._rank(row, column) for column in outlying}

    def _rank(self, row: Row, column: TreeColumn) -> Rank:
        if column.key not in _HIGH_RULES:
            return Rank.LEADING
        highest = self._sorted_sample(row, column)[-1]
        is_dwarfed = highest > 2 * column.value(row.agent, self._context)
        return Rank.LESSER if is_dwarfed else Rank.LEADING

    def _is_outlier(self, row: Row, column: TreeColumn) -> bool:
        values = self._sorted_sample(row, column)
        if len(values) < _MIN_PEERS:
            return False
        value = column.value(row.agent, self._context)
        if value is None:
            return False
        if column.key == "model":
            return _is_odd_one_out(value, values)
        if column.key in _LOW_KEYS:
            calls = self._context.figures(row.agent).calls or 0
            return calls > CACHE_WARM_UP_CALLS and _is_low(value, values)
        return value >= _HIGH_RULES[column.key].least and _is_high(value, values)

    def _sorted_sample(self, row: Row, column: TreeColumn) -> list[Any]:
        agent = row.agent
        key = (agent.parent, len(row.siblings), bool(agent.children), column.key)
        if key not in self._samples:
            values = [column.value(peer, self._context) for peer in _peers(row)]
            rule = _HIGH_RULES.get(column.key)
            if rule is not None and rule.ignores_zeros:
                values = [value for value in values if value]
            self._samples[key] = sorted(value for value in values if value is not None)
        return self._samples[key]


def _peers(row: Row) -> list[AgentView]:
    """Sample the siblings of the same kind, since a parent's figures include its children's."""
    step = ceil(len(row.siblings) / _SAMPLE_SIZE)
    is_parent = bool(row.agent.children)
    sample = row.siblings[::step]
    return [each for each in sample if bool(each.children) == is_parent and not each.event.minor]


def _is_high(value: float, ascending: Sequence[float]) -> bool:
    median = ascending[len(ascending) // 2]
    upper_quartile = ascending[(len(ascending) - 1) * 3 // 4]
    return value >= _TIMES_MEDIAN * median and value >= _TIMES_UPPER_QUARTILE * upper_quartile


def _is_low(value: float, ascending: Sequence[float]) -> bool:
    lower_quartile = ascending[ceil((len(ascending) - 1) / 4)]
    return value * _TIMES_MEDIAN < lower_quartile


def _is_odd_one_out(model: str, models: Sequence[str]) -> bool:
    ((usual, count),) = Counter(models).most_common(1)
    return model != usual and count >= _USUAL_MODEL_SHARE * len(models)
