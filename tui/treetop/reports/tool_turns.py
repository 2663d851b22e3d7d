"""Works out which call asked for each tool. Logs do not say, so it goes by their times."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from treetop.api import AgentView, CallView, Tool

SEVERAL_TOOLS = "(several)"
"""The group of the calls whose cost belongs to no single kind of tool."""

UNNAMED_TOOL = "(unnamed)"


class _Turn(NamedTuple):
    """A call, and the tool calls that have been paired with it so far."""

    call: CallView
    tools: list[Tool]


def calls_with_their_tools(agent: AgentView) -> list[tuple[CallView | None, list[Tool]]]:
    """Pair each call with the tool calls that it made. If there is no call, None made them.

    A tool was made by the last call to begin before it did, or else by the agent's first.
    """
    calls = sorted((call for call in agent.calls if not is_bare_request(call)), key=_start_time)
    if not calls:
        return [(None, list(agent.tools))] if agent.tools else []
    pairs = [_Turn(call, []) for call in calls]
    # A call on the side asks for no tools, so it gets some only if there is no other call.
    turns = [pair for pair in pairs if not is_aside(pair.call)] or pairs[:1]
    starts = [_start_time(turn.call) for turn in turns]
    for tool in agent.tools:
        _asking_turn(turns, starts, _tool_time(tool)).tools.append(tool)
    return list(pairs)


def _asking_turn(turns: Sequence[_Turn], starts: Sequence[float], at: float) -> _Turn:
    """Return the turn that asked for a tool which began at `at`. `starts` holds their starts."""
    index = max(0, bisect_right(starts, at) - 1)
    # A call that begins at this very moment, and ends later, has not asked for anything yet.
    if index > 0 and starts[index] == at and (turns[index].call.time or 0) > at:
        index -= 1
    if index > 0 and _is_overtaken(turns[index - 1], turns[index].call):
        index -= 1
    return turns[index]


def asked_for(agent: AgentView, call: CallView, tools: Sequence[Tool]) -> str | None:
    """Name the one kind of tool that a call asked for, given the tool calls paired with it."""
    if (call.event.responses or 0) > 1 and agent.tools and not is_aside(call):
        # The log gives one sum for many responses, which cannot be divided among their tools.
        return SEVERAL_TOOLS
    start = _start_time(call)
    names = {tool.name or UNNAMED_TOOL for tool in tools if _tool_time(tool) >= start}
    if len(names) > 1:
        return SEVERAL_TOOLS
    return names.pop() if names else None


def is_aside(call: CallView) -> bool:
    """Tell whether a call is no turn of the conversation, like a title or a breakdown of others."""
    return call.event.context_tokens == 0 or call.event.breakdown_of is not None


def _is_overtaken(turn: _Turn, following: CallView) -> bool:
    """Tell whether a call stopped for tools, and a log dates the next call before any of them."""
    if turn.call.event.stop != "tool" or following.event.stop in ("tool", None):
        return False
    return not turn.tools or _tool_time(turn.tools[0]) >= _start_time(following)


def is_bare_request(call: CallView) -> bool:
    """Tell whether a call in flight has no model or usage yet, and would make an empty group."""
    return not call.terms.model and not call.event.usage and call.event.in_flight


def _start_time(call: CallView) -> float:
    return call.event.started or call.time or 0


def _tool_time(tool: Tool) -> float:
    return tool.started or tool.ended or 0
