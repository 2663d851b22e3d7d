"""Small requests cannot cost the receiver much, and real exporters' largest batches fit."""

import gzip
import json
import tracemalloc
import zlib

import pytest
import zstandard

from tests.support.events import Model
from tests.support.spans import chat_span, field, request_of, span
from treetop.api import Call
from treetop_plugins.capture.otlp.bodies import MAX_BODY_BYTES, decompressed
from treetop_plugins.capture.otlp.decoding import spans_in
from treetop_plugins.capture.otlp.refusal import Refusal
from treetop_plugins.capture.otlp.schema import ShallowRequest
from treetop_plugins.capture.otlp.traces import Traces
from treetop_plugins.capture.otlp.tree import Tree

COMPRESSORS = {
    "gzip": lambda data: gzip.compress(data, 1),
    "deflate": lambda data: zlib.compress(data, 1),
    "zstd": zstandard.compress,
}
IDS = field(1, b"t" * 16) + field(2, b"s" * 8)
MANY = 3_000_001


def protobuf_of(span_fields, copies=1):
    return field(1, field(2, field(2, IDS + span_fields) * copies))


def attribute(key, value):
    return field(9, field(1, key) + field(2, value))


def spans_of(*spans):
    return spans_in(json.dumps(request_of(*spans)).encode(), is_json=True)


@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_decompression_stops_at_the_limit(encoding):
    compress = COMPRESSORS[encoding]
    assert decompressed(compress(b"small"), encoding) == b"small"
    bomb = compress(bytes(3 * MAX_BODY_BYTES))

    tracemalloc.start()
    try:
        with pytest.raises(Refusal, match="over 64 MB"):
            decompressed(bomb, encoding)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak < 3 * MAX_BODY_BYTES


@pytest.mark.parametrize(
    ("make_body", "limit"),
    [
        (lambda: field(1, field(2, field(2, b"") * MANY)), "100,000 spans"),
        (lambda: field(1, field(2, b"") * MANY), "1,000,000 attributes"),
        (lambda: protobuf_of(field(9, b"") * MANY), "1,000,000 attributes"),
        (lambda: field(1, field(1, field(1, b"") * 1001)), "1,000 attributes for one resource"),
    ],
    ids=["spans", "scopes", "attributes", "resource"],
)
def test_protobuf_with_too_many_messages_is_refused(make_body, limit):
    with pytest.raises(Refusal, match=limit):
        spans_in(make_body(), is_json=False)


def test_arrays_and_events_are_not_parsed_however_long():
    empty_items = field(1, b"") * MANY
    body = protobuf_of(attribute(b"agent.name", field(5, empty_items)) + field(11, empty_items))

    (parsed,) = ShallowRequest.FromString(body).resource_spans[0].scope_spans[0].spans
    (read,) = spans_in(body, is_json=False)

    assert parsed.events == parsed.attributes[0].value.array_value == empty_items
    assert read.agent_name is None


@pytest.mark.parametrize("item", [b"{},", b"[],", b'"",', b"0,", b"[", b'"\\\\",'])
def test_json_with_too_many_values_is_refused(item):
    with pytest.raises(Refusal, match="3,000,000 JSON values"):
        spans_in(b'{"unknown":[' + item * MANY + b"0]}", is_json=True)


def test_json_with_too_many_spans_is_refused():
    with pytest.raises(Refusal, match="100,000 spans"):
        spans_of(*[{}] * 100_001)


@pytest.mark.parametrize(("items", "name"), [(10, "lead"), (100_000, None)])
def test_json_inside_an_attribute_has_a_limit_too(items, name):
    metadata = json.dumps({"lc_agent_name": "lead", "more": [{}] * items})
    (read,) = spans_of(span("01", None, metadata=metadata))
    assert read.agent_name == name


def test_json_in_a_prompt_does_not_count_towards_the_limit():
    (read,) = spans_of(span("01", None, prompt='{"a":[\\,' * (MANY // 2)))
    assert read.id == "01" * 8


def test_a_full_batch_of_long_conversations_fits():
    messages = [
        attribute(b"llm.input_messages.%d.message.content" % number, field(1, b"x" * 50))
        for number in range(1300)
    ]
    body = protobuf_of(b"".join(messages), copies=512)

    assert 0.9 * MAX_BODY_BYTES < len(body) < MAX_BODY_BYTES
    assert len(spans_in(body, is_json=False)) == 512


def numbered(made, number, parent):
    return made | {"spanId": f"{number:016x}", "parentSpanId": f"{parent:016x}"}


def calls_under_one_agent(number):
    return [numbered(chat_span("01", None), number, parent=10**9)]


def an_agent_for_each_call(number):
    agent = span("01", None, **{"gen_ai.operation.name": "invoke_agent"})
    return [
        numbered(chat_span("01", None), number, parent=10**6 + number),
        numbered(agent, 10**6 + number, parent=10**9),
    ]


def each_step_inside_the_next(number):
    return [
        numbered(chat_span("01", None), number, parent=10**6 + number),
        numbered(span("01", None), 10**6 + number, parent=10**6 + number + 1),
    ]


@pytest.mark.parametrize(
    "shape", [calls_under_one_agent, an_agent_for_each_call, each_step_inside_the_next]
)
def test_a_batch_revises_a_few_spans_however_long_its_trace_is(shape, monkeypatch):
    traces = Traces()
    model = Model()
    for number in range(1, 300):
        model.add(*traces.add(spans_of(*shape(number))))
    revised = []
    revise = Tree._revise_span

    def count_and_revise(tree, placed):
        revised.append(placed)
        revise(tree, placed)

    monkeypatch.setattr(Tree, "_revise_span", count_and_revise)

    events = traces.add(spans_of(*shape(300)))

    assert len(revised) <= 2
    assert sum(isinstance(event, Call) for event in events) == 1
    model.add(*events)
    assert model.totals().calls == 300
