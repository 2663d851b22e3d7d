"""What a Codex tool call's arguments and output tell about it.

Rollouts do not record permission prompts. A prompt shows only as a call that stays open, and
afterwards as a wall time in the output that is shorter than the time for which it was open.
"""

import re

from treetop.api import Tool, digest
from treetop_plugins.providers.codex.records import Item
from treetop_plugins.providers.shell import sleeps

_WAITS_FOR_USER = {"request_user_input": "question", "request_permissions": "permission"}
_POLLING_TOOLS = ("wait", "wait_agent", "list_agents", "sleep")
_QUICK_TOOLS = ("apply_patch", "view_image")
_TOOLS_THAT_NEVER_ASK = ("write_stdin", "update_plan", "spawn_agent", "close_agent", "sleep")

# These patterns match undecoded JSON, in which the quotes of the arguments are escaped.
_ESCALATION = re.compile(
    rb"""(?:sandbox_permissions\W{1,8}(?:require_escalated|with_additional_permissions)"""
    rb"""|with_escalated_permissions\W{1,6}true)"""
)
_TYPED_INPUT = re.compile(rb"""chars(?:\\"|')?\s*:\s*+(?!\\"\\"|''|null)""")
_TOOL_IN_SCRIPT = re.compile(rb"tools\.(\w+)\(")
# A script's wall time has no colon. It is left out because it can include a prompt.
_WALL_TIME = re.compile(rb"Wall time: (\d+(?:\.\d+)?) seconds")
_DURATION_KEY = b'\\"duration_seconds\\":'
_DURATION = re.compile(rb"\s*(\d+(?:\.\d+)?)")
_TIMES_AND_IDS = re.compile(rb"(?:Chunk ID:|Wall time:?|session ID|cell ID) [\w.]+")
_REFUSAL_BYTES = 200


def new_tool(tool_id: str, item: Item, at: float, *, may_prompt: bool) -> Tool:
    """Describe a tool call. `may_prompt` says whether the thread ever asks for permission."""
    name = item.name or "shell"
    arguments = bytes(item.arguments) or bytes(item.input) or bytes(item.action)
    tool = Tool(id=tool_id, name=name, started=at, digest=digest(arguments))
    if _only_polls(name, arguments):
        tool.polls = True

    if name in _WAITS_FOR_USER:
        tool.waits = True
        tool.waiting_for = _WAITS_FOR_USER[name]
    elif _waits_for_children(name, arguments):
        tool.waits = True
    elif may_prompt and name not in _TOOLS_THAT_NEVER_ASK:
        tool.may_ask = True
        if name in _QUICK_TOOLS:
            tool.quick = True
        if _ESCALATION.search(arguments):
            tool.waits = True
            tool.waiting_for = "permission"
    return tool


def separate_prompt(tool: Tool, output: bytes) -> None:
    """Keep the time that an ended tool may have spent at a permission prompt out of its work."""
    if not tool.may_ask or tool.ended is None:
        return
    wall_time_s = _wall_time_s(output)
    if wall_time_s is not None:
        tool.running_since = max(tool.ended - wall_time_s, tool.started or 0)
        if tool.waits:
            tool.waits = False
    elif b"rejected by user" in output[:_REFUSAL_BYTES]:
        tool.waits = True
        tool.waiting_for = "permission"


def comparable_result(output: bytes) -> bytes:
    """Return an output without the times and ids that differ between two equal runs."""
    before_duration, key, _ = output.rpartition(_DURATION_KEY)
    if key:
        return before_duration
    header, marker, body = output.partition(b"Output:")
    if marker:
        return _TIMES_AND_IDS.sub(b"", header) + body
    return output


def _only_polls(name: str, arguments: bytes) -> bool:
    # One call of `exec` is a script, which calls the other tools.
    if name == "exec" and set(_TOOL_IN_SCRIPT.findall(arguments)) == {b"write_stdin"}:
        name = "write_stdin"
    if name == "write_stdin":
        return _TYPED_INPUT.search(arguments) is None
    return name in _POLLING_TOOLS or sleeps(arguments)


def _waits_for_children(name: str, arguments: bytes) -> bool:
    # In older versions `wait` waits for subagents, and in newer ones for a script's cell.
    return name == "wait_agent" or (name == "wait" and b"cell_id" not in arguments)


def _wall_time_s(output: bytes) -> float | None:
    """Return how long a command ran, from the output's header or, in its JSON form, its end."""
    _, key, after_key = output.rpartition(_DURATION_KEY)
    header, marker, _ = output.partition(b"Output:")
    match = None
    if key:
        match = _DURATION.match(after_key)
    elif marker:
        match = _WALL_TIME.search(header)
    return float(match[1]) if match else None
