"""The OTLP receiver, on requests recorded from real frameworks and on made-up spans."""

import gzip
import json
from pathlib import Path
from random import Random

import httpx
import pytest

from tests.support.cli import eventually, pick, server, snapshot
from tests.support.events import Model
from tests.support.spans import chat_span, request_of, span
from tests.support.truth import assert_exact, true_agents
from treetop.reports.snapshot import snapshot_json
from treetop_plugins.capture.otlp.decoding import spans_in
from treetop_plugins.capture.otlp.traces import Traces

RECORDINGS = sorted(Path(__file__).with_name("otlp_requests").iterdir())
JSON = {"content-type": "application/json"}
PROTOBUF = {"content-type": "application/x-protobuf"}
GZIPPED_PROTOBUF = PROTOBUF | {"content-encoding": "gzip"}
# The model's clock is set this far on, so that it is past every time in the recordings.
MUCH_LATER_S = 10**7

every_recording = pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.name)


def bodies(recording):
    return [path.read_bytes() for path in sorted(recording.glob("*.pb"))]


def batches_of(recording):
    return [spans_in(body, is_json=False) for body in bodies(recording)]


def json_batch(*spans):
    return spans_in(json.dumps(request_of(*spans)).encode(), is_json=True)


def model_of(*batches):
    """Take in the batches in turn, with a view after each, as a live screen would."""
    model = Model()
    traces = Traces()
    for batch in batches:
        model.add(*traces.add(batch))
        model.view(MUCH_LATER_S)
    return model


def full_snapshot():
    return snapshot("--since", "all")


@pytest.fixture
def receiver():
    """The URL of a receiver. It logs to the state folder, where a snapshot finds its calls."""
    with server("otlp") as (_, url):
        yield url


@every_recording
@pytest.mark.parametrize("seed", [None, 1, 2, 3])
def test_the_tree_is_right_whatever_the_order_and_with_spans_that_come_twice(recording, seed):
    spans = []
    for batch in batches_of(recording) + batches_of(recording):
        spans += batch
    if seed is not None:
        Random(seed).shuffle(spans)

    model = model_of(*([one_span] for one_span in spans))

    seen = snapshot_json(model.view(MUCH_LATER_S))
    assert_exact(seen, true_agents(recording))
    assert len(seen["agents"]) == len(true_agents(recording))


@every_recording
def test_calls_show_in_one_tree_before_their_agents_spans_arrive(recording):
    batches = batches_of(recording)
    first_half = batches[: len(batches) // 2]

    (tree,) = model_of(*first_half).view(MUCH_LATER_S).trees

    all_calls = sum(agent["calls"] for agent in true_agents(recording))
    assert 0 < tree.total.calls < all_calls


def test_over_http_with_gzip_and_no_prompt_in_the_log(receiver, home):
    recording = RECORDINGS[0]
    for body in bodies(recording):
        zipped = gzip.compress(body)
        response = httpx.post(receiver + "/v1/traces", content=zipped, headers=GZIPPED_PROTOBUF)
        assert (response.status_code, response.content) == (200, b"")
        assert response.headers["content-type"] == "application/x-protobuf"

    eventually(lambda: pick(full_snapshot()["totals"], "agents", "calls") == (5, 9))
    assert_exact(full_snapshot(), true_agents(recording))
    (log,) = home.rglob("*.jsonl")
    # Each prompt in the recordings was replaced with this word.
    assert "trimmed" not in log.read_text()


def test_json_has_hex_ids_and_only_spans_of_frameworks_count(receiver):
    def post(signal, body):
        assert httpx.post(f"{receiver}/v1/{signal}", json=body).json() == {}

    post("logs", {"resourceLogs": []})
    post("metrics", {})
    post("traces", {})
    post("traces", request_of(chat_span("0f", None), service="claude-code"))
    post("traces", request_of(chat_span("1f", None), service="codex_exec"))
    post("traces", request_of(chat_span("2f", None), service="gemini-cli"))
    attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "lead"}
    post("traces", request_of(chat_span("0b", parent="0A"), span("0a", None, **attributes)))

    (lead,) = eventually(lambda: full_snapshot()["agents"])
    assert pick(lead, "label", "calls", "input", "cache_read") == ("lead", 1, 1000, None)


def refusal_message(response):
    """Return the message of the google.rpc.Status in a response, in either encoding."""
    if response.headers["content-type"] == "application/json":
        return response.json()["message"]
    tag, length, *text = response.content
    assert (tag, length) == (0x12, len(text))
    return bytes(text).decode()


def test_what_is_refused(receiver):
    too_large = bytes(64 * 2**20 + 1)
    refusals = [
        ("/v1/traces", b"\xff\xff\xff", PROTOBUF, 400, "no ExportTraceServiceRequest"),
        ("/v1/traces", b'{"resourceSpans":[7]}', JSON, 400, "no ExportTraceServiceRequest"),
        ("/v1/traces", b"not gzip", GZIPPED_PROTOBUF, 400, "no whole gzip stream"),
        ("/v1/traces", too_large, PROTOBUF, 413, "over 64 MB"),
        ("/v1/traces", gzip.compress(too_large, 1), GZIPPED_PROTOBUF, 413, "over 64 MB"),
        ("/v1/traces", b"x", {"content-type": "text/plain"}, 415, "the content type must be"),
        ("/", b"", PROTOBUF, 404, "spans go to /v1/traces"),
    ]
    for path, body, headers, status, message in refusals:
        response = httpx.post(receiver + path, content=body, headers=headers, timeout=30)
        assert response.status_code == status
        assert message in refusal_message(response)


def test_a_call_whose_counts_were_dropped_is_unknown():
    without_counts = span("01", None, **{"openinference.span.kind": "LLM"})
    totals = model_of(json_batch(without_counts)).totals()
    assert (totals.calls, totals.input) == (1, None)


def test_calls_of_a_client_with_no_agent_share_a_row():
    spans = [chat_span("01", None) | {"traceId": digit * 32} for digit in "123"]
    (tree,) = model_of(*map(json_batch, spans)).view().trees
    assert (tree.label, tree.own.calls) == ("app", 3)


def test_spans_that_are_each_others_parents_are_still_counted():
    batch = json_batch(span("01", "02"), span("02", "01"), chat_span("03", "01"))
    assert model_of(batch).totals().calls == 1


def call_of(attributes):
    made = span("01", None, **{"gen_ai.operation.name": "chat"}, **attributes)
    (only,) = json_batch(made)
    return only.event


@pytest.mark.parametrize(
    ("service", "spans"), [("codex_cli_rs", 0), ("codex-review-bot", 1), ("claude-code-evals", 1)]
)
def test_only_the_agent_programs_own_spans_are_left_out(service, spans):
    body = json.dumps(request_of(chat_span("01", None), service=service)).encode()
    assert len(spans_in(body, is_json=True)) == spans


@pytest.mark.parametrize(
    ("reasons", "stop", "failure"),
    [
        (["length", "stop"], "length", None),
        (["content_filter", "stop"], "end", None),
        (["refusal"], "end", "refusal"),
        ("content-filter", "end", "content_filter"),
        (["malformed_function_call"], "end", "malformed_function_call"),
        (["safety"], "end", "SAFETY"),
        (["other"], "end", None),
    ],
)
def test_finish_reasons(reasons, stop, failure):
    call = call_of({"gen_ai.response.finish_reasons": reasons})
    assert (call.stop, call.failure) == (stop, failure)


@pytest.mark.parametrize(("served", "tier"), [("flex", "flex"), ("default", None)])
def test_the_served_tier_outranks_the_requested_one(served, tier):
    attributes = {"openai.request.service_tier": "priority", "openai.response.service_tier": served}
    assert call_of(attributes).service_tier == tier


def test_the_effort_and_audio_tokens():
    call = call_of(
        {
            "gen_ai.request.reasoning.level": "high",
            "gen_ai.usage.input_tokens": 100,
            "gen_ai.usage.audio.input_tokens": 60,
        }
    )
    assert (call.effort, call.usage.audio_input) == ("high", 60)
