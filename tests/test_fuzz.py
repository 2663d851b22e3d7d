"""No mutation of a recording, a stream or an OTLP body raises out of a parser. FUZZ_ROUNDS makes it longer."""

import json
import os
import re
import sqlite3
from contextlib import suppress
from random import Random

import pytest

from tests.support.cli import ROOT, run, snapshot
from tests.support.events import Model, fan_out, write
from tests.support.exchanges import PROTOCOLS, exchange, sse
from tests.support.spans import chat_span, request_of, span
from tests.support.truth import CASES, copy_of
from tests.support.wire import Wire
from treetop.testing._damage import damaged
from treetop_plugins.capture.otlp.decoding import spans_in
from treetop_plugins.capture.otlp.traces import Traces

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "2"))
seeds = pytest.mark.parametrize("seed", range(ROUNDS))


def damage_files(folder, random):
    for path in sorted(folder.rglob("*")):
        if path.suffix in (".jsonl", ".json", ".log"):
            lines = path.read_bytes().splitlines()
            path.write_bytes(
                b"".join(
                    (damaged(line, random) if random.random() < 0.3 else line) + b"\n"
                    for line in lines
                )
            )
        elif path.suffix == ".db":
            damage_store(path, random)


def damage_store(path, random):

    with sqlite3.connect(path) as store:
        for table in ("message", "part", "event"):
            for row, data in store.execute(f"select rowid, data from {table}").fetchall():
                if random.random() < 0.3:
                    store.execute(
                        f"update {table} set data = ? where rowid = ?",
                        (damaged(data.encode(), random), row),
                    )
    store.close()


def assert_no_fault_of_ours(folder):
    for problem in snapshot(folder)["problems"]:
        assert not re.search(r"Error|provider \S+:? failed", problem["message"])
    for command in (["snapshot"], ["timeline"], ["report", "--by", "day,model"], ["events"]):
        assert run(*command, folder).output


@seeds
@pytest.mark.parametrize("case", CASES)
def test_recordings(case, seed, tmp_path):
    damage_files(copy_of(case, tmp_path), Random(seed))
    assert_no_fault_of_ours(tmp_path)


@seeds
def test_event_logs(seed, log, tmp_path):
    write(
        log, *fan_out(30, calls=5, cache_read=100, reasoning=9, cap=2000, cost_usd=1.0, responses=1)
    )
    damage_files(tmp_path, Random(seed))
    assert_no_fault_of_ours(tmp_path)


@seeds
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_streams(protocol, seed, capsys):
    random, wire = Random(seed), Wire()
    for number in range(100):
        made = exchange(protocol, tool=True, id=str(number))
        with suppress(ValueError):
            made.request = json.loads(damaged(json.dumps(made.request).encode(), random))
        events = [json.dumps(event).encode() for event in made.events]
        chunks = [
            b"data: %s\n\n" % damaged(event, random)
            if random.random() < 0.5
            else sse(event.decode())
            for event in events
        ]
        wire.call(
            made, chunks if number % 4 else [damaged(json.dumps(made.whole).encode(), random)]
        )
    assert len(wire.calls()) >= 100
    assert capsys.readouterr().err == ""


@seeds
def test_otlp_bodies(seed):
    random, traces, model, taken = Random(seed), Traces(), Model(), 0
    protobuf = [
        path.read_bytes() for path in sorted((ROOT / "tests/capture/otlp_requests").rglob("*.pb"))
    ]
    as_json = json.dumps(request_of(chat_span("01", "02"), span("02", None))).encode()
    for body in [*protobuf, *[as_json] * 200]:
        try:
            spans = spans_in(damaged(body, random), is_json=body is as_json)
        except ValueError:
            continue
        model.add(*traces.add(spans))
        taken += 1
    assert taken
    assert model.totals().calls


@pytest.mark.parametrize(
    ("case", "field", "damage"),
    [
        (
            "takt/review-sol",
            b'"providerOptions":{"codex":',
            b'"providerOptions":{"codex":0.5,"was":',
        ),
        ("takt/review-sol", b'"phase_name":', b'"timestamp":"","phase_name":'),
        ("codex/legacy", b'"thread_spawn":', b'"thread_spawn":true,"was":'),
    ],
)
def test_what_longer_runs_have_found(case, field, damage, tmp_path):
    for path in copy_of(case, tmp_path).rglob("*.jsonl"):
        data = path.read_bytes().replace(field, damage)
        path.write_bytes(re.sub(rb'("timestamp":"",.*)"timestamp"', rb'\1"was"', data))
    assert snapshot(tmp_path)["problems"]
    assert_no_fault_of_ours(tmp_path)
