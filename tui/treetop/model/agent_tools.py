"""One agent's tool calls in order, with their sums."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence

from msgspec import Struct

from treetop.api import Tool
from treetop.api._sums import add_sorted, remove_sorted
from treetop.api._tool_time import ToolTime, tool_order
from treetop.model.changes import KEEP_SUMS_ABOVE, Delta, revise_sorted


class ToolSums:
    """The time that some tools cover, all their starts and ends, and those that have no end."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tool_time = ToolTime()
        self._unfinished = tuple(_unfinished(tools))
        self.covered_s = self._tool_time.measure(tools)
        self.times = sorted(_times(tools))

    def update(self, tools: Sequence[Tool], removed: list[Tool], added: list[Tool]) -> None:
        """Take in a change, after which `tools` are all that there are."""
        first_change = min(map(tool_order, removed + added))
        unchanged = bisect_left(tools, first_change, key=tool_order)
        self.covered_s = self._tool_time.measure(tools, unchanged)
        remove_sorted(self.times, _times(removed))
        add_sorted(self.times, _times(added))
        self._unfinished = revise_sorted(
            self._unfinished, _unfinished(removed), _unfinished(added), tool_order
        )

    def open_tool(self, last_call_started: float) -> Tool | None:
        """Return the oldest tool that is open, of those that best explain a silence."""
        # A tool whose end was never logged is over once the model has been called again.
        first = bisect_left(self._unfinished, (last_call_started, ""), key=tool_order)
        return min(self._unfinished[first:], key=_explanation_rank, default=None)


class AgentTools(Struct, eq=False, gc=False):
    """Owns one agent's tool calls. Only the reader thread calls it."""

    _from_logs: tuple[Tool, ...] = ()
    _from_wire: tuple[Tool, ...] = ()
    _sums: ToolSums | None = None

    @property
    def shown(self) -> tuple[Tool, ...]:
        """The tools that count.

        Programs rename tool calls, so those of the wire cannot be matched with those of a log.
        They count only where no other source has any.
        """
        return self._from_logs or self._from_wire

    def update(self, delta: Delta[Tool]) -> None:
        """Take in the tools that the agent has lost and gained."""
        showed_logs = bool(self._from_logs)
        logs_removed, wire_removed = _by_origin(delta.removed.values())
        logs_added, wire_added = _by_origin(delta.added.values())
        self._from_logs = revise_sorted(self._from_logs, logs_removed, logs_added, tool_order)
        self._from_wire = revise_sorted(self._from_wire, wire_removed, wire_added, tool_order)
        if showed_logs != bool(self._from_logs):
            self._sums = None
        removed = logs_removed if showed_logs else wire_removed
        added = logs_added if showed_logs else wire_added
        if self._sums is not None and (removed or added):
            self._sums.update(self.shown, removed, added)

    def sums(self) -> ToolSums:
        """Return the sums over the tools that count."""
        sums = self._sums or ToolSums(self.shown)
        self._sums = sums if len(self.shown) > KEEP_SUMS_ABOVE else None
        return sums


def _explanation_rank(tool: Tool) -> int:
    """Lower is better. A quick tool may only be queued behind a slow one."""
    if tool.waits and not tool.waiting_for:
        return 2
    return 1 if tool.quick else 0


def _by_origin(tools: Iterable[Tool]) -> tuple[list[Tool], list[Tool]]:
    from_logs = []
    from_wire = []
    for tool in tools:
        if tool.origin == "wire":
            from_wire.append(tool)
        else:
            from_logs.append(tool)
    return from_logs, from_wire


def _times(tools: Iterable[Tool]) -> list[float]:
    return [time for tool in tools for time in (tool.started, tool.ended) if time]


def _unfinished(tools: Iterable[Tool]) -> list[Tool]:
    return [tool for tool in tools if tool.started and tool.ended is None]
