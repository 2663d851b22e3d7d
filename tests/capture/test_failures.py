"""Responses that are no success, and the state in which the recorder leaves their agents."""

import pytest

from tests.support.events import T0
from tests.support.exchanges import exchange, sse
from tests.support.wire import Wire
from treetop.api import Agent

LEAD = {"x-treetop-agent": "lead"}
WORKER = {"x-treetop-agent": "worker", "x-treetop-parent": "lead"}


def last_record(wire, name):
    records = [event for event in wire.events if isinstance(event, Agent)]
    return [record for record in records if record.id.endswith(f"::{name}")][-1]


def turn_away(wire, times):
    for _ in range(times):
        wire.call(exchange("chat"), [b"{}"], status=429, request_headers=WORKER)
    return wire


def incomplete(reason):
    return {"status": "incomplete", "incomplete_details": {"reason": reason}}


@pytest.mark.parametrize(
    ("protocol", "fields", "failure"),
    [
        ("anthropic", {"stop_reason": "refusal"}, "refusal"),
        ("anthropic", {"stop_reason": "server_timeout"}, "server_timeout"),
        ("anthropic", {"stop_reason": "schema_enforcement_failed"}, "schema_enforcement_failed"),
        ("chat", {"choices": [{"finish_reason": "content_filter"}]}, "content_filter"),
        ("responses", incomplete("content_filter"), "content_filter"),
        ("responses", incomplete("reasoning_deadline_exceeded"), "reasoning_deadline_exceeded"),
        ("gemini", {"candidates": [{"finishReason": "SAFETY"}]}, "SAFETY"),
        (
            "gemini",
            {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]},
            "MALFORMED_FUNCTION_CALL",
        ),
        (
            "gemini",
            {"candidates": None, "promptFeedback": {"blockReason": "OTHER"}},
            "blocked prompt: OTHER",
        ),
        ("interactions", {"status": "budget_exceeded"}, "budget_exceeded"),
    ],
)
def test_a_failure_keeps_its_reason_and_its_tokens(protocol, fields, failure):
    made = exchange(protocol, tool=True)
    wire = Wire().call(made, [sse(made.whole | fields)], request_headers=WORKER)

    (call,) = wire.calls()
    assert (call.failure, call.usage.input, call.usage.output) == (failure, 1000, 50)
    alert = wire.close().model.alert()
    assert alert.kind == "failed"
    assert failure in alert.message


@pytest.mark.parametrize(
    ("protocol", "fields"),
    [
        ("anthropic", {"stop_reason": "pause_turn"}),
        ("anthropic", {"stop_reason": "a_later_word"}),
        ("responses", incomplete("steered")),
        ("gemini", {"candidates": [{"finishReason": "CONTINUATION"}]}),
        (
            "chat",
            {
                "choices": [
                    {"index": 0, "finish_reason": "stop"},
                    {"index": 1, "finish_reason": "content_filter"},
                ]
            },
        ),
    ],
)
def test_other_stops_are_no_failures(protocol, fields):
    made = exchange(protocol)
    wire = Wire().call(made, [sse(made.whole | fields)], request_headers=WORKER)
    assert wire.close().model.alerts() == []


def test_a_worker_that_never_got_an_answer_has_failed_though_its_program_exits_well():
    wire = turn_away(Wire(), times=3).close("done")

    record = last_record(wire, "worker")
    assert (record.state, record.error) == ("failed", "429")
    assert wire.model.totals().failed_attempts == 3


def test_a_worker_whose_last_call_failed_has_failed_once_it_stays_quiet():
    wire = turn_away(Wire().call(exchange("chat", tool=True), request_headers=WORKER), times=1)
    assert last_record(wire, "worker").state == "waiting"

    wire.after(400)

    record = last_record(wire, "worker")
    assert (record.state, record.error, record.at) == ("failed", "429", T0 + 2)


def test_a_retry_that_is_cut_short_by_the_exit_keeps_the_earlier_cause():
    wire = turn_away(Wire(), times=2)
    wire.begin(exchange("chat"), request_headers=WORKER)
    assert wire.after(1).totals().failed_attempts == 2

    assert last_record(wire.close(), "worker").error == "429"


def test_a_worker_that_recovers_has_not_failed():
    wire = turn_away(Wire(), times=2).call(exchange("chat"), request_headers=WORKER).close()

    assert last_record(wire, "worker").state == "done"
    assert wire.model.alerts() == []


@pytest.mark.parametrize(("state", "error"), [("done", None), ("failed", "exit status 1")])
def test_a_lead_ends_when_its_program_exits_so_its_workers_are_no_orphans(state, error):
    wire = Wire().call(exchange("chat"), request_headers=LEAD)
    for _ in range(3):
        wire.after(60)
        wire.call(exchange("chat"), request_headers=WORKER)

    record = last_record(wire.close(state, error), "lead")

    assert (record.state, record.error, record.at) == (state, error, T0 + 184)
    assert ("orphan", "worker") not in wire.model.alerts(200)
