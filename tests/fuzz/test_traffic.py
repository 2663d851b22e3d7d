"""No damage to what arrives over a socket or a pipe raises out of its parser."""

import gzip
import json
import socket
from contextlib import suppress
from random import Random

import brotli
import msgspec
import pytest
import zstandard

from tests.support.cli import ROOT
from tests.support.events import T0, Model, fan_out
from tests.support.exchanges import PROTOCOLS, aws_frame, exchange
from tests.support.fuzz import (
    ABSURD_NUMBERS,
    ABSURD_TEXTS,
    as_bytes,
    every_seed,
    ids_in,
    sometimes_spoiled,
    spoiled,
)
from tests.support.spans import chat_span, request_of, span
from tests.support.wire import Wire
from treetop.api import Agent, Presence, Problem, Quota
from treetop.ingest.batch import admit
from treetop.ingest.remote_stream import RemoteStream, Sync, VersionGap
from treetop_plugins.capture.otlp.bodies import decompressed
from treetop_plugins.capture.otlp.decoding import spans_in
from treetop_plugins.capture.otlp.refusal import Refusal
from treetop_plugins.capture.otlp.traces import Traces
from treetop_plugins.capture.recording.quota_headers import QUOTA_HEADERS
from treetop_plugins.capture.shim_server.connection import Connection
from treetop_plugins.capture.shim_server.protocol import FromShim, encode_frame

COMPRESSORS = {"gzip": gzip.compress, "br": brotli.compress, "zstd": zstandard.compress}


def damaged_stream(made, random):
    documents = [sometimes_spoiled(as_bytes(event), random, share=0.5) for event in made.events]
    return [b"data: " + document + b"\n\n" for document in documents]


def in_pieces(data, random):
    cut = random.randrange(len(data) + 1)
    return [data[:cut], data[cut:]]


@every_seed
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_streams(protocol, seed):
    random = Random(seed)
    wire = Wire()  # It raises any fault of the recorder's.
    for number in range(100):
        made = exchange(protocol, tool=True, id=str(number))
        # A request that is no JSON after the damage is sent intact.
        with suppress(ValueError, RecursionError):
            made.request = json.loads(spoiled(as_bytes(made.request), random))
        if number % 4 == 0:
            wire.call(made, [spoiled(as_bytes(made.whole), random)])
        else:
            wire.call(made, damaged_stream(made, random))
    assert len(wire.calls()) >= 100


@every_seed
def test_framing_and_compression(seed):
    random = Random(seed)
    wire = Wire()
    faults = []
    wire.recorder.report_fault = faults.append
    for number in range(40):
        made = exchange(random.choice(list(PROTOCOLS)), id=f"response-{number}")
        aws_stream = b"".join(map(aws_frame, made.events))
        body = random.choice((made.body, as_bytes(made.events), aws_stream))
        headers = {}
        if random.random() < 0.5:
            encoding = random.choice(list(COMPRESSORS))
            headers["content-encoding"] = encoding
            body = COMPRESSORS[encoding](body)
        wire.call(made, in_pieces(spoiled(body, random), random), response_headers=headers)
    assert [call.in_flight for call in wire.calls()] == [False] * 40
    # A ValueError is how the recorder says that a body cannot be followed any further.
    assert [fault for fault in faults if not isinstance(fault, ValueError)] == []


@every_seed
def test_quota_headers(seed):
    random = Random(seed)
    wire = Wire()
    values = [*map(str, ABSURD_NUMBERS), *ABSURD_TEXTS, "0.5", "300"]
    for number in range(40):
        headers = {name: random.choice(values) for name in QUOTA_HEADERS}
        wire.call(exchange("anthropic", id=str(number)), response_headers=headers)
    assert [call.usage.output for call in wire.calls()] == [50] * 40


def shim_frames(made, random):
    name = {"id": random.choice("ab"), "label": "task", "parent_id": random.choice("ab")}
    begin = {"method": "POST", "path": made.path.partition("?")[0], "pid": 1, "name": name}
    return [
        (FromShim.NOT_WRAPPED, as_bytes({"library": "httpx", "version": "1"})),
        (FromShim.BEGIN, as_bytes(begin | {"headers": {"content-encoding": "identity"}})),
        (FromShim.REQUEST_BYTES, as_bytes(made.request)),
        (FromShim.REQUEST_ENDED, b""),
        (FromShim.RESPONSE_HEAD, as_bytes({"status": 200, "headers": {"retry-after": "1"}})),
        (FromShim.RESPONSE_BYTES, made.body),
        (FromShim.END, as_bytes({"cancelled": False, "error": None})),
    ]


@every_seed
def test_shim_frames(seed):
    random = Random(seed)
    wire = Wire()
    for number in range(60):
        frames = shim_frames(exchange(random.choice(list(PROTOCOLS)), id=str(number)), random)
        if random.random() < 0.5:
            frames.insert(random.randrange(len(frames)), random.choice(frames))
        data = b"".join(
            encode_frame(kind, sometimes_spoiled(payload, random, share=0.15))
            for kind, payload in frames
        )
        shim, server = socket.socketpair()
        with shim:
            shim.sendall(sometimes_spoiled(data, random))
            connection = Connection(server, wire.recorder, lambda complaint: None)
            connection.read()
            connection.close()
    calls = wire.calls()
    assert calls
    assert not any(call.in_flight for call in calls)


@every_seed
def test_otlp_bodies(seed):
    random = Random(seed)
    traces = Traces()
    model = Model()

    def send(body, is_json, encoding=""):
        try:
            spans = spans_in(decompressed(body, encoding), is_json=is_json)
        except (ValueError, Refusal):
            return  # The receiver answers this with a 400.
        model.add(*traces.add(spans))

    for path in sorted((ROOT / "tests/capture/otlp_requests").rglob("*.pb")):
        send(spoiled(path.read_bytes(), random), is_json=False)
    json_body = as_bytes(request_of(chat_span("01", "02"), span("02", None)))
    for _ in range(200):
        send(spoiled(json_body, random, ids_in(json_body)), is_json=True)
    for encoding in ("gzip", "zstd"):
        send(spoiled(COMPRESSORS[encoding](json_body), random), is_json=True, encoding=encoding)

    assert model.totals().calls


@every_seed
def test_remote_streams(seed):
    random = Random(seed)
    quota = Quota(provider="codex", name="5h", used=0.5, at=T0, resets_at=T0 + 500)
    presence = Presence(pid=7, alive=True, status="busy", since=T0)
    records = [
        {"type": "header", "schema": 1},
        Sync(at=T0 - 60, loaded=False),
        *fan_out(3, calls=2),
        Agent(id="root", quotas=(quota,), presence=presence),
        Sync(at=T0 - 60, loaded=True, problems=(Problem("unreadable", "a.jsonl", 1),)),
    ]
    lines = [msgspec.json.encode(record) for record in records]
    ids = ids_in(b"".join(lines))
    stream = RemoteStream("box")
    model = Model()
    for _ in range(20):
        data = b"".join(sometimes_spoiled(line, random, ids=ids) + b"\n" for line in lines)
        with suppress(VersionGap):
            events = [each for piece in in_pieces(data, random) for each in stream.feed(piece, T0)]
            model.add(*admit([*events, *stream.link_lost()], "", T0)[0])
        model.view()
        stream.restart()

    intact = b"\n".join(lines) + b"\n"
    model.add(*stream.feed(intact, T0))
    assert stream.in_sync
    assert model.totals().calls == 6
