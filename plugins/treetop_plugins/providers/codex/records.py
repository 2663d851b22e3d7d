"""The fields of Codex's rollout lines that treetop reads."""

from pathlib import PurePath

from msgspec import Raw, Struct

from treetop.api import Count, Usage, decoder


class Line(Struct, gc=False):
    """A line of a rollout. Its `type` tells the shape of its `payload`."""

    type: str = ""
    timestamp: str | None = None
    ordinal: int | None = None
    payload: Raw = Raw(b"{}")


class Spawn(Struct):
    """Where older versions put a subagent's parent and names."""

    parent_thread_id: str | None = None
    agent_path: str | None = None
    agent_nickname: str | None = None
    agent_role: str | None = None


class _Subagent(Struct):
    """A subagent that a model spawned."""

    thread_spawn: Spawn | None = None


class _Source(Struct):
    """The `source` of a thread that is a subagent."""

    subagent: _Subagent | str | None = None


class Meta(Struct):
    """The payload of `session_meta`. Only a rollout's first describes the rollout's thread."""

    id: str
    parent_thread_id: str | None = None
    forked_from_id: str | None = None
    agent_path: str | None = None
    """A subagent's place in the tree, such as `/root/tests`."""
    agent_nickname: str | None = None
    agent_role: str | None = None
    cli_version: str | None = None
    cwd: str | None = None
    source: _Source | str | None = None
    """For a root, how it was started, such as `cli` or `exec`."""
    subagent_history_start_ordinal: int | None = None

    @property
    def parent(self) -> str | None:
        """The id of the thread that spawned this one. A user's fork has none."""
        return self.parent_thread_id or self._spawn.parent_thread_id

    @property
    def role(self) -> str | None:
        """The kind of subagent that the parent asked for."""
        return self.agent_role or self._spawn.agent_role

    @property
    def chore(self) -> str | None:
        """The job of a subagent that Codex starts by itself, such as `review` or `compact`."""
        subagent = self._subagent
        return subagent if isinstance(subagent, str) else None

    @property
    def label(self) -> str:
        """The best name that the thread has."""
        path = self.agent_path or self._spawn.agent_path or ""
        nickname = self.agent_nickname or self._spawn.agent_nickname
        name = path.rpartition("/")[2] or nickname or self.role or self.chore
        if name:
            return name
        if self.parent:
            return "subagent"
        return PurePath(self.cwd or "").name or "root"

    @property
    def version(self) -> tuple[int, ...]:
        """The major and minor version of Codex, or as much of them as is known."""
        parts = (self.cli_version or "").split(".")[:2]
        return tuple(int(part) for part in parts if part.isdecimal())

    @property
    def _subagent(self) -> _Subagent | str | None:
        return self.source.subagent if isinstance(self.source, _Source) else None

    @property
    def _spawn(self) -> Spawn:
        subagent = self._subagent
        if isinstance(subagent, _Subagent) and subagent.thread_spawn:
            return subagent.thread_spawn
        return Spawn()


class Counts(Struct, gc=False):
    """Codex's own shape for token counts. As in `Usage`, input and output include their parts."""

    input_tokens: Count | None = None
    cached_input_tokens: Count | None = None
    cache_write_input_tokens: Count | None = None
    output_tokens: Count | None = None
    reasoning_output_tokens: Count | None = None

    def usage(self) -> Usage:
        """Return the counts under treetop's names."""
        return Usage.fitted(
            input=self.input_tokens,
            cache_read=self.cached_input_tokens,
            cache_write=self.cache_write_input_tokens,
            output=self.output_tokens,
            reasoning=self.reasoning_output_tokens,
        )

    def input_and_output(self) -> tuple[int | None, int | None]:
        """Return the two counts that show whether a running total has grown."""
        return self.input_tokens, self.output_tokens


class TurnContext(Struct):
    """The payload of `turn_context`: what the next calls ask for."""

    model: str | None = None
    effort: str | None = None
    service_tier: str | None = None


class UsageRecord(Struct):
    """The payload of `token_usage_record`, which newer versions write as a response ends."""

    usage: Counts
    thread_id: str | None = None
    response_id: str | None = None
    model: str | None = None


class Typed(Struct, gc=False):
    """Only the type of a payload, which tells whether the rest is worth decoding."""

    type: str = ""


class Item(Typed):
    """The payload of `response_item`: a message, some reasoning, a tool call or its output."""

    role: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Raw = Raw()
    input: Raw = Raw()
    encrypted_content: Raw = Raw()


class TokenInfo(Struct):
    """The counts in a `token_count`. A fork's total starts from its source's."""

    total_token_usage: Counts | None = None
    last_token_usage: Counts | None = None
    model_context_window: Count | None = None


class Error(Struct):
    """Why a turn failed."""

    message: str = ""


class Notice(Typed):
    """The payload of `event_msg`: a turn's start or end, a prompt, or a count of tokens."""

    turn_id: str | None = None
    message: str | None = None
    info: TokenInfo | None = None
    error: Error | None = None
    item: Typed | None = None
    started_at_ms: float | None = None
    model_context_window: Count | None = None


decode_line = decoder(Line)
decode_meta = decoder(Meta)
decode_context = decoder(TurnContext)
decode_usage = decoder(UsageRecord)
decode_type = decoder(Typed)
decode_item = decoder(Item)
decode_notice = decoder(Notice)
