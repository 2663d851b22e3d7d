"""`treetop capture`: what it sets, what it copies, and what it says when it sees nothing."""

import json
import os
import sys

import pytest

from tests.support.cli import run_process, snapshot
from tests.support.events import LITE
from tests.support.exchanges import exchange
from tests.support.upstream import Answer
from treetop_plugins.capture.command.unseen import no_calls_hint

PRINT_ENVIRONMENT = [sys.executable, "-c", "import json, os; print(json.dumps(dict(os.environ)))"]
THREE_CALLS = f"""
import httpx, sys
for _ in range(3):
    body = {{"model": "{LITE}", "messages": []}}
    print(httpx.post(sys.argv[1] + "/v1/chat/completions", json=body).status_code)
"""


@pytest.fixture
def model_url(upstream):
    def answer(_request):
        made = exchange("chat", model=LITE, id=f"chatcmpl-{len(upstream.requests):020}")
        body = json.dumps(made.whole).encode()
        return Answer([body], headers={"content-type": "application/json"})

    upstream.answer = answer
    return upstream.url


def changed_variables(*options):
    result = run_process("capture", *options, "--", *PRINT_ENVIRONMENT, env=dict(os.environ))
    seen = json.loads(result.stdout)
    return {name for name, value in seen.items() if os.environ.get(name) != value}


def test_only_the_variables_of_the_shims_are_set():
    others = {name for name in changed_variables("--budget", "1") if "TREETOP_" not in name}
    assert others == {"PYTHONPATH", "NODE_OPTIONS", "OPENCODE_CONFIG_CONTENT"}


def test_opencode_gets_no_plugin_that_it_would_wait_for():
    result = run_process("capture", "--", "sh", "-c", "echo $OPENCODE_CONFIG_CONTENT", "opencode")
    assert result.stdout == "\n"
    assert "had yet to install its plugin package" in result.stderr


def test_a_warning_stays_out_of_the_commands_output_when_standard_error_is_closed(monkeypatch):
    monkeypatch.setenv("NODE_OPTIONS", "--permission")

    result = run_process("capture", "--", "echo", "ran", preexec_fn=lambda: os.close(2))

    assert (result.returncode, result.stdout) == (0, "ran\n")


def test_runs_that_get_the_same_response_id_are_all_counted(upstream):
    made = exchange("chat", model=LITE, id="chatcmpl-9fKq27LmZx81RbTw44Ya")
    answer = Answer([json.dumps(made.whole).encode()], headers={"content-type": "application/json"})
    upstream.answer = lambda request: answer
    for _ in range(2):
        run_process("capture", "--", sys.executable, "-c", THREE_CALLS, upstream.url)
    assert snapshot()["totals"]["calls"] == 6


def test_the_summary_says_when_calls_went_unseen_for_want_of_files(model_url):
    program = """
import asyncio, httpx, resource, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))
async def main():
    async with httpx.AsyncClient(timeout=None, limits=httpx.Limits(max_connections=2)) as client:
        await asyncio.gather(*(client.post(sys.argv[1] + "/completions") for _ in range(20)))
asyncio.run(main())
"""
    result = run_process("capture", "--", sys.executable, "-c", program, model_url)
    assert result.returncode == 0
    assert "short of open files" in result.stderr


def test_a_capture_says_that_it_misses_the_calls_of_one_inside_it():
    inner = [sys.executable, "-m", "treetop", "capture", "--", "true"]
    result = run_process("capture", "--", *inner)
    assert result.stderr.count("runs inside this one") == 1


def test_the_otlp_flag_points_spans_at_treetop():
    assert "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT" in changed_variables("--otlp")


def test_calls_are_copied_and_the_config_files_budget_refuses_none(configure, model_url):
    configure("[alerts]\nbudget_usd = 0.0001\n")
    result = run_process("capture", "--", sys.executable, "-c", THREE_CALLS, model_url)
    assert (result.returncode, result.stdout.split()) == (0, ["200", "200", "200"])
    assert "treetop: $0.0010 (reasoning $0.0001), 3 calls by " in result.stderr


def test_the_budget_refuses_calls_and_gives_status_3(model_url):
    command = [sys.executable, "-c", THREE_CALLS, model_url]
    result = run_process("capture", "--budget", "0.0001", "--", *command)
    assert (result.returncode, result.stdout.split()) == (3, ["200", "402", "402"])
    assert "further calls were refused" in result.stderr


@pytest.mark.parametrize(
    ("options", "status", "output"), [([], 0, "ran\n"), (["--budget", "1"], 1, "")]
)
def test_a_failed_set_up_keeps_only_a_command_with_a_budget_from_running(
    home, options, status, output
):
    (home / ".local").write_text("This file is where the state folder would be.")
    (home / "Library").write_text("And this one is where it would be on macOS.")
    result = run_process("capture", *options, "--", "echo", "ran")
    assert (result.returncode, result.stdout) == (status, output)
    assert "calls cannot be copied" in result.stderr


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("curl localhost", "calls of curl"),
        ("/usr/bin/python3.12 -u -I app.py", "`python -I`"),
        ("python app.py -I", "requests, boto3"),
        ("ls", "Go or Rust binary"),
        ("sh job.sh", "curl, `python -I`"),
    ],
)
def test_the_likely_cause_of_seeing_no_calls(command, cause):
    hint = no_calls_hint(command.split(), os.environ["PATH"])
    assert cause in hint
    assert "`treetop run`" in hint
