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

CAPTURES = sorted(Path(__file__).with_name("otlp_requests").iterdir())
PROTOBUF = {"content-type": "application/x-protobuf"}
every_capture = pytest.mark.parametrize("capture", CAPTURES, ids=lambda path: path.name)


def bodies(capture):
    return [path.read_bytes() for path in sorted(capture.glob("*.pb"))]


def model_of(*batches):
    model, traces = Model(), Traces()
    for batch in batches:
        model.add(*traces.add(batch)).view(10**7)
    return model


def of_json(*spans, **options):

    return spans_in(json.dumps(request_of(*spans, **options)).encode(), is_json=True)


@pytest.fixture
def receiver():
    with server("otlp") as (_, url):
        yield url


@every_capture
@pytest.mark.parametrize("seed", range(4))
def test_the_tree_is_right_whatever_the_order_and_with_spans_that_come_twice(capture, seed):
    spans = [each for body in bodies(capture) * 2 for each in spans_in(body, is_json=False)]
    if seed:
        Random(seed).shuffle(spans)
    seen = snapshot_json(model_of(*([each] for each in spans)).view(10**7))
    assert_exact(seen, true_agents(capture))
    assert len(seen["agents"]) == len(true_agents(capture))


@every_capture
def test_calls_show_in_one_tree_before_their_agents_spans_arrive(capture):
    batches = [spans_in(body, is_json=False) for body in bodies(capture)]
    (tree,) = model_of(*batches[: len(batches) // 2]).view(10**7).trees
    assert 0 < tree.total.calls < sum(agent["calls"] for agent in true_agents(capture))


def test_over_http_with_gzip_and_no_prompt_in_the_log(receiver, home):
    for body in bodies(CAPTURES[0]):
        response = httpx.post(
            receiver + "/v1/traces",
            content=gzip.compress(body),
            headers=PROTOBUF | {"content-encoding": "gzip"},
        )
        assert (response.status_code, response.content, response.headers["content-type"]) == (
            200,
            b"",
            "application/x-protobuf",
        )
    eventually(
        lambda: (
            snapshot("--since", "all")["totals"]["agents"] == 5
            and snapshot("--since", "all")["totals"]["calls"] == 9
        )
    )
    assert_exact(snapshot("--since", "all"), true_agents(CAPTURES[0]))
    assert "trimmed" not in next(home.rglob("*.jsonl")).read_text()


def test_json_has_hex_ids_and_only_spans_of_frameworks_count(receiver):
    agent = span(
        "0a", None, **{"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "lead"}
    )
    posts = [("logs", {"resourceLogs": []}), ("metrics", {}), ("traces", {})]
    posts += [
        ("traces", request_of(chat_span(f"{n}f", None), service=name))
        for n, name in enumerate(("claude-code", "codex_exec", "gemini-cli"))
    ]
    for signal, body in [*posts, ("traces", request_of(chat_span("0b", "0A"), agent))]:
        assert httpx.post(f"{receiver}/v1/{signal}", json=body).json() == {}
    (lead,) = eventually(lambda: snapshot("--since", "all")["agents"])
    assert pick(lead, "label", "calls", "input", "cache_read") == ("lead", 1, 1000, None)


def test_what_is_refused(receiver):
    zipped = PROTOBUF | {"content-encoding": "gzip"}
    refusals = [
        (400, "/v1/traces", b"\xff\xff\xff", PROTOBUF),
        (400, "/v1/traces", b'{"resourceSpans":[7]}', {"content-type": "application/json"}),
        (400, "/v1/traces", b"not gzip", zipped),
        (413, "/v1/traces", bytes(2**26 + 1), PROTOBUF),
        (413, "/v1/traces", gzip.compress(bytes(2**26 + 1), 1), zipped),
        (415, "/v1/traces", b"x", {"content-type": "text/plain"}),
        (404, "/", b"", PROTOBUF),
    ]
    for status, path, body, headers in refusals:
        response = httpx.post(receiver + path, content=body, headers=headers, timeout=30)
        assert response.status_code == status
        assert response.content[:2] in (b'{"', b"\x12%c" % (len(response.content) - 2))


def test_a_call_whose_counts_were_dropped_is_unknown():
    totals = model_of(of_json(span("01", None, **{"openinference.span.kind": "LLM"}))).totals()
    assert (totals.calls, totals.input) == (1, None)


def test_calls_of_a_client_with_no_agent_share_a_row():
    batches = (of_json(chat_span("01", None) | {"traceId": f"{n:032x}"}) for n in (1, 2, 3))
    assert [(tree.label, tree.own.calls) for tree in model_of(*batches).view().trees] == [
        ("app", 3)
    ]


def test_spans_that_are_each_others_parents_are_still_counted():
    assert (
        model_of(of_json(span("01", "02"), span("02", "01"), chat_span("03", "01"))).totals().calls
        == 1
    )
