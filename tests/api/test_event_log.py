"""Writing the event log, its schema, and values that its reader does not know."""

import json
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

from tests.support.cli import ROOT, run, snapshot
from tests.support.events import LITE, T0, Model, call, write
from tests.support.truth import recording
from treetop.api import Agent, Call, EventDecoder, EventLog, Usage

CALL = {"type": "call", "id": "c", "agent": "w", "model": LITE, "usage": {"input": 9, "output": 50}}
WRITER = """
import sys
from treetop.api import Call, EventLog

log = EventLog(sys.argv[1])
for number in range(200):
    name = f"{sys.argv[2]}/{number}"
    log.write(Call(id=name, agent="w", model="m" * 150), Call(id=name, stop="end"))
"""


def decode(record):
    """Return the event for one line, and the warnings about it."""
    decoder = EventDecoder()
    event = decoder.decode(json.dumps(record).encode())
    return event, decoder.warnings


def test_an_unknown_state_loses_only_the_state():
    event, warnings = decode({"type": "agent", "id": "w", "parent": "root", "state": "paused"})
    assert event == Agent(id="w", parent="root")
    assert "`state` is 'paused', which is not one of running, waiting, done, failed" in warnings[0]


@pytest.mark.parametrize("kind", ["agent", "call", "tool"])
def test_an_unknown_origin_loses_only_the_origin(kind):
    event, warnings = decode({"type": kind, "id": "x", "agent": "w", "origin": "kernel"})
    assert event.origin is None
    assert "'kernel'" in warnings[0]


@pytest.mark.parametrize("times", [{"started": T0}, {"started": T0, "ended": T0 + 1}])
def test_a_call_with_an_unknown_stop_has_ended_and_is_not_truncated(times):
    event, warnings = decode(CALL | times | {"stop": "refusal", "cap": 50})
    agent = Model(event).agent("w")
    assert not agent.flights
    assert agent.total.output == 50
    assert agent.total.truncated == 0
    assert "'refusal'" in warnings[0]


def test_usage_with_an_unknown_basis_is_an_estimate():
    event, warnings = decode(CALL | {"basis": "sampled", "stop": "end"})
    totals = Model(event).totals()
    assert totals.output == 50
    assert {"output", "cost_usd"} <= totals.estimated
    assert "'sampled'" in warnings[0]


@pytest.mark.parametrize("cost", ["NaN", "Infinity", "-Infinity", "9.0e+999", '"nan"', "-1", "[]"])
def test_an_invalid_cost_is_named_and_the_tokens_count(cost):
    decoder = EventDecoder()
    line = json.dumps(CALL | {"cost_usd": "COST"}).replace('"COST"', cost)
    event = decoder.decode(line.encode())
    assert event.usage == Usage(input=9, output=50)
    assert event.cost_usd is None
    assert "not an amount of dollars" in decoder.warnings[0]


@pytest.mark.parametrize("cost", [None, 0, 0.25, 1e-300])
def test_a_valid_or_absent_cost_gives_no_warning(cost):
    event, warnings = decode(CALL | {"cost_usd": cost})
    assert event.cost_usd == cost
    assert warnings == []


def test_the_writer_does_not_hide_a_cost_of_nan(log):
    EventLog(log).write(Call(id="c", agent="w", usage=Usage(output=50), cost_usd=float("nan")))
    event, warnings = decode(json.loads(log.read_text().splitlines()[-1]))
    assert event.usage.output == 50
    assert "`cost_usd` is 'nan'" in warnings[0]


def test_types_and_choices_are_read_in_any_case():
    event, warnings = decode(CALL | {"type": "Call ", "stop": "LENGTH"})
    assert (event.stop, event.usage.output) == ("length", 50)
    assert warnings == []


def test_an_unknown_type_is_mentioned_only_if_it_has_tokens():
    assert decode({"type": "gauge", "id": "g", "used": 0.5}) == (None, [])
    event, warnings = decode(CALL | {"type": "cal"})
    assert event is None
    assert warnings == ["`type` is 'cal' and not 'call', so its `usage` is not counted"]


def test_each_unknown_value_is_mentioned_once():
    decoder = EventDecoder()
    counts = []
    for stop in ["refusal", "refusal", "end", "lenght"]:
        decoder.decode(json.dumps(CALL | {"stop": stop}).encode())
        counts.append(len(decoder.warnings))
    assert counts == [1, 0, 0, 1]


def test_threads_and_processes_share_one_private_log(log):
    processes = [subprocess.Popen([sys.executable, "-c", WRITER, log, name]) for name in "abc"]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: write(log, call(id=str(number))), range(400)))
    assert [process.wait() for process in processes] == [0, 0, 0]
    result = snapshot(log)
    assert result["problems"] == []
    assert result["totals"]["calls"] == 3 * 200 + 400
    assert stat.S_IMODE(log.stat().st_mode) == 0o600


def published_schema():
    return json.loads((ROOT / "docs/event-log.schema.json").read_text())


def test_the_published_schema_is_the_generated_one():
    assert json.loads(run("events", "--schema").stdout) == published_schema()


def test_the_schema_accepts_real_logs_and_refuses_a_wrong_count():
    jsonschema.Draft202012Validator.check_schema(published_schema())
    validator = jsonschema.Draft202012Validator(published_schema())
    for line in run("events", recording("codex/fanout")).stdout.splitlines():
        validator.validate(json.loads(line))
    validator.validate({"type": "call", "id": "c", "started": "2026-12-02T09:00:00Z", "more": 1})
    assert not validator.is_valid({"type": "call", "id": "c", "usage": {"input": -1}})
