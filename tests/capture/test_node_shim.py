"""A Node program sends and gets the same with the shim as alone, and its calls are counted."""

import gzip
import itertools
import json
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import eventually, free_port
from tests.support.exchanges import exchange
from tests.support.node import PausedStream, needs_node, node_command
from tests.support.shims import listening
from tests.support.upstream import Answer
from treetop_plugins.capture import node_shim
from treetop_plugins.capture.shim_server.protocol import encode_frame, take_frame

pytestmark = needs_node

SHIM_FOLDER = Path(node_shim.__file__).parent
MADE = exchange("chat")
WAYS_OF_CALLING = [
    "string",
    "urlObject",
    "request",
    "requestAndOptions",
    "requestAsOptions",
    "bytes",
    "arrayBuffer",
    "blob",
    "webStream",
    "nodeStream",
    "argumentsChangedAfterwards",
    "clone",
    "ownBuffer",
    "worker",
    "child",
]


def shim_variables(treetop):
    return os.environ | node_shim.environment({}) | treetop.server.environment()


def run_node(command, env=None):
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout or "null")


def compare_with_alone(upstream, scenario, made=MADE, base_url=None):
    """Check that the shim changes nothing, and return what the program saw and the calls."""
    command = node_command(scenario, base_url or upstream.url, made)
    seen_alone = run_node(command)
    requests_alone = upstream.requests.copy()
    upstream.requests.clear()
    with listening() as treetop:
        seen = run_node(command, shim_variables(treetop))

    assert seen == seen_alone
    assert upstream.requests == requests_alone
    return seen, treetop.calls()


def counts(calls):
    return [(call.stop, call.usage.input, call.usage.output) for call in calls]


def test_each_way_of_calling_is_unchanged_and_counted(upstream):
    upstream.answer = lambda request: Answer(MADE.chunks, headers={"x-request-id": "7"})
    call_count = len(WAYS_OF_CALLING)

    # One process tries them all, since starting Node is most of the cost.
    seen, calls = compare_with_alone(upstream, ",".join(WAYS_OF_CALLING))

    assert list(seen) == WAYS_OF_CALLING
    assert [request.json() for request in upstream.requests] == [MADE.request] * call_count
    assert counts(calls) == [("end", 1000, 50)] * call_count
    assert {call.cap for call in calls} == {4096}  # Only the request's body has this.


def test_a_redirected_and_compressed_response(upstream):
    def answer(request):
        if request.path == MADE.path:
            return Answer(status=307, headers={"location": "/moved"})
        return Answer([gzip.compress(MADE.body)], headers={"content-encoding": "gzip"})

    upstream.answer = answer

    seen, calls = compare_with_alone(upstream, "string")

    assert seen["fields"]["redirected"]
    assert counts(calls) == [("end", 1000, 50)]


@pytest.mark.parametrize("status", [204, 429, 999])
def test_other_statuses(upstream, status):
    upstream.answer = lambda request: Answer(status=status)

    seen, calls = compare_with_alone(upstream, "string")

    assert seen["fields"]["status"] == status
    assert len(calls) == 1


@pytest.mark.parametrize("scenario", ["abort", "cancel"])
def test_a_program_that_gives_up_hangs_up(upstream, scenario):
    # If the connection stayed open, this silent stream would keep the program from exiting.
    upstream.answer = lambda request: Answer(PausedStream(MADE.chunks))

    _, calls = compare_with_alone(upstream, scenario)

    assert [call.stop for call in calls] == ["cancelled"]


def test_a_broken_stream_is_the_same_error(upstream):
    def breaking():
        yield MADE.chunks[0]
        raise ConnectionAbortedError

    upstream.answer = lambda request: Answer(breaking())

    seen, calls = compare_with_alone(upstream, "failure")

    assert seen[0] == "TypeError"
    assert [call.stop for call in calls] == ["error"]


def test_a_refused_connection_is_the_same_error(upstream):
    seen, calls = compare_with_alone(
        upstream, "failure", base_url=f"http://127.0.0.1:{free_port()}"
    )

    assert seen[2] == "ECONNREFUSED"
    assert [call.stop for call in calls] == ["error"]


@pytest.mark.parametrize("scenario", ["badArguments", "abortedAlready"])
def test_a_request_that_cannot_leave_is_the_same_error_and_no_call(upstream, scenario):
    _, calls = compare_with_alone(upstream, scenario)

    assert (upstream.requests, calls) == ([], [])


def test_a_slow_reader_holds_the_upstream_back(upstream):
    megabytes_sent = itertools.count()

    def endless():
        while next(megabytes_sent) < 64:
            yield b": " + b"x" * 2**20 + b"\n\n"

    upstream.queue.append(Answer(endless()))
    with listening() as treetop:
        run_node(node_command("slowReader", upstream.url, MADE), shim_variables(treetop))

    assert next(megabytes_sent) < 64


def test_a_short_response_that_is_never_read_still_ends(upstream):
    upstream.queue.append(Answer(MADE.chunks))
    command = node_command("neverRead", upstream.url, MADE)
    with (
        listening() as treetop,
        subprocess.Popen(command, env=shim_variables(treetop), stdin=subprocess.PIPE),
    ):
        assert counts(eventually(treetop.ended_calls)) == [("end", 1000, 50)]


def test_the_last_call_outlasts_an_abrupt_exit(upstream):
    made = exchange("chat", ["word "] * 3000, output=3000)
    upstream.queue.append(Answer(made.chunks))
    with listening() as treetop:
        run_node(node_command("exitAtOnce", upstream.url, made), shim_variables(treetop))

    assert counts(treetop.calls()) == [("end", 1000, 3000)]


def test_other_requests_are_not_copied(upstream):
    made = exchange("chat")
    made.path = "/api/channels/1/messages"

    _, calls = compare_with_alone(upstream, "string", made)

    assert calls == []


def test_two_copies_of_the_shim_load_once_even_from_an_awkward_folder(
    upstream, tmp_path, monkeypatch
):
    upstream.queue.append(Answer(MADE.chunks))
    with listening() as treetop:
        outer = shim_variables(treetop)
        copy = shutil.copytree(SHIM_FOLDER, tmp_path / 'a "quoted" folder')
        monkeypatch.setattr(node_shim, "_FOLDER", copy)
        run_node(node_command("string", upstream.url, MADE), outer | node_shim.environment(outer))

    assert counts(treetop.calls()) == [("end", 1000, 50)]


def test_a_node_that_lacks_what_the_shim_needs_is_named(upstream, tmp_path):
    older = tmp_path / "older.cjs"
    older.write_text("delete AbortSignal.any;")
    with listening() as treetop:
        variables = node_shim.environment({"NODE_OPTIONS": f"--require {older}"})
        run_node(node_command("string", upstream.url, MADE), shim_variables(treetop) | variables)

    assert len(upstream.requests) == 1
    assert treetop.server.complaints[0].startswith("fetch in Node v")


def test_no_credential_or_query_is_copied(upstream):
    made = exchange("chat")
    made.path += "?key=made-up-key"
    upstream.queue.append(Answer(MADE.chunks, headers={"set-cookie": "made-up-key"}))
    with listening() as treetop, socket.socket(socket.AF_UNIX) as listener:
        listener.bind("calls")
        listener.listen()
        env = shim_variables(treetop) | {"TREETOP_CAPTURE_SOCKET": "calls"}
        with subprocess.Popen(node_command("string", upstream.url, made), env=env):
            peer, _ = listener.accept()
            with peer:
                peer.sendall(encode_frame(b"Y", b"an unknown order") + encode_frame(b"G"))
                copied = bytearray(b"".join(iter(lambda: peer.recv(2**16), b"")))

    assert b"made-up-key" not in copied
    letters = b"".join(letter for letter, _ in iter(lambda: take_frame(copied), None))
    assert re.fullmatch(b"BQEHD+Z", letters)
