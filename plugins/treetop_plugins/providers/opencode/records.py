"""The fields of OpenCode's rows that treetop reads. Times are epoch milliseconds."""

from msgspec import Raw, Struct, field

from treetop.api import Count, Usage, decoder


class Times(Struct, gc=False):
    created: float | None = None
    completed: float | None = None
    start: float | None = None
    end: float | None = None


class Cache(Struct, gc=False):
    read: Count = 0
    write: Count = 0


class Tokens(Struct, gc=False):
    total: Count | None = None
    input: Count = 0
    output: Count = 0
    reasoning: Count = 0
    cache: Cache = field(default_factory=Cache)

    def usage(self, old_version: bool) -> Usage:
        """The counts are disjoint, except that old versions include reasoning in output."""
        prompt = self.input + self.cache.read + self.cache.write
        included = old_version if self.total is None else self.total == prompt + self.output
        output = (
            self.output
            if included and self.output >= self.reasoning
            else self.output + self.reasoning
        )
        return Usage(
            input=prompt,
            cache_read=self.cache.read,
            cache_write=self.cache.write,
            output=output,
            reasoning=self.reasoning,
        )


class ToolState(Struct):
    status: str = ""
    input: Raw = Raw()
    time: Times | None = None


class Part(Struct):
    type: str = ""
    id: str = ""
    message_id: str = field(default="", name="messageID")
    time: Times | None = None
    tool: str | None = None
    name: str | None = None
    call_id: str | None = field(default=None, name="callID")
    state: ToolState | None = None
    reason: str | None = None
    cost: float | None = None
    tokens: Tokens | None = None


class ErrorData(Struct, rename="camel"):
    status_code: int | None = None


class Error(Struct):
    name: str = "error"
    data: ErrorData | None = None


class Model(Struct):
    id: str | None = None
    variant: str | None = None


class Message(Struct):
    id: str = ""
    role: str = ""
    time: Times = field(default_factory=Times)
    model_id: str | None = field(default=None, name="modelID")
    variant: str | None = None
    finish: str | None = None
    error: Error | None = None
    model: Model | None = None
    cost: float | None = None
    tokens: Tokens | None = None
    content: list[Part] | None = None
    """From version 2 on, a message holds its parts."""


class Change(Struct):
    """The data of a row of the `event` table."""

    info: Message | None = None
    part: Part | None = None
    time: float | None = None


decode_message, decode_part, decode_change = decoder(Message), decoder(Part), decoder(Change)
