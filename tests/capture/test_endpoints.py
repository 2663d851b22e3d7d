"""Bedrock, the older Completions API, background responses, and the paths that pass unread."""

import json

import pytest

from tests.support.exchanges import aws_frame, exchange, sse
from tests.support.wire import Wire

BEDROCK_MODEL = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
can_run_in_background = pytest.mark.parametrize("protocol", ["responses", "interactions"])


def on_bedrock(action):
    made = exchange("anthropic", model="claude-sonnet-4-5-20250929")
    made.path = f"/model/{BEDROCK_MODEL}/{action}"
    del made.request["model"]
    return made


def counts(wire):
    totals = wire.after(0).totals()
    return totals.calls, totals.input, totals.output


def test_bedrocks_invoke():
    made = on_bedrock("invoke")
    wire = Wire().call(made, [json.dumps(made.whole).encode()])

    assert counts(wire) == (1, 1000, 50)
    assert wire.calls()[0].requested_model == BEDROCK_MODEL
    assert wire.model.alerts() == []


@pytest.mark.parametrize("size", [1, 7, 10_000])
def test_bedrocks_event_stream_in_chunks_of_any_size(size):
    made = on_bedrock("invoke-with-response-stream")
    body = b"".join(aws_frame(event) for event in made.events)
    chunks = [body[start : start + size] for start in range(0, len(body), size)]

    assert counts(Wire().call(made, chunks)) == (1, 1000, 50)


def test_an_exception_in_bedrocks_event_stream():
    made = on_bedrock("invoke-with-response-stream")
    chunks = [aws_frame(made.events[0]), aws_frame(exception="throttlingException")]

    (call,) = Wire().call(made, chunks).calls()

    assert (call.stop, call.error) == ("error", "throttlingException")


def test_the_older_completions_api():
    made = exchange("chat")
    made.path = "/v1/completions"
    made.request = {"model": "model-x", "prompt": "hi", "max_tokens": 50}
    wire = Wire()
    observer = wire.begin(made)

    observer.response_chunk(sse({"choices": [{"text": "word " * 10}]}))
    assert wire.calls()[0].usage.output == 8

    last = {"choices": [{"text": "", "finish_reason": "length"}], "usage": made.whole["usage"]}
    observer.response_chunk(sse(last))
    observer.end()
    assert counts(wire) == (1, 1000, 50)
    assert wire.calls()[0].stop == "length"


def queued(protocol):
    """Start a background response, and return the wire, its path and its final body."""
    made = exchange(protocol, id="r1", cap=60_000)
    made.request["background"] = True
    wire = Wire().call(made, [json.dumps({"id": "r1", "status": "queued"}).encode()])
    return wire, f"{made.path}/r1", made.whole


@can_run_in_background
def test_a_background_response_is_in_flight_until_a_poll_ends_it_and_counts_once(protocol):
    wire, path, final = queued(protocol)
    wire.request("GET", path, {"error": {"code": 500}}, status=500)
    for _ in range(20):
        wire.request("GET", path, {"id": "r1", "status": "in_progress"})
        assert wire.after(60).alerts == ()
    assert wire.calls()[0].in_flight

    wire.request("GET", path, final).request("GET", path, final)

    assert counts(wire) == (1, 1000, 50)


@can_run_in_background
def test_a_background_stream_that_is_dropped_and_resumed_counts_once(protocol):
    made = exchange(protocol, id="r1")
    made.request["background"] = True
    wire = Wire()
    observer = wire.begin(made)
    observer.response_chunk(b"".join(made.chunks[:2]))
    observer.end(cancelled=True)

    wire.request("GET", f"{made.path}/r1", made.body)

    assert counts(wire) == (1, 1000, 50)
    assert wire.model.totals().failed_attempts == 0


@can_run_in_background
def test_a_background_response_without_polls_is_unknown_until_it_is_fetched(protocol):
    wire, path, final = queued(protocol)
    wire.after(400)
    assert counts(wire) == (1, None, None)
    assert wire.after(4000).alerts == ()

    assert counts(wire.request("GET", path, final)) == (1, 1000, 50)


@can_run_in_background
def test_a_background_response_can_be_cancelled(protocol):
    wire, path, _final = queued(protocol)
    wire.request("POST", f"{path}/cancel", {"id": "r1", "status": "cancelled"})
    assert [call.stop for call in wire.calls()] == ["cancelled"]


def test_fetching_a_stored_response_is_no_call():
    made = exchange("responses", id="r1")
    wire = Wire().call(made)
    wire.request("GET", "/v1/responses/r1", made.whole)
    wire.request("GET", "/v1/responses/older", made.whole | {"id": "older"})
    assert counts(wire) == (1, 1000, 50)


@pytest.mark.parametrize(
    ("method", "path", "status", "names"),
    [
        ("POST", "/v1/embeddings", 200, ["/embeddings"]),
        ("POST", "/v1beta/models/m:embedContent", 200, [":embedContent"]),
        ("POST", "/model/amazon.nova-pro-v1:0/converse", 200, ["/converse"]),
        ("POST", "/v1/things/sk-Secret123", 200, ["another path"]),
        ("POST", "/v1/embeddings", 404, []),
        ("POST", "/v1/messages/count_tokens", 200, []),
        ("GET", "/v1/models", 200, []),
    ],
)
def test_an_endpoint_that_may_cost_money_is_named_once(method, path, status, names):
    wire = Wire().request(method, path, {}, status).request(method, path, {}, status)
    assert wire.recorder.unread.names == names
