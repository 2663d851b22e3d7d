"""The budget and `treetop stop`, on twenty workers that use the real OpenAI SDK."""

import json
import os
import pty
import subprocess
import sys
import threading
import time
from collections import Counter

import httpx
import pytest

from tests.support.cli import (
    by_label,
    command_line,
    eventually,
    pick,
    run,
    run_process,
    server,
    snapshot,
    spawned,
)
from tests.support.exchanges import exchange
from tests.support.upstream import Answer, Upstream

# Each worker makes as many calls as the argument says, and the program prints how each ended.
FAN_OUT = """
import asyncio, json, os, sys
import openai

async def work(client, name):
    # The shim names a worker after its task, and the tap needs headers.
    is_captured = "TREETOP_CAPTURE_SOCKET" in os.environ
    headers = {} if is_captured else {"x-treetop-agent": name, "x-treetop-parent": "lead"}
    messages = [{"role": "user", "content": name}]
    for _ in range(int(sys.argv[1])):
        try:
            stream = await client.chat.completions.create(
                model="gpt-4o", messages=messages, stream=True, extra_headers=headers
            )
            async for _ in stream:
                pass
        except openai.APIStatusError as error:
            return error.status_code
        except Exception:
            continue  # The stream was cut, and the worker tries again.
    return "finished"

async def main():
    client = openai.AsyncOpenAI()
    names = [f"worker-{number}" for number in range(20)]
    tasks = [asyncio.create_task(work(client, name), name=name) for name in names]
    results = await asyncio.gather(*tasks)
    print(json.dumps(dict(zip(names, results))))

asyncio.run(main())
"""
# Nesting does not depend on the SDK, which takes a second to import.
PLAIN_FAN_OUT = """
import asyncio, os, httpx

async def main():
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    async with httpx.AsyncClient(timeout=None) as client:
        async def work(number):
            body = {"model": "gpt-4o", "messages": [{"role": "user", "content": str(number)}]}
            response = await client.post(url, json=body)
            response.raise_for_status()

        await asyncio.gather(*(work(number) for number in range(20)))

asyncio.run(main())
"""

each_wrapper = pytest.mark.parametrize("wrapper", ["capture", "run"])


def environment_for(upstream):
    return {**os.environ, "OPENAI_BASE_URL": f"{upstream.url}/v1", "OPENAI_API_KEY": "none"}


def worker_of(request):
    return request.json()["messages"][0]["content"]


def endless_stream(finished):
    """Yield a response that goes on until `finished` is set, or its client hangs up."""
    chunk = exchange("chat", model="gpt-4o").chunks[1]
    while not finished.is_set():
        yield chunk
        time.sleep(0.02)


@each_wrapper
def test_twenty_workers_stop_within_one_call_each(wrapper):
    # Each call costs a little over $0.10, so thirty calls spend the budget.
    made = exchange("chat", model="gpt-4o", output=10_000)
    with Upstream(lambda request: Answer(made.chunks)) as upstream:
        command = [sys.executable, "-c", FAN_OUT, 50]
        done = run_process(wrapper, "--budget", 3, "--", *command, env=environment_for(upstream))
    assert done.returncode == 3, done.stderr
    assert set(json.loads(done.stdout).values()) == {402}
    assert 30 <= len(upstream.requests) < 30 + 20
    view = snapshot()
    assert view["totals"]["calls"] == len(upstream.requests)
    assert [alert["kind"] for alert in view["alerts"]].count("failed") == 1


@each_wrapper
def test_a_runaway_is_stopped_and_the_other_nineteen_finish(wrapper):
    finished = threading.Event()
    was_stopped = threading.Event()

    def answer_after_the_stop():
        was_stopped.wait(60)
        yield from exchange("chat", model="gpt-4o").chunks

    def answer(request):
        if worker_of(request) == "worker-7":
            return Answer(endless_stream(finished))
        return Answer(answer_after_the_stop())

    command = [sys.executable, "-c", FAN_OUT, 2]
    with (
        Upstream(answer) as upstream,
        spawned(wrapper, "--", *command, env=environment_for(upstream)) as process,
    ):
        try:
            eventually(lambda: len(upstream.requests) == 20 and "worker-7" in by_label(snapshot()))
            assert "1 call in flight was cancelled" in run("stop", "worker-7", "--yes").stdout
            assert upstream.hung_up.wait(30)
        finally:
            finished.set()
            was_stopped.set()
        results = json.loads(process.communicate(timeout=60)[0])

    assert results.pop("worker-7") == 402
    assert list(results.values()) == ["finished"] * 19
    assert Counter(map(worker_of, upstream.requests))["worker-7"] == 1
    view = snapshot()
    assert "failed" not in [alert["kind"] for alert in view["alerts"]]
    assert [agent["parent"] for agent in view["agents"]].count(None) == 1
    assert {agent["label"] for agent in view["agents"] if agent["parent"]} == {*results, "worker-7"}


@pytest.mark.parametrize(
    ("outer", "inner"), [("run", "run"), ("run", "capture"), ("capture", "run")]
)
def test_nested_wrappers_count_each_call_once_in_the_totals_and_the_budgets(outer, inner):
    # Twenty calls cost about $2.04, and all have the same short id.
    made = exchange("chat", model="gpt-4o", output=10_000, tool=True)
    inner_command = command_line(inner, "--budget", 2.1, "--", sys.executable, "-c", PLAIN_FAN_OUT)
    with Upstream(lambda request: Answer(made.chunks)) as upstream:
        env = environment_for(upstream)
        done = run_process(outer, "--budget", 2.1, "--", *inner_command, env=env)
    assert done.returncode == 0, done.stderr
    assert "20 calls" in done.stderr.splitlines()[-1]
    assert pick(snapshot()["totals"], "calls", "tool_calls") == (20, 20)


def test_stop_does_nothing_unless_it_is_sure_and_was_told_to(tmp_path):
    made = exchange("chat")
    with (
        Upstream(lambda request: Answer(made.chunks)) as upstream,
        server("tap", "--upstream", upstream.url) as (_, first_tap),
        server("tap", "--upstream", upstream.url) as (_, second_tap),
    ):

        def status_of(name, tap=first_tap):
            headers = {"x-treetop-agent": name}
            return httpx.post(tap + made.path, json=made.request, headers=headers).status_code

        def answer_on_a_terminal(text):
            keyboard, terminal = pty.openpty()
            os.write(keyboard, text)
            config = tmp_path / "config.toml"
            config.touch()
            done = run_process("stop", "single", "--config", config, stdin=terminal)
            os.close(keyboard)
            os.close(terminal)
            return done.returncode

        assert [status_of("single"), status_of("twin"), status_of("twin", second_tap)] == [200] * 3
        eventually(lambda: snapshot()["totals"]["calls"] == 3)

        assert "no agent has" in run("stop", "nobody", "--yes", status=1).stderr
        assert "2 agents are called" in run("stop", "twin", "--yes", status=1).stderr
        assert "Add --yes" in run_process("stop", "single", stdin=subprocess.DEVNULL).stderr
        assert answer_on_a_terminal(b"n\n") == 1
        run("stop", "single", "--interrupt", "--yes")
        assert [status_of("single"), status_of("twin"), status_of("twin", second_tap)] == [200] * 3

        assert answer_on_a_terminal(b"y\n") == 0
        assert [status_of("single"), status_of("twin")] == [402, 200]
    assert "is not running here" in run("stop", "single", "--yes", status=1).stderr


def test_an_agent_that_only_a_log_shows_cannot_be_stopped(tmp_path):
    log = tmp_path / "app.treetop.jsonl"
    call = {"type": "call", "id": "1", "agent": "logged", "started": time.time()}
    log.write_text(json.dumps(call) + "\n")
    assert "known only from logs" in run("stop", "logged", log, "--yes", status=1).stderr
