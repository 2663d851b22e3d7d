"""Follows the tools of one Qwen Code agent.

The agent's transcript has each call, and the results of a batch once the slowest has ended. The
session's transcript has an event at the real end of each. The two files are read in any order.
"""

from treetop.api import AgentTracker, Tool, digest
from treetop_plugins.providers.qwen_code.records import FunctionCall, FunctionResponse
from treetop_plugins.providers.shell import sleeps

_WAITS_FOR_USER: dict[str | None, str] = {
    "ask_user_question": "question",
    "exit_plan_mode": "permission",
}
_SPAWNING_TOOLS = ("agent", "task")
_QUICK_TOOLS = ("edit", "list_directory", "read_file", "todo_write", "write_file")


class Tools:
    """Owns an agent's tools, by the vendor's id. Only the thread that reads the logs calls it."""

    def __init__(self, tracker: AgentTracker) -> None:
        self._tracker = tracker
        self._tools: dict[str, Tool] = {}
        self._early_ends: dict[str, tuple[float, bool]] = {}

    def start(self, call: FunctionCall, line_id: str, at: float) -> None:
        """The model has called a tool."""
        vendor_id = call.id or str(call.name)
        arguments = bytes(call.args)
        tool = Tool(
            id=f"{line_id}::{vendor_id}",
            name=call.name,
            started=at,
            digest=digest(arguments),
            polls=True if sleeps(arguments) else None,
        )
        if call.name in _WAITS_FOR_USER or call.name in _SPAWNING_TOOLS:
            tool.waits = True
            tool.waiting_for = _WAITS_FOR_USER.get(call.name)
        else:
            # No line tells of a request for a permission.
            tool.may_ask = True
            tool.quick = True if call.name in _QUICK_TOOLS else None
        # Tools that change something run in turn, so a quick one can be queued behind a slow one.
        if any(not other.quick for other in self._tracker.open_tools.values()):
            tool.quick = None
        self._tools[vendor_id] = tool
        self._tracker.tool_started(tool, arguments)
        if (end := self._early_ends.pop(vendor_id, None)) is not None:
            self.end(vendor_id, *end)

    def end(self, vendor_id: str, at: float, failed: bool) -> None:
        """The session's transcript says that a tool has ended."""
        tool = self._tools.get(vendor_id)
        if tool is None:
            self._early_ends[vendor_id] = (at, failed)
        elif at >= (tool.started or 0):
            tool.ended = at
            tool.failed = failed
            self._tracker.tool_started(tool)

    def answer(self, result: FunctionResponse, at: float) -> None:
        """The agent's transcript has a tool's result."""
        tool = self._tools.get(result.id or "")
        if tool is None:
            return
        response = result.response
        tool.result_digest = digest(bytes(response.output) + bytes(response.error))
        self._tracker.tool_ended(tool.id, at, failed=bool(response.error))
        self._tracker.record(tool)
