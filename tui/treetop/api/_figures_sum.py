"""Adds the figures of several agents or groups together."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import TypeVar

from msgspec import structs

from treetop.api._figures import Figures, Measure
from treetop.api._prices import Cost
from treetop.api._sums import (
    add_sorted,
    exact_sum,
    remove_sorted,
    shared_set,
    sorted_difference,
    to_float,
)

Name = TypeVar("Name", bound=str)

# How each field of `Figures` is combined. A test holds these groups against the class.
COUNTS_IF_KNOWN = (
    "input",
    "cache_read",
    "cache_write",
    "output",
    "reasoning",
    "searches",
    "truncated",
    "calls",
)
DOLLARS_IF_KNOWN = ("cost_usd", "reasoning_cost_usd")
COUNTS = (
    "metered",
    "failed_attempts",
    "unpriced",
    "unsettled",
    "tool_calls",
    "input_with_cache_count",
    "timed_output",
    "uncounted_sums",
    "counted_calls",
)
SECONDS = ("timed_s", "model_s", "tool_s")
PEAKS = ("peak_output", "peak_share")
SAMPLES = ("latencies_s", "first_tokens_s")
SETS = ("models", "estimated", "incomplete")
COST = ("cost",)


class FiguresSum:
    """A running sum of figures, in which one part can be replaced without adding up the others.

    The result depends only on which parts it holds. One thread uses it at a time.
    """

    def __init__(self, *, samples: bool = True) -> None:
        self._sample_names = SAMPLES if samples else ()
        self._spending_parts = 0
        self._totals: defaultdict[str, int] = defaultdict(int)
        self._parts_that_know: defaultdict[str, int] = defaultdict(int)
        self._sorted: defaultdict[str, list[float]] = defaultdict(list)
        self._exact_cost = [0] * len(Cost.__struct_fields__)
        self._models: Counter[frozenset[str]] = Counter()
        self._estimated: Counter[frozenset[Measure]] = Counter()
        self._incomplete: Counter[frozenset[Measure]] = Counter()

    def update(self, removed: Sequence[Figures], added: Sequence[Figures]) -> None:
        """Take away parts that were added earlier, and add others."""
        for parts, sign in ((removed, -1), (added, 1)):
            if parts:
                self._add_unknowable(parts, sign)
                self._add_sums(parts, sign)
                self._add_sets(parts, sign)
        for name in PEAKS:
            remove_sorted(self._sorted[name], _known(removed, name))
            add_sorted(self._sorted[name], _known(added, name))
        for name in self._sample_names:
            # A part usually returns with one sample more, so only the difference is applied.
            gone, new = sorted_difference(_samples(removed, name), _samples(added, name))
            remove_sorted(self._sorted[name], gone)
            add_sorted(self._sorted[name], new)

    def figures(self) -> Figures:
        """Return the sum of the parts."""
        totals = self._totals
        peak_output = self._peak("peak_output")
        return Figures(
            input=self._if_known("input"),
            cache_read=self._if_known("cache_read"),
            cache_write=self._if_known("cache_write"),
            output=self._if_known("output"),
            reasoning=self._if_known("reasoning"),
            searches=self._if_known("searches"),
            cost_usd=self._dollars_if_known("cost_usd"),
            reasoning_cost_usd=self._dollars_if_known("reasoning_cost_usd"),
            truncated=self._if_known("truncated"),
            calls=self._calls(),
            metered=totals["metered"],
            failed_attempts=totals["failed_attempts"],
            unpriced=totals["unpriced"],
            unsettled=totals["unsettled"],
            tool_calls=totals["tool_calls"],
            input_with_cache_count=totals["input_with_cache_count"],
            timed_output=totals["timed_output"],
            timed_s=to_float(totals["timed_s"]),
            model_s=to_float(totals["model_s"]),
            tool_s=to_float(totals["tool_s"]),
            cost=Cost(*map(to_float, self._exact_cost)),
            peak_output=None if peak_output is None else int(peak_output),
            peak_share=self._peak("peak_share"),
            latencies_s=tuple(self._sorted["latencies_s"]),
            first_tokens_s=tuple(self._sorted["first_tokens_s"]),
            models=_union(self._models),
            estimated=_union(self._estimated),
            incomplete=_union(self._incomplete),
            uncounted_sums=totals["uncounted_sums"],
            counted_calls=totals["counted_calls"],
        )

    def _add_unknowable(self, parts: Sequence[Figures], sign: int) -> None:
        # A part that spent nothing has zeros, which must not hide what the others leave unknown.
        spending = [part for part in parts if part.metered or part.incomplete]
        self._spending_parts += sign * len(spending)
        # A breakdown without the calls that it covers has no call, and yet adds something.
        others = [part for part in parts if not (part.metered or part.incomplete)]
        for names, add_up in ((COUNTS_IF_KNOWN, sum), (DOLLARS_IF_KNOWN, exact_sum)):
            for name in names:
                values = _known(spending, name)
                values += filter(None, _known(others, name))
                self._totals[name] += sign * int(add_up(values))
                self._parts_that_know[name] += sign * len(values)

    def _add_sums(self, parts: Sequence[Figures], sign: int) -> None:
        for name in COUNTS:
            self._totals[name] += sign * sum(map(attrgetter(name), parts))
        for name in SECONDS:
            self._totals[name] += sign * exact_sum(map(attrgetter(name), parts))
        costs = [structs.astuple(part.cost) for part in parts]
        for index, amounts in enumerate(zip(*costs, strict=True)):
            self._exact_cost[index] += sign * exact_sum(amounts)

    def _add_sets(self, parts: Sequence[Figures], sign: int) -> None:
        for part in parts:
            self._models[part.models] += sign
            self._estimated[part.estimated] += sign
            self._incomplete[part.incomplete] += sign

    def _if_known(self, name: str) -> int | None:
        if self._spending_parts and not self._parts_that_know[name]:
            return None
        return self._totals[name]

    def _calls(self) -> int | None:
        """A part that does not know all its calls still adds those that it has counted."""
        calls = self._if_known("calls")
        if calls is not None and self._totals["uncounted_sums"]:
            return self._totals["counted_calls"]
        return calls

    def _dollars_if_known(self, name: str) -> float | None:
        exact = self._if_known(name)
        return None if exact is None else to_float(exact)

    def _peak(self, name: str) -> float | None:
        peaks = self._sorted[name]
        return peaks[-1] if peaks else None


def _known(parts: Sequence[Figures], name: str) -> list[float]:
    return [value for value in map(attrgetter(name), parts) if value is not None]


def _samples(parts: Sequence[Figures], name: str) -> list[float]:
    if len(parts) == 1:
        return list(getattr(parts[0], name))
    return sorted(chain.from_iterable(map(attrgetter(name), parts)))


def _union(parts_by_set: Counter[frozenset[Name]]) -> frozenset[Name]:
    held = (names for names, parts in parts_by_set.items() if parts)
    return shared_set(frozenset(chain.from_iterable(held)))
