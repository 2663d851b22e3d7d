"""No damage to a recording, a stream or an OTLP body raises out of a parser.

Set FUZZ_ROUNDS to try more seeds.
"""

import json
import os
import re
from contextlib import suppress
from random import Random

import pytest

from tests.support.cli import ROOT, run, snapshot
from tests.support.events import Model, fan_out, write
from tests.support.exchanges import PROTOCOLS, exchange
from tests.support.spans import chat_span, request_of, span
from tests.support.stores import damage_store, stores_in
from tests.support.truth import CASES, copy_of
from tests.support.wire import Wire
from treetop.testing._damage import damaged
from treetop_plugins.capture.otlp.decoding import spans_in
from treetop_plugins.capture.otlp.traces import Traces

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "2"))
DAMAGED_SHARE = 0.3
REPORTING_COMMANDS = (["snapshot"], ["timeline"], ["report", "--by", "day,model"], ["events"])

every_seed = pytest.mark.parametrize("seed", range(ROUNDS))


def sometimes_damaged(data, random, share=DAMAGED_SHARE):
    return damaged(data, random) if random.random() < share else data


def as_bytes(value):
    return json.dumps(value).encode()


def damage_files(folder, random):
    for path in sorted(folder.rglob("*")):
        if path.suffix in (".jsonl", ".json", ".log", ".yaml"):
            damage_lines(path, random)
    for path in stores_in(folder):
        damage_store(path, random, DAMAGED_SHARE)


def damage_lines(path, random):
    content = path.read_bytes()
    # Damage to a line of an indented document would never reach the code that reads its fields.
    is_one_document = path.suffix == ".json"
    lines = [content] if is_one_document else content.splitlines()
    share = 2 * DAMAGED_SHARE if is_one_document else DAMAGED_SHARE
    path.write_bytes(b"".join(sometimes_damaged(line, random, share) + b"\n" for line in lines))


def assert_no_internal_error(folder):
    """Problems may name the bad input, but no exception, and every report must still print."""
    for problem in snapshot(folder)["problems"]:
        assert not re.search(r"Error|provider \S+:? failed", problem["message"])
    for command in REPORTING_COMMANDS:
        assert run(*command, folder).output


@every_seed
@pytest.mark.parametrize("case", CASES)
def test_recordings(case, seed, tmp_path):
    damage_files(copy_of(case, tmp_path), Random(seed))
    assert_no_internal_error(tmp_path)


@every_seed
def test_event_logs(seed, log, tmp_path):
    events = fan_out(30, calls=5, cache_read=100, reasoning=9, cap=2000, cost_usd=1.0, responses=1)
    write(log, *events)
    damage_files(tmp_path, Random(seed))
    assert_no_internal_error(tmp_path)


def damaged_stream(made, random):
    documents = [sometimes_damaged(as_bytes(event), random, share=0.5) for event in made.events]
    return [b"data: " + document + b"\n\n" for document in documents]


@every_seed
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_streams(protocol, seed):
    random = Random(seed)
    wire = Wire()  # It raises any fault of the recorder's.
    for number in range(100):
        made = exchange(protocol, tool=True, id=str(number))
        with suppress(ValueError):  # A request that is no JSON after the damage is sent intact.
            made.request = json.loads(damaged(as_bytes(made.request), random))
        if number % 4 == 0:
            wire.call(made, [damaged(as_bytes(made.whole), random)])
        else:
            wire.call(made, damaged_stream(made, random))
    assert len(wire.calls()) >= 100


@every_seed
def test_otlp_bodies(seed):
    random = Random(seed)
    traces = Traces()
    model = Model()

    def send_damaged(body, is_json):
        try:
            spans = spans_in(damaged(body, random), is_json=is_json)
        except ValueError:
            return  # The receiver answers this with a 400.
        model.add(*traces.add(spans))

    for path in sorted((ROOT / "tests/capture/otlp_requests").rglob("*.pb")):
        send_damaged(path.read_bytes(), is_json=False)
    json_body = as_bytes(request_of(chat_span("01", "02"), span("02", None)))
    for _ in range(200):
        send_damaged(json_body, is_json=True)

    assert model.totals().calls


@pytest.mark.parametrize(
    ("case", "pattern", "replacement"),
    [
        (
            "takt/review-sol",
            rb'"providerOptions":\{"codex":',
            rb'"providerOptions":{"codex":0.5,"was":',
        ),
        ("takt/review-sol", rb'("phase_name":.*)"timestamp"', rb'"timestamp":"",\1"was"'),
        ("codex/legacy", rb'"thread_spawn":', rb'"thread_spawn":true,"was":'),
    ],
    ids=["a-number-for-options", "an-empty-timestamp", "a-boolean-for-a-spawn"],
)
def test_damage_that_few_seeds_produce(case, pattern, replacement, tmp_path):
    for path in copy_of(case, tmp_path).rglob("*.jsonl"):
        path.write_bytes(re.sub(pattern, replacement, path.read_bytes()))
    assert snapshot(tmp_path)["problems"]
    assert_no_internal_error(tmp_path)
