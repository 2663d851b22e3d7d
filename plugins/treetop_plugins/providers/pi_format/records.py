"""The fields of a session's entries that treetop reads."""

from typing import Annotated, TypeAlias

from msgspec import Meta, Raw, Struct, ValidationError, field

from treetop.api import Count, Usage, decoder, epoch
from treetop.api.usage import is_unique_id

Milliseconds: TypeAlias = Annotated[float, Meta(ge=0, le=1e14)]

_KNOWN_TYPES = (
    "branch_summary",
    "compaction",
    "message",
    "model_change",
    "reset",
    "session",
    "session_info",
    "thinking_level_change",
    "usage",
)


class Cost(Struct, frozen=True, rename="camel"):
    """A response's cost. Unless the provider gave it, it is a guess for the requested model."""

    total: float | None = None
    total_from_provider: bool | None = None


class Tokens(Struct, frozen=True, rename="camel"):
    """A response's counts. `input` excludes the cache, and `output` includes the reasoning."""

    input: Count | None = None
    cache_read: Count | None = None
    cache_write: Count | None = None
    cache_write_1h: Count | None = field(default=None, name="cacheWrite1h")
    output: Count | None = None
    reasoning: Count | None = None
    reasoning_tokens: Count | None = None
    """OpenClaw's name for `reasoning`."""
    cost: Cost | None = None

    def usage(self) -> Usage | None:
        """Return the counts under treetop's names, or None for the zeros that stand for unknown."""
        whole_input = (self.input or 0) + (self.cache_read or 0) + (self.cache_write or 0)
        if not whole_input and not self.output:
            return None
        return Usage.fitted(
            input=None if self.input is None else whole_input,
            cache_read=self.cache_read,
            cache_write=self.cache_write,
            cache_write_1h=self.cache_write_1h,
            output=self.output,
            reasoning=self.reasoning_tokens if self.reasoning is None else self.reasoning,
        )

    def dollars(self) -> float | None:
        """Return the cost if the provider reported it."""
        if self.cost is not None and self.cost.total_from_provider:
            return self.cost.total
        return None


class Block(Struct):
    """A piece of a response. Only those of the type `toolCall` matter."""

    type: str | None = None
    id: str | None = None
    name: str | None = None
    arguments: Raw = Raw()


class Message(Struct, rename="camel"):
    """A message of the role `user`, `assistant` or `toolResult`, or of one that is skipped."""

    role: str
    timestamp: Milliseconds | None = None
    """For a response, this is when its request began."""
    duration_ms: Milliseconds | None = None
    content: Raw = Raw()
    usage: Tokens | None = None

    provider: str | None = None
    model: str | None = None
    """The model that was asked for."""
    response_model: str | None = None
    response_id: str | None = None
    thinking_level: str | None = None
    stop_reason: str | None = None
    error_message: str | None = None

    tool_call_id: str | None = None
    tool_name: str | None = None
    is_error: bool | None = None
    details: Raw = Raw()

    @property
    def time(self) -> float | None:
        """Its own time, in epoch seconds."""
        return self.timestamp / 1000 if self.timestamp else None

    @property
    def unique_response_id(self) -> str | None:
        """The vendor's id of the response, if no other response can have the same."""
        if self.response_id and is_unique_id(self.response_id):
            return self.response_id
        return None

    def tool_calls(self) -> list[Block]:
        """Decode the tool calls of a response. Raise ValueError if its content is broken."""
        content = _decode_content(self.content) if self.content else None
        if not isinstance(content, list):
            return []
        return [block for block in content if block.type == "toolCall"]


class Entry(Struct, rename="camel"):
    """An entry of a session. The first, of the type `session`, is its header."""

    type: str
    id: str | None = None
    timestamp: str | None = None
    cwd: str | None = None
    parent_session: str | None = None
    message: Message | None = None
    name: str | None = None
    model_id: str | None = None
    thinking_level: str | None = None
    model: str | None = None
    usage: Tokens | None = None

    @property
    def time(self) -> float:
        """When it was written, in epoch seconds. Raise ValueError if it does not say."""
        if self.timestamp is None:
            raise ValueError("it has no timestamp")
        return epoch(self.timestamp)


class _AnyEntry(Struct):
    type: str


def decode_entry(data: bytes) -> Entry | None:
    """Return an entry, or None for one of another type, whose fields can have any shape."""
    try:
        entry = _decode_entry(data)
    except ValidationError:
        if _decode_any_entry(data).type in _KNOWN_TYPES:
            raise
        return None
    return entry if entry.type in _KNOWN_TYPES else None


_decode_entry = decoder(Entry)
_decode_any_entry = decoder(_AnyEntry)
_decode_content = decoder(list[Block] | str | None)  # type: ignore[arg-type]
