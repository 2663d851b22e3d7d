"""Turns the body of an OTLP request into spans."""

import base64
from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf import json_format, message
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from treetop.api import decoder
from treetop_plugins.capture.otlp import limits
from treetop_plugins.capture.otlp.attributes import MAX_TEXT_LENGTH, Attributes
from treetop_plugins.capture.otlp.schema import ShallowRequest
from treetop_plugins.capture.otlp.spans import Span, interpret

# These programs' own files say more, and their spans have no ids by which to join the two.
_SERVICES_READ_FROM_FILES = (
    "claude-code",
    "claude-code-desktop",
    "codex",
    "codex-app-server",
    "codex-tui",
    "codex_cli_rs",
    "codex_desktop",
    "codex_exec",
    "codex_mcp_server",
    "codex_sdk_ts",
    "codex_tui",
    "codex_vscode",
    "gemini-cli",
    "opencode",
)
# Each message of a conversation becomes several attributes with these prefixes. None is needed.
_CONVERSATION_PREFIXES = ("llm.input_messages.", "llm.output_messages.", "llm.tools.")
_READ_KINDS = ("string_value", "bool_value", "int_value", "double_value", "array_value")
# JSON of the wrong shape raises the last three.
_DECODING_ERRORS = (
    message.DecodeError,
    json_format.Error,
    TypeError,
    AttributeError,
    RecursionError,
)
_TRACE_ID_BYTES = 16
_SPAN_ID_BYTES = 8

_decode_json = decoder(dict[str, Any])


def spans_in(body: bytes, *, is_json: bool) -> list[Span]:
    """Return the spans in an ExportTraceServiceRequest.

    Raises ValueError if it is malformed, and Refusal if it is over one of the `limits`.
    """
    try:
        encoded = _json_to_protobuf(body) if is_json else body
        limits.check_protobuf(encoded)
        request: Any = ShallowRequest.FromString(encoded)
    except _DECODING_ERRORS as error:
        raise ValueError(type(error).__name__) from error
    spans: list[Span] = []
    for resource_spans in request.resource_spans:
        spans += _spans_of_resource(resource_spans)
    return spans


def _spans_of_resource(resource_spans: trace_pb2.ResourceSpans) -> Iterator[Span]:
    resource = _attributes(resource_spans.resource.attributes)
    if resource.get("service.name") in _SERVICES_READ_FROM_FILES:
        return
    for scope in resource_spans.scope_spans:
        for raw in scope.spans:
            if raw.trace_id and raw.span_id:
                yield _span(raw, resource)


def _span(raw: trace_pb2.Span, resource: dict[str, object]) -> Span:
    # Some exporters give a root span a parent id of all zeros.
    has_parent = any(raw.parent_span_id)
    span = Span(
        trace=raw.trace_id[:_TRACE_ID_BYTES].hex(),
        id=raw.span_id[:_SPAN_ID_BYTES].hex(),
        parent=raw.parent_span_id[:_SPAN_ID_BYTES].hex() if has_parent else None,
        name=raw.name[:MAX_TEXT_LENGTH],
        started=_epoch_seconds(raw.start_time_unix_nano),
        ended=_epoch_seconds(raw.end_time_unix_nano),
        failed=raw.status.code == trace_pb2.Status.STATUS_CODE_ERROR,
    )
    interpret(span, Attributes(resource | _attributes(raw.attributes)))
    return span


def _epoch_seconds(nanoseconds: int) -> float | None:
    """Protobuf gives 0 for a time that is missing."""
    return nanoseconds / 1e9 if nanoseconds else None


def _json_to_protobuf(body: bytes) -> bytes:
    limits.check_json(body)
    document = _decode_json(body.strip() or b"{}")
    resources = document.get("resourceSpans") or []
    scopes = _children(resources, "scopeSpans")
    spans = _children(scopes, "spans")
    for span in spans:
        _prepare_json_span(span)
    request = trace_pb2.TracesData()
    json_format.ParseDict(document, request, ignore_unknown_fields=True)
    return request.SerializeToString()


def _children(parents: list[dict[str, Any]], key: str) -> list[dict[str, Any]]:
    """Join the parents' lists. There can be no more resources or scopes than spans."""
    limits.check_span_count(len(parents))
    children: list[dict[str, Any]] = []
    for parent in parents:
        children += parent.get(key) or ()
    limits.check_span_count(len(children))
    return children


def _prepare_json_span(span: dict[str, Any]) -> None:
    # OTLP's JSON writes ids in hex, where protobuf's own JSON has base64.
    for key in ("traceId", "spanId", "parentSpanId"):
        span[key] = base64.b64encode(bytes.fromhex(span.get(key) or "")).decode()
    # Nothing reads these two, and links hold more ids in hex.
    span["links"] = None
    span["events"] = None
    # Protobuf's JSON parser is slow, so it gets only the attributes that may be read.
    pairs = {pair.get("key") or "": pair for pair in span.get("attributes") or ()}
    span["attributes"] = [pair for key, pair in pairs.items() if _may_be_read(key, pair)]


def _may_be_read(key: str, pair: dict[str, Any]) -> bool:
    value = pair.get("value") or {}
    if key.startswith(_CONVERSATION_PREFIXES) or "kvlistValue" in value:
        return False
    items = (value.get("arrayValue") or {}).get("values") or ()
    return all("stringValue" in item for item in items)


def _attributes(pairs: Iterable[KeyValue]) -> dict[str, object]:
    return {
        pair.key: _value(pair.value)
        for pair in pairs
        if not pair.key.startswith(_CONVERSATION_PREFIXES)
    }


def _value(value: AnyValue) -> object:
    """Return a scalar, or the bytes of an array, which `Attributes` parses if it is asked for."""
    kind = value.WhichOneof("value")
    return getattr(value, kind) if kind in _READ_KINDS else None
