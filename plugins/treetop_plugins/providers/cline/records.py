"""Cline's records, as far as treetop reads them. Times are epoch milliseconds."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Raw, Struct, field

from treetop.api import Count, Usage, decoder

Milliseconds = Annotated[float, Meta(ge=0, le=1e14)]
Dollars = Annotated[float, Meta(ge=0, le=1e9)]


class Counts(Struct, rename="camel", gc=False):
    """The usage of one response. The input includes the cache, and the output lacks reasoning."""

    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    reasoning_token_count: Count | None = None
    cost: Dollars | None = None
    total_cost: Dollars | None = None

    def usage(self, reasoning: int | None) -> Usage:
        """Return the counts, with the reasoning added to the output if it is known."""
        output = self.output_tokens
        return Usage.fitted(
            input=self.input_tokens,
            cache_read=self.cache_read_tokens,
            cache_write=self.cache_write_tokens,
            output=None if output is None else output + (reasoning or 0),
            reasoning=reasoning,
        )

    def dollars(self) -> float | None:
        """Return the cost. Cline logs 0 for a model whose price it does not know."""
        return self.cost or self.total_cost or None


class Note(Struct, rename="camel", gc=False):
    """The `metadata` of a message or a notice."""

    kind: str | None = None
    phase: str | None = None
    user_run_span: int | None = None
    tokens_after: Count | None = None


# The store of sessions


class Git(Struct, gc=False):
    branch: str | None = None


class Fork(Struct, rename="camel", gc=False):
    forked_at: datetime | None = None


class Metadata(Struct, gc=False):
    title: str | None = None
    git: Git | None = None
    fork: Fork | None = None


class Row(Struct, gc=False):
    """A root session, a subagent, or one task of a teammate."""

    session_id: str
    status: str
    started_at: datetime
    updated_at: datetime
    parent_session_id: str | None = None
    """This is the root, however deep the agent is."""
    agent_id: str | None = None
    parent_agent_id: str | None = None
    interactive: bool = False
    model: str | None = None
    cwd: str | None = None
    prompt: str | None = None
    messages_path: str | None = None
    metadata_json: str | None = None

    @property
    def is_working(self) -> bool:
        """Whether it is in a turn, or was killed in one."""
        return self.status in ("running", "pending")


# Transcripts


class Block(Struct, gc=False):
    type: str = ""
    text: str = ""
    id: str | None = None
    name: str | None = None
    input: Raw = Raw(b"{}")
    tool_use_id: str | None = None
    content: Raw = Raw(b"null")
    is_error: bool | None = None


class ModelInfo(Struct, gc=False):
    id: str | None = None


class Message(Struct, rename="camel", gc=False):
    id: str
    role: str
    content: list[Block] | str = ""
    ts: Milliseconds = 0
    model_info: ModelInfo | None = None
    metrics: Counts | None = None
    metadata: Note | None = None

    @property
    def at(self) -> float:
        return self.ts / 1000

    def blocks(self, kind: str) -> list[Block]:
        """Return the parts of its content that have this type."""
        content = self.content
        if isinstance(content, str):
            content = [Block(type="text", text=content)]
        return [block for block in content if block.type == kind]


class Transcript(Struct, gc=False):
    messages: list[Raw]


# The hub's events


class Speaker(Struct, rename="camel", gc=False):
    kind: str | None = None
    agent_id: str | None = None
    parent_agent_id: str | None = None
    team_agent_id: str | None = None


class Answer(Struct, rename="camel", gc=False):
    model_info: ModelInfo | None = None


class HookContext(Struct, rename="camel", gc=False):
    snapshot: Speaker = field(default_factory=Speaker)
    message: Answer | str | None = None
    finish_reason: str | None = None


class Hook(Struct, gc=False):
    context: HookContext = field(default_factory=HookContext)


class Payload(Struct, rename="camel", gc=False):
    agent: Speaker | None = None
    agent_id: str | None = None
    approval_id: str = ""
    delta: Counts | None = None
    tool_call_id: str | None = None
    tool_name: str | None = None
    input: Raw = Raw(b"{}")
    output: Raw = Raw(b"null")
    error: object = None
    reason: str | None = None
    metadata: Note | None = None
    payload: Hook | None = None


class Envelope(Struct, rename="camel", gc=False):
    event: str
    event_id: Annotated[str, Meta(min_length=1, max_length=200)]
    timestamp: Milliseconds
    payload: Payload = field(default_factory=Payload)

    @property
    def at(self) -> float:
        return self.timestamp / 1000


decode_metadata = decoder(Metadata)
decode_transcript = decoder(Transcript)
decode_message = decoder(Message)
decode_envelope = decoder(Envelope)
