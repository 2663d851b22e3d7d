"""Treetop's end of the shims' protocol, spoken to through plain sockets."""

import json
import re
import resource
import socket
import stat
import struct
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.cli import eventually
from tests.support.exchanges import exchange
from tests.support.shims import listening
from treetop_plugins.capture.shim_server.protocol import MODEL_PATHS, encode_frame

GO = encode_frame(b"G")


def json_frame(letter, **fields):
    return encode_frame(letter, json.dumps(fields).encode())


def request_frames(made, name=None):
    begin = json_frame(b"B", method="POST", path=made.path, headers={}, pid=1, name=name)
    return begin + encode_frame(b"Q", json.dumps(made.request).encode()) + encode_frame(b"E")


def response_frames(made):
    head = json_frame(b"H", status=200, headers={})
    return head + encode_frame(b"D", made.body) + json_frame(b"Z", cancelled=False, error=None)


def whole_call(number=1):
    made = exchange("chat", id=f"chatcmpl-{number:020}")
    return request_frames(made) + response_frames(made)


def connect(treetop):
    peer = socket.socket(socket.AF_UNIX)
    peer.connect(treetop.server.path)
    peer.settimeout(30)
    return peer


def send_and_leave(treetop, frames):
    with connect(treetop) as peer:
        peer.sendall(frames)


def test_a_call_is_allowed_and_counted_however_its_bytes_are_cut():
    made = exchange("chat")
    with listening() as treetop, connect(treetop) as peer:
        for byte in encode_frame(b"Y", b"a frame from a newer shim") + request_frames(made):
            peer.sendall(bytes([byte]))
        assert peer.recv(100) == GO
        peer.sendall(response_frames(made))

    [call] = treetop.calls()
    assert (call.stop, call.usage.input, call.usage.output) == ("end", 1000, 50)


def test_a_shims_name_for_the_caller_is_used():
    made = exchange("chat")
    name = {"id": "task-1", "label": "scout", "parent_id": None, "parent_label": None}
    with listening() as treetop:
        send_and_leave(treetop, request_frames(made, name) + response_frames(made))

    assert [agent.label for agent in treetop.wire.after(0).walk() if agent.calls] == ["scout"]


def test_calls_that_are_still_in_the_sockets_at_the_end_are_counted():
    with listening() as treetop, treetop.wire.recorder.lock:
        for number in range(50):
            send_and_leave(treetop, whole_call(number))

    assert [call.usage.output for call in treetop.calls()] == [50] * 50


def test_a_connection_that_closes_early_is_a_cancelled_call():
    with listening() as treetop:
        send_and_leave(treetop, request_frames(exchange("chat")))

    assert [call.stop for call in treetop.calls()] == ["cancelled"]


def test_hundreds_of_calls_run_at_once():
    exchanges = [exchange("chat", id=f"chatcmpl-{number:020}") for number in range(300)]
    with listening() as treetop, ExitStack() as sockets:
        peers = [sockets.enter_context(connect(treetop)) for _ in exchanges]
        for peer, made in zip(peers, exchanges, strict=True):
            peer.sendall(request_frames(made))
        assert [peer.recv(100) for peer in peers] == [GO] * 300
        for peer, made in zip(peers, exchanges, strict=True):
            peer.sendall(response_frames(made))

    assert [call.usage.output for call in treetop.calls()] == [50] * 300


def test_the_file_limit_is_raised_only_once_the_calls_need_it():
    original = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, original[1]))
    try:
        with listening() as treetop, ExitStack() as sockets:
            assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] == 256
            for _ in range(300):
                peer = sockets.enter_context(connect(treetop))
                peer.sendall(request_frames(exchange("chat")))
                assert peer.recv(100) == GO
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, original)


@pytest.mark.parametrize(
    "garbage",
    [
        b"\x00\x01\x02\x03\x04\x05",
        b"GET / HTTP/1.1\r\n\r\n",
        struct.pack(">cI", b"D", 2**32 - 1),
        encode_frame(b"B", b"\xff not JSON"),
        json_frame(b"B", method=7, path=None),
        json_frame(b"H", status="fine"),
        encode_frame(b"Z", b'{"other":' + b"[" * 50_000),
    ],
    ids=range(7),
)
def test_garbage_ends_its_own_connection_only(garbage):
    with listening() as treetop, connect(treetop) as peer:
        peer.sendall(garbage)
        assert peer.recv(100) == b""
        send_and_leave(treetop, whole_call())

    assert [call.stop for call in treetop.calls()] == ["end"]


def test_a_complaint_is_named_once_and_as_plain_text():
    with listening() as treetop:
        for _ in range(2):
            send_and_leave(treetop, json_frame(b"W", library="httpx\x1b", version="9.0"))

    assert treetop.server.complaints == [
        "httpx 9.0 is not built as the shim expects, so its calls are not seen or braked."
    ]


def test_the_socket_is_private_and_fits_whatever_the_temporary_folder(tmp_path, monkeypatch):
    deep = tmp_path / ("d" * 120)
    deep.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(deep))
    with listening() as treetop:
        folder = Path(treetop.server.path).parent
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        send_and_leave(treetop, whole_call())
        eventually(treetop.ended_calls)

    assert not folder.exists()


@pytest.mark.parametrize(
    ("path", "is_copied"),
    [
        ("/v1/chat/completions", True),
        ("/gateway/v1/messages/", True),
        ("/v1/responses", True),
        ("/v1/responses/resp_1/cancel", True),
        ("/v1beta/interactions", True),
        ("/v1beta/models/gemini-x:streamGenerateContent", True),
        ("/publishers/anthropic/models/claude-x:rawPredict", True),
        ("/model/us.anthropic.claude-x/invoke-with-response-stream", True),
        ("/v1/embeddings", True),
        ("/v1/files", False),
        ("/v1/messages/count_tokens", False),
        ("/messages/", False),
        ("/api/v10/channels/123/messages", False),
        ("/v1/threads/thread_1/messages", False),
    ],
)
def test_which_paths_the_shims_copy(path, is_copied):
    assert bool(re.search(MODEL_PATHS, path)) == is_copied
