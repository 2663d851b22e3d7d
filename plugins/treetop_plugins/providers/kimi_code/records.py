"""The fields of Kimi Code's records that treetop reads. Its times are epoch milliseconds."""

from msgspec import Raw, Struct, field

from treetop.api import Count, Usage, decoder


class Tokens(Struct, rename="camel"):
    """The counts of one response. The three for input are disjoint, and reasoning has none."""

    input_other: Count = 0
    input_cache_read: Count = 0
    input_cache_creation: Count = 0
    output: Count = 0

    def usage(self) -> Usage:
        """Return the counts under treetop's names. All are 0 if the server sent none."""
        prompt = self.input_other + self.input_cache_read + self.input_cache_creation
        if not prompt and not self.output:
            return Usage()
        return Usage(
            input=prompt,
            cache_read=self.input_cache_read,
            cache_write=self.input_cache_creation,
            output=self.output,
        )


class ToolResult(Struct, rename="camel"):
    """What a tool returned."""

    output: Raw = Raw()
    is_error: bool = False


class LoopEvent(Struct, rename="camel"):
    """A `tool.call`, a `tool.result` or a `step.end`. The last repeats the usage."""

    type: str
    tool_call_id: str = ""
    name: str | None = None
    args: Raw = Raw()
    result: ToolResult = field(default_factory=ToolResult)
    finish_reason: str | None = None
    raw_finish_reason: str | None = None
    llm_first_token_latency_ms: float | None = None
    message_id: str | None = None


class ErrorDetails(Struct, rename="camel"):
    """What the server said about an error."""

    status_code: int | None = None


class TurnError(Struct):
    """The error that ended a turn."""

    code: str | None = None
    details: ErrorDetails | None = None

    @property
    def cause(self) -> str | None:
        """The HTTP status, or else the kind of the error."""
        if self.details is not None and self.details.status_code:
            return str(self.details.status_code)
        return self.code


class Line(Struct, rename="camel"):
    """A line of `wire.jsonl`. Each type has only a few of these fields."""

    type: str
    time: float
    kind: str | None = None
    # llm.request
    model: str | None = None
    thinking_effort: str | None = None
    max_tokens: Count | None = None
    # usage.record
    usage: Tokens | None = None
    usage_scope: str | None = None
    # context.append_loop_event
    event: LoopEvent | None = None
    # turn.step.retrying
    status_code: int | None = None
    error_name: str | None = None
    # turn.ended. The error of `subagent.failed` is a text.
    reason: str | None = None
    error: TurnError | str | None = None
    # interaction.request and interaction.resolved
    id: str = ""
    tool_call_id: str | None = None
    # subagent.spawned and subagent.failed
    subagent_id: str = ""
    subagent_name: str | None = None
    parent_agent_id: str | None = None
    description: str | None = None
    # context.apply_compaction
    tokens_after: Count | None = None

    @property
    def at(self) -> float:
        """The time in epoch seconds."""
        return self.time / 1000


class LineType(Struct):
    """The type of a line, which is all that is read of most."""

    type: str


class Labels(Struct, rename="camel"):
    """What `state.json` says about a subagent."""

    parent_agent_id: str | None = None
    profile_name: str | None = None


class ListedAgent(Struct):
    """An agent in `state.json`."""

    labels: Labels = field(default_factory=Labels)


class SessionState(Struct, rename="camel"):
    """`state.json`. Older versions say `workDir` for `cwd`."""

    cwd: str | None = None
    work_dir: str | None = None
    title: str | None = None
    title_kind: str | None = None
    is_custom_title: bool | None = None
    agents: dict[str, ListedAgent] = {}

    @property
    def name(self) -> str | None:
        """The title, unless it is only the start of the first prompt."""
        if self.is_custom_title or self.title_kind in ("custom", "generated"):
            return self.title
        return None


decode_line = decoder(Line)
decode_line_type = decoder(LineType)
decode_state = decoder(SessionState)
