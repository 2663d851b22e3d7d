"""Shapes of OpenClaw's stores that the recording lacks."""

import json
import sqlite3
from contextlib import closing

import pytest
import zstandard

from tests.support.events import T0
from tests.support.facts import facts_in
from tests.support.pi_entries import (
    ZEROS,
    entry,
    failure,
    header,
    ms,
    response,
    result,
    tool_call,
    user,
)
from treetop import testing
from treetop.api import Problem
from treetop_plugins.providers.openclaw import OpenClaw
from treetop_plugins.providers.openclaw.poller import OpenClawPoller

MAIN = "agent:main:main"
CHILD = "agent:main:subagent:1"
SCHEMA = """
    pragma synchronous = off;
    create table session_nodes (
        session_key primary key, current_session_id, entry_json, updated_at, status, spawned_by,
        fork_source_session_key, label
    );
    create table session_windows (
        session_id primary key, session_key, created_at, updated_at, transcript_updated_at,
        started_at, ended_at
    );
    create table transcript_events (
        session_id, seq, event_json, event_zstd, created_at, primary key (session_id, seq)
    );
    create table session_transcript_archives (
        session_id, generation, session_key, encoding, archive_blob, created_at
    );
    create table session_transcript_cold_archives (session_id);
"""
SPAWN = [
    response(2, tool_call("tool_call", {"id": "sessions_spawn", "args": {"label": "scout"}})),
    result(3, "tool_call", content=[{"text": json.dumps({"childSessionKey": CHILD})}]),
]


class Gateway:
    """Writes a store as OpenClaw does, and follows it with one poller."""

    def __init__(self, state, agent="main"):
        self.path = state / f"agents/{agent}/agent/openclaw-agent.sqlite"
        self.path.parent.mkdir(parents=True)
        self.poller = OpenClawPoller(self.path, None)
        self.given = []
        with closing(sqlite3.connect(self.path)) as store:
            store.executescript(SCHEMA)

    def run(self, statement, *values):
        with closing(sqlite3.connect(self.path)) as store, store:
            store.execute("pragma synchronous = off")
            return store.execute(statement, values).fetchall()

    def start(self, key, at=0, window=None, parent=None, source=None):
        window = window or key
        node = (key, window, '{"contextTokens": 200000}', ms(at), "running", parent, source, None)
        self.run("replace into session_nodes values (?, ?, ?, ?, ?, ?, ?, ?)", *node)
        times = (ms(at), ms(at), ms(at), ms(at), None)
        self.run("insert into session_windows values (?, ?, ?, ?, ?, ?, ?)", window, key, *times)
        self.write(window, header(at, window))

    def write(self, window, *entries):
        """Every second row is compressed."""
        for each in entries:
            ((seq,),) = self.run(
                "select count(*) from transcript_events where session_id=?", window
            )
            text = json.dumps(each)
            cells = (None, zstandard.compress(text.encode())) if seq % 2 else (text, None)
            row = (window, seq, *cells, each["timestamp"])
            self.run("insert into transcript_events values (?, ?, ?, ?, ?)", *row)

    def set_status(self, key, status, at):
        change = "update session_nodes set status = ?, updated_at = ? where session_key = ?"
        self.run(change, status, ms(at), key)
        column = "started_at" if status == "running" else "ended_at"
        self.run(f"update session_windows set {column} = ? where session_key = ?", ms(at), key)

    def delete(self, key, archived=()):
        self.run("delete from session_nodes where session_key = ?", key)
        self.run("delete from session_windows where session_key = ?", key)
        self.run("delete from transcript_events where session_id = ?", key)
        if archived:
            blob = zstandard.compress("\n".join(map(json.dumps, archived)).encode())
            row = (key, "1", key, "zstd", blob, ms(3600))
            self.run("insert into session_transcript_archives values (?, ?, ?, ?, ?, ?)", *row)

    def facts(self):
        self.given += self.poller.poll()
        facts = facts_in(event for event in self.given if not isinstance(event, Problem))
        agents = {name.partition("::")[2]: agent for name, agent in facts.agents.items()}
        return facts._replace(agents=agents)

    def start_afresh(self, since=None):
        self.poller.close()
        self.poller = OpenClawPoller(self.path, since)
        self.given = []


@pytest.fixture
def gateway(tmp_path):
    """A store in which the user has asked the main agent at 1 s."""
    gateway = Gateway(tmp_path / "state")
    gateway.start(MAIN)
    gateway.write(MAIN, user(1))
    yield gateway
    gateway.poller.close()


def spenders(facts):
    return sorted(call.agent.partition("::")[2] for call in facts.calls if call.usage)


def test_a_run_is_followed_and_an_idle_store_gives_nothing(gateway):
    assert [call.in_flight for call in gateway.facts().calls] == [True]
    wrapped = tool_call("tool_call", {"id": "openclaw:core:exec", "args": {"command": "make"}})
    again = entry(3, "message", message={"role": "custom", "customType": "openclaw.nested-tool.v1"})
    gateway.write(MAIN, response(2, wrapped), again)
    assert [(tool.name, tool.summary) for tool in gateway.facts().tools] == [("exec", "make")]

    gateway.write(MAIN, result(4, "tool_call"), response(5))
    main = gateway.facts().agents[MAIN]
    assert (main.label, main.state, main.context_window) == ("main", "waiting", 200000)
    assert list(gateway.poller.poll()) == []


def test_a_question_waits_for_the_user(gateway):
    gateway.write(MAIN, response(2, tool_call("ask_user")))
    assert gateway.facts().tools[0].waiting_for == "question"


def test_an_echo_to_a_chat_is_no_call(gateway):
    echo = response(3, provider="openclaw", model="delivery-mirror", usage=ZEROS)
    gateway.write(MAIN, response(2), echo)
    assert len(gateway.facts().calls) == 1


@pytest.mark.parametrize(
    ("last", "status", "state", "error"),
    [
        (response(3), "done", "done", None),
        (response(3, stopReason="length"), "done", "failed", "max_output_tokens"),
        (user(3), "killed", "failed", "cancelled"),
        (user(3), "timeout", "failed", "timeout"),
        (failure(3, "429 secret"), "failed", "failed", "429"),
    ],
)
def test_the_status_ends_a_run_and_a_subagent_can_run_again(gateway, last, status, state, error):
    gateway.start(CHILD, 2, parent=MAIN)
    gateway.write(CHILD, last)
    gateway.facts()
    gateway.set_status(CHILD, status, 4)
    child = gateway.facts().agents[CHILD]
    assert (child.state, child.error) == (state, error)
    gateway.set_status(CHILD, "running", 5)
    assert gateway.facts().agents[CHILD].state == "running"


def test_all_windows_of_a_key_add_up_and_their_copies_count_once(gateway):
    gateway.write(MAIN, response(2, responseId=None))
    gateway.start(MAIN, 10, window="second")
    gateway.write("second", response(2, responseId=None), response(12))
    assert spenders(gateway.facts()) == [MAIN, MAIN]


@pytest.mark.parametrize("source", [MAIN, None])
def test_a_fork_does_not_count_the_responses_of_its_source(gateway, source):
    gateway.write(MAIN, response(2, tool_call("read")))
    gateway.start(CHILD, 5, parent=MAIN, source=source)
    gateway.write(CHILD, user(1), response(2, tool_call("read")), response(7))
    facts = gateway.facts()
    assert (spenders(facts), len(facts.tools)) == ([MAIN, CHILD], 1)


def test_a_rewritten_transcript_loses_and_repeats_nothing(gateway):
    gateway.write(MAIN, response(2), user(3), response(4))
    gateway.facts()
    gateway.run("delete from transcript_events")
    gateway.write(MAIN, header(0, MAIN), response(4), response(6))
    assert spenders(gateway.facts()) == [MAIN] * 3


@pytest.mark.parametrize("is_archived", [True, False])
def test_a_deleted_subagent_stays_and_is_later_read_from_its_archive(gateway, is_archived):
    gateway.write(MAIN, *SPAWN)
    gateway.start(CHILD, 3, parent=MAIN)
    gateway.write(CHILD, response(4))
    gateway.facts()
    gateway.delete(CHILD, [header(3, CHILD), response(4)] if is_archived else ())
    facts = gateway.facts()
    assert (spenders(facts), facts.agents[MAIN].partial) == ([MAIN, CHILD], None)

    gateway.start_afresh()
    facts = gateway.facts()
    if is_archived:
        child = facts.agents[CHILD]
        assert (child.parent, child.label, child.state) == (facts.agents[MAIN].id, "scout", "done")
        assert (spenders(facts), facts.agents[MAIN].partial) == ([MAIN, CHILD], None)
    else:
        assert (spenders(facts), facts.agents[MAIN].partial) == ([MAIN], True)


def test_a_transcript_in_cold_storage_makes_the_figures_lower_bounds(gateway):
    gateway.run("delete from transcript_events")
    gateway.run("insert into session_transcript_cold_archives values (?)", MAIN)
    assert gateway.facts().agents[MAIN].partial


def test_an_old_tree_is_read_only_once_one_of_its_agents_is_active(gateway):
    gateway.start_afresh(since=T0 + 100)
    assert gateway.facts().agents == {}
    gateway.start(CHILD, 200, parent=MAIN)
    assert set(gateway.facts().agents) == {MAIN, CHILD}


def test_a_broken_row_is_named_and_the_rest_is_read(gateway):
    gateway.write(MAIN, response(2))
    gateway.run("update transcript_events set event_zstd = x'00112233' where seq = 1")
    assert spenders(gateway.facts()) == [MAIN]
    (problem,) = [each for each in gateway.given if isinstance(each, Problem)]
    assert problem.message == f"skipped event 1 of {MAIN}: it is no Zstandard frame"


def test_a_tree_spans_the_stores_of_one_installation_and_no_more(gateway, tmp_path):
    gateway.write(MAIN, response(2))
    coder = Gateway(tmp_path / "state", "coder")
    coder.start("agent:coder:subagent:1", 3, parent=MAIN)
    coder.write("agent:coder:subagent:1", response(4))
    elsewhere = Gateway(tmp_path / "other")
    elsewhere.start(MAIN, 5)
    elsewhere.write(MAIN, response(6))
    view = testing.read(OpenClaw(testing.make_context(tmp_path)), tmp_path)
    assert sorted(tree.total.calls for tree in view.trees) == [1, 2]


@pytest.mark.parametrize(
    ("env", "folder"),
    [
        ({}, ".openclaw"),
        ({"OPENCLAW_PROFILE": "work"}, ".openclaw-work"),
        ({"OPENCLAW_HOME": "/a"}, "/a/.openclaw"),
        ({"OPENCLAW_STATE_DIR": "/b", "OPENCLAW_PROFILE": "work"}, "/b"),
    ],
)
def test_its_variables_move_its_folder(tmp_path, env, folder):
    roots = OpenClaw(testing.make_context(tmp_path, env=env)).roots()
    assert roots == [tmp_path / folder / "agents"]


def test_a_subagent_runs_before_it_has_a_transcript(gateway):
    gateway.start(CHILD, 3, parent=MAIN)
    gateway.run("delete from transcript_events where session_id = ?", CHILD)
    gateway.set_status(CHILD, None, 3)
    assert gateway.facts().agents[CHILD].state == "running"
