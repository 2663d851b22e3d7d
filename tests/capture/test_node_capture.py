"""`treetop capture` around a Node program: the counts, the brake, and a treetop that fails."""

import json
import signal
import subprocess
from contextlib import contextmanager

import psutil

from tests.support.cli import eventually, pick, run, run_process, snapshot, spawned
from tests.support.events import LITE
from tests.support.exchanges import exchange
from tests.support.node import PausedStream, needs_node, node_command
from tests.support.upstream import Answer

pytestmark = needs_node


def numbered_exchange(number, **script):
    return exchange("chat", model=LITE, id=f"chatcmpl-{number:020}", **script)


MADE = numbered_exchange(0)
ANSWERED = [200, len(MADE.body.decode())]


def answer_each_request(upstream):
    upstream.answer = lambda request: Answer(numbered_exchange(len(upstream.requests)).chunks)


@contextmanager
def in_mid_stream(upstream, made=MADE):
    """Capture three calls, and yield treetop's process and the first response while it pauses."""
    answer_each_request(upstream)
    stream = PausedStream(made.chunks)
    upstream.queue.append(Answer(stream))
    with spawned("capture", "--", *node_command("threeCalls", upstream.url, made)) as treetop:
        assert stream.has_paused.wait(60)
        yield treetop, stream


def totals(home):
    return pick(snapshot(home)["totals"], "calls", "input", "output")


def test_the_upstream_gets_the_same_requests_and_they_are_counted(upstream, home):
    answer_each_request(upstream)
    command = node_command("threeCalls", upstream.url, MADE)
    printed_alone = subprocess.check_output(command, text=True)

    result = run_process("capture", "--", *command)

    assert (result.returncode, result.stdout) == (0, printed_alone)
    assert upstream.requests[3:] == upstream.requests[:3]
    assert totals(home) == (3, 3000, 150)


def test_the_program_carries_on_when_treetop_is_killed(upstream):
    with in_mid_stream(upstream) as (treetop, stream):
        treetop.kill()
        treetop.wait()
        stream.resume.set()

        assert json.loads(treetop.stdout.read()) == [ANSWERED] * 3


def test_the_program_carries_on_and_exits_while_treetop_is_frozen(upstream):
    # This is far more than a socket holds.
    long = numbered_exchange(0, pieces=["x" * 10_000] * 200)
    with in_mid_stream(upstream, long) as (treetop, stream):
        [program] = psutil.Process(treetop.pid).children()
        treetop.send_signal(signal.SIGSTOP)
        stream.resume.set()

        results = json.loads(treetop.stdout.readline())
        eventually(lambda: program.status() == psutil.STATUS_ZOMBIE)
        treetop.send_signal(signal.SIGCONT)

        assert results == [[200, len(long.body)], ANSWERED, ANSWERED]
        assert treetop.wait(60) == 0


def test_calls_made_while_treetop_is_frozen_are_counted_afterwards(upstream, home):
    with in_mid_stream(upstream) as (treetop, stream):
        treetop.send_signal(signal.SIGSTOP)
        stream.resume.set()
        treetop.stdout.readline()
        treetop.send_signal(signal.SIGCONT)
        treetop.wait(60)

    assert totals(home) == (3, 3000, 150)


def test_calls_past_the_budget_never_leave(upstream, home):
    answer_each_request(upstream)
    command = node_command("threeCalls", upstream.url, MADE)

    result = run_process("capture", "--budget", "0.00001", "--", *command)

    assert [status for status, _ in json.loads(result.stdout)] == [200, 402, 402]
    assert (result.returncode, len(upstream.requests)) == (3, 1)
    assert totals(home) == (1, 1000, 50)


def test_stop_hangs_up_on_a_silent_stream_and_refuses_the_next_calls(upstream, home):
    with in_mid_stream(upstream) as (treetop, _):
        agents = eventually(lambda: snapshot(home)["agents"])
        run("stop", agents[0]["id"], "--yes")

        stopped, *refused = json.loads(treetop.stdout.readline())

    assert stopped == "treetop stopped this call"
    assert [status for status, _ in refused] == [402, 402]
    assert len(upstream.requests) == 1
