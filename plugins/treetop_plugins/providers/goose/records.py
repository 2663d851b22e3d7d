"""The rows of Goose's store and the JSON in them, as far as treetop reads them.

`sessions.extension_data` can hold secrets, so it is never selected. Times are whole seconds.
"""

from datetime import UTC, datetime

from msgspec import Raw, Struct, field

from treetop.api import Count, Usage, decoder


class SessionRow(Struct, gc=False):
    """A row of `sessions`. The `accumulated` counts are its own sums, without its children."""

    id: str
    created_at: datetime
    updated_at: datetime
    parent_session_id: str | None = None
    session_type: str = "user"
    name: str = ""
    working_dir: str | None = None
    model_config_json: str = "{}"
    recipe_json: str = "{}"
    context_tokens: Count = field(default=0, name="total_tokens")
    accumulated_input_tokens: Count = 0
    accumulated_output_tokens: Count = 0
    accumulated_cache_read_tokens: Count | None = None
    accumulated_cache_write_tokens: Count | None = None

    @property
    def started(self) -> float:
        return _epoch(self.created_at)

    @property
    def updated(self) -> float:
        return _epoch(self.updated_at)


def _epoch(time: datetime) -> float:
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


class LedgerRow(Struct, gc=False):
    """A row of `usage_ledger`. It is written when a call's tools have finished."""

    id: int
    created_timestamp: int
    model: str | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    cost: float | None = None
    cost_source: str | None = None
    is_compaction: bool = False

    def usage(self) -> Usage:
        return Usage.fitted(
            input=self.input_tokens,
            output=self.output_tokens,
            cache_read=self.cache_read_tokens,
            cache_write=self.cache_write_tokens,
        )


class MessageRow(Struct, gc=False):
    """A row of `messages`."""

    id: int
    role: str
    created_timestamp: int
    content_json: str
    message_id: str | None = None
    metadata_json: str = "{}"


class ModelConfig(Struct, gc=False):
    """The settings with which a session was last run."""

    model_name: str | None = None
    max_tokens: Count | None = None
    context_limit: Count | None = None


class Recipe(Struct, gc=False):
    title: str | None = None


class MessageUsage(Struct, rename="camel", gc=False):
    """A copy of a ledger row's counts, with the call's times. `elapsed_ms` includes its tools."""

    input_tokens: Count | None = None
    output_tokens: Count | None = None
    elapsed_ms: Count | None = None
    time_to_first_token_ms: Count | None = None


class Inference(Struct, rename="camel", gc=False):
    requested_model: str | None = None


class Metadata(Struct, rename="camel", gc=False):
    user_visible: bool = True
    output_token_limit_reached: bool = False
    inference: Inference | None = None
    usage: MessageUsage | None = None


class Function(Struct, gc=False):
    name: str | None = None
    arguments: Raw = Raw(b"{}")


class ToolCall(Struct, gc=False):
    """It has no `value` if the model's request could not be parsed."""

    value: Function = field(default_factory=Function)


class Delegation(Struct, gc=False):
    """The arguments of the `delegate` tool."""

    in_background: bool | None = field(default=None, name="async")


class ResultMeta(Struct, gc=False):
    subagent_session_id: str | None = None


class Output(Struct, rename="camel", gc=False):
    content: Raw = Raw(b"[]")
    is_error: bool | None = None
    meta: ResultMeta | None = field(default=None, name="_meta")


class ToolResult(Struct, gc=False):
    """In older stores, `value` is only a list of content."""

    status: str = "success"
    value: Output | list[Raw] | None = None

    @property
    def output(self) -> Output:
        return self.value if isinstance(self.value, Output) else Output()


class Block(Struct, rename="camel", gc=False):
    """A part of a message: text, a `toolRequest`, a `toolResponse` or something else."""

    id: str = ""
    text: str = ""
    tool_call: ToolCall | None = None
    tool_result: ToolResult | None = None


decode_blocks = decoder(list[Block])
decode_delegation = decoder(Delegation)
decode_metadata = decoder(Metadata)
decode_model_config = decoder(ModelConfig)
decode_recipe = decoder(Recipe)
