"""How long an agent has spent in tools."""

from array import array
from collections.abc import Sequence

from treetop.api._events import Tool


def tool_order(tool: Tool) -> tuple[float, str]:
    """The key by which an agent's tools are sorted: when they began to run."""
    if tool.running_since and tool.started and tool.running_since > tool.started:
        return tool.running_since, tool.id
    return tool.started or 0, tool.id


class ToolTime:
    """The time during which any tool ran, so tools that run side by side count once.

    It keeps the result after each tool, and so goes over only the tools from a change onwards.
    One thread uses it at a time.
    """

    __slots__ = ("_covered_s", "_latest_end")

    def __init__(self) -> None:
        self._covered_s = array("d", [0.0])
        self._latest_end = array("d", [0.0])

    def measure(self, tools: Sequence[Tool], unchanged: int = 0) -> float:
        """Return the seconds that `tools` cover.

        They must be in `tool_order`. The first `unchanged` of them are as they were last time.
        """
        del self._covered_s[unchanged + 1 :]
        del self._latest_end[unchanged + 1 :]
        covered_s = self._covered_s[-1]
        latest_end = self._latest_end[-1]
        for tool in tools[unchanged:]:
            span = tool.working_span
            if span is not None:
                began, ended = span
                uncovered_from = began if began > latest_end else latest_end
                if ended > uncovered_from:
                    covered_s += ended - uncovered_from
                    latest_end = ended
            self._covered_s.append(covered_s)
            self._latest_end.append(latest_end)
        return covered_s or 0.0  # All zeros are one object, which saves memory.
