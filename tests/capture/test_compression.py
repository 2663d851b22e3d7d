"""The recorder reads compressed bodies, and gives up on bombs."""

import gzip
import json
import tracemalloc
import zlib

import brotli
import pytest
import zstandard

from tests.support.exchanges import exchange
from tests.support.wire import Wire
from treetop_plugins.capture.recording.observer import observe

MB = 2**20
COMPRESSORS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": lambda data: brotli.compress(data, quality=3),
    "zstd": zstandard.compress,
}
each_encoding = pytest.mark.parametrize("encoding", COMPRESSORS)


def send(wire, encoding, request, response_chunks):
    headers = {"content-encoding": encoding}
    observer = observe(wire.recorder, "POST", "/v1/chat/completions", headers)
    observer.request_chunk(request)
    observer.request_ended()
    observer.response_began(200, headers)
    for chunk in response_chunks:
        observer.response_chunk(chunk)
    observer.end()


@each_encoding
@pytest.mark.parametrize("chunk_size", [1, 50, MB])
def test_a_compressed_request_and_response_are_read(encoding, chunk_size):
    compress = COMPRESSORS[encoding]
    made = exchange("chat", cap=777)
    response = compress(made.body)
    chunks = [response[start : start + chunk_size] for start in range(0, len(response), chunk_size)]
    wire = Wire()
    send(wire, encoding, compress(json.dumps(made.request).encode()), chunks)
    (call,) = wire.calls()
    assert (call.cap, call.usage.input, call.usage.output) == (777, 1000, 50)


def test_events_that_are_each_a_zstd_frame_are_read():
    wire = Wire()
    send(wire, "zstd", b"", map(zstandard.compress, exchange("chat").chunks))
    assert wire.calls()[0].usage.output == 50


@each_encoding
def test_bombs_take_little_memory_and_later_calls_are_counted(encoding, capsys):
    bomb = COMPRESSORS[encoding](b"\n" * (100 * MB))
    wire = Wire(allow_faults=True)
    tracemalloc.start()
    send(wire, encoding, bomb, [bomb])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    wire.call(exchange("chat", id="2"))

    assert peak < 50 * MB
    assert "DecompressionBombError" in capsys.readouterr().err
    assert [call.usage and call.usage.output for call in wire.calls()] == [None, 50]


@each_encoding
def test_a_damaged_request_leaves_the_response_to_count(encoding):
    wire = Wire()
    send(wire, encoding, b"\xff not compressed", [COMPRESSORS[encoding](exchange("chat").body)])
    assert wire.calls()[0].usage.output == 50
