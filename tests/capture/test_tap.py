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
import pytest

from tests.support.cli import eventually, free_port, pick, run, server, snapshot
from tests.support.events import LITE
from tests.support.exchanges import PROTOCOLS, exchange
from tests.support.transcripts import SESSION, answer, claude
from tests.support.upstream import Answer
from treetop_plugins.capture.journal import prune
from treetop_plugins.capture.options import ServerSettings

# This only keeps a broken test from hanging.
PATIENCE_S = 30


@pytest.fixture
def tap(upstream):
    """The URL of a tap. It logs to the state folder, where a snapshot finds its calls."""
    with server("tap", "--upstream", upstream.url + "/api") as (_, url):
        yield url


def wait_for_totals(name, value):
    """Wait until one of the snapshot's totals has this value, and return them all."""

    def probe():
        totals = snapshot()["totals"]
        return totals if totals[name] == value else None

    return eventually(probe)


def assert_one_failed_attempt_and_no_call():
    assert wait_for_totals("failed_attempts", 1)["calls"] == 0


def stream(url, made):
    return httpx.stream("POST", url + made.path, json=made.request, timeout=PATIENCE_S)


def assert_passes_unchanged(tap, upstream, made, body, headers):
    chunks = [body[start : start + 7] for start in range(0, len(body), 7)]
    upstream.queue.append(Answer(chunks, headers=headers))
    with stream(tap, made) as response:
        assert b"".join(response.iter_raw()) == body
    assert dict(response.headers) == headers | {"transfer-encoding": "chunked"}
    assert upstream.requests[-1].path == "/api" + made.path
    assert upstream.requests[-1].json() == made.request


def test_every_protocol_passes_byte_for_byte_and_is_counted(tap, upstream):
    for protocol in PROTOCOLS:
        made = exchange(protocol, prompt=protocol)
        assert_passes_unchanged(tap, upstream, made, made.body, {"x-id": "1"})
        zipped = gzip.compress(made.body)
        assert_passes_unchanged(tap, upstream, made, zipped, {"content-encoding": "gzip"})

    totals = wait_for_totals("calls", 10)
    assert pick(totals, "input", "cache_read", "output", "exact") == (10_000, 4000, 500, False)


def test_the_official_client_works_through_it(tap, upstream):
    import openai  # It is slow to import.

    headers = {"content-type": "text/event-stream"}
    upstream.queue.append(Answer(exchange("chat").chunks, headers=headers))
    client = openai.OpenAI(
        base_url=tap + "/v1", api_key="key", default_headers={"x-treetop-agent": "scout"}
    )

    chunks = client.chat.completions.create(model="model-x", messages=[], stream=True)

    pieces = [chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices]
    assert "".join(pieces) == "Hello wörld"
    assert wait_for_totals("calls", 1)["output"] == 50
    sent = upstream.requests[0].headers
    assert sent["authorization"] == "Bearer key"
    assert sent["host"] == upstream.url.removeprefix("http://")
    assert "x-treetop-agent" not in sent


def test_nothing_is_held_back_and_the_output_so_far_is_published(tap, upstream):
    made = exchange("chat", ["word " * 500])
    go_on = threading.Event()

    def pause_after_first_chunk():
        yield made.chunks[0]
        go_on.wait(PATIENCE_S)
        yield from made.chunks[1:]

    upstream.queue.append(Answer(pause_after_first_chunk()))
    with stream(tap, made) as response:
        received = response.iter_raw()
        assert next(received) == made.chunks[0]
        assert not wait_for_totals("output", 400)["exact"]
        go_on.set()
        assert b"".join(received) == b"".join(made.chunks[1:])
    assert wait_for_totals("calls", 1)["output"] == 50


def test_more_than_a_hundred_streams_run_at_once(tap, upstream):
    width = 130
    everyone = threading.Barrier(width)

    def answer_when_all_have_asked(request):
        everyone.wait(PATIENCE_S)
        return Answer([b"ok"])

    upstream.answer = answer_when_all_have_asked
    client = httpx.Client(limits=httpx.Limits(max_connections=None), timeout=2 * PATIENCE_S)
    with client, ThreadPoolExecutor(width) as pool:
        responses = list(pool.map(client.get, [tap] * width))
    assert {response.text for response in responses} == {"ok"}


def test_unknown_paths_and_unreadable_bodies_pass_through(tap, upstream):
    requests = [
        ("GET", "/v1/models?a=%2F+b", b""),
        ("PUT", "//x/%41", b"\0" * 10**6),
        ("POST", "/messages", b"{"),
    ]
    headers = {"accept-encoding": "br, gzip"}
    for method, path, body in requests:
        reply = b"\xff" + body
        upstream.queue.append(Answer([reply], 418, {"content-encoding": "br"}))
        with httpx.stream(method, tap + path, content=body, headers=headers) as response:
            assert response.status_code == 418
            assert b"".join(response.iter_raw()) == reply
        seen = upstream.requests[-1]
        assert (seen.method, seen.path, seen.body) == (method, "/api" + path, body)
        assert seen.headers["accept-encoding"] == "gzip"


def test_a_cancel_reaches_upstream(tap, upstream):
    made = exchange("chat")

    def drip():
        for _ in range(10_000):
            time.sleep(0.01)
            yield made.chunks[0]

    upstream.queue.append(Answer(drip()))
    with stream(tap, made) as response:
        next(response.iter_raw())

    assert upstream.hung_up.wait(PATIENCE_S)
    assert_one_failed_attempt_and_no_call()


def test_a_cancel_before_any_answer_is_recorded(tap, upstream):
    gave_up = threading.Event()

    def answer_too_late(request):
        gave_up.wait(PATIENCE_S)
        return Answer()

    upstream.answer = answer_too_late
    with pytest.raises(httpx.ReadTimeout):
        httpx.post(tap + "/v1/responses", json={}, timeout=httpx.Timeout(PATIENCE_S, read=1))

    assert_one_failed_attempt_and_no_call()
    gave_up.set()


def test_a_stream_that_breaks_upstream_breaks_for_the_client_too(tap, upstream):
    made = exchange("chat")

    def break_after_first_chunk():
        yield made.chunks[0]
        raise ConnectionAbortedError

    upstream.queue.append(Answer(break_after_first_chunk()))
    with pytest.raises(httpx.RemoteProtocolError), stream(tap, made) as response:
        response.read()

    assert_one_failed_attempt_and_no_call()


def test_an_unreachable_upstream_gives_a_clear_502():
    address = f"127.0.0.1:{free_port()}"
    with server("tap", "--upstream", f"http://me:secret@{address}") as (_, url):
        response = httpx.post(url + "/v1/responses?key=secret", json={"model": "model-x"})

        assert response.status_code == 502
        message = response.json()["error"]["message"]
        assert message == f"treetop tap: it cannot reach {address} (ConnectError)"
        assert_one_failed_attempt_and_no_call()


def test_a_spent_budget_refuses_calls_in_a_way_that_the_official_client_does_not_retry(upstream):
    import openai  # It is slow to import.

    made = exchange("chat", model=LITE)
    upstream.answer = lambda request: Answer(made.chunks)
    with server("tap", "--upstream", upstream.url, "--budget", "0.0001") as (_, url):
        assert httpx.post(url + made.path, json=made.request).status_code == 200

        client = openai.OpenAI(base_url=url + "/v1", api_key="key")
        with pytest.raises(openai.APIStatusError, match="budget") as refused:
            client.chat.completions.create(model=LITE, messages=[])

    assert refused.value.status_code == 402
    assert len(upstream.requests) == 1


def test_a_request_that_offers_http_2_keeps_its_body(tap, upstream):
    headers = {"connection": "upgrade", "upgrade": "h2c"}
    assert httpx.post(tap, content=b"body", headers=headers).status_code == 200
    (seen,) = upstream.requests
    assert seen.body == b"body"
    assert "upgrade" not in seen.headers


def test_it_forwards_only_to_its_upstream(tap, upstream):
    with socket.create_server(("127.0.0.1", 0)) as other, httpx.Client(proxy=tap) as client:
        other_address = f"127.0.0.1:{other.getsockname()[1]}"
        other_url = f"http://{other_address}/x"
        upstream.answer = lambda request: Answer(status=307, headers={"location": other_url})

        assert client.get(other_url).status_code in (307, 400)
        assert httpx.get(tap, headers={"host": other_address}).status_code == 307

        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


def test_no_secret_reaches_its_private_log_or_its_messages(upstream, home):
    error = json.dumps({"error": {"message": "SECRET", "type": "SECRET is bad"}}).encode()
    keys = {"params": {"key": "SECRET"}, "headers": {"x-api-key": "SECRET"}}
    with server("tap", "--upstream", upstream.url + "?key=SECRET") as (process, url):
        for protocol in PROTOCOLS:
            made = exchange(protocol, ["SECRET"], prompt="SECRET", tool=True)
            for chunks in (made.chunks, [error]):
                upstream.queue.append(Answer(chunks))
                httpx.post(url + made.path, json=made.request, **keys)
        process.terminate()
        assert process.wait() == 0
        assert (process.stdout.read(), process.stderr.read()) == ("", "")

    (log,) = home.rglob("*.jsonl")
    assert snapshot()["totals"]["calls"] == len(PROTOCOLS)
    assert "SECRET" not in log.read_text()
    assert stat.S_IMODE(log.stat().st_mode) == 0o600
    assert stat.S_IMODE(log.parent.stat().st_mode) == 0o700


def test_a_call_on_the_wire_and_in_claude_codes_log_counts_once(tap, upstream, home):
    message_id = "msg_01AbCdEfGhIjKlMnOpQrSt"
    made = exchange("anthropic", id=message_id)
    upstream.queue.append(Answer(made.chunks))
    headers = {"x-claude-code-session-id": SESSION, "x-claude-code-agent-id": "a1"}

    claude(home, answer(message_id, 1, stop=None), agent="a1")
    httpx.post(tap + made.path, json=made.request, headers=headers)

    assert pick(wait_for_totals("output", 50), "agents", "calls", "input") == (2, 1, 1000)


def limit_file_size(process, size):
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_traffic_goes_on_while_the_disk_is_full_and_is_logged_once_there_is_room(upstream, log):
    made = exchange("chat")
    upstream.answer = lambda request: Answer(made.chunks)
    with server("tap", "--upstream", upstream.url, "--log", log) as (process, url):
        limit_file_size(process, 100)
        for _ in range(3):
            assert httpx.post(url + made.path, json=made.request).content == made.body
        assert "traffic goes on" in process.stderr.readline()

        limit_file_size(process, resource.RLIM_INFINITY)
        eventually(lambda: snapshot(log)["totals"]["calls"] == 3)


def test_old_logs_are_pruned_by_age_and_then_by_size(tmp_path):
    now = time.time()
    for age_in_days in (0, 1, 2, 20):
        path = tmp_path / str(age_in_days)
        path.write_bytes(b"x" * 400_000)
        os.utime(path, (0, now - age_in_days * 86_400))

    prune(tmp_path.iterdir(), ServerSettings(), now)
    assert sorted(os.listdir(tmp_path)) == ["0", "1", "2"]

    prune(tmp_path.iterdir(), ServerSettings(keep_mb=1), now)
    assert sorted(os.listdir(tmp_path)) == ["0", "1"]


def test_an_upstream_that_is_no_url_is_explained():
    assert "http or https URL" in run("tap", "--upstream", "api.example", status=2).stderr


def test_a_port_in_use_is_explained(upstream):
    port = httpx.URL(upstream.url).port
    result = run("tap", "--upstream", upstream.url, "--port", port, status=1)
    assert "already in use" in result.stderr


def test_a_log_that_is_a_folder_is_explained(tmp_path):
    assert "is a directory" in run("otlp", "--log", tmp_path, status=1).stderr
