"""The JSON in OpenCode's rows, as far as treetop reads it. Times are epoch milliseconds."""

from msgspec import Raw, Struct, field

from treetop.api import Count, Usage, decoder


class Times(Struct, gc=False):
    """Messages say `created` and `completed`, and so do parts from version 2 on."""

    created: float | None = None
    completed: float | None = None
    start: float | None = None
    end: float | None = None
    # Version 2 also says when a message's stream ended, and when a tool began to run.
    streamed: float | None = None
    ran: float | None = None


class Cache(Struct, gc=False):
    """The input tokens that were read from the cache, and those written to it."""

    read: Count = 0
    write: Count = 0


class Tokens(Struct, gc=False):
    """One call's counts. The five are disjoint, but old versions include reasoning in output."""

    total: Count | None = None
    input: Count = 0
    output: Count = 0
    reasoning: Count = 0
    cache: Cache = field(default_factory=Cache)

    def counts(self) -> tuple[int, ...]:
        """Return the five counts, in the order of a session's columns."""
        return self.input, self.output, self.reasoning, self.cache.read, self.cache.write

    def usage(self, is_old_version: bool) -> Usage:
        """Return the counts. The version that began the session decides only without `total`."""
        whole_input = self.input + self.cache.read + self.cache.write
        includes_reasoning = is_old_version
        if self.total is not None:
            includes_reasoning = self.total == whole_input + self.output
        output = self.output
        if not includes_reasoning or self.reasoning > self.output:
            output += self.reasoning
        return Usage(
            input=whole_input,
            cache_read=self.cache.read,
            cache_write=self.cache.write,
            output=output,
            reasoning=self.reasoning,
        )


class ToolState(Struct):
    """`status` goes from `pending`, while the call streams, to `running`, then to its result."""

    status: str = ""
    input: Raw = Raw()
    output: Raw = Raw()
    content: Raw = Raw()
    """The output, in version 2."""
    error: Raw = Raw()
    metadata: Raw = Raw()
    time: Times | None = None


class Progress(Struct):
    """The `metadata` of a command. It has `output` from the moment that the command runs."""

    output: str | None = None


class Route(Struct):
    """The model that Kilo's gateway chose for a call."""

    model_id: str | None = field(default=None, name="modelID")


class Part(Struct):
    """A piece of a message: `step-start`, `reasoning`, `text`, `tool` or `step-finish`."""

    type: str = ""
    id: str = ""
    message_id: str = field(default="", name="messageID")
    time: Times | None = None
    # A text that the program wrote, and not the model
    synthetic: bool | None = None
    ignored: bool | None = None
    # A tool. Version 2 says `name` for `tool`.
    tool: str | None = None
    name: str | None = None
    call_id: str | None = field(default=None, name="callID")
    state: ToolState | None = None
    # A `step-finish`
    reason: str | None = None
    cost: float | None = None
    tokens: Tokens | None = None
    model: Route | None = None

    @property
    def started_ms(self) -> float | None:
        """When the text began to stream, or the tool to run."""
        return self._times.start or self._times.ran or self._times.created

    @property
    def ended_ms(self) -> float | None:
        """When the text or the tool was finished."""
        return self._times.end or self._times.completed

    @property
    def _times(self) -> Times:
        if self.state and self.state.time:
            return self.state.time
        return self.time or Times()


class ErrorData(Struct, rename="camel"):
    """The details of an `APIError`."""

    status_code: int | None = None


class Error(Struct):
    """Why a message failed. Version 1 says `name` and `data`, and version 2 the other two."""

    name: str | None = None
    data: ErrorData | None = None
    type: str | None = None
    status: int | None = None

    @property
    def is_interruption(self) -> bool:
        """Whether the user stopped the response."""
        return self.name == "MessageAbortedError" or self.type == "aborted"

    @property
    def summary(self) -> str:
        """The HTTP status, or else the name of the error."""
        status = self.data.status_code if self.data else self.status
        return str(status or self.name or self.type or "error")


class Retry(Struct):
    """Version 2 waits to send a request again, after this error."""

    error: Error = field(default_factory=Error)


class Model(Struct):
    """The requested model, as version 2 names it."""

    id: str | None = None
    variant: str | None = None


class Message(Struct):
    """A message. Its model is the one that was asked for, and its `variant` is the effort."""

    id: str = ""
    role: str = ""
    time: Times = field(default_factory=Times)
    model_id: str | None = field(default=None, name="modelID")
    variant: str | None = None
    finish: str | None = None
    summary: object = None
    """True for the response that compacts a session."""
    error: Error | None = None
    # These are read only for version 2, where a message holds its parts and its usage.
    model: Model | None = None
    cost: float | None = None
    tokens: Tokens | None = None
    content: list[Part] | None = None
    retry: Retry | None = None
    status: str | None = None
    """For a compaction: `running`, `completed` or `failed`."""


class Change(Struct):
    """The data of a row of the `event` table: a copy of a message or of a part, as it was."""

    info: Message | None = None
    part: Part | None = None
    time: float | None = None


decode_message = decoder(Message)
decode_part = decoder(Part)
decode_progress = decoder(Progress)
decode_change = decoder(Change)
