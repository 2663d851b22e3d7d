"""The tap as a process, over real loopback sockets."""

import gzip
import json
import os
import resource
import socket
import stat
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest

from tests.support.cli import eventually, free_port, pick, run, server, snapshot
from tests.support.exchanges import PROTOCOLS, exchange
from tests.support.transcripts import SESSION, answer, claude
from tests.support.upstream import Answer
from treetop_plugins.capture.journal import prune
from treetop_plugins.capture.options import Retention


@pytest.fixture
def tap(upstream):
    """Its URL. It logs to the state folder, where a snapshot finds it."""
    with server("tap", "--upstream", upstream.url + "/api") as (_, url):
        yield url


def totals_once(name, value):
    return eventually(lambda: (totals := snapshot()["totals"])[name] == value and totals)


def stream(url, made, **options):
    return httpx.stream("POST", url + made.path, json=made.request, timeout=30, **options)


def test_every_protocol_passes_byte_for_byte_and_is_counted(tap, upstream):
    for protocol in PROTOCOLS:
        made = exchange(protocol, prompt=protocol)
        for body, headers in (
            (made.body, {}),
            (gzip.compress(made.body), {"content-encoding": "gzip"}),
        ):
            upstream.queue.append(
                Answer(
                    [body[at : at + 7] for at in range(0, len(body), 7)],
                    200,
                    headers | {"x-id": "1"},
                )
            )
            with stream(tap, made) as response:
                assert b"".join(response.iter_raw()) == body
            assert {**response.headers} == headers | {"x-id": "1", "transfer-encoding": "chunked"}
            assert (upstream.requests[-1].path, upstream.requests[-1].json()) == (
                "/api" + made.path,
                made.request,
            )
    assert pick(totals_once("calls", 8), "input", "cache_read", "output", "exact") == (
        8000,
        3200,
        400,
        False,
    )


def test_the_official_client_works_through_it(tap, upstream):
    upstream.queue.append(
        Answer(exchange("chat").chunks, headers={"content-type": "text/event-stream"})
    )
    client = openai.OpenAI(
        base_url=tap + "/v1", api_key="key", default_headers={"x-treetop-agent": "scout"}
    )
    chunks = client.chat.completions.create(model="model-x", messages=[], stream=True)
    assert (
        "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
        == "Hello wörld"
    )
    assert totals_once("calls", 1)["output"] == 50
    sent = upstream.requests[0].headers
    assert (sent["authorization"], sent["host"]) == (
        "Bearer key",
        upstream.url.removeprefix("http://"),
    )
    assert "x-treetop-agent" not in sent


def test_nothing_is_held_back_and_the_output_so_far_is_published(tap, upstream):
    made, go_on = exchange("chat", ["word " * 500]), threading.Event()

    def chunks():
        yield made.chunks[0]
        go_on.wait(30)
        yield from made.chunks[1:]

    upstream.queue.append(Answer(chunks()))
    with stream(tap, made) as response:
        received = response.iter_raw()
        assert next(received) == made.chunks[0]
        assert not totals_once("output", 400)["exact"]
        go_on.set()
        list(received)
    assert totals_once("calls", 1)["output"] == 50


def test_more_than_a_hundred_streams_run_at_once(tap, upstream):
    everyone = threading.Barrier(130)
    upstream.answer = lambda request: (everyone.wait(30), Answer([b"ok"]))[1]
    with (
        httpx.Client(limits=httpx.Limits(max_connections=None), timeout=60) as client,
        ThreadPoolExecutor(130) as pool,
    ):
        assert set(pool.map(lambda _: client.get(tap).text, range(130))) == {"ok"}


def test_unknown_paths_and_unreadable_bodies_pass_through(tap, upstream):
    upstream.answer = lambda request: Answer(
        [request.body or b"\xff"], 418, {"content-encoding": "br"}
    )
    for method, path, body in (
        ("GET", "/v1/models?a=%2F+b", b""),
        ("PUT", "//x/%41", b"\0" * 10**6),
        ("POST", "/messages", b"{"),
    ):
        with httpx.stream(
            method, tap + path, content=body, headers={"accept-encoding": "br, gzip"}
        ) as response:
            assert (response.status_code, b"".join(response.iter_raw())) == (418, body or b"\xff")
        assert (upstream.requests[-1].path, upstream.requests[-1].headers["accept-encoding"]) == (
            "/api" + path,
            "gzip",
        )


def test_a_cancel_reaches_upstream(tap, upstream):
    made = exchange("chat")
    upstream.queue.append(Answer(time.sleep(0.01) or made.chunks[0] for _ in range(10_000)))
    with stream(tap, made) as response:
        next(response.iter_raw())
    assert upstream.hung_up.wait(30)
    assert totals_once("failed_attempts", 1)["calls"] == 0


def test_a_stream_that_breaks_upstream_breaks_for_the_client_too(tap, upstream):
    def chunks():
        yield exchange("chat").chunks[0]
        raise ConnectionAbortedError

    upstream.queue.append(Answer(chunks()))
    with pytest.raises(httpx.RemoteProtocolError), stream(tap, exchange("chat")) as response:
        response.read()
    assert totals_once("failed_attempts", 1)["calls"] == 0


def test_an_unreachable_upstream_gives_a_clear_502():
    port = free_port()
    with server("tap", "--upstream", f"http://me:secret@127.0.0.1:{port}") as (_, url):
        response = httpx.post(url + "/v1/responses?key=secret", json={"model": "model-x"})
        assert response.status_code == 502
        assert (
            response.json()["error"]["message"]
            == f"treetop tap: it cannot reach 127.0.0.1:{port} (ConnectError)"
        )
        assert totals_once("failed_attempts", 1)["calls"] == 0


def test_a_websocket_gets_426(tap, upstream):
    assert (
        httpx.get(
            tap + "/v1/responses", headers={"connection": "upgrade", "upgrade": "websocket"}
        ).status_code
        == 426
    )
    assert upstream.requests == []


def test_a_request_that_offers_http_2_keeps_its_body(tap, upstream):
    assert (
        httpx.post(
            tap, content=b"body", headers={"connection": "upgrade", "upgrade": "h2c"}
        ).status_code
        == 200
    )
    assert (upstream.requests[0].body, upstream.requests[0].headers.get("upgrade")) == (
        b"body",
        None,
    )


def test_a_cancel_before_any_answer_is_recorded(tap, upstream):
    gave_up = threading.Event()
    upstream.answer = lambda request: (gave_up.wait(30), Answer())[1]
    with pytest.raises(httpx.ReadTimeout):
        httpx.post(tap + "/v1/responses", json={}, timeout=httpx.Timeout(30, read=1))
    assert totals_once("failed_attempts", 1)["calls"] == 0
    gave_up.set()


def test_it_forwards_only_to_its_upstream(tap, upstream):
    with socket.create_server(("127.0.0.1", 0)) as other, httpx.Client(proxy=tap) as client:
        elsewhere = f"http://127.0.0.1:{other.getsockname()[1]}/x"
        upstream.answer = lambda request: Answer(status=307, headers={"location": elsewhere})
        assert client.get(elsewhere).status_code in (307, 400)
        assert httpx.get(tap, headers={"host": elsewhere[7:-2]}).status_code == 307
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


def test_no_secret_reaches_its_private_log_or_its_messages(upstream, home):
    error = json.dumps({"error": {"message": "SECRET", "type": "SECRET is bad"}}).encode()
    with server("tap", "--upstream", upstream.url + "?key=SECRET") as (process, url):
        for protocol in PROTOCOLS:
            made = exchange(protocol, ["SECRET"], prompt="SECRET", tool=True)
            upstream.queue += [Answer(made.chunks), Answer([error])]
            for _ in range(2):
                httpx.post(
                    url + made.path,
                    params={"key": "SECRET"},
                    json=made.request,
                    headers={"x-api-key": "SECRET"},
                )
        process.terminate()
        assert (process.wait(), process.stderr.read(), process.stdout.read()) == (0, "", "")
    (log,) = home.rglob("*.jsonl")
    assert snapshot()["totals"]["calls"] == 4
    assert "SECRET" not in log.read_text()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (log, log.parent)] == [0o600, 0o700]


def test_a_call_on_the_wire_and_in_claude_codes_log_counts_once(tap, upstream, home):
    made = exchange("anthropic", id="msg_01AbCdEfGhIjKlMnOpQrSt")
    upstream.queue.append(Answer(made.chunks))
    claude(home, answer(made.whole["id"], 1, stop=None), agent="a1")
    httpx.post(
        tap + made.path,
        json=made.request,
        headers={"x-claude-code-session-id": SESSION, "x-claude-code-agent-id": "a1"},
    )
    assert pick(totals_once("output", 50), "agents", "calls", "input") == (2, 1, 1000)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_traffic_goes_on_while_the_disk_is_full_and_is_logged_once_there_is_room(upstream, log):
    made = exchange("chat")
    upstream.answer = lambda request: Answer(made.chunks)
    with server("tap", "--upstream", upstream.url, "--log", log) as (process, url):
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100, resource.RLIM_INFINITY))
        assert [httpx.post(url + made.path, json=made.request).content for _ in range(3)] == [
            made.body
        ] * 3
        assert "traffic goes on" in process.stderr.readline()
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        eventually(lambda: snapshot(log)["totals"]["calls"] == 3)


def test_old_logs_are_pruned_by_age_and_then_by_size(tmp_path):
    for days in (0, 1, 2, 20):
        (path := tmp_path / str(days)).write_bytes(b"x" * 400_000)
        os.utime(path, (0, time.time() - days * 86_400))
    prune(tmp_path.iterdir(), Retention(), time.time())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0", "1", "2"]
    prune(tmp_path.iterdir(), Retention(keep_mb=1), time.time())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0", "1"]


def test_wrong_usage_gets_a_sentence(upstream, tmp_path):
    assert "http or https URL" in run("tap", "--upstream", "api.example", status=2).stderr
    assert (
        "already in use"
        in run(
            "tap", "--upstream", upstream.url, "--port", httpx.URL(upstream.url).port, status=1
        ).stderr
    )
    assert "is a directory" in run("otlp", "--log", tmp_path, status=1).stderr
