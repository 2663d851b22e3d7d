"""The fields of Codex's rollout lines that treetop reads."""

from msgspec import Raw, Struct

from treetop.api import Count, Usage, decoder


class Line(Struct, gc=False):
    type: str = ""
    timestamp: str | None = None
    ordinal: int | None = None
    payload: Raw = Raw(b"{}")


class Spawn(Struct):
    parent_thread_id: str | None = None
    agent_path: str | None = None
    agent_nickname: str | None = None
    agent_role: str | None = None


class _Subagent(Struct):
    thread_spawn: Spawn | None = None


class _Source(Struct):
    subagent: _Subagent | str | None = None


class Meta(Struct):
    id: str
    timestamp: str | None = None
    parent_thread_id: str | None = None
    forked_from_id: str | None = None
    agent_path: str | None = None
    agent_nickname: str | None = None
    agent_role: str | None = None
    cli_version: str | None = None
    cwd: str | None = None
    source: _Source | str | None = None
    subagent_history_start_ordinal: int | None = None

    @property
    def subagent(self) -> _Subagent | str | None:
        return self.source.subagent if isinstance(self.source, _Source) else None

    @property
    def spawn(self) -> Spawn:
        return (
            self.subagent.thread_spawn if isinstance(self.subagent, _Subagent) else None
        ) or Spawn()

    @property
    def parent(self) -> str | None:
        return self.parent_thread_id or self.spawn.parent_thread_id


class Counts(Struct, gc=False):
    input_tokens: Count | None = None
    cached_input_tokens: Count | None = None
    cache_write_input_tokens: Count | None = None
    output_tokens: Count | None = None
    reasoning_output_tokens: Count | None = None

    def usage(self) -> Usage:
        return Usage.fitted(
            input=self.input_tokens,
            cache_read=self.cached_input_tokens,
            cache_write=self.cache_write_input_tokens,
            output=self.output_tokens,
            reasoning=self.reasoning_output_tokens,
        )


class TurnContext(Struct):
    model: str | None = None
    effort: str | None = None
    service_tier: str | None = None


class UsageRecord(Struct):
    usage: Counts
    thread_id: str | None = None
    response_id: str | None = None
    model: str | None = None


class Kind(Struct, gc=False):
    type: str = ""


class Item(Kind):
    role: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Raw = Raw()
    input: Raw = Raw()
    encrypted_content: Raw = Raw()


class TokenInfo(Struct):
    total_token_usage: Counts | None = None
    last_token_usage: Counts | None = None
    model_context_window: Count | None = None


class Error(Struct):
    message: str = ""


class Notice(Kind):
    turn_id: str | None = None
    message: str | None = None
    info: TokenInfo | None = None
    error: Error | None = None
    item: Kind | None = None
    started_at_ms: float | None = None
    model_context_window: Count | None = None


decode_line, decode_meta, decode_context = decoder(Line), decoder(Meta), decoder(TurnContext)
decode_usage, decode_kind = decoder(UsageRecord), decoder(Kind)
decode_item, decode_notice = decoder(Item), decoder(Notice)
