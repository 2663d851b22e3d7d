"""Charts an agent's context and its cost over time."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from treetop.api import AgentView, CallView, ContextUse, Figures, format_tokens
from treetop.reports import cells, chart, context_cells
from treetop.reports.fanouts import end_time
from treetop.reports.lines import Line, joined, local_time, spread
from treetop.reports.spending import Steps, whole_spending_by_step

_DAY_S = 86_400


class History(NamedTuple):
    """What the charts show. Each list has a value for each step."""

    steps: Steps
    context: list[float]
    """The largest context of the agent itself. It stays the same until the next call."""
    usd_so_far: list[float]


def history(agent: AgentView, now: float, width: int, *, subtree: bool) -> History:
    """Work out the charts' values. The cost is the agent's own, or that of its subtree."""
    steps = Steps.covering(agent.started, end_time(agent, now), width)
    spending = whole_spending_by_step(agent.walk() if subtree else [agent], steps)
    context = []
    size = 0
    first = 0
    for index in range(width):
        step_end = steps.start + (index + 1) * steps.step_s
        last = bisect_right(agent.calls, step_end, key=lambda call: call.time or 0)
        sized = [call for call in agent.calls[first:last] if _context_tokens(call)]
        context.append(float(max(map(_context_tokens, sized), default=size)))
        if sized:
            size = _context_tokens(sized[-1])
        first = last
    return History(steps, context, list(accumulate(spending.usd)))


def _context_tokens(call: CallView) -> int:
    """Return the size of the context after a call, or 0 if the call does not tell."""
    if call.event.context_tokens is not None:
        return call.event.context_tokens
    usage = call.event.usage
    if usage is None or usage.input is None or not call.event.is_single:
        return 0
    return usage.input + (usage.output or 0)


def context_title(use: ContextUse, values: History) -> Line:
    """Give the present context, as a share of its window if that is known, and its peak."""
    title = [("context ", "accent bold")]
    if use.tokens is None:
        return title
    parts = context_cells.in_words(use)
    peak = max(values.context)
    if peak > use.tokens:
        parts.append([(f"peak {format_tokens(peak)}", "dim")])
    return title + joined(parts, " · ")


def cost_title(figures: Figures) -> Line:
    """Give the cost that the chart climbs to."""
    return [("cost so far ", "cost bold"), *cells.dollars(figures, style="bold")]


def chart_lines(values: Sequence[float], steps: Steps, height: int, style: str) -> list[Line]:
    """Draw one of the charts. Its last line gives the times at which it starts and ends."""
    if not any(values):
        return [[("Nothing to chart.", "dim")]]
    span_s = steps.step_s * steps.number
    pattern = "%H:%M:%S" if span_s < _DAY_S else "%b %d %H:%M"
    start = [(local_time(steps.start, pattern), "dim")]
    end = [(local_time(steps.start + span_s, pattern), "dim")]
    return [*chart.area(values, height - 1, style), spread(start, end, steps.number)]
