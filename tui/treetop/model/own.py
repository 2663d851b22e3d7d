"""An agent's own calls and tools, priced and added up. This is kept until one of them changes."""

from collections.abc import Collection, Iterable
from math import inf

from msgspec import Struct

from treetop.api import Call, CallView, Figures, Tool
from treetop.model.terms import TreeTerms


class Own(Struct, frozen=True, gc=False):
    calls: tuple[CallView, ...]
    flying: tuple[CallView, ...]
    tools: tuple[Tool, ...]
    open_tool: Tool | None
    figures: Figures
    first_active: float
    last_active: float
    last_call_started: float


def assess(
    calls: Collection[Call], tools: Iterable[Tool], terms: TreeTerms, heard_at: float, partial: bool
) -> Own:
    views = [
        CallView(call, terms.of(call, heard_at))
        for call in calls
        if call.stop != "lost" or not _is_found(call, calls)
    ]
    views.sort(key=lambda call: (call.time or 0, call.event.id))
    ordered_tools = _distinct_tools(tools)
    starts = [call.started for call in calls if call.started]
    tool_times = [time for tool in ordered_tools for time in (tool.started, tool.ended) if time]
    times = starts + tool_times + [time for call in views[:1] + views[-1:] if (time := call.time)]
    last_call_started = max(starts, default=0.0)
    # A tool whose end was never logged is over once the model has been called again.
    running = [
        t for t in ordered_tools if t.ended is None and t.started and t.started >= last_call_started
    ]
    return Own(
        calls=tuple(views),
        flying=tuple(call for call in views if call.event.in_flight),
        tools=ordered_tools,
        open_tool=min(running, key=lambda tool: bool(tool.waits), default=None),
        figures=Figures.of_calls(views, ordered_tools, partial=partial),
        first_active=min(times, default=inf),
        last_active=max(times, default=0.0),
        last_call_started=last_call_started,
    )


def _is_found(hint: Call, calls: Iterable[Call]) -> bool:
    """Whether the wire has seen the lost response that a log only hints at."""
    earliest, latest = hint.started or hint.ended or 0, hint.ended or inf
    return any(
        call.origin == "wire"
        and call.stop == "length"
        and earliest <= (call.ended or 0) <= latest + 1
        for call in calls
    )


def _distinct_tools(tools: Iterable[Tool]) -> tuple[Tool, ...]:
    """Programs rename tool calls, so the wire's can only be counted where no other source has any."""
    ordered = sorted(tools, key=lambda tool: (tool.started or 0, tool.id))
    return tuple([tool for tool in ordered if tool.origin != "wire"] or ordered)
