"""The fields of Claude Code's records that treetop reads. Prompts and answers are skipped undecoded."""

from collections.abc import Callable
from datetime import datetime

from msgspec import Raw, Struct

from treetop.api import Count, Usage, decoder


class _Record(Struct, gc=False, rename="camel"):
    pass


class CacheCreation(Struct, gc=False):
    ephemeral_1h_input_tokens: Count | None = None


class OutputDetails(Struct, gc=False):
    thinking_tokens: Count | None = None


class ServerToolUse(Struct, gc=False):
    web_search_requests: Count | None = None


class Counts(Struct, gc=False):
    input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: CacheCreation | None = None
    output_tokens: Count | None = None
    output_tokens_details: OutputDetails | None = None
    server_tool_use: ServerToolUse | None = None

    def usage(self) -> Usage:
        read, write = self.cache_read_input_tokens, self.cache_creation_input_tokens
        return Usage.fitted(
            input=None
            if self.input_tokens is None
            else self.input_tokens + (read or 0) + (write or 0),
            cache_read=read,
            cache_write=write,
            cache_write_1h=self.cache_creation.ephemeral_1h_input_tokens
            if self.cache_creation
            else None,
            output=self.output_tokens,
            reasoning=self.output_tokens_details.thinking_tokens
            if self.output_tokens_details
            else None,
            searches=self.server_tool_use.web_search_requests if self.server_tool_use else None,
        )


class Iteration(Counts):
    type: str | None = None
    model: str | None = None


class MessageUsage(Counts):
    speed: str | None = None
    iterations: list[Iteration] | None = None


class Block(Struct, gc=False):
    type: str = ""
    id: str | None = None
    name: str | None = None
    input: Raw = Raw()
    tool_use_id: str | None = None
    is_error: bool | None = None
    signature: Raw = Raw()
    text: Raw = Raw()


class Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    usage: Raw = Raw(b"null")
    """Every block's line repeats it, so it is decoded only when it differs."""
    content: list[Block] | str | None = None


class OutputConfig(Struct, gc=False):
    effort: str | int | None = None


class Params(Struct, gc=False):
    model: str | None = None
    max_tokens: Count | None = None
    output_config: OutputConfig | None = None


class Line(_Record):
    type: str = ""
    timestamp: datetime | None = None
    session_id: str | None = None
    agent_id: str | None = None
    cwd: str | None = None
    version: str | None = None
    message: Message | str | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    api_error_status: int | str | None = None
    request_ref: str | None = None
    request_session_id: str | None = None
    requested_model: str | None = None
    effort: str | int | None = None
    tool_use_result: Raw = Raw()
    id: str | int | None = None
    params: Params | None = None
    request_digest: str | None = None
    custom_title: str | None = None


class Sidecar(_Record):
    description: str | None = None
    agent_type: str | None = None
    parent_agent_id: str | None = None
    model: str | None = None
    finished: bool | None = None


class SpawnInput(Struct):
    description: str | None = None


class SpawnResult(_Record):
    agent_id: str | None = None


class Kind(Struct):
    type: str = ""


decode_line, decode_kind, decode_sidecar = decoder(Line), decoder(Kind), decoder(Sidecar)
decode_usage: Callable[[Raw], MessageUsage | None] = decoder(MessageUsage | None)  # type: ignore[arg-type]
decode_spawn_input, decode_spawn_result = decoder(SpawnInput), decoder(SpawnResult)
