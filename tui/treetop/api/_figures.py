"""The figures of an agent, a tree or any other group of calls."""

from collections.abc import Iterable, Sequence
from math import ceil
from typing import TYPE_CHECKING, Literal, Self, TypeAlias, cast

from msgspec import Struct

from treetop.api._events import Tool
from treetop.api._prices import Cost
from treetop.api._tool_time import ToolTime, tool_order

if TYPE_CHECKING:
    from treetop.api._view import CallView

Measure: TypeAlias = Literal[
    "input", "cache_read", "cache_write", "output", "reasoning", "cost_usd", "reasoning_cost_usd"
]
"""The name of a figure that can be an estimate or a lower bound, as `Figures.mark` takes it."""


def percentile(ordered: Sequence[float], percent: int) -> float | None:
    """The nearest-rank percentile of sorted values."""
    if not ordered:
        return None
    rank = ceil(len(ordered) * percent / 100)
    return ordered[max(0, rank - 1)]


class Figures(Struct, frozen=True, kw_only=True, gc=False):
    """Sums over calls, in which None means unknown.

    `mark` tells an estimate or a lower bound from an exact figure.
    """

    input: int | None = 0
    """The input tokens, including `cache_read` and `cache_write`."""
    cache_read: int | None = 0
    """The input tokens that were read from the prompt cache."""
    cache_write: int | None = 0
    """The input tokens that were written to the cache."""
    output: int | None = 0
    """The output tokens, including `reasoning`."""
    reasoning: int | None = 0
    """The output tokens that were spent on thinking."""
    searches: int | None = 0
    """The number of web searches that were billed."""
    cost_usd: float | None = 0.0
    """The cost in dollars."""
    reasoning_cost_usd: float | None = 0.0
    """The part of the cost that paid for thinking."""
    truncated: int | None = 0
    """The number of responses that were cut off at their output cap."""
    calls: int | None = 0
    """The number of finished responses."""
    metered: int = 0
    """The number of calls that count towards the sums above, including those in flight."""
    failed_attempts: int = 0
    """The number of requests that failed, were cancelled or were retried."""
    unpriced: int = 0
    """The number of calls that have neither a price nor a logged cost."""
    unsettled: int = 0
    """The number of finished calls that lack their final usage."""
    tool_calls: int = 0
    """The number of tool calls."""
    input_with_cache_count: int = 0
    """The input of the calls that say how much of it came from the cache."""
    timed_output: int = 0
    """The output tokens of the calls that have both a count and times."""
    timed_s: float = 0.0
    """The seconds that those calls took."""
    model_s: float = 0.0
    """The seconds that were spent in model calls."""
    tool_s: float = 0.0
    """The seconds that were spent in tools."""
    cost: Cost = Cost()
    """The cost, split by what it paid for."""
    peak_output: int | None = None
    """The output tokens of the largest response."""
    peak_share: float | None = None
    """The largest share of its cap that one finished response took."""
    latencies_s: tuple[float, ...] = ()
    """The seconds that each response took, sorted."""
    first_tokens_s: tuple[float, ...] = ()
    """The seconds that each response took to begin, sorted."""
    models: frozenset[str] = frozenset()
    """The names of the models that were called."""
    estimated: frozenset[Measure] = frozenset()
    """The measures that include an estimate."""
    incomplete: frozenset[Measure] = frozenset()
    """The measures that leave something out, and so are lower bounds."""
    uncounted_sums: int = 0
    """How many events sum an unknown number of responses. They make `calls` None or too low."""
    counted_calls: int = 0
    """The finished responses outside those sums, which is known even if `calls` is not."""

    @staticmethod
    def of_calls(
        calls: Iterable["CallView"], tools: Iterable[Tool] = (), *, partial: bool = False
    ) -> "Figures":
        """Return the figures of some calls and tools, by the same rules as an agent's `own`.

        `partial` says that more was spent than these calls show, which makes lower bounds of
        the sums.
        """
        from treetop.api._tally import Tally  # That module imports this one.

        ordered_tools = sorted(tools, key=tool_order)
        tool_s = ToolTime().measure(ordered_tools)
        return Tally(calls).figures(tool_calls=len(ordered_tools), tool_s=tool_s, partial=partial)

    @classmethod
    def sum(cls, parts: Iterable[Self], *, samples: bool = True) -> Self:
        """Return the figures of several groups together.

        Without `samples`, the latencies may be left out, which is faster.
        """
        from treetop.api._figures_sum import FiguresSum  # That module imports this one.

        groups = [part for part in parts if part != NO_FIGURES]
        if len(groups) <= 1:
            return groups[0] if groups else cls()
        total = FiguresSum(samples=samples)
        total.update(removed=(), added=groups)
        return cast(Self, total.figures())

    def mark(self, measure: Measure) -> str:
        """Return `≥` for a lower bound, `~` for an estimate, and else an empty string."""
        if getattr(self, measure) is None:
            return ""
        if measure in self.incomplete:
            return "≥"
        if measure in self.estimated:
            return "~"
        return ""

    @property
    def exact(self) -> bool:
        """Whether input, output and cost are fully known, and nothing is estimated.

        Reasoning and cache reads may be wholly unknown, but not known in part.
        """
        if self.estimated or not self.incomplete.isdisjoint(("input", "output", "cost_usd")):
            return False
        return not (self.mark("reasoning") or self.mark("cache_read"))

    @property
    def cache_hit(self) -> float | None:
        """The share of input read from the cache, among the calls that say."""
        if self.cache_read is None or not self.input_with_cache_count:
            return None
        return min(1.0, self.cache_read / self.input_with_cache_count)

    @property
    def latency_p50_s(self) -> float | None:
        """The median time that a response took."""
        return percentile(self.latencies_s, 50)

    @property
    def latency_p95_s(self) -> float | None:
        """The time within which 95% of the responses ended."""
        return percentile(self.latencies_s, 95)

    @property
    def first_token_p50_s(self) -> float | None:
        """The median wait for the first token."""
        return percentile(self.first_tokens_s, 50)

    @property
    def tokens_per_s(self) -> float | None:
        """The speed of output, over the calls that have both a count and times."""
        return self.timed_output / self.timed_s if self.timed_s else None


NO_FIGURES = Figures()
