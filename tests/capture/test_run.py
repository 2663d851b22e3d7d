"""`treetop run` around real commands, with a scripted server as their model."""

import json
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil
import pytest

from tests.support.cli import ROOT, command_line, eventually, pick, run, snapshot, spawned
from tests.support.docs import code_block
from tests.support.events import LITE
from tests.support.exchanges import exchange
from tests.support.spans import request_of, span
from tests.support.terminal import Terminal
from tests.support.upstream import Answer

RECIPES = ROOT / "docs/tap-and-otlp.md"
# This program waits for an interrupt, and exits with 40 plus the number that it got.
COUNT_INTERRUPTS = """
import signal, sys, time
interrupts = []
signal.signal(signal.SIGINT, lambda number, frame: interrupts.append(number))
print("ready", sys.stdin.isatty(), flush=True)
while not interrupts:
    time.sleep(0.01)
time.sleep(0.5)
sys.exit(40 + len(interrupts))
"""
# This makes `ask()` send one model call, and return the status of its response.
ASK = """
import os, urllib.error, urllib.request
def ask(headers={}):
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = urllib.request.Request(url, b'{"model": "gemini-3.5-flash-lite"}', headers)
    try:
        with urllib.request.urlopen(request) as response:
            response.read()
            return response.status
    except urllib.error.HTTPError as error:
        return error.code
"""
# This waits until the file `go` exists, and then leaves its parent, its session and its files.
DAEMONISE = """
import time
while not os.path.exists("go"):
    time.sleep(0.02)
if os.fork():
    os._exit(0)
os.setsid()
if os.fork():
    os._exit(0)
os.closerange(0, 1024)
while not os.path.exists("ask"):
    time.sleep(0.02)
with open("answer", "w") as answer:
    answer.write(f"{ask()} {os.environ['OPENAI_BASE_URL']}")
"""
# This exports the span in a file as if it had just ended, and calls until it is refused.
EXPORT_AND_ASK = """
import json, time
ask()
time.sleep(0.5)
export = json.load(open("spans.json"))
(span,) = export["resourceSpans"][0]["scopeSpans"][0]["spans"]
span["startTimeUnixNano"] = span["endTimeUnixNano"] = time.time_ns()
url = os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"]
headers = {"content-type": "application/json"}
urllib.request.urlopen(urllib.request.Request(url, json.dumps(export).encode(), headers))
for _ in range(300):
    if (status := ask()) != 200:
        break
    time.sleep(0.1)
print(status)
"""


class Result(NamedTuple):
    status: int
    stdout: str
    stderr: str


def treetop_run(*command, options=()):
    with spawned("run", *options, "--", *command) as process:
        stdout, stderr = process.communicate(timeout=120)
    return Result(process.returncode, stdout, stderr)


def run_recipe(opening_words, page=RECIPES):
    return treetop_run(sys.executable, "-c", code_block(page, opening_words))


@pytest.fixture
def model_server(upstream, monkeypatch):
    """The user's own OpenAI-compatible upstream. On any other path, it acts as a collector."""

    def answer(request):
        if not request.path.endswith("/chat/completions"):
            return Answer()
        made = exchange("chat", model=LITE, id=f"chatcmpl-{len(upstream.requests):020}")
        if request.json().get("stream"):
            return Answer(made.chunks, headers={"content-type": "text/event-stream"})
        whole = made.whole | {"object": "chat.completion", "created": 1}
        return Answer([json.dumps(whole).encode()], headers={"content-type": "application/json"})

    upstream.answer = answer
    monkeypatch.setenv("OPENAI_BASE_URL", upstream.url + "/router/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", upstream.url)
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", upstream.url)
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    return upstream


def test_the_recipe_for_a_plain_openai_client(model_server):
    result = run_recipe("from openai import")

    assert result.status == 0
    assert result.stdout.count("Hello") == 3
    assert result.stderr == (
        "treetop: $0.0010 (reasoning $0.0001), 3 calls by 3 agents, 3.0k in, 40% cached, 150 out\n"
    )
    assert {request.path for request in model_server.requests} == {"/router/v1/chat/completions"}
    assert [agent["parent"] for agent in snapshot()["agents"]] == [None, "lead", "lead"]


def test_the_recipe_for_pydantic_ai_counts_once_and_the_users_collector_still_gets_its_spans(
    model_server, monkeypatch
):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", model_server.url + "/collector")

    result = run_recipe("from pydantic_ai import", RECIPES.with_name("otlp.md"))

    assert result.status == 0, result.stderr
    assert result.stdout == "Hello wörld\n"
    (agent,) = snapshot()["agents"]
    assert pick(agent, "label", "provider") == ("reviewer", "otlp")
    assert pick(agent, "calls", "input", "output") == (1, 1000, 50)
    assert model_server.requests[-1].path == "/collector/v1/traces"


@pytest.mark.parametrize(("script", "status"), [("exit 7", 7), ("kill -KILL $$", -9)])
def test_the_exit_status_is_the_commands(script, status):
    result = treetop_run("sh", "-c", f"echo out; {script}")
    assert (result.status, result.stdout) == (status, "out\n")
    assert "no model call came by" in result.stderr


def test_an_endpoint_that_passed_unread_is_named(model_server):
    program = "import os, httpx; httpx.post(os.environ['OPENAI_BASE_URL'] + '/embeddings')"
    assert treetop_run(sys.executable, "-c", program).stderr == (
        "treetop: requests to /embeddings passed unread, so any cost of theirs is not counted.\n"
    )


@pytest.mark.parametrize(("status", "raises_alert"), [(3, True), (130, False)])
def test_a_command_that_fails_raises_an_alert_unless_it_was_interrupted(
    model_server, status, raises_alert
):
    program = ASK + f"ask({{'x-treetop-agent': 'lead'}}); raise SystemExit({status})"
    result = treetop_run(sys.executable, "-c", program)
    assert (f"exit status {status}" in result.stderr) == raises_alert
    assert snapshot()["agents"][0]["state"] == "failed"


def test_a_command_that_is_not_there():
    result = treetop_run("no-such-command")
    assert (result.status, result.stdout) == (127, "")
    assert result.stderr.endswith("no-such-command cannot be run: no such file or directory.\n")


def test_the_command_has_the_terminal_and_gets_ctrl_c_once():
    with Terminal("run", "--", sys.executable, "-c", COUNT_INTERRUPTS) as terminal:
        terminal.shows("ready True")
        terminal.press("\x03")
        assert terminal.exit_status() == 41


def stop_ignoring_interrupts():
    """A test run in the background ignores SIGINT, and its children would inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 41), (signal.SIGTERM, -15)])
def test_a_signal_to_treetop_goes_on_to_the_command(number, status):
    arguments = ["run", "--", sys.executable, "-c", COUNT_INTERRUPTS]
    options = {"start_new_session": True, "preexec_fn": stop_ignoring_interrupts}
    with spawned(*arguments, **options) as process:
        assert process.stdout.readline().startswith("ready")
        process.send_signal(number)
        assert process.wait() == status


def test_a_grpc_collector_is_left_alone(monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://collector.test:4317")
    result = treetop_run("sh", "-c", "echo $OTEL_EXPORTER_OTLP_ENDPOINT")
    assert result.stdout == "http://collector.test:4317\n"


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", httpx.URL(url).port)) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can follow a daemon")
def test_the_tap_serves_a_daemon_after_the_wrapper_has_returned_and_then_ends(model_server):
    Path("daemon.py").write_text(ASK + DAEMONISE)

    # This returns only once nothing holds the wrapper's two pipes.
    result = treetop_run("sh", "-c", f"{sys.executable} daemon.py >/dev/null 2>&1 &")
    Path("go").touch()
    time.sleep(1.5)  # A tap that had lost the daemon would end in this time.
    Path("ask").touch()

    assert result.status == 0
    assert "left processes running" in result.stderr
    answer = Path("answer")
    status, url = eventually(lambda: answer.exists() and answer.read_text()).split()
    assert status == "200"
    eventually(lambda: not is_listening(url))
    assert eventually(lambda: snapshot()["totals"]["calls"]) == 1


def test_where_no_limit_can_mark_a_descendant_a_pipe_does(model_server):
    def lower_hard_limit():
        if sys.platform == "linux":
            resource.setrlimit(psutil.RLIMIT_LOCKS, (1000, 1000))

    wait = "import time\nwhile not os.path.exists('go'): time.sleep(0.02)\n"
    Path("worker.py").write_text(ASK + wait + "print(ask(), os.environ['OPENAI_BASE_URL'])")
    script = f"{sys.executable} worker.py >answer 2>&1 &"
    with spawned("run", "--", "sh", "-c", script, preexec_fn=lower_hard_limit) as process:
        assert "left processes running" in process.stderr.read()
    Path("go").touch()

    status, url = eventually(Path("answer").read_text).split()
    assert status == "200"
    eventually(lambda: not is_listening(url))


def test_the_tap_outlives_a_wrapper_that_is_killed(model_server):
    program = ASK + "print(os.environ['OPENAI_BASE_URL'], flush=True); input(); print(ask())"
    with spawned("run", "--", sys.executable, "-c", program, stdin=subprocess.PIPE) as process:
        url = process.stdout.readline().strip()
        process.kill()
        process.wait()
        print(file=process.stdin, flush=True)

        assert process.stdout.read() == "200\n"
    eventually(lambda: not is_listening(url))


def test_the_command_keeps_its_own_file_limit():
    def lower_limit():
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, hard))

    with spawned("run", "--", "sh", "-c", "ulimit -n", preexec_fn=lower_limit) as process:
        assert process.stdout.read() == "200\n"


def test_a_spent_budget_refuses_further_calls_and_gives_status_3(model_server):
    program = ASK + "print(ask(), ask(), ask())"

    result = treetop_run(sys.executable, "-c", program, options=["--budget", "0.0001"])

    assert (result.status, result.stdout) == (3, "200 402 402\n")
    assert len(model_server.requests) == 1


def test_the_budget_counts_what_only_a_span_shows(model_server):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": LITE,
        "gen_ai.usage.input_tokens": 1000,
        "gen_ai.usage.output_tokens": 5_000_000,
    }
    Path("spans.json").write_text(json.dumps(request_of(span("01", None, **attributes))))

    result = treetop_run(sys.executable, "-c", ASK + EXPORT_AND_ASK, options=["--budget", "5"])

    assert (result.status, result.stdout) == (3, "402\n")


def test_a_gateway_in_dotenv_gets_its_key_and_is_counted(model_server, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    # If the tap did try for the vendor, it would get no further than this mock.
    monkeypatch.setenv("HTTPS_PROXY", model_server.url)
    Path("app").mkdir()
    Path("app/.env").write_text(f"OPENAI_BASE_URL={model_server.url}/gateway")
    Path("app/main.py").write_text(ASK + "import dotenv; dotenv.load_dotenv(); print(ask())")

    result = treetop_run(sys.executable, "app/main.py")

    assert result.stdout == "200\n"
    assert "1 call by 1 agent" in result.stderr
    assert [request.path for request in model_server.requests] == ["/gateway/chat/completions"]


def test_a_run_inside_a_run_counts_each_call_once_even_if_its_id_is_short(model_server):
    model_server.answer = lambda request: Answer(exchange("chat", id="chatcmpl-1").chunks)
    program = ASK + "ask(); ask()"

    result = treetop_run(*command_line("run", "--", sys.executable, "-c", program))

    assert result.stderr.count("2 calls") == 2
    assert snapshot()["totals"]["calls"] == 2


def test_a_stopped_agent_loses_its_silent_call_and_its_next_one(model_server):
    test_is_over = threading.Event()

    def stay_silent(request):
        test_is_over.wait(30)
        return Answer()

    model_server.answer = stay_silent
    with spawned("run", "--", sys.executable, "-c", ASK + "print(ask(), ask())") as process:
        agents = eventually(lambda: snapshot()["agents"])
        run("stop", agents[0]["id"], "--yes")

        assert process.stdout.read() == "402 402\n"
    test_is_over.set()
    assert len(model_server.requests) == 1


def test_a_wrong_setting_is_explained_and_the_command_is_not_run(configure):
    configure("[plugins.run]\nkeep_days = -1")
    result = treetop_run("echo", "ran")
    assert (result.status, result.stdout) == (1, "")
    assert "keep_days" in result.stderr
