"""Tells a gap between two prompts that the agent spent working from one that it spent waiting."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from treetop.api import AgentView, Tool
from treetop.api.analysis import CACHE_LIFE_S, Prompt

# A longer gap is more likely a machine that slept than a step that was slow.
_LONGEST_STEP_S = 3600.0


def was_slow_step(agent: AgentView, before: Prompt, prompt: Prompt) -> bool:
    """Say whether the agent's own work filled the gap, and no wait for a person or a task."""
    gap_s = prompt.sent_at - before.sent_at
    if gap_s > _LONGEST_STEP_S:
        return False
    if (before.call.latency_s or 0) >= CACHE_LIFE_S:
        return True
    tools = _tools_between(agent, before.sent_at, prompt.sent_at)
    if not tools:
        return before.call.event.stop == "tool"
    return any(_work_s(agent, tool) > gap_s / 2 for tool in tools)


def _tools_between(agent: AgentView, start: float, end: float) -> Sequence[Tool]:
    first = bisect_left(agent.tools, start, key=_began)
    last = bisect_right(agent.tools, end, key=_began)
    return agent.tools[first:last]


def _began(tool: Tool) -> float:
    return tool.running_since or tool.started or 0


def _work_s(agent: AgentView, tool: Tool) -> float:
    """Return the time for which the tool, or the children that it waited for, surely worked."""
    if _may_be_asking(tool) or tool.ended is None:
        return 0.0
    open_s = tool.ended - _began(tool)
    if tool.waits:
        return open_s - _descendants_asking_s(agent, _began(tool), tool.ended)
    return open_s


def _may_be_asking(tool: Tool) -> bool:
    return tool.running_since is None and bool(tool.waiting_for or tool.may_ask)


def _descendants_asking_s(parent: AgentView, start: float, end: float) -> float:
    """Return the longest that one line of descendants may have waited for a person in this time."""
    longest_s = 0.0
    for child in parent.children:
        if child.last_active > start:
            own_s = sum(map(_asking_s, _tools_between(child, start, end)))
            longest_s = max(longest_s, own_s + _descendants_asking_s(child, start, end))
    return longest_s


def _asking_s(tool: Tool) -> float:
    """Return how long a tool may have waited for a person."""
    if tool.started is None:
        return 0.0
    if _may_be_asking(tool):
        return (tool.ended or tool.started) - tool.started
    return _began(tool) - tool.started
