"""The fields of Claude Code's records that treetop reads. Prompts and answers stay undecoded."""

from collections.abc import Callable
from datetime import datetime

from msgspec import Raw, Struct

from treetop.api import Count, decoder
from treetop.api.usage import AnthropicUsage

_INTERRUPTION = "[Request interrupted"
_INTERRUPTION_BYTES = _INTERRUPTION.encode()
_LOCAL_COMMANDS = ("<local-command", "<command-name", "<command-message", "<bash-")


class Block(Struct, gc=False):
    """A part of a message: `text`, `thinking`, a `tool_use` or a `tool_result`."""

    type: str = ""
    id: str | None = None
    name: str | None = None
    input: Raw = Raw()
    tool_use_id: str | None = None
    is_error: bool | None = None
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

    def is_local_command(self) -> bool:
        """Whether it is a slash command, a shell command or their output, which start no call."""
        return isinstance(self.content, str) and self.content.startswith(_LOCAL_COMMANDS)

    def is_interruption(self) -> bool:
        """Whether it is the note that the user stopped the turn."""
        if not self.content:
            return False
        if isinstance(self.content, str):
            return self.content.startswith(_INTERRUPTION)
        # The note comes after the results of the tools that it cut short.
        text = self.content[-1].text
        return bool(text) and _INTERRUPTION_BYTES in bytes(text)[:32]


class OutputConfig(Struct, gc=False):
    """The part of a request that sets how hard the model thinks."""

    effort: str | int | None = None


class Params(Struct, gc=False):
    """What an `api-request` line asked for."""

    model: str | None = None
    max_tokens: Count | None = None
    output_config: OutputConfig | None = None


class Line(Struct, gc=False, rename="camel"):
    """A line of a transcript. One shape serves every type, so that a line is decoded once."""

    type: str = ""
    timestamp: datetime | None = None
    session_id: str | None = None
    agent_id: str | None = None
    cwd: str | None = None
    version: str | None = None
    message: Message | str | None = None
    # In `user` lines:
    is_compact_summary: bool | None = None
    tool_use_result: Raw = Raw()
    # In `assistant` lines:
    is_api_error_message: bool | None = None
    api_error_status: int | str | None = None
    request_ref: str | None = None
    request_session_id: str | None = None
    requested_model: str | None = None
    effort: str | int | None = None
    # In `api-request` lines:
    id: str | int | None = None
    params: Params | None = None
    request_digest: str | None = None
    # In `custom-title` lines:
    custom_title: str | None = None


class LineType(Struct):
    """Only the type of a line, for one that does not fit `Line`."""

    type: str = ""


class Sidecar(Struct, gc=False, rename="camel"):
    """The file `agent-ID.meta.json`, which is rewritten when the subagent ends."""

    description: str | None = None
    agent_type: str | None = None
    parent_agent_id: str | None = None
    model: str | None = None
    """A model's id, an alias such as `haiku`, or `inherit`."""
    finished: bool | None = None


class SpawnInput(Struct):
    """The arguments of the tool that starts a subagent."""

    description: str | None = None


class SpawnResult(Struct, rename="camel"):
    """That tool's `toolUseResult`. Its usage covers only the child's last call, and is not read."""

    agent_id: str | None = None


decode_line = decoder(Line)
decode_line_type = decoder(LineType)
decode_sidecar = decoder(Sidecar)
decode_spawn_input = decoder(SpawnInput)
decode_spawn_result = decoder(SpawnResult)
decode_usage: Callable[[Raw], AnthropicUsage | None]
decode_usage = decoder(AnthropicUsage | None)  # type: ignore[arg-type]
