"""Follows an agent's tool calls: what each waits for, and what it says of subagents."""

from typing import NamedTuple

from msgspec import Raw

from treetop.api import AgentTracker, Tool, digest
from treetop.api.usage import is_unique_id
from treetop_plugins.providers.claude_code import ids, records
from treetop_plugins.providers.claude_code.records import Block, Line, TaskResult, ToolInput
from treetop_plugins.providers.claude_code.session import Session, Spawn
from treetop_plugins.providers.shell import sleeps

_SPAWNING = frozenset(("Agent", "Task"))
_AWAITING = frozenset(("TaskOutput", "AgentOutputTool"))
_STOPPING = frozenset(("TaskStop", "KillShell"))
_ABOUT_JOBS = _AWAITING | _STOPPING
_ASKING = {"AskUserQuestion": "question", "ExitPlanMode": "permission"}
_WAITING = frozenset((*_SPAWNING, *_AWAITING, *_ASKING, "Sleep"))
_POLLING = frozenset((*_AWAITING, "BashOutput", "BashOutputTool", "TaskList", "TaskGet", "Sleep"))
_EDITING = frozenset(("Edit", "MultiEdit", "Write", "NotebookEdit"))
# Grep and Glob are left out, because they can take many seconds in a large tree.
_QUICK = _EDITING | {"Read", "NotebookRead", "LS", "TodoWrite", "Skill", "EnterPlanMode"}

_REJECTION = b"The user doesn't want to proceed"
# Whether a tool that ended sooner than this had asked for approval changes no figure.
_NOTICEABLE_S = 5.0


class _Approval(NamedTuple):
    """What it takes to decide again whether a tool may have waited for the user."""

    tool: Tool
    edited_path: str | None


class ToolCalls:
    """Owns an agent's open tools with their arguments, and the finished ones that took long.

    A subagent's file can be read before the root's, which has the permission mode. So `may_ask` is
    set in `mark_prompts`, and only on the tools for which it matters. Only the thread that reads
    the logs calls this class.
    """

    def __init__(self, tracker: AgentTracker, session_id: str, session: Session) -> None:
        self._tracker = tracker
        self._session_id = session_id
        self._session = session
        self._open: dict[str, tuple[Tool, Raw]] = {}
        self._slow: list[_Approval] = []
        self._slow_marked = 0

    def start(self, vendor_id: str, block: Block, at: float | None) -> None:
        """Take in a `tool_use` block."""
        name = block.name
        arguments = bytes(block.input)
        tool = Tool(id=vendor_id, name=name, started=at, digest=digest(arguments))
        if not is_unique_id(vendor_id):
            tool.id = ids.scoped(vendor_id, at, tool.digest)
        if name in _WAITING:
            tool.waits = True
            tool.waiting_for = _ASKING.get(name)
        if name in _POLLING or (name == "Bash" and sleeps(arguments)):
            tool.polls = True
        if vendor_id in self._open:  # A line that is written twice can have two times.
            tool.id = self._open[vendor_id][0].id
        self._open[vendor_id] = (tool, block.input)
        self._tracker.tool_started(tool, arguments)

    def end(self, vendor_id: str, result: Block, line: Line, at: float | None) -> None:
        """Take in a `tool_result` block."""
        if vendor_id not in self._open:
            return
        tool, arguments = self._open.pop(vendor_id)
        self._tracker.tool_ended(tool.id, at, bool(result.is_error), result.content)
        if result.is_error and _REJECTION in bytes(result.content)[:100]:
            self._wait_for_permission(tool)
        if tool.name in _SPAWNING:
            self._read_spawn_result(vendor_id, tool, arguments, line)
        elif tool.name in _ABOUT_JOBS:
            self._read_job_result(tool, arguments, line)
        if at and tool.started and at - tool.started > _NOTICEABLE_S and not tool.waits:
            tool.quick = tool.name in _QUICK
            self._slow.append(_approval(tool, arguments))

    def close(self) -> None:
        """The open tools will get no result."""
        self._open.clear()
        self._tracker.close_tools()

    # Waiting for the user

    def note_prompt(self, vendor_id: str | None) -> None:
        """A hook says that the user is asked to approve this tool, or else the oldest open one."""
        candidates = [self._open[vendor_id]] if vendor_id in self._open else self._open.values()
        for tool, _ in candidates:
            if tool.running_since is None and not tool.waits:
                self._wait_for_permission(tool)
                return

    def note_running(self, vendor_id: str | None, since: float | None) -> None:
        """The tool has had any approval that it needed, and has begun its work."""
        if vendor_id is None or vendor_id not in self._open or since is None:
            return
        tool, _ = self._open[vendor_id]
        if tool.running_since is None and tool.name not in _WAITING:
            tool.running_since = max(since, tool.started or since)
            if tool.waits:
                tool.waits = False
                tool.waiting_for = ""  # None would leave the value that was given before.
            self._tracker.record(tool)

    def _wait_for_permission(self, tool: Tool) -> None:
        tool.waits = True
        tool.waiting_for = tool.waiting_for or "permission"
        self._tracker.record(tool)

    def mark_prompts(self) -> None:
        """Say which of the open and the slow tools may have waited for an approval."""
        if self._session.permissions.changed:
            self._slow_marked = 0
        for approval in self._slow[self._slow_marked :]:
            self._mark(approval)
        self._slow_marked = len(self._slow)

        # Tools run in order, so an edit can stay open just because a command before it does.
        is_held_up = False
        for tool, arguments in self._open.values():
            quick = tool.name in _QUICK and not is_held_up
            is_held_up = not quick
            if tool.quick != quick:
                tool.quick = quick
                self._tracker.record(tool)
            if tool.name not in _WAITING:
                self._mark(_approval(tool, arguments))

    def _mark(self, approval: _Approval) -> None:
        tool = approval.tool
        may_ask = self._session.permissions.may_ask(tool.started, approval.edited_path)
        if tool.may_ask != may_ask:
            tool.may_ask = may_ask
            self._tracker.record(tool)

    # Subagents

    def note_child(self, vendor_id: str | None, child_id: str) -> None:
        """A progress line says which subagent an open tool has started."""
        tool_id = vendor_id or ""
        arguments = self._open[tool_id][1] if tool_id in self._open else Raw()
        self._session.spawns.append(self._spawn(child_id, tool_id, arguments, TaskResult()))

    def awaits_subagent(self) -> bool:
        """Whether a tool that starts a subagent is open."""
        return any(tool.name in _SPAWNING for tool, _ in self._open.values())

    def _read_job_result(self, tool: Tool, arguments: Raw, line: Line) -> None:
        if tool.name in _STOPPING:
            task_id = _tool_input(arguments).task_id
            if task_id and not tool.failed:
                self._session.note_ending(task_id, tool.ended, "killed")
            return
        result = records.decode_task_result(line.details().tool_use_result)
        task = result.task if result else None
        if task and task.task_id and task.status:
            self._session.note_ending(task.task_id, tool.ended, task.status)

    def _read_spawn_result(self, vendor_id: str, tool: Tool, arguments: Raw, line: Line) -> None:
        session = self._session
        logged_result = line.details().tool_use_result
        result = records.decode_task_result(logged_result) or TaskResult()
        if result.agent_id:
            session.spawns.append(self._spawn(result.agent_id, vendor_id, arguments, result))
            session.note_ending(result.agent_id, tool.ended, _status(result))
        elif tool.failed:
            # A spawn that fails has only a text for its result, which does not name the child.
            text = bytes(logged_result)
            is_stopped = tool.waiting_for is not None or b"interrupted" in text.lower()
            session.note_ending(vendor_id, tool.ended, "killed" if is_stopped else "failed")

    def _spawn(self, child_id: str, tool_id: str, arguments: Raw, result: TaskResult) -> Spawn:
        asked = _tool_input(arguments)
        return Spawn(
            child_id=child_id,
            parent_id=self._tracker.agent.id,
            session_id=self._session_id,
            tool_id=tool_id,
            label=asked.description,
            role=asked.subagent_type or result.agent_type,
            in_background=result.status == "async_launched",
        )


def _tool_input(arguments: Raw) -> ToolInput:
    """The model can write arguments of any shape."""
    return records.decode_tool_input(arguments) or ToolInput()


def _approval(tool: Tool, arguments: Raw) -> _Approval:
    if tool.name not in _EDITING:
        return _Approval(tool, None)
    asked = _tool_input(arguments)
    return _Approval(tool, asked.file_path or asked.notebook_path)


def _status(result: TaskResult) -> str:
    status = result.status or "completed"
    if status == "completed" and (result.total_tokens == 0 or result.content == []):
        return "empty"
    return status
