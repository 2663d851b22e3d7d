"""What OpenCode 2 keeps in its own tables, and stores that both versions have written."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.facts import facts_in
from tests.support.truth import copy_of
from treetop.api import Problem
from treetop_plugins.providers.opencode.poller import OpenCodePoller

AT = 1_900_000_000_000
SECONDS = AT / 1000
TOKENS = {"input": 100, "output": 20, "reasoning": 3}


class FollowedStore:
    """Writes the session `s` into a recorded store, and follows it with one poller."""

    def __init__(self, path):
        self.path = path
        self.db = sqlite3.connect(path, isolation_level=None)
        self.db.execute("pragma synchronous = off")
        self.poller = OpenCodePoller(path, since=SECONDS)
        self.events = []

    def close(self):
        self.poller.close()
        self.db.close()

    def add_session(self, table="session_v2"):
        self.db.execute(
            f"insert into {table}"
            " (id, project_id, slug, directory, title, version, time_created, time_updated)"
            " values ('s', 'global', '', '/src/api', 'Tidy up', '2.2.5', ?, ?)",
            [AT, AT],
        )
        self.db.execute("insert or ignore into event_sequence (aggregate_id, seq) values ('s', 0)")

    def set(self, **columns):
        for name, value in columns.items():
            self.db.execute(f"update session_v2 set {name} = ? where id = 's'", [value])

    def put(self, number, kind="assistant", created=AT + 100, time=None, **fields):
        data = json.dumps({"time": {"created": created} | (time or {})} | fields)
        self.db.execute(
            "insert or replace into session_message values (?, 's', ?, ?, ?, ?, ?)",
            [f"m{number}", kind, number, created, created + 900, data],
        )

    def finish(self, number, created=AT + 100, **fields):
        time = {"streamed": created + 500, "completed": created + 900}
        self.put(
            number, created=created, time=time, **{"finish": "stop", "tokens": TOKENS} | fields
        )

    def finish_in_version_1(self, number, created=AT + 100):
        time = {"created": created, "completed": created + 900}
        message = json.dumps({"role": "assistant", "time": time, "finish": "stop"})
        part = json.dumps({"type": "step-finish", "reason": "stop", "tokens": TOKENS})
        row = [f"m{number}", created, created]
        self.db.execute("insert into message values (?, 's', ?, ?, ?)", [*row, message])
        self.db.execute("insert into part values (?1, ?1, 's', ?2, ?3, ?4)", [*row, part])

    def read(self):
        self.db.execute("update event_sequence set seq = seq + 1 where aggregate_id = 's'")
        self.events += self.poller.poll()
        assert not [event for event in self.events if isinstance(event, Problem)]
        return facts_in(self.events)

    def outputs(self):
        return {call.id: call.usage.output for call in self.read().calls if call.usage}


@pytest.fixture
def store(tmp_path):
    with closing(FollowedStore(next(copy_of("opencode/upgrade", tmp_path).rglob("*.db")))) as store:
        yield store


@pytest.fixture
def session(store):
    store.add_session()
    return store


def tool(name, status, **time):
    state = {"status": status, "input": {"path": "cart.py"}}
    return {"type": "tool", "id": "call_1", "name": name, "state": state, "time": time}


def test_what_the_sums_hold_beyond_the_rows_is_an_unknown_number_of_side_calls(session):
    session.set(tokens_input=40, tokens_output=5, cost=0.25)
    assert session.outputs() == {"s/rest": 5}
    session.finish(1, cost=1)
    session.set(tokens_input=140, tokens_output=25, tokens_reasoning=3, cost=1.25)
    rest, call = session.read().calls
    assert (rest.usage.input, rest.responses, rest.cost_usd) == (40, None, 0.25)
    assert (rest.requested_model, rest.context_tokens, call.usage.output) == (None, 0, 23)


def test_a_reverted_call_counts_once_whether_or_not_it_was_seen(session):
    session.finish(1)
    session.set(tokens_input=100, tokens_output=20, tokens_reasoning=3)
    session.read()
    session.db.execute("delete from session_message where id = 'm1'")
    assert session.outputs() == {"m1/0": 23}
    with closing(FollowedStore(session.path)) as later:
        assert later.outputs() == {"s/rest": 23}


def test_a_compaction_is_a_call(session):
    session.set(time_busy=AT)
    session.put(1, "compaction", status="running", summary="")
    assert [call.in_flight for call in session.read().calls] == [True]
    session.put(1, "compaction", status="completed", summary="So far", tokens=TOKENS)
    session.set(tokens_input=100, tokens_output=20, tokens_reasoning=3)
    assert session.outputs() == {"m1/0": 23}
    assert session.read().agents["s"].compacted_at == SECONDS + 1


def test_a_fork_counts_none_of_its_copies(session):
    session.set(fork_session_id="source")
    session.finish(1, created=AT - 5000, content=[tool("read", "completed")])
    assert session.read().agents == {}
    session.finish(2)
    session.set(tokens_input=110, tokens_output=22, tokens_reasoning=3)
    assert session.outputs() == {"m2/0": 23, "s/rest": 2}
    assert session.read().tools == []


def test_an_upgrade_counts_nothing_twice_and_both_versions_can_go_on(store):
    store.add_session("session")
    store.finish_in_version_1(1, created=AT - 50_000)  # Version 1 adds a fork's copies to its sums.
    store.finish_in_version_1(2)
    assert store.outputs() == {"m2/0": 23}
    store.add_session()
    store.finish(1, created=AT - 50_000)
    store.finish(2)
    store.finish(3, created=AT + 20_000)
    store.set(tokens_input=300, tokens_output=60, tokens_reasoning=9)
    assert store.outputs() == {"m2/0": 23, "m3/0": 23}
    store.finish_in_version_1(4, created=AT + 40_000)
    assert store.outputs() == {"m2/0": 23, "m3/0": 23, "m4/0": 23}


def test_a_request_is_in_flight_before_it_has_a_row(session):
    session.set(time_busy=AT + 50)
    facts = session.read()
    assert facts.agents["s"].state == "running"
    assert [call.in_flight for call in facts.calls] == [True]


def test_latency_leaves_out_tool_time(session):
    session.finish(1, content=[tool("read", "completed", created=AT + 200, ran=AT + 700)])
    facts = session.read()
    assert (facts.calls[0].first_token, facts.calls[0].ended) == (SECONDS + 0.2, SECONDS + 0.6)
    assert facts.tools[0].started == SECONDS + 0.7


def test_a_call_that_waits_for_subagents_makes_a_lower_bound(session):
    session.set(time_busy=AT)
    session.put(1, time={"streamed": AT + 500}, content=[tool("subagent", "running", ran=AT + 400)])
    facts = session.read()
    assert (facts.agents["s"].partial, facts.tools[0].waits, facts.calls) == (True, True, [])


def test_parts_in_their_own_table_count_once(session):
    session.put(1, content=[tool("read", "streaming")])
    session.read()
    data = json.dumps(tool("read", "running", ran=AT + 400))
    row = [AT, AT + 60_000, data]
    session.db.execute(
        "insert into session_part values ('m1', 's', 1, 'tool', 'call_1', ?, ?, ?)", row
    )
    assert [(each.name, each.summary) for each in session.read().tools] == [("read", "cart.py")]


def test_a_call_whose_tools_were_stopped_keeps_its_tokens(session):
    session.finish(1, finish="error", error={"type": "aborted", "message": "Stopped"})
    (call,) = session.read().calls
    assert (call.usage.output, call.stop, call.failure) == (23, None, None)


def test_a_retry_reopens_a_failed_call(session):
    error = {"type": "provider.rate-limit", "status": 429}
    session.set(time_busy=AT)
    session.finish(1, finish="error", error=error, tokens=None)
    session.read()
    session.finish(
        1, finish="error", error=error, tokens=None, retry={"attempt": 2, "error": error}
    )
    assert [(call.in_flight, call.error) for call in session.read().calls] == [(True, "429")]
    assert any(event.withdrawn and event.id == "m1/0" for event in session.events)


@pytest.mark.parametrize(
    ("busy", "outcome", "last", "wanted"),
    [
        (AT, "succeeded", {"finish": "length"}, ("done", None)),
        (AT, "interrupted", {}, ("failed", "cancelled")),
        (AT, "failed", {"error": {"type": "provider.auth", "status": 401}}, ("failed", "401")),
        (AT + 3000, "failed", {}, ("running", None)),
    ],
)
def test_the_outcome_of_a_subagents_turn_is_its_state(busy, outcome, last, wanted, session):
    session.set(parent_id="root", agent="scout", time_busy=busy)
    session.set(time_idle=AT + 2000, idle_outcome=outcome)
    session.finish(1, **last)
    agent = session.read().agents["s"]
    assert (agent.state, agent.error) == wanted
    assert agent.label == "scout: Tidy up"
