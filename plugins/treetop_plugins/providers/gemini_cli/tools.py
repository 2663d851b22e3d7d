"""What the tool calls of a Gemini CLI response tell about their tools.

The log names neither the approval mode nor a prompt, so any tool that can ask may be asking. The
calls of one response are a batch, and all of them end when the last one does.
"""

import re

from treetop.api import Tool, digest, epoch
from treetop_plugins.providers.gemini_cli.records import ToolCall
from treetop_plugins.providers.shell import sleeps

_FINISHED_STATUSES = ("success", "error", "cancelled")
_WAITS_FOR_USER = {"ask_user": "question", "exit_plan_mode": "permission"}
_POLLING_TOOLS = ("list_background_processes", "read_background_output")
_QUICK_TOOLS = frozenset(
    {
        "activate_skill",
        "enter_plan_mode",
        "list_directory",
        "read_file",
        "replace",
        "save_memory",
        "update_topic",
        "write_file",
        "write_todos",
    }
)
_PROCESS_GROUP = re.compile(rb"PGID: \d+")


def tools_of(agent_id: str, calls: list[ToolCall], at: float) -> list[Tool]:
    """Return a tool for each call of the response that ended at `at`."""
    is_quick_batch = all(call.name in _QUICK_TOOLS for call in calls)
    has_question = any(call.name in _WAITS_FOR_USER for call in calls)
    tools = []
    for call in calls:
        tool = _tool(agent_id, call, at)
        if call.name in _WAITS_FOR_USER:
            tool.waits = True
            tool.waiting_for = _WAITS_FOR_USER[call.name]
        elif call.is_spawn or has_question:
            tool.waits = True
        else:
            tool.may_ask = True
            tool.quick = True if is_quick_batch else None
        tools.append(tool)
    return tools


def _tool(agent_id: str, call: ToolCall, at: float) -> Tool:
    arguments = bytes(call.args)
    polls = call.name in _POLLING_TOOLS or sleeps(arguments)
    tool = Tool(
        id=f"{agent_id}::{call.id}",
        name=call.name,
        started=at,
        digest=_digest_of_json(arguments),
        polls=True if polls else None,
    )
    if call.status in _FINISHED_STATUSES and call.timestamp:
        tool.ended = epoch(call.timestamp)
        tool.failed = call.failure is not None
        if call.result:
            # A result repeats the id of its call, and a command's names its process group.
            result = bytes(call.result).replace(call.id.encode(), b"")
            tool.result_digest = digest(_PROCESS_GROUP.sub(b"", result))
    return tool


def _digest_of_json(text: bytes) -> str:
    """White space is left out, because the old format is indented."""
    return digest(b"".join(text.split()))
