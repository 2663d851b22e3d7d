"""The fields of Codex's rollout lines that treetop reads."""

import re
from collections.abc import Callable
from pathlib import PurePath

from msgspec import UNSET, Raw, Struct, UnsetType, structs

from treetop.api import Count, Usage, decoder

TOOL_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_INCOMPLETE_REASON = re.compile(r"reason: ([a-z_]{1,40})$")
_LOST_CONNECTION = re.compile(r"stream disconnected|error sending request|connection failed", re.I)
_HTTP_STATUS = re.compile(r"status\W{1,3}([45]\d\d)\b")
_URL_HOST_AND_QUERY = re.compile(r"^[\w+]+://[^/]*|[?#].*")
# The workers of a batch job do the user's work, although no model spawns them one by one.
_JOB_WORKER = "agent_job"
_LARGEST_CONTEXT = 10**9
_UUID_LENGTH = 36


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
    """A subagent that a model spawned, or one of an `other` kind, such as `guardian`."""

    thread_spawn: Spawn | None = None
    other: str | None = None


class _Source(Struct):
    """The `source` of a thread that is a subagent."""

    subagent: _Subagent | str | None = None
    internal: str | None = None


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
    history_base: object = None
    """Set if the thread goes on from the lines of another file."""
    git: object = None
    """The state of the repository when the thread began, if it works in one."""

    @property
    def branch(self) -> str | None:
        """The git branch on which the thread began."""
        return self._git_field("branch")

    @property
    def project(self) -> str | None:
        """The name of the repository, without the rest of its URL, which can hold a token."""
        path = _URL_HOST_AND_QUERY.sub("", self._git_field("repository_url") or "")
        path = path.rstrip("/").removesuffix(".git").rstrip("/")
        return re.split("[/:@]", path)[-1] or None

    @property
    def parent(self) -> str | None:
        """The id of the thread that spawned this one. A user's fork has none."""
        return self.parent_thread_id or self._spawn.parent_thread_id

    @property
    def is_subagent(self) -> bool:
        """Whether Codex or a model started the thread. Not every subagent names its parent."""
        return bool(self.parent or self._kind)

    @property
    def path(self) -> str:
        """A subagent's place in the tree, or an empty string."""
        return self.agent_path or self._spawn.agent_path or ""

    @property
    def role(self) -> str | None:
        """The kind of subagent that the parent asked for, or that Codex started."""
        return self.agent_role or self._spawn.agent_role or self._kind

    @property
    def is_housekeeping(self) -> bool:
        """Whether Codex started the thread for a job of its own, such as `guardian`."""
        return self._kind not in (None, _JOB_WORKER)

    @property
    def name(self) -> str | None:
        """A subagent's own name, if it has one."""
        if self.is_housekeeping:
            return self._kind
        return self.path.rpartition("/")[2] or self.agent_nickname or self._spawn.agent_nickname

    @property
    def folder(self) -> str:
        """The name of the folder that the thread works in, or an empty string."""
        return PurePath(self.cwd or "").name

    @property
    def version(self) -> tuple[int, ...]:
        """The major and minor version of Codex, or as much of them as is known."""
        parts = (self.cli_version or "").split(".")[:2]
        return tuple(int(part) for part in parts if part.isdecimal())

    def _git_field(self, name: str) -> str | None:
        value = self.git.get(name) if isinstance(self.git, dict) else None
        return value if isinstance(value, str) and value else None

    @property
    def _subagent(self) -> _Subagent | str | None:
        return self.source.subagent if isinstance(self.source, _Source) else None

    @property
    def _kind(self) -> str | None:
        """The kind of a subagent that no model spawned."""
        if not isinstance(self.source, _Source):
            return None
        subagent = self.source.subagent
        kind = subagent.other if isinstance(subagent, _Subagent) else subagent
        # A job's worker has the job's id after a colon.
        return (kind or self.source.internal or "").partition(":")[0] or None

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

    @property
    def is_empty(self) -> bool:
        """Whether it says that no tokens were spent."""
        return self.input_tokens == 0 and not self.output_tokens

    def usage(self, searches: int | None = None) -> Usage:
        """Return the counts under treetop's names."""
        return Usage.fitted(
            input=self.input_tokens,
            cache_read=self.cached_input_tokens,
            cache_write=self.cache_write_input_tokens,
            output=self.output_tokens,
            reasoning=self.reasoning_output_tokens,
            searches=searches,
        )

    def input_and_output(self) -> tuple[int | None, int | None]:
        """Return the two counts that show whether a running total has grown."""
        return self.input_tokens, self.output_tokens

    def minus(self, other: "Counts") -> "Counts | None":
        """Return the difference, or None if any count of `other` is the larger."""
        # `other` may be a `LastCounts`, which has one more field.
        differences = [
            None if mine is None else mine - (theirs or 0)
            for mine, theirs in zip(structs.astuple(self), structs.astuple(other), strict=False)
        ]
        if any(difference < 0 for difference in differences if difference):
            return None
        return Counts(*differences)


class Settings(Struct):
    """The payload of `turn_context`, or a thread's settings: what the next calls ask for."""

    model: str | None = None
    effort: str | None = None
    service_tier: str | UnsetType | None = UNSET
    approval_policy: object = None
    """A word such as `never` or `on-request`, or an object of finer rules."""
    approvals_reviewer: str | None = None

    @property
    def may_prompt(self) -> bool:
        """Whether Codex may ask the user for permission, and not refuse or ask a model."""
        return self.approval_policy != "never" and self.approvals_reviewer in (None, "user")


class UsageRecord(Struct):
    """The payload of `token_usage_record`, which newer versions write as a response ends."""

    usage: Counts
    thread_id: str | None = None
    response_id: str | None = None
    model: str | None = None
    service_tier: str | None = None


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
    action: Raw = Raw()
    content: Raw = Raw()
    output: Raw = Raw()
    encrypted_content: Raw = Raw()

    @property
    def is_tool_call(self) -> bool:
        """Whether it calls a tool that Codex runs."""
        return self.type in TOOL_CALLS and bool(self.call_id)

    @property
    def is_billed_search(self) -> bool:
        """Whether it is a web search. Opening a page and finding text in it are free."""
        if self.type != "web_search_call" or not self.action:
            return False
        action = _decode_action(self.action)
        return action is not None and action.type == "search"


class AgentFields(Struct):
    """The arguments or the output of a tool that starts or stops a subagent."""

    agent_type: str | None = None
    agent_id: str | None = None
    task_name: str | None = None
    target: str | None = None
    id: str | None = None


class LastCounts(Counts, gc=False):
    """The counts of the latest response. After a compaction they are 0, bar the context's size."""

    total_tokens: object = None

    @property
    def compacted_size(self) -> int | None:
        """The size of the context, if these are the counts that follow a compaction."""
        size = self.total_tokens
        if self.is_empty and isinstance(size, int) and 0 < size <= _LARGEST_CONTEXT:
            return size
        return None


class TokenInfo(Struct):
    """The counts in a `token_count`. A fork's total starts from its source's."""

    total_token_usage: Counts | None = None
    last_token_usage: LastCounts | None = None
    model_context_window: Count | None = None


class _ErrorDetails(Struct):
    """The details of an error in a connection."""

    http_status_code: int | None = None


class Error(Struct):
    """Why a turn failed. `codex_error_info` is its kind, alone or as the key of its details."""

    message: str = ""
    codex_error_info: str | dict[str, _ErrorDetails] | None = None

    @property
    def incomplete_reason(self) -> str | None:
        """Why the server ended the response early, such as `max_output_tokens`, if it did."""
        match = _INCOMPLETE_REASON.search(self.message)
        return match[1] if match else None

    @property
    def cause(self) -> str:
        """The HTTP status or the kind of the error, without any of its text."""
        info = self.codex_error_info
        if isinstance(info, dict):
            for kind, details in info.items():
                return str(details.http_status_code or kind)
        elif info and info != "other":
            return info
        if reason := self.incomplete_reason:
            return reason
        if status := _HTTP_STATUS.search(self.message):
            return status[1]
        return "connection_error" if _LOST_CONNECTION.search(self.message) else "error"


class Activity(Typed):
    """A completed item. One of the type `SubAgentActivity` says what befell a subagent."""

    kind: object = None
    agent_thread_id: str | None = None


class Notice(Activity):
    """The payload of `event_msg`: a turn's start or end, a prompt, or a count of tokens."""

    turn_id: str | None = None
    call_id: str | None = None
    message: str | None = None
    info: TokenInfo | None = None
    rate_limits: Raw = Raw()
    error: Error | None = None
    codex_error_info: str | dict[str, _ErrorDetails] | None = None
    item: Activity | None = None
    started_at_ms: float | None = None
    model_context_window: Count | None = None
    thread_settings: Settings | None = None
    thread_name: str | None = None


class IndexEntry(Struct):
    """A line of `session_index.jsonl`."""

    thread_name: str | None = None


decode_line = decoder(Line)
decode_meta = decoder(Meta)
decode_settings = decoder(Settings)
decode_usage = decoder(UsageRecord)
decode_type = decoder(Typed)
decode_item = decoder(Item)
decode_notice = decoder(Notice)
decode_index_entry = decoder(IndexEntry)
_decode_action: Callable[[Raw], Typed | None] = decoder(Typed | None)  # type: ignore[arg-type]
_decode_text = decoder(str)
_decode_agent_fields = decoder(AgentFields)


def thread_id_in(rollout: PurePath) -> str:
    """Return the id of the thread that a rollout is named after."""
    return rollout.name.partition(".")[0].partition("_")[0][-_UUID_LENGTH:]


def agent_fields(text: Raw) -> AgentFields:
    """Decode a JSON string that holds a JSON object."""
    try:
        return _decode_agent_fields(_decode_text(text).encode())
    except ValueError:
        # The model can write arguments of any shape, and the output of a failed call is prose.
        return AgentFields()
