"""Turns an OTLP request body into spans."""

import base64
from collections.abc import Iterable
from typing import Any

from google.protobuf import json_format, message
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from treetop.api import decoder
from treetop_plugins.capture.otlp.spans import Attributes, Span, interpret

# Their own files say more, and their spans have no ids to join those by.
_READ_FROM_FILES = ("claude-code", "gemini-cli", "codex", "opencode")
# Each message of a conversation becomes several attributes.
_CONVERSATION = ("llm.input_messages.", "llm.output_messages.", "llm.tools.")
_decode_json = decoder(dict[str, Any])


def spans_in(body: bytes, *, is_json: bool) -> list[Span]:
    """Raises ValueError."""
    try:
        request = _from_json(body) if is_json else ExportTraceServiceRequest.FromString(body)
    except (
        message.DecodeError,
        json_format.Error,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        raise ValueError(type(error).__name__) from None
    spans = []
    for group in request.resource_spans:
        resource = _attributes(group.resource.attributes)
        if str(resource.get("service.name")).startswith(_READ_FROM_FILES):
            continue
        for raw in (
            each
            for scope in group.scope_spans
            for each in scope.spans
            if each.trace_id and each.span_id
        ):
            span = Span(
                trace=raw.trace_id[:16].hex(),
                id=raw.span_id[:8].hex(),
                parent=raw.parent_span_id[:8].hex() if any(raw.parent_span_id) else None,
                name=raw.name[:200],
                started=raw.start_time_unix_nano / 1e9 or None,
                ended=raw.end_time_unix_nano / 1e9 or None,
                failed=raw.status.code == Status.STATUS_CODE_ERROR,
            )
            interpret(span, resource | _attributes(raw.attributes))
            spans.append(span)
    return spans


def _from_json(body: bytes) -> ExportTraceServiceRequest:
    """OTLP's JSON writes ids in hex, where protobuf's own has base64."""
    document = _decode_json(body.strip() or b"{}")
    scopes = (
        scope
        for group in document.get("resourceSpans") or ()
        for scope in group.get("scopeSpans") or ()
    )
    for span in (span for scope in scopes for span in scope.get("spans") or ()):
        for key in ("traceId", "spanId", "parentSpanId"):
            span[key] = base64.b64encode(bytes.fromhex(span.get(key) or "")).decode()
        span["links"] = span["events"] = None
    return json_format.ParseDict(document, ExportTraceServiceRequest(), ignore_unknown_fields=True)


def _attributes(pairs: Iterable[KeyValue]) -> Attributes:
    return {
        pair.key: _value(pair.value) for pair in pairs if not pair.key.startswith(_CONVERSATION)
    }


def _value(value: AnyValue) -> object:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_value(each) for each in value.array_value.values]
    return (
        getattr(value, kind)
        if kind in ("string_value", "bool_value", "int_value", "double_value")
        else None
    )
