"""The rows of Hermes's store, as far as treetop reads them. Times are epoch seconds."""

from msgspec import Struct, field

from treetop.api import Count, decoder


class Sums(Struct, kw_only=True):
    """Totals over some calls. The input excludes the cache, and the output includes reasoning."""

    api_call_count: Count = 0
    input_tokens: Count = 0
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0
    output_tokens: Count = 0
    reasoning_tokens: Count = 0

    @property
    def whole_input(self) -> int:
        """The input with the cache."""
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens


class SessionRow(Sums):
    """A row of `sessions`. Its sums leave out side calls, and `model` is only its first model."""

    id: str
    source: str = ""
    parent_session_id: str | None = None
    model: str | None = None
    model_config: str = "{}"
    started_at: float | None = None
    ended_at: float | None = None
    cwd: str | None = None
    git_branch: str | None = None
    git_repo_root: str | None = None
    title: str | None = None


class UsageRow(Sums):
    """A row of `session_model_usage`. A `task`, such as `compression`, marks side calls."""

    session_id: str = ""
    model: str | None = None
    task: str = ""
    first_seen: float | None = None
    last_seen: float | None = None


class Message(Struct):
    """A row of `messages`. The role is `user`, `assistant` or `tool`."""

    id: int
    role: str
    timestamp: float
    content: str = ""
    tool_calls: str = "[]"
    tool_call_id: str = ""
    finish_reason: str | None = None


class Delegation(Struct):
    """A row of `async_delegations`: subagents that run in the background."""

    parent_session_id: str = ""


class ModelConfig(Struct):
    """The JSON in `sessions.model_config`."""

    max_tokens: Count | None = None
    delegate_from: str | None = field(default=None, name="_delegate_from")
    branched_from: str | None = field(default=None, name="_branched_from")


class Function(Struct):
    """The tool that was called. Its arguments are JSON text."""

    name: str | None = None
    arguments: object = None


class ToolCall(Struct):
    """An item of the JSON in `messages.tool_calls`."""

    id: str | None = None
    function: Function = field(default_factory=Function)


class Result(Struct):
    """What the JSON result of a tool says of its success."""

    error: object = None
    exit_code: int | None = None


decode_model_config = decoder(ModelConfig)
decode_tool_calls = decoder(list[ToolCall])
decode_result = decoder(Result)
