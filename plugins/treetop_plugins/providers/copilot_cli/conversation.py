"""Follows one agent of a session, the root or a subagent, through its turns."""

from treetop.api import AgentTracker, Call, Tool, digest
from treetop_plugins.providers.copilot_cli.records import Data
from treetop_plugins.providers.shell import sleeps

_WAITS_FOR_USER = {"ask_user": "question", "exit_plan_mode": "permission"}
_WAITS_FOR_AGENTS = ("task", "read_agent")
_POLLING_TOOLS = ("list_agents", "list_bash", "read_agent", "read_bash", "read_powershell")


class Conversation:
    """Owns an agent's tracker and its open requests for a permission. Its reader calls it.

    Attributes:
        model: The model that its next request is expected to ask for.
        last_call: The latest response in the conversation, which a compaction's is not.
        permissions: For each open request for a permission, the tool that it is about.
    """

    def __init__(self, agent_id: str, parent: str | None = None) -> None:
        self.id = agent_id
        self.tracker = AgentTracker(agent_id, parent)
        self.model: str | None = None
        self.last_call: Call | None = None
        self.permissions: dict[str | None, Tool | None] = {}

    @property
    def is_in_turn(self) -> bool:
        """Whether it is at work, or waits in the middle of its work for a permission."""
        return self.tracker.agent.state == "running" or bool(self.permissions)

    def tool_id(self, tool_call_id: str | None) -> str:
        """Return a tool's id for treetop. Some hosts use the same ids in every conversation."""
        return f"{self.id}::{tool_call_id}"

    def prompted(self, at: float) -> None:
        """The model has input to answer, unless the user has yet to give a permission."""
        if not self.permissions:
            cap = self.last_call.cap if self.last_call else None
            self.tracker.prompted(at, requested_model=self.model, default_cap=cap)

    def responded(self, call: Call) -> None:
        """A response has ended."""
        self.tracker.responded(call)
        self.last_call = call
        self.model = call.requested_model or self.model

    def tool_started(self, at: float, data: Data) -> None:
        """Read `tool.execution_start`."""
        name = data.tool_name or ""
        arguments = bytes(data.arguments)
        tool = Tool(
            id=self.tool_id(data.tool_call_id),
            name=data.tool_name,
            started=at,
            digest=digest(arguments),
            waiting_for=_WAITS_FOR_USER.get(name),
        )
        if name in _WAITS_FOR_USER or name in _WAITS_FOR_AGENTS:
            tool.waits = True
        if name in _POLLING_TOOLS or sleeps(arguments):
            tool.polls = True
        # If an earlier tool of this response has already ended, its result was no prompt yet.
        self.tracker.drop_in_flight()
        self.tracker.tool_started(tool, arguments)

    def tool_ended(self, at: float, data: Data) -> None:
        """Read `tool.execution_complete`."""
        failed = None if data.success is None else not data.success
        tool = self.tracker.tool_ended(self.tool_id(data.tool_call_id), at, failed, data.result)
        if tool is not None and self.is_in_turn:
            self.permissions = {
                request: about for request, about in self.permissions.items() if about is not tool
            }
            self.prompted(at)

    def permission_requested(self, at: float, request: str | None, tool: Tool | None) -> None:
        """The user is asked whether a tool may run."""
        self.permissions[request] = tool
        self.tracker.drop_in_flight()
        self.tracker.paused(at, "permission")

    def permission_completed(self, at: float, request: str | None) -> None:
        """The user has answered. The wait until now was no work of the tool."""
        tool = self.permissions.pop(request)
        if tool is not None:
            tool.running_since = at
            self.tracker.record(tool)
        if not self.permissions:
            self.tracker.working(at)

    def abandon_tools(self, at: float | None) -> None:
        """No open tool will get a result, and no open request an answer."""
        self.permissions = {}
        self.tracker.close_tools(at)

    def cut_off(self, at: float | None) -> None:
        """The turn was stopped. A response that was on its way never gets its usage logged."""
        if self.tracker.in_flight():
            self.tracker.agent.partial = True
        self.abandon_tools(at)
        self.tracker.interrupted(at)
