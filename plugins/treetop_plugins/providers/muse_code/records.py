"""The fields of Muse Code's records that treetop reads.

Each release adds kinds of record, and they reuse field names with other types. So a record is
decoded in steps: its envelope, then its kind, and the rest only if that kind is known.
"""

from typing import Any

from msgspec import Raw, Struct, json

from treetop.api import Count, Usage, decoder


class Stream(Struct, gc=False):
    """A reference to a session or a run."""

    id: str | None = None


class Wrapped(Struct):
    """A whole record, as JSON text inside another line."""

    record_json: str = ""


class Envelope(Struct, gc=False):
    """A line of a log. `recorded_at` is in epoch microseconds."""

    id: str | None = None
    stream: Stream | None = None
    recorded_at: float | None = None
    payload_type: str = ""
    payload: Raw = Raw(b"{}")
    children: list[Wrapped] = []


class EventKind(Struct, gc=False):
    """An event, decoded only as far as its name."""

    kind: str = ""


class Kinds(Struct, gc=False):
    """The two names of a `runtime.session` payload, such as `run` and its event `started`."""

    kind: str = ""
    event: EventKind | None = None


class Counts(Struct):
    """A call's usage. Input includes the cache, and output includes reasoning."""

    input_tokens: Count | None = None
    output_tokens: Count | None = None
    reasoning_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    cached_tokens: Count | None = None
    cached_input_tokens: Count | None = None

    def usage(self) -> Usage:
        """Return the counts. Cache reads go by three names, and a record can have several."""
        reads = (self.cache_read_tokens, self.cached_tokens, self.cached_input_tokens)
        return Usage.fitted(
            input=self.input_tokens,
            cache_read=next((count for count in reads if count is not None), None),
            cache_write=self.cache_write_tokens,
            output=self.output_tokens,
            reasoning=self.reasoning_tokens,
        )


class Reviewer(Struct):
    """The model that reviews a request for approval."""

    model_id: str | None = None
    reasoning_effort: str | None = None


class Producer(Struct):
    """What the vendor said of a response."""

    response_id: str | None = None


class Facet(Struct):
    """One aspect of a status. The kinds `producer` and `external_attempt` are read."""

    kind: str = ""
    detail: Producer | None = None
    http_status: int | None = None
    error_kind: str | None = None


class Details(Struct):
    """The details of a task's `status` event."""

    phase: str = ""
    facets: list[Facet] = []

    @property
    def response_id(self) -> str | None:
        """The vendor's id for the response, once its stream has succeeded."""
        for facet in self.facets:
            if facet.kind == "producer" and facet.detail:
                return facet.detail.response_id
        return None

    @property
    def error(self) -> str | None:
        """The HTTP status or the kind of error with which an attempt failed."""
        for facet in self.facets:
            if facet.http_status or facet.error_kind:
                return str(facet.http_status or facet.error_kind)
        return None


class ToolCall(Struct):
    """A call of a tool. `args` is JSON text."""

    call_id: str
    name: str | None = None
    args: Any = None

    @property
    def arguments(self) -> bytes:
        """The arguments as a JSON object, also if a release logs them as one."""
        return self.args.encode() if isinstance(self.args, str) else json.encode(self.args)


class ToolResult(Struct):
    """The result of the tool call with this id."""

    tool_call_id: str = ""
    text: Raw = Raw()


class Event(EventKind):
    """The event of a `runtime.session` payload. Each kind has only some of these fields."""

    # A finished model call, or an automated review
    usage: Counts | None = None
    duration_ms: float | None = None
    ttft_ms: float | None = None
    finish_reason: str | None = None
    model: Reviewer | str | None = None
    review_id: str | None = None
    # A task
    task_id: str | None = None
    details: Details | None = None
    # The parts of a response
    tool_calls: list[ToolCall] = []
    results: list[ToolResult] = []
    encrypted_content: str | None = None
    # The end of a turn, and a request for approval
    terminal: str | None = None
    presentation_phase: str | None = None
    # A link to a reminder, or to a workflow's child
    child_session_id: str | None = None
    child_session_log_path: str | None = None
    reminder_agent_id: str | None = None
    session_stream: Stream | None = None
    label: str | None = None
    status: str | None = None


class Record(Struct):
    """The `record` of a payload of any other type."""

    # Settings
    model_id: str | None = None
    workspace_root: str | None = None
    run_stream: Stream | str | None = None
    # The control of a subagent
    subagent_id: str | None = None
    parent_session_id: str | None = None
    child_session_id: str | None = None
    subagent_session_id: str | None = None
    role: str | None = None
    usage: Counts | None = None
    error_kind: str | None = None

    @property
    def run_id(self) -> str | None:
        """The run that a setting is for, or None if it is for the whole session."""
        return self.run_stream.id if isinstance(self.run_stream, Stream) else self.run_stream


class Payload(Struct):
    """The payload of a record whose kind is known."""

    run_id: str | None = None
    source_run_record_id: str | None = None
    new_name: str | None = None
    event: Event | None = None
    record: Record | None = None


class Reference(Struct):
    """What a checkout is on. Its `kind` is `branch` for a branch."""

    kind: str = ""
    name: str | None = None


class Checkout(Struct):
    """The state of the workspace's repository."""

    reference: Reference | None = None


class BranchPayload(Struct):
    """The payload of `session.workspace_branch.observed`."""

    record: Checkout | None = None

    @property
    def branch(self) -> str | None:
        """The branch that is checked out, if one is."""
        reference = self.record.reference if self.record else None
        return reference.name if reference and reference.kind == "branch" else None


decode_branch = decoder(BranchPayload)
_decode_envelope = decoder(Envelope)
decode_kinds = decoder(Kinds)
decode_payload = decoder(Payload)


def envelopes_in(line: bytes) -> list[Envelope]:
    """Return the record on a line, or the records that the line wraps."""
    envelope = _decode_envelope(line)
    if envelope.children:
        return [_decode_envelope(child.record_json.encode()) for child in envelope.children]
    return [envelope]
