"""The fields of Gemini CLI's records that treetop reads."""

from typing import Any

from msgspec import Raw, Struct, field

from treetop.api import Count, Usage, decoder


class Tokens(Struct):
    input: Count | None = None
    output: Count | None = None
    cached: Count | None = None
    thoughts: Count | None = None
    tool: Count | None = None

    def usage(self) -> Usage:
        prompt = None if self.input is None else self.input + (self.tool or 0)
        known_output = self.output is not None or self.thoughts is not None
        return Usage(
            input=prompt,
            cache_read=self.cached,
            output=(self.output or 0) + (self.thoughts or 0) if known_output else None,
            reasoning=self.thoughts,
        )


class ToolCall(Struct, rename="camel"):
    id: str
    name: str | None = None
    args: Raw = Raw()
    status: str | None = None
    timestamp: str | None = None
    agent_id: str | None = None
    result_display: Any = None


class Part(Struct):
    text: str | None = None


class Message(Struct, rename="camel"):
    id: str | None = None
    type: str | None = None
    timestamp: str | None = None
    content: Raw = Raw()
    tokens: Tokens | None = None
    model: str | None = None
    tool_calls: list[ToolCall] | None = None


class Update(Struct):
    messages: list[Message] | None = None


class Record(Message):
    """A header, a message or a `$set`; before 0.39, a header with all the messages."""

    session_id: str | None = None
    start_time: str | None = None
    kind: str | None = None
    messages: list[Message] | None = None
    update: Update | None = field(default=None, name="$set")


class SpawnArguments(Struct):
    agent_name: str | None = None
    prompt: str | None = None
    query: str | None = None


decode_record, decode_spawn_arguments = decoder(Record), decoder(SpawnArguments)
_decode_content = decoder(list[Part | str] | Part | str | None)  # type: ignore[arg-type]


def text_of(message: Message) -> str:
    content = _decode_content(bytes(message.content) or b"null")
    parts = content if isinstance(content, list) else [content]
    return "".join(part.text or "" if isinstance(part, Part) else part or "" for part in parts)
