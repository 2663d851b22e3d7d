"""What is kept of each part of a message, and what a tool call's part tells about the tool."""

from typing import NamedTuple

from treetop.api import Tool, digest
from treetop_plugins.providers.opencode.records import Part, ToolState, decode_progress
from treetop_plugins.providers.shell import sleeps

_WAITS_FOR_USER = {"question": "question", "plan_enter": "question", "plan_exit": "question"}
SPAWNING_TOOLS = ("subagent", "task")
_QUICK_TOOLS = ("apply_patch", "edit", "list", "multiedit", "patch", "read", "skill", "write")
# A tool's error says this if the user turned it down and gave no other instruction.
_REFUSALS = (
    b"rejected permission to use this specific tool call.",
    b"dismissed this question",
    b'"permission.rejected"',
)


class StoredPart(NamedTuple):
    """A part, with the time at which it was first written and digests in place of its texts."""

    part: Part
    created: float
    input_digest: str | None = None
    result_digest: str | None = None
    was_refused: bool = False
    sleeps: bool = False
    running_since: float | None = None


def store_part(
    part: Part, earlier: StoredPart | None, written_ms: float, updated_ms: float | None
) -> StoredPart:
    """Return what to keep of a part, given its `earlier` version. It removes the part's texts."""
    created = written_ms / 1000
    if earlier is not None:
        created = min(created, earlier.created)
    if part.state is None:
        return StoredPart(part, created)
    running_since = earlier.running_since if earlier else None
    if running_since is None and part.tool == "bash" and part.state.status == "running":
        running_since = _start_of_command(part, part.state, updated_ms)
    return _stored_tool(part, part.state, created, running_since)


def tool_of(stored: StoredPart, tool_id: str, session_id: str) -> Tool:
    """Return the tool that a part of the type `tool` stands for."""
    part = stored.part
    tool = Tool(
        id=tool_id,
        agent=session_id,
        name=part.tool,
        started=_seconds(part.started_ms),
        ended=_seconds(part.ended_ms),
        running_since=stored.running_since,
    )
    status = part.state.status if part.state else ""
    if status != "pending":
        tool.digest = stored.input_digest
        tool.polls = True if stored.sleeps else None
    if status in ("completed", "error"):
        tool.failed = status == "error"
        tool.result_digest = stored.result_digest
    if tool.name in _WAITS_FOR_USER:
        tool.waits = True
        tool.waiting_for = _WAITS_FOR_USER[tool.name]
    elif tool.name in SPAWNING_TOOLS or stored.was_refused:
        tool.waits = True
    elif status != "pending":
        # The rules for permissions are in no table, and a tool that asks is `running` too.
        tool.may_ask = True
        tool.quick = True if tool.name in _QUICK_TOOLS else None
    return tool


def _start_of_command(part: Part, state: ToolState, updated_ms: float | None) -> float | None:
    """Return when an open command began to run, or None if it may still be asking the user."""
    output = decode_progress(state.metadata).output if state.metadata else None
    if output is None:
        return None
    # Each piece of output updates the row, so its time is the start only while there is none.
    return _seconds(part.started_ms if output else updated_ms)


def _stored_tool(
    part: Part, state: ToolState, created: float, running_since: float | None
) -> StoredPart:
    arguments = bytes(state.input)
    error = bytes(state.error)
    result = bytes(state.output) or bytes(state.content) or error
    # The raw texts would keep the whole row in memory.
    part.state = ToolState(status=state.status, time=state.time)
    return StoredPart(
        part,
        created,
        input_digest=digest(arguments),
        result_digest=digest(result) if result else None,
        was_refused=any(refusal in error for refusal in _REFUSALS),
        sleeps=sleeps(arguments),
        running_since=running_since,
    )


def _seconds(milliseconds: float | None) -> float | None:
    return None if milliseconds is None else milliseconds / 1000
