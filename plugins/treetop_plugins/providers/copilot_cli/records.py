"""The lines of `events.jsonl`, as far as treetop reads them. Durations are in milliseconds."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Raw, Struct, field

from treetop.api import Call, Count, Quota, Usage, decoder
from treetop.api.usage import chat_failure, chat_stop

# An account is charged in billionths of an AI credit, and a credit is a cent.
_NANO_CREDITS_PER_DOLLAR = 1e11
_LATEST_TIME = 1e11

Milliseconds = Annotated[float, Meta(ge=0, le=1e11)]
NanoCredits = Annotated[float, Meta(ge=0, le=1e20)]
Name = Annotated[str, Meta(max_length=2000)]


class Line(Struct, rename="camel", gc=False):
    """What all lines have. Only those of a subagent have an `agent_id`."""

    type: str
    timestamp: datetime | None = None
    id: Name = ""
    agent_id: Name | None = None
    data: Raw = Raw(b"{}")

    @property
    def at(self) -> float:
        """The line's time in epoch seconds. It raises ValueError if there is no valid one."""
        if self.timestamp is None:
            raise ValueError("it has no timestamp")
        at = self.timestamp.timestamp()
        if not 0 <= at <= _LATEST_TIME:
            raise ValueError("its timestamp is out of range")
        return at


class Place(Struct, rename="camel", gc=False):
    """Where a session works."""

    cwd: str | None = None
    git_root: str | None = None
    branch: str | None = None


class Start(Struct, rename="camel", gc=False):
    """The data of `session.start`."""

    session_id: Annotated[str, Meta(min_length=1, max_length=200)]
    start_time: datetime
    selected_model: str | None = None
    context: Place | None = None


class Charge(Struct, rename="camel", gc=False):
    """What a GitHub account was charged for a response."""

    total_nano_aiu: NanoCredits | None = None


class QuotaSnapshot(Struct, rename="camel", gc=False):
    """What is left of one of an account's limits."""

    is_unlimited_entitlement: bool = False
    remaining_percentage: float | None = None
    reset_date: datetime | None = None


class Response(Struct, rename="camel", gc=False):
    """The figures of a response, from a usage record, a compaction or a row of the store."""

    model: str | None = None
    input_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    output_tokens: Count | None = None
    reasoning_tokens: Count | None = None
    duration: Milliseconds | None = None
    time_to_first_token_ms: Milliseconds | None = None
    finish_reason: str | None = None
    reasoning_effort: str | None = None
    initiator: str | None = None
    max_output_tokens: Count | None = None
    max_prompt_tokens: Count | None = None
    api_call_id: Name | None = None
    request_count: Count | None = None
    copilot_usage: Charge | None = None
    quota_snapshots: dict[str, QuotaSnapshot] | None = None

    def call(self, call_id: str, ended: float) -> Call:
        """Return the call that got this response. The model is only the one that was asked for."""
        call = Call(
            id=call_id,
            requested_model=self.model,
            effort=self.reasoning_effort,
            ended=ended,
            stop=chat_stop(self.finish_reason),
            failure=chat_failure(self.finish_reason),
            cap=self.max_output_tokens or None,
            window=self.max_prompt_tokens or None,
            usage=Usage.fitted(
                input=self.input_tokens,
                cache_read=self.cache_read_tokens,
                cache_write=self.cache_write_tokens,
                output=self.output_tokens,
                reasoning=self.reasoning_tokens,
            ),
        )
        if self.duration is not None:
            call.started = max(0, ended - self.duration / 1000)
            if self.time_to_first_token_ms is not None:
                call.first_token = min(ended, call.started + self.time_to_first_token_ms / 1000)
        if self.copilot_usage and self.copilot_usage.total_nano_aiu:
            call.cost_usd = self.copilot_usage.total_nano_aiu / _NANO_CREDITS_PER_DOLLAR
        if self.request_count is not None and self.request_count > 1:
            call.responses = self.request_count
        if self.initiator == "compaction":
            call.context_tokens = 0
        return call

    def quotas(self, at: float) -> tuple[Quota, ...]:
        """Return the account's limits that came with the response."""
        return tuple(
            Quota(
                provider="copilot-cli",
                name=name,
                used=min(1, max(0, 1 - quota.remaining_percentage / 100)),
                at=at,
                resets_at=quota.reset_date.timestamp() if quota.reset_date else None,
            )
            for name, quota in (self.quota_snapshots or {}).items()
            if quota.remaining_percentage is not None and not quota.is_unlimited_entitlement
        )


class ModelMetrics(Struct, gc=False):
    """The running total of one model, over all agents of a session."""

    usage: Response = field(default_factory=Response)


class PermissionRequest(Struct, rename="camel", gc=False):
    """What a permission is asked for."""

    tool_call_id: Name | None = None


class Data(Struct, rename="camel", gc=False):
    """The data of the other lines. Each type of line has only a few of these fields."""

    # Before there was `agentId`, this told the lines of a subagent.
    parent_tool_call_id: Name | None = None
    # user.message and assistant.message
    content: Raw = Raw(b'""')
    model: str | None = None
    api_call_id: Name | None = None
    output_tokens: Count | None = None
    tool_requests: list[Raw] | None = None
    chunk_index: int = 0
    chunk_count: int = 1
    # session.usage_record
    usage: Response | None = None
    # tool.*
    tool_call_id: Name | None = None
    tool_name: str | None = None
    arguments: Raw = Raw(b"{}")
    success: bool | None = None
    result: Raw = Raw(b"null")
    # permission.*
    request_id: str | None = None
    permission_request: PermissionRequest | None = None
    resolved_by_hook: bool = False
    # subagent.*
    parent_id: Name | None = None
    agent_name: str | None = None
    agent_display_name: str | None = None
    cancelled: bool = False
    # session.*
    context: Place | None = None
    already_in_use: bool = False
    session_was_active: bool = False
    info_type: str | None = None
    new_model: str | None = None
    compaction_tokens_used: Response | None = None
    post_compaction_tokens: Count | None = None
    error_type: str | None = None
    status_code: int | None = None
    shutdown_type: str | None = None
    model_metrics: dict[str, ModelMetrics] | None = None


decode_line = decoder(Line)
decode_start = decoder(Start)
decode_place = decoder(Place)
decode_data = decoder(Data)
