"""The fields of Claude Code's records that treetop reads. All others stay undecoded."""

from collections.abc import Callable
from datetime import datetime
from typing import TypeVar

from msgspec import Raw, Struct, field

from treetop.api import Count, decoder
from treetop.api.usage import AnthropicUsage

T = TypeVar("T")


class Block(Struct, gc=False):
    """A part of a message: `text`, `thinking`, a `tool_use` or a `tool_result`."""

    type: str = ""
    id: str | None = None
    name: str | None = None
    input: Raw = Raw()
    tool_use_id: str | None = None
    is_error: bool | None = None
    content: Raw = Raw()
    signature: Raw = Raw()
    text: Raw = Raw()


class Message(Struct, gc=False):
    """A message in the shape of Anthropic's API. A response's line holds one block of it."""

    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    usage: Raw = Raw(b"null")
    """Every block's line repeats it, so it is decoded only when it differs."""
    content: list[Block] | str | None = None

    def blocks(self) -> list[Block]:
        """Return the blocks, of which a message in plain text has none."""
        return self.content if isinstance(self.content, list) else []

    def text(self) -> str:
        """Return a message in plain text, or else the text of its last block."""
        if isinstance(self.content, str):
            return self.content
        if self.content and self.content[-1].text:
            return decode_text(self.content[-1].text) or ""
        return ""


class OutputConfig(Struct, gc=False):
    """The part of a request that sets how hard the model thinks."""

    effort: str | int | None = None


class Params(Struct, gc=False):
    """What an `api-request` line asked for."""

    model: str | None = None
    max_tokens: Count | None = None
    output_config: OutputConfig | None = None


class Progress(Struct, gc=False, rename="camel"):
    """The `data` of a `progress` line, which tells of a hook, a command or a subagent at work."""

    type: str = ""
    hook_event: str | None = None
    hook_name: str | None = None
    elapsed_time_seconds: float | None = None
    agent_id: str | None = None
    message: Raw = Raw()
    """A copy of a line from the subagent's transcript."""


class Attachment(Struct, gc=False, rename="camel"):
    """Context that Claude Code adds to a turn. Two types of it tell of a subagent's end."""

    type: str = ""
    prompt: Raw = Raw()
    task_id: str | None = None
    status: Raw = Raw()


class Compaction(Struct, rename="camel"):
    """The `compactMetadata` of a `compact_boundary` line."""

    post_tokens: Count | None = None


class Details(Struct, gc=False, rename="camel"):
    """The fields that only uncommon lines need. Each field of `Line` slows down every line."""

    agent_name: str | None = None
    # In prompts:
    cwd: str | None = None
    entrypoint: str | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    row_source: str | None = None
    permission_mode: str | None = None
    # In the results of tools:
    tool_use_result: Raw = Raw()
    # In synthetic `assistant` lines:
    is_api_error_message: bool | None = None
    api_error_status: int | str | None = None
    api_error: Raw = Raw()
    # In `system` lines. A synthetic line's `error` is a string:
    subtype: str | None = None
    error: Raw = Raw()
    retry_attempt: Count | None = None
    retry_in_ms: float | None = None
    hook_errors: list[Raw] | None = None
    compact_metadata: Raw = Raw()
    # In lines of the types that have only a field or two:
    content: Raw = Raw()
    custom_title: str | None = None
    ai_title: str | None = None
    summary: str | None = None
    tool_use_id: str | None = None
    # In `cost-state` lines, in milliseconds:
    start_time: float | None = None
    total_duration: float | None = None


class Line(Struct, gc=False, rename="camel"):
    """A line of a transcript. One shape serves every type, so that most lines are decoded once."""

    type: str = ""
    timestamp: datetime | None = None
    session_id: str | None = None
    agent_id: str | None = None
    version: str | None = None
    team_name: str | None = None
    git_branch: str | None = None
    message: Message | str | None = None
    # In `assistant` lines:
    request_id: str | None = None
    request_ref: str | None = None
    request_session_id: str | None = None
    requested_model: str | None = None
    effort: str | int | None = None
    # In `api-request` lines:
    id: str | int | None = None
    params: Params | None = None
    request_digest: str | None = None
    # In `progress` and `attachment` lines:
    data: Progress | None = None
    parent_tool_use_id: str | None = field(default=None, name="parentToolUseID")
    attachment: Attachment | None = None
    whole_line: bytes = b""
    """It is not in the log. The reader sets it, for `details`."""

    def details(self) -> Details:
        """Decode the line again, for its less common fields."""
        return _decode_details(self.whole_line) or Details()


class LineType(Struct):
    """Only the type of a line, for one that does not fit `Line`."""

    type: str = ""


class Sidecar(Struct, gc=False, rename="camel"):
    """The file `agent-ID.meta.json`, which is rewritten when the subagent ends."""

    description: str | None = None
    agent_type: str | None = None
    parent_agent_id: str | None = None
    tool_use_id: str | None = None
    model: str | None = None
    """A model's id, an alias such as `haiku`, or `inherit`."""
    finished: bool | None = None


class ApiError(Struct):
    """Why an attempt at a call failed. A lost connection has no status."""

    status: int | None = None
    type: str | None = None


class ToolInput(Struct):
    """The arguments of the tools that start a subagent, stop one or edit a file."""

    description: str | None = None
    subagent_type: str | None = None
    task_id: str | None = None
    file_path: str | None = None
    notebook_path: str | None = None


class Task(Struct):
    """A background job, as `TaskOutput` describes it."""

    task_id: str | None = None
    status: str | None = None


class TaskResult(Struct, rename="camel"):
    """The `toolUseResult` of a tool that starts or awaits a subagent.

    Its usage covers only the subagent's last call, so it is never counted.
    """

    agent_id: str | None = None
    agent_type: str | None = None
    status: str | None = None
    total_tokens: int | None = None
    content: list[Raw] | str | None = None
    task: Task | None = None


def _lenient(shape: type[T]) -> Callable[[bytes | Raw], T | None]:
    """Return a decoder that gives None for a field that is absent or has another shape."""
    decode = decoder(shape)

    def decode_or_none(data: bytes | Raw) -> T | None:
        if not data:
            return None
        try:
            return decode(data)
        except ValueError:
            return None

    return decode_or_none


decode_line = decoder(Line)
decode_line_type = decoder(LineType)
decode_sidecar = decoder(Sidecar)
decode_usage: Callable[[Raw], AnthropicUsage | None]
decode_usage = decoder(AnthropicUsage | None)  # type: ignore[arg-type]
_decode_details = _lenient(Details)
decode_copied_line = _lenient(Line)
decode_text = _lenient(str)
decode_api_error = _lenient(ApiError)
decode_compaction = _lenient(Compaction)
decode_tool_input = _lenient(ToolInput)
decode_task_result = _lenient(TaskResult)
