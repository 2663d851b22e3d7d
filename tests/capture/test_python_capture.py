"""Python programs with the vendors' real SDKs, under `treetop capture` or `start`."""

import json
import signal
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import pytest

from tests.support.cli import ROOT, by_label, eventually, pick, run, run_process, snapshot, spawned
from tests.support.docs import code_block
from tests.support.exchanges import INPUT_TOKENS, exchange, sse
from tests.support.upstream import Answer

PROGRAMS = Path(__file__).parent / "python_programs"
EVENT_STREAM = {"content-type": "text/event-stream"}
SDK_CALLS = 10
OUTPUT_TOKENS = 50


@pytest.fixture(autouse=True)
def gateway(upstream, monkeypatch):
    """Answer as each vendor would. A call that missed the gateway would reach the mock proxy."""
    upstream.answer = lambda request: vendor_answer(request, str(len(upstream.requests)))
    monkeypatch.setenv("HTTPS_PROXY", upstream.url)


def vendor_answer(request, response_id):
    model = request.json().get("model", "model-x")
    response_id += f"-{id(request)}"
    if "GenerateContent" in request.path:
        return Answer(exchange("gemini", id=response_id).chunks, headers=EVENT_STREAM)
    if "/messages" in request.path:
        events = exchange("anthropic", id=response_id).events
        chunks = [f"event: {event['type']}\r\n".encode() + sse(event) for event in events]
        return Answer(chunks, headers=EVENT_STREAM)
    made = exchange("chat", id=response_id, model=model)
    if request.json().get("stream"):
        return Answer(made.chunks, headers=EVENT_STREAM)
    return Answer([json.dumps(made.whole).encode()], headers={"content-type": "application/json"})


def python(source, *arguments):
    """Write a program, and return the command that runs it."""
    Path("app.py").write_text(textwrap.dedent(source))
    return [sys.executable, "app.py", *arguments]


def test_the_manuals_orchestrator_has_a_row_for_each_worker(upstream, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{upstream.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    source = code_block(ROOT / "docs/capture.md", "async def review")
    result = run_process("capture", "--", *python(source))

    assert result.returncode == 0, result.stderr
    assert "3 calls by 3 agents" in result.stderr
    command, *workers = snapshot()["agents"]
    assert {worker["label"] for worker in workers} == {"api", "tests", "docs"}
    assert {worker["parent"] for worker in workers} == {command["id"]}


def test_the_gateway_gets_the_same_requests_and_they_are_counted_exactly(upstream, home):
    Path(".env").write_text(f"OPENAI_BASE_URL={upstream.url}/v1\nOPENAI_API_KEY=s3cret\n")
    command = [sys.executable, PROGRAMS / "sdks.py", upstream.url]
    alone = subprocess.check_output(command, text=True)
    captured = run_process("capture", "--", *command)

    assert captured.returncode == 0, captured.stderr
    assert captured.stdout == alone == "Hello wörld\n" * SDK_CALLS
    assert upstream.requests[:SDK_CALLS] == upstream.requests[SDK_CALLS:]
    seen = snapshot()
    assert seen["totals"]["calls"] == SDK_CALLS
    assert seen["totals"]["output"] == SDK_CALLS * OUTPUT_TOKENS
    assert pick(seen["totals"], "calls_without_final_usage", "failed_attempts") == (0, 0)
    assert seen["totals"]["input"] == SDK_CALLS * INPUT_TOKENS
    assert by_label(seen)["sdks.py"]["state"] == "done"
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert b"s3cret" not in stored
    assert b"private words" not in stored


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_the_program_carries_on_when_treetop_is_struck_in_mid_stream(upstream, blow):
    struck = threading.Event()

    def long_stream():
        first, *rest = exchange("chat", ["word " * 200] * 1000).chunks
        yield first
        struck.wait()
        yield from rest

    upstream.answer = lambda request: Answer(long_stream(), headers=EVENT_STREAM)
    program = """
        import signal, sys, httpx
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        client = httpx.Client(base_url=sys.argv[1], timeout=None)
        for _ in range(3):
            with client.stream("POST", "/chat/completions", json={}) as response:
                events = (line for line in response.iter_lines() if line.startswith("data: {"))
                next(events)
                print("began", flush=True)
                print(sum(1 for event in events), flush=True)
    """
    with spawned("capture", "--", *python(program, upstream.url)) as treetop:
        assert treetop.stdout.readline() == "began\n"
        treetop.send_signal(blow)
        struck.set()
        lines = [treetop.stdout.readline() for _ in range(5)]
    assert lines == ["1001\n", "began\n", "1001\n", "began\n", "1001\n"]


def test_an_sdks_retry_after_a_stop_is_refused(upstream):
    test_is_over = threading.Event()
    upstream.answer = lambda request: test_is_over.wait()
    program = """
        import sys, openai
        client = openai.OpenAI(base_url=sys.argv[1], api_key="key")
        try:
            client.chat.completions.create(model="model-x", messages=[])
        except openai.APIStatusError as error:
            print(error.status_code)
    """
    try:
        with spawned("capture", "--", *python(program, upstream.url)) as treetop:
            eventually(lambda: upstream.requests)
            run("stop", eventually(lambda: by_label(snapshot()).get("app.py"))["id"], "--yes")
            output, _ = treetop.communicate(timeout=60)
    finally:
        test_is_over.set()
    assert (output, len(upstream.requests)) == ("402\n", 1)


NOTEBOOK = """
    import os, sys, httpx, treetop_capture
    client = httpx.Client()

    def call():
        response = client.post(sys.argv[1] + "/v1/chat/completions", json={"model": "gpt-4o"})
        print(response.status_code)

    variables = dict(os.environ)
    call()
    with treetop_capture.start("experiment", budget_usd=0.004) as capture:
        call()
        treetop_capture.start().stop()
        call()
        call()
    capture.stop()
    call()
    assert os.environ == variables
    assert not {"treetop", "msgspec", "textual"} & set(sys.modules)
"""


def test_start_records_and_brakes_until_it_is_stopped(upstream):
    output = subprocess.check_output(python(NOTEBOOK, upstream.url), text=True)
    assert output.split() == ["200", "200", "200", "402", "200"]
    seen = snapshot()
    assert (set(by_label(seen)), seen["totals"]["calls"]) == ({"experiment", "app.py"}, 2)


def test_start_changes_nothing_under_capture(upstream):
    result = run_process("capture", "--", *python(NOTEBOOK, upstream.url))
    assert (result.returncode, result.stdout.split()) == (0, ["200"] * 5)
    assert "this budget is not applied" in result.stderr
    assert snapshot()["totals"]["calls"] == 5


@pytest.mark.parametrize("ending", ["pass", "os._exit(0)"])
def test_a_program_that_never_calls_stop_loses_no_call(upstream, ending):
    program = f"""
        import os, sys, treetop_capture
        treetop_capture.start()
        import httpx
        httpx.post(sys.argv[1] + "/v1/chat/completions", json={{}})
        {ending}
    """
    # This returns when the recorder, which shares the standard error, has ended too.
    subprocess.run(python(program, upstream.url), capture_output=True, check=True)
    assert by_label(snapshot())["app.py"]["output"] == OUTPUT_TOKENS
