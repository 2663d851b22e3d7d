"""What an agent's own calls and tools come to."""

from math import inf

from msgspec import Struct

from treetop.api import Figures, Tool
from treetop.model.agent_calls import AgentCalls
from treetop.model.agent_tools import AgentTools
from treetop.model.setbacks import Setback, latest_setback


class AgentStats(Struct, frozen=True, gc=False):
    """An agent's own figures and times. They are kept until one of its calls or tools changes."""

    figures: Figures
    open_tool: Tool | None
    first_active: float
    last_active: float
    last_call_started: float
    setback: Setback | None


def compute_stats(calls: AgentCalls, tools: AgentTools, *, partial: bool) -> AgentStats:
    """Read the stats off the running sums. `partial` says that more was spent than they show."""
    call_sums = calls.sums()
    tool_sums = tools.sums()
    # Each of these is sorted, so the earliest and the latest time are at their ends.
    times = [*call_sums.starts[:1], *call_sums.starts[-1:]]
    times += [*tool_sums.times[:1], *tool_sums.times[-1:]]
    for call in calls.views[:1] + calls.views[-1:]:
        if call.time:
            times.append(call.time)
    last_call_started = call_sums.starts[-1] if call_sums.starts else 0.0
    return AgentStats(
        figures=call_sums.tally.figures(
            tool_calls=len(tools.shown), tool_s=tool_sums.covered_s, partial=partial
        ),
        open_tool=tool_sums.open_tool(last_call_started),
        first_active=min(times, default=inf),
        last_active=max(times, default=0.0),
        last_call_started=last_call_started,
        setback=latest_setback(calls.views),
    )
