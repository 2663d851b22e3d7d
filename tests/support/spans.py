"""Builds spans and export requests in OTLP's JSON encoding."""

from tests.support.events import T0

_VALUE_KEYS = {int: "intValue", str: "stringValue"}


def span(span_id, parent, started=T0, ended=T0 + 2, **attributes):
    """Make a span. Its id and its parent's are two hex digits, repeated to the full length."""
    return {
        "traceId": "ab" * 16,
        "spanId": span_id * 8,
        "parentSpanId": parent * 8 if parent else None,
        "name": "span",
        # A time may be written as a string or as a number.
        "startTimeUnixNano": str(int(started * 1e9)),
        "endTimeUnixNano": int(ended * 1e9),
        "attributes": _key_values(attributes),
        "aFieldOfALaterVersion": True,
    }


def chat_span(span_id, parent, **times):
    """Make the span of a model call. It gives its input under two names, as real ones do."""
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.usage.input_tokens": 1000,
        "gen_ai.usage.prompt_tokens": 1000,
        "gen_ai.usage.output_tokens": 50,
    }
    return span(span_id, parent, **times, **attributes)


def request_of(*spans, service="app"):
    resource = {"attributes": _key_values({"service.name": service})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": list(spans)}]}]}


def _key_values(attributes):
    return [{"key": key, "value": _any_value(value)} for key, value in attributes.items()]


def _any_value(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": [_any_value(item) for item in value]}}
    return {_VALUE_KEYS[type(value)]: str(value)}


def field(number, content):
    """Encode a protobuf field that holds a message or a string."""
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _varint(number):
    if number < 0x80:
        return bytes([number])
    return bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
