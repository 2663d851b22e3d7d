"""Muse Code's catalogue of limits, and the ends of turns that the recordings lack."""

import time

import pytest

from tests.support.cli import snapshot
from tests.support.events import T0, append, settle
from tests.support.facts import read_facts
from tests.support.truth import copy_of
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.reports.snapshot import snapshot_json
from treetop_plugins.providers.muse_code.reader import TreeReader


def caps(seen):
    return {agent["id"]: (agent["cap"], agent["cap_source"]) for agent in seen["agents"]}


@pytest.mark.parametrize("at_first", ["missing", "half written", "older"])
def test_a_late_catalogue_gives_the_live_view_the_caps_of_a_snapshot(at_first, tmp_path):
    logs = copy_of("muse-code/fanout", tmp_path)
    (catalogue,) = logs.rglob("model-catalog/*.json")
    older = catalogue.read_text()
    newer = older.replace("128000", "150000")
    catalogue.unlink()
    if at_first != "missing":
        catalogue.write_text(older if at_first == "older" else newer[:50])

    monitor = Runtime(Config()).monitor([logs])
    before = caps(snapshot_json(settle(monitor)))
    catalogue.write_text(newer)
    monitor.clock = lambda: time.time() + 11
    after = caps(snapshot_json(settle(monitor)))
    monitor.stop()

    assert after == caps(snapshot(logs))
    assert after != before
    assert 150_000 in [cap for cap, _ in after.values()]


@pytest.fixture
def log(tmp_path):
    """Append an event to a session whose turn has started, and read it all."""
    path = tmp_path / "s/session.jsonl"

    def append_and_read(at, source, kind, **fields):
        envelope = {
            "stream": {"id": "s"},
            "recorded_at": (T0 + at) * 1e6,
            "payload_type": "runtime.session",
            "payload": {"kind": source, "event": {"kind": kind} | fields},
        }
        append(path, envelope)
        return read_facts(TreeReader(), path)

    append_and_read(0, "run", "started")
    return append_and_read


def test_retries_show_while_they_happen_and_name_the_cause_of_failure(log):
    log(1, "task", "status", details={"phase": "opening_stream"})
    log(2, "task", "status", details={"phase": "retry_scheduled", "facets": [{"http_status": 429}]})
    (call,) = log(7, "task", "status", details={"phase": "opening_stream"}).calls
    assert (call.retries, call.error) == (1, "429")
    assert log(8, "run", "terminal", terminal="failed").agents["s"].error == "429"


def test_a_cancelled_response_has_unknown_usage(log):
    log(1, "task", "status", details={"phase": "opening_stream"})
    facts = log(8, "run", "terminal", terminal="cancelled")
    assert [(call.stop, call.usage.output) for call in facts.calls] == [("cancelled", None)]
    assert facts.agents["s"].state == "waiting"


def test_the_wait_for_an_approval_is_no_tool_time(log):
    log(1, "run", "assistant_tool_calls_committed", tool_calls=[{"call_id": "c", "name": "bash"}])
    facts = log(1, "approval", "requested", presentation_phase="human_pending")
    assert facts.agents["s"].waiting_for == "permission"
    log(900, "approval", "decision_applied")
    (tool,) = log(904, "run", "tool_result_batch_committed", results=[{"tool_call_id": "c"}]).tools
    assert tool.working_span == (T0 + 900, T0 + 904)


def test_an_open_tool_shows_its_command(log):
    call = {"call_id": "c", "name": "bash", "args": '{"command": "make test"}'}
    (tool,) = log(1, "run", "assistant_tool_calls_committed", tool_calls=[call]).tools
    assert tool.summary == "make test"


@pytest.mark.parametrize(("kind", "branch"), [("branch", "main"), ("commit", None)])
def test_the_branch_is_read(kind, branch, log, tmp_path):
    envelope = {
        "stream": {"id": "s"},
        "payload_type": "session.workspace_branch.observed",
        "payload": {"record": {"reference": {"kind": kind, "name": "main"}}},
    }
    append(tmp_path / "s/session.jsonl", envelope)
    assert log(1, "run", "terminal").agents["s"].branch == branch


def test_a_command_that_sleeps_polls(log):
    call = {"call_id": "c", "name": "bash", "args": '{"command": "sleep 30; tail log"}'}
    (tool,) = log(1, "run", "assistant_tool_calls_committed", tool_calls=[call]).tools
    assert tool.polls


def test_a_review_of_an_approval_leaves_the_context_as_it_is(log, tmp_path):
    log(1, "run", "model_completed", model="m", usage={"input_tokens": 9000, "output_tokens": 100})
    review = {"input_tokens": 6000, "output_tokens": 20}
    log(2, "approval", "automated_review_completed", model={"model_id": "m"}, usage=review)
    (agent,) = snapshot(tmp_path)["agents"]
    assert (agent["input"], agent["context_tokens"]) == (15_000, 9100)


def test_responses_with_the_same_counter_for_an_id_count_apart(log, tmp_path):
    producer = {"kind": "producer", "detail": {"response_id": "resp_1"}}
    for at in (1, 5):
        log(at, "task", "status", details={"phase": "stream_succeeded", "facets": [producer]})
        log(at, "run", "model_completed", usage={"input_tokens": 100, "output_tokens": 10})
    assert snapshot(tmp_path)["totals"]["input"] == 200
