"""What the names and arguments of Cline's tools tell about them."""

import msgspec
from msgspec import Raw, Struct

from treetop.api import AgentTracker, Tool, decoder, digest
from treetop_plugins.providers.shell import sleeps

_WAITING_FOR_AGENTS = ("spawn_agent", "team_run_task", "team_await_runs")
_QUESTIONS = ("ask_question", "ask_followup_question")
_POLLING = ("team_await_runs", "team_list_runs", "team_read_mailbox", "team_status")


class _File(Struct, gc=False):
    path: str


class _Batch(Struct, gc=False):
    """The arguments of the tools that take several commands or files at once."""

    commands: list[str] | str = ""
    files: list[_File] = []


_decode_batch = decoder(_Batch)


def start_tool(tracker: AgentTracker, tool_id: str, name: str | None, raw: Raw, at: float) -> None:
    """Tell the tracker that the model has called a tool."""
    # Transcripts are indented and the hub's events are not, but their digests must agree.
    arguments = msgspec.json.format(bytes(raw), indent=-1)
    tool = Tool(id=_own_id(tracker, tool_id), name=name, started=at, digest=digest(arguments))
    if name in _QUESTIONS:
        tool.waits = True
        tool.waiting_for = "question"
    elif name in _WAITING_FOR_AGENTS:
        tool.waits = True
    if name in _POLLING or sleeps(arguments):
        tool.polls = True
    tracker.tool_started(tool, _in_usual_shape(arguments))


def end_tool(tracker: AgentTracker, tool_id: str, result: Raw, at: float, *, failed: bool) -> None:
    """Tell the tracker that a tool has its result."""
    tracker.tool_ended(_own_id(tracker, tool_id), at, failed, result)


def _own_id(tracker: AgentTracker, tool_id: str) -> str:
    return f"{tracker.agent.id}::{tool_id}"


def _in_usual_shape(arguments: bytes) -> bytes:
    """Put a batch of commands or files under a key from which the tracker makes a summary."""
    try:
        batch = _decode_batch(arguments)
    except ValueError:
        return arguments
    if batch.commands:
        commands = [batch.commands] if isinstance(batch.commands, str) else batch.commands
        return msgspec.json.encode({"command": "; ".join(commands)})
    if batch.files:
        return msgspec.json.encode({"path": " ".join(file.path for file in batch.files)})
    return arguments
