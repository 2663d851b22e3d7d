"""The fields of Muse Code's records that treetop reads.

Record kinds multiply with each release and reuse field names, so a record is decoded in full only once its
kind is known.
"""

from contextlib import suppress
from pathlib import Path

from msgspec import Raw, Struct

from treetop.api import Count, Usage, decoder


class Stream(Struct, gc=False):
    id: str | None = None


class Wrapped(Struct):
    record_json: str = ""


class Envelope(Struct, gc=False):
    id: str | None = None
    stream: Stream | None = None
    recorded_at: float | None = None
    payload_type: str = ""
    payload: Raw = Raw(b"{}")
    children: list[Wrapped] = []


class EventKind(Struct, gc=False):
    kind: str = ""


class Kinds(EventKind):
    event: EventKind | None = None


class Counts(Struct):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    reasoning_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    cached_tokens: Count | None = None
    cached_input_tokens: Count | None = None

    def usage(self) -> Usage:
        reads = (self.cache_read_tokens, self.cached_tokens, self.cached_input_tokens)
        return Usage.fitted(
            input=self.input_tokens,
            cache_read=next((count for count in reads if count is not None), None),
            cache_write=self.cache_write_tokens,
            output=self.output_tokens,
            reasoning=self.reasoning_tokens,
        )


class Reviewer(Struct):
    model_id: str | None = None
    reasoning_effort: str | None = None


class Producer(Struct):
    response_id: str | None = None


class Facet(Struct):
    kind: str = ""
    detail: Producer | None = None


class Details(Struct):
    phase: str = ""
    facets: list[Facet] = []


class ToolCall(Struct):
    call_id: str
    name: str | None = None
    args: Raw = Raw()


class ToolResult(Struct):
    tool_call_id: str = ""


class Event(EventKind):
    usage: Counts | None = None
    duration_ms: float | None = None
    ttft_ms: float | None = None
    finish_reason: str | None = None
    model: Reviewer | str | None = None
    review_id: str | None = None
    task_id: str | None = None
    details: Details | None = None
    tool_calls: list[ToolCall] = []
    results: list[ToolResult] = []
    encrypted_content: str | None = None
    terminal: str | None = None
    presentation_phase: str | None = None
    child_session_id: str | None = None
    child_session_log_path: str | None = None
    reminder_agent_id: str | None = None
    session_stream: Stream | None = None
    label: str | None = None
    status: str | None = None


class Record(Struct):
    model_id: str | None = None
    workspace_root: str | None = None
    run_stream: Stream | str | None = None
    subagent_id: str | None = None
    parent_session_id: str | None = None
    child_session_id: str | None = None
    subagent_session_id: str | None = None
    role: str | None = None
    usage: Counts | None = None
    duration_ms: float | None = None
    error_kind: str | None = None


class Payload(Struct):
    run_id: str | None = None
    source_run_record_id: str | None = None
    new_name: str | None = None
    event: Event | None = None
    record: Record | None = None


class CatalogueRow(Struct):
    model_id: str = ""
    context_limit: Count | None = None
    output_limit: Count | None = None


class _Catalogue(Struct):
    rows: list[CatalogueRow] = []


decode_envelope, decode_kinds, decode_payload = decoder(Envelope), decoder(Kinds), decoder(Payload)
_decode_catalogue = decoder(_Catalogue)


def catalogue_near(log: Path) -> dict[str, CatalogueRow]:
    """Muse's own limits for its models. Without them, the model table's hold."""
    rows: dict[str, CatalogueRow] = {}
    sessions = next((folder for folder in log.parents if folder.name == "sessions"), None)
    for path in sorted(sessions.parent.glob("model-catalog/*.json")) if sessions else ():
        with suppress(OSError, ValueError):
            rows |= {row.model_id: row for row in _decode_catalogue(path.read_bytes()).rows}
    return rows
