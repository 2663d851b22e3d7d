"""The fields of Qwen Code's records that treetop reads."""

from msgspec import Raw, Struct, field

from treetop.api import Count, Usage, decoder


class Telemetry(Struct):
    """An event in the session's transcript. It tells of a call or a tool anywhere in the tree."""

    name: str = field(default="", name="event.name")
    timestamp: str | None = field(default=None, name="event.timestamp")
    prompt_id: str | None = None
    subagent_id: str | None = None
    subagent_type: str | None = None
    subagent_task_name: str | None = None
    duration_ms: float | None = None
    # qwen-code.api_response
    response_id: str | None = None
    model: str | None = None
    ttft_ms: float | None = None
    input_token_count: Count | None = None
    output_token_count: Count | None = None
    cached_content_token_count: Count | None = None
    thoughts_token_count: Count | None = None
    total_token_count: Count | None = None
    # qwen-code.api_error
    status_code: int | str | None = None
    error_type: str | None = None
    # qwen-code.tool_call
    call_id: str | None = None
    success: bool | None = None

    @property
    def is_compression(self) -> bool:
        """Whether the call wrote a summary of the conversation."""
        return (self.prompt_id or "").startswith("compress-")

    @property
    def tool_owner(self) -> str | None:
        """The subagent that called the tool, from a `prompt_id` of `SESSION#SUBAGENT#ROUND`."""
        rest = (self.prompt_id or "").partition("#")[2]
        return rest.partition("#")[0] or None

    def usage(self) -> Usage:
        """Return the counts under treetop's names. All are 0 if the server sent none."""
        prompt = self.input_token_count
        output = self.output_token_count
        thoughts = self.thoughts_token_count
        if not prompt and not output:
            return Usage()
        # The output includes the thoughts, unless the total shows that they were counted apart.
        if thoughts and self.total_token_count == (prompt or 0) + (output or 0) + thoughts:
            output = (output or 0) + thoughts
        cached = self.cached_content_token_count
        return Usage.fitted(input=prompt, cache_read=cached, output=output, reasoning=thoughts)


class Compression(Struct, rename="camel"):
    """The result of a compression."""

    new_token_count: Count | None = None


class Payload(Struct, rename="camel"):
    """The content of a `system` line. Each subtype has one of these fields."""

    ui_event: Telemetry | None = None
    info: Compression | None = None
    custom_title: str | None = None


class FunctionCall(Struct):
    """A call of a tool."""

    id: str | None = None
    name: str | None = None
    args: Raw = Raw()


class Response(Struct):
    """What a tool returned."""

    output: Raw = Raw()
    error: Raw = Raw()


class FunctionResponse(Struct):
    """The result of a tool call."""

    id: str | None = None
    response: Response = field(default_factory=Response)


class Part(Struct, rename="camel"):
    """A piece of a message."""

    function_call: FunctionCall | None = None
    function_response: FunctionResponse | None = None


class Message(Struct):
    """A message to or from the model."""

    parts: list[Part] = []


class Line(Struct, rename="camel"):
    """A line of a transcript. Its `usageMetadata` repeats some of the events, and is not read."""

    uuid: str
    session_id: str
    timestamp: str
    type: str
    subtype: str | None = None
    agent_id: str | None = None
    cwd: str | None = None
    git_branch: str | None = None
    model: str | None = None
    """The model that the root asked for."""
    context_window_size: Count | None = None
    message: Message | None = None
    system_payload: Raw = Raw()
    forked_from: Raw = Raw()

    @property
    def parts(self) -> list[Part]:
        """The pieces of its message."""
        return self.message.parts if self.message else []


class LineType(Struct):
    """The type of a line that does not fit `Line`."""

    type: str


class Flags(Struct):
    """The settings with which a subagent was started."""

    model: str | None = None


class Sidecar(Struct, rename="camel"):
    """A subagent's `.meta.json`, which is written again when its status changes."""

    agent_id: str
    parent_session_id: str
    parent_agent_id: str | None = None
    agent_type: str | None = None
    description: str | None = None
    status: str | None = None
    persisted_cli_flags: Flags | None = None


decode_line = decoder(Line)
decode_line_type = decoder(LineType)
decode_payload = decoder(Payload)
decode_sidecar = decoder(Sidecar)
