"""What the recorder reads from each protocol, with no sockets and a clock that the test sets."""

import json
import logging

import pytest

from tests.support.events import Model
from tests.support.exchanges import PROTOCOLS, exchange, sse
from tests.support.wire import Wire
from treetop.api import Usage

every_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)


def only_call(*chunks, protocol="chat", **options):
    (call,) = Wire().call(exchange(protocol), chunks, **options).calls()
    return call


@every_protocol
@pytest.mark.parametrize("is_streamed", [True, False])
def test_a_call_is_read_in_full(protocol, is_streamed):
    made = exchange(protocol, tool=True)
    body = made.body if is_streamed else json.dumps(made.whole).encode()

    wire = Wire().call(made, [body])

    (call,) = wire.calls()
    assert (call.usage.input, call.usage.cache_read) == (1000, 400)
    assert (call.usage.output, call.usage.reasoning) == (50, 10)
    assert (call.model, call.requested_model) == ("model-x", "model-x")
    assert (call.cap, call.stop, call.basis) == (4096, "tool", None)
    assert wire.model.totals().tool_calls == 1


@every_protocol
def test_the_stop_word_decides_truncation(protocol):
    view = Wire().call(exchange(protocol, cut=True)).model.view()
    assert [alert.kind for alert in view.alerts] == ["truncated"]


@pytest.mark.parametrize(
    ("chunk", "usage"),
    [
        (
            {"usage": {"prompt_tokens": 9, "completion_tokens": 3, "total_tokens": 20}},
            Usage(input=9, output=11, reasoning=8),
        ),
        (
            {"x_groq": {"usage": {"prompt_tokens": 9, "completion_tokens": 3}}},
            Usage(input=9, output=3),
        ),
        (
            {"usage": {"prompt_tokens": 9, "prompt_cache_hit_tokens": 4}},
            Usage(input=9, cache_read=4),
        ),
        (
            {"usage": {"output_tokens": 3, "output_tokens_details": {"reasoning_tokens": 4}}},
            Usage(output=3, reasoning=3),
        ),
    ],
)
def test_the_usage_of_compatible_hosts(chunk, usage):
    assert only_call(b": keep-alive\n\n", sse(chunk)).usage == usage


def test_a_routers_cost_is_the_calls_cost():
    usage = {"prompt_tokens": 9, "completion_tokens": 3}
    assert only_call(sse({"usage": usage})).cost_usd is None
    assert only_call(sse({"usage": usage | {"cost": 0.25}})).cost_usd == 0.25


@pytest.mark.parametrize(
    ("headers", "model"),
    [
        ({"x-orca-resolved-model": "resolved"}, "resolved"),
        ({"x-orca-resolved-model": "resolved", "x-orca-fallback-model": "fallback"}, "fallback"),
    ],
)
def test_a_routers_headers_name_the_served_model(headers, model):
    assert only_call(exchange("chat").body, response_headers=headers).model == model


@pytest.mark.parametrize(
    ("protocol", "chunk", "error"),
    [
        ("chat", sse({"error": {"code": 502, "message": "secret"}}), "502"),
        (
            "responses",
            sse({"type": "error", "code": "server_error", "message": "secret"}),
            "server_error",
        ),
        (
            "anthropic",
            b"event: error\n" + sse({"type": "error", "error": {"type": "overloaded_error"}}),
            "overloaded_error",
        ),
        (
            "gemini",
            b'{\n "error": {\n  "code": 503,\n  "status": "UNAVAILABLE"\n }\n}\n',
            "UNAVAILABLE",
        ),
    ],
)
def test_an_error_in_mid_stream(protocol, chunk, error):
    call = only_call(exchange(protocol).chunks[0], chunk, protocol=protocol)
    assert (call.stop, call.error) == ("error", error)


def test_anthropics_cache_writes_are_part_of_input():
    made = exchange("anthropic")
    message_start = made.events[0]
    message_start["message"]["usage"]["cache_creation_input_tokens"] = 70

    (call,) = Wire().call(made).calls()

    assert (call.usage.input, call.usage.cache_write) == (1070, 70)


def test_anthropics_compaction_is_a_call_of_its_own():
    made = exchange("anthropic")
    message_delta = made.events[-2]
    message_delta["usage"]["iterations"] = [
        {"type": "compaction", "input_tokens": 7, "output_tokens": 5},
        {"type": "message"},
    ]

    totals = Wire().call(made).model.totals()

    assert (totals.calls, totals.input, totals.output) == (2, 1007, 55)


def test_retries_are_recorded_and_are_no_calls():
    wire = Wire()
    wire.call(exchange("chat"), [b"<html>"], status=429)
    wire.call(exchange("chat"), [b"<html>"], status=503)
    wire.call(exchange("chat"))

    attempts = [(call.error, call.retries) for call in wire.calls()]
    assert attempts == [("429", None), ("503", 1), (None, 2)]
    totals = wire.model.totals()
    assert (totals.calls, totals.failed_attempts) == (1, 2)


def test_a_host_that_always_gives_the_same_id_still_makes_two_calls():
    made = exchange("chat", id="chatcmpl-B9MBs8CjcvOU2jLn4n570S5qMJKcT")
    assert Wire().call(made).call(made).model.totals().calls == 2


@pytest.mark.parametrize("response_id", ["1", "chatcmpl-always-the-same", f"msg_{1:024}"])
def test_two_runs_through_a_gateway_that_repeats_its_ids_make_two_calls(response_id):
    first = Wire().call(exchange("chat", id=response_id, output=50))
    second = Wire().call(exchange("chat", id=response_id, output=70))

    totals = Model(*first.events).add(*second.events, source="another log").totals()

    assert (totals.calls, totals.output) == (2, 120)


def test_the_events_of_a_stream_give_the_same_when_read_twice():
    wire = Wire().call(exchange("anthropic"))
    assert Model(*wire.events, *wire.events).totals() == wire.model.totals()


def test_a_fault_is_logged_with_its_traceback_but_not_its_text(monkeypatch, caplog, capsys):
    made = exchange("chat", ["SECRET"])

    def quote_the_traffic(parser, document):
        raise KeyError(document)

    parser = "treetop_plugins.capture.recording.protocols.chat.ChatParser"
    monkeypatch.setattr(f"{parser}.read_response", quote_the_traffic)
    with caplog.at_level(logging.DEBUG):
        Wire(allow_faults=True).call(made).call(made)

    assert "in quote_the_traffic" in caplog.text
    assert "SECRET" not in caplog.text
    warning = "treetop: a call could not be followed (KeyError); traffic goes on.\n"
    assert capsys.readouterr().err == warning
