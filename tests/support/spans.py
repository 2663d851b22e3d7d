"""OTLP's JSON."""

from tests.support.events import T0


def span(span_id, parent, started=T0, ended=T0 + 2, **attributes):
    values = {int: "intValue", str: "stringValue"}
    return {
        "traceId": "ab" * 16,
        "spanId": span_id * 8,
        "parentSpanId": parent and parent * 8,
        "name": "span",
        "startTimeUnixNano": str(int(started * 1e9)),
        "endTimeUnixNano": int(ended * 1e9),
        "attributes": [
            {"key": key, "value": {values[type(value)]: str(value)}}
            for key, value in attributes.items()
        ],
        "fromTheFuture": True,
    }


def chat_span(span_id, parent, **times):
    counts = {
        "gen_ai.usage.input_tokens": 1000,
        "gen_ai.usage.output_tokens": 50,
        "gen_ai.usage.prompt_tokens": 1000,
    }
    return span(span_id, parent, **times, **counts, **{"gen_ai.operation.name": "chat"})


def request_of(*spans, service="app"):
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": service}}]}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": list(spans)}]}]}
