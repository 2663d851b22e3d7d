"""The traps in Hermes Agent's store and log, and the states that they tell."""

import json
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from treetop.api import Call
from treetop.testing import check_provider, make_context, read
from treetop_plugins.providers.hermes import Hermes

FANOUT = Path(__file__).parents[1] / "recordings/hermes/fanout/home"
START = 1_798_269_000
COUNTS = """
    api_call_count default 0, input_tokens default 0, cache_read_tokens, cache_write_tokens,
    output_tokens default 0, reasoning_tokens
"""
SCHEMA = f"""
    create table sessions (id primary key, source, parent_session_id, model, model_config,
        started_at, ended_at, cwd, title, {COUNTS});
    create table session_model_usage (session_id, model, task, first_seen, last_seen, {COUNTS});
    create table messages (id integer primary key autoincrement, session_id, role, content,
        tool_calls, tool_call_id, timestamp, finish_reason);
    create table async_delegations (parent_session_id, state);
"""


class Home:
    """Writes a store and a log as Hermes does. Times are seconds after `START`."""

    def __init__(self, folder):
        self.folder = folder
        self.store = folder / ".hermes/state.db"
        self.log = folder / ".hermes/logs/agent.log"
        self.log.parent.mkdir(parents=True)
        self.provider = Hermes(make_context(folder))
        self.zone_s = 0
        with closing(sqlite3.connect(self.store)) as store:
            store.executescript(SCHEMA)
        self.session("root")
        self.message(0, "user")

    def run(self, query, *values):
        with closing(sqlite3.connect(self.store, isolation_level=None)) as store:
            store.execute("pragma synchronous = off")
            store.execute(query, values)

    def insert(self, table, **row):
        marks = ", ".join("?" * len(row))
        self.run(f"insert into {table} ({', '.join(row)}) values ({marks})", *row.values())

    def session(self, name, parent=None, **config):
        row = {"id": name, "parent_session_id": parent, "model_config": json.dumps(config)}
        self.insert("sessions", source="cli", model="first", started_at=START, **row)

    def message(self, at, role, session="root", **row):
        self.insert("messages", session_id=session, role=role, timestamp=START + at, **row)

    def tool_call(self, at, call_id, name="read_file", finish="tool_calls", session="root"):
        calls = [{"id": call_id, "function": {"name": name, "arguments": '{"path": "a.py"}'}}]
        self.message(at, "assistant", session, tool_calls=json.dumps(calls), finish_reason=finish)

    def line(self, at, text, session="root"):
        time = datetime.fromtimestamp(START + at + self.zone_s)
        with self.log.open("a") as log:
            log.write(f"{time:%F %T},000 INFO [{session}] agent.conversation_loop: {text}\n")

    def sums(self, at, output, model="first", task="", **counts):
        row = {"api_call_count": 1, "input_tokens": 100, "output_tokens": output, **counts}
        times = {"first_seen": START + at, "last_seen": START + at}
        self.insert(
            "session_model_usage", session_id="root", model=model, task=task, **times, **row
        )

    def call(self, at, output, model="first", **counts):
        whole_input = 100 + counts.get("cache_write_tokens", 0)
        figures = f"in={whole_input} out={output} total={whole_input + output} latency=2.0s"
        self.line(at, f"API call #1: model={model} provider=custom {figures}")
        self.sums(at, output, model, **counts)

    def agents(self):
        view = read(self.provider, self.folder)
        assert not view.problems
        return {agent.event.id: agent for agent in view.walk()}

    def root(self):
        return self.agents()["root"]


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


def test_the_provider_conforms(tmp_path):
    check_provider(Hermes(make_context(tmp_path)), FANOUT, expected={"roots": 1, "calls": 15})


def test_the_variable_moves_the_folder_and_profiles_are_found(tmp_path):
    (tmp_path / "moved/profiles/work").mkdir(parents=True)
    provider = Hermes(make_context(tmp_path, env={"HERMES_HOME": str(tmp_path / "moved")}))
    stores = [tmp_path / "moved/state.db", tmp_path / "moved/profiles/work/state.db"]
    assert provider.roots() == stores


def test_another_programs_store_is_left_alone(home):
    home.run("alter table sessions drop column model_config")
    assert not home.provider.recognise(home.store)


def test_the_sums_add_reasoning_and_cache_writes_to_the_logged_calls(home):
    home.call(5, 700, reasoning_tokens=600, cache_write_tokens=50)
    home.call(9, 30, reasoning_tokens=10)
    own = home.root().own
    assert (own.calls, own.input, own.output, own.peak_output) == (2, 250, 730, 700)
    assert (own.reasoning, own.cache_write) == (610, 50)
    assert not own.incomplete & {"input", "output", "reasoning", "cache_write"}


def test_a_side_call_counts_but_is_neither_the_context_nor_the_peak(home):
    home.call(5, 30)
    home.sums(9, 900, task="compression")
    root = home.root()
    assert (root.own.calls, root.own.output, root.own.peak_output) == (2, 930, 30)
    assert root.context.tokens == 130


def test_calls_whose_lines_are_gone_count_as_a_sum(home):
    home.sums(3, 5000, api_call_count=3, reasoning_tokens=4000)
    home.call(9, 30)
    own = home.root().own
    assert (own.calls, own.output, own.reasoning, own.peak_output) == (4, 5030, 4000, 30)


def test_an_old_session_has_only_its_row_with_its_first_model(home):
    home.call(5, 30)
    home.call(9, 40, model="second")
    home.run("drop table session_model_usage")
    home.run("update sessions set api_call_count = 3, input_tokens = 300, output_tokens = 90")
    own = home.root().own
    assert (own.calls, own.input, own.output) == (3, 300, 90)


def test_a_resume_on_another_model_counts_each_call_once(home):
    home.call(5, 30)
    home.call(500, 40, model="second")
    home.run("update sessions set api_call_count = 2, input_tokens = 200, output_tokens = 70")
    own = home.root().own
    assert (own.calls, own.output, own.models) == (2, 70, {"first", "second"})


def test_a_cut_response_is_a_truncation_of_unknown_size(home):
    home.message(8, "assistant", finish_reason="length")
    home.message(8.01, "user", content="[System: Go on.]")
    home.call(7, 30)
    home.message(8.02, "assistant", finish_reason="stop")
    own = home.root().own
    assert (own.truncated, own.calls, own.output, own.peak_output) == (1, 1, 30, 30)
    assert own.incomplete >= {"input", "output"}


def test_four_cuts_in_a_row_all_count_and_end_the_turn(home):
    for at in (8.0, 8.1, 8.2, 8.3):
        home.message(at - 0.05, "user", content="[System: Go on.]")
        home.message(at, "assistant", finish_reason="length")
    root = home.root()
    assert (root.own.truncated, root.event.state) == (4, "failed")


def test_the_copies_that_compression_makes_do_not_count(home):
    home.tool_call(5, "a")
    home.message(6, "tool", tool_call_id="a")
    home.message(7, "assistant", content="Half", finish_reason="length")
    home.message(50, "assistant", content="[CONTEXT COMPACTION] So far")
    home.tool_call(50.000001, "a")
    home.message(50.000002, "tool", tool_call_id="a")
    home.message(50.000003, "assistant", content="Half", finish_reason="length")
    root = home.root()
    assert [tool.started for tool in root.tools] == [START + 5]
    assert (root.own.truncated, root.event.compacted_at) == (1, START + 50)


def test_the_log_tells_of_a_compression_whose_summary_is_inside_another_message(home):
    home.call(5, 30)
    home.line(9, "context compression done: session=root messages=17->9")
    assert home.root().context.tokens is None


def test_only_a_delegation_makes_a_subagent_and_copied_tools_stay_with_their_source(home):
    home.tool_call(5, "a")
    home.session("child", "root", _delegate_from="root")
    home.session("branch", "root", _branched_from="root")
    home.tool_call(20, "a", finish=None, session="branch")
    home.tool_call(30, "b", session="branch")
    home.session("continuation", "root")
    home.tool_call(40, "a", session="continuation")
    agents = home.agents()
    assert [name for name, agent in agents.items() if agent.parent] == ["child"]
    tool_calls = [agents[name].own.tool_calls for name in ("root", "branch", "continuation")]
    assert tool_calls == [1, 1, 0]


@pytest.mark.parametrize("zone_s", [0, -8 * 3600, 5.75 * 3600])
def test_a_log_from_another_time_zone_is_moved_to_the_stores_clock(home, zone_s):
    home.zone_s = zone_s
    home.call(65, 30)
    home.message(65.1, "assistant", finish_reason="stop")
    root = home.root()
    times = [(call.event.started, call.event.ended) for call in root.calls if call.output]
    assert times == [(START + 63, START + 65)]
    assert root.event.state == "waiting"


def test_the_states_of_a_session(home):
    def state():
        event = home.root().event
        return event.state, event.waiting_for

    assert state() == ("running", None)
    home.tool_call(5, "a", name="clarify")
    assert [tool.waiting_for for tool in home.root().tools] == ["question"]
    home.message(6, "tool", tool_call_id="a")
    home.insert("async_delegations", parent_session_id="root", state="running")
    home.message(9, "assistant", finish_reason="stop")
    assert state() == ("waiting", "children")
    home.run("update async_delegations set state = 'completed'")
    assert state() == ("waiting", None)
    home.run("update sessions set ended_at = ?", START + 20)
    assert state() == ("done", None)


@pytest.mark.parametrize(
    ("last_line", "error"),
    [
        ("[subagent-0] API call failed after 3 retries. Secret", "429"),
        ("Non-retryable client error: Secret", "429"),
        ("Turn ended: reason=interrupted_during_api_call model=first", "cancelled"),
    ],
)
def test_a_subagent_that_did_not_finish_has_failed_although_it_was_closed(home, last_line, error):
    home.session("child", "root", _delegate_from="root")
    home.message(1, "user", "child")
    failure = "API call failed (attempt 1/3) error_type=RateLimitError summary=HTTP 429: Secret"
    home.line(3, failure, "child")
    home.line(4, last_line, "child")
    home.run("update sessions set ended_at = ?", START + 5)
    child = home.agents()["child"]
    assert (child.event.state, child.event.error, child.own.failed_attempts) == ("failed", error, 1)


def test_a_broken_message_is_listed_and_the_rest_is_read(home):
    home.message(4, "assistant", tool_calls="[{")
    home.call(5, 30)
    view = read(home.provider, home.folder)
    assert "messages 2" in view.problems[0].message
    assert [agent.own.output for agent in view.walk()] == [30]


def test_a_poll_gives_only_what_is_new_also_across_a_rotation(home):
    def outputs():
        calls = [event for event in poller.poll() if isinstance(event, Call) and event.usage]
        return [call.usage.output for call in calls if call.usage.output]

    with closing(home.provider.poller(home.store, None)) as poller:
        home.call(5, 30)
        assert outputs() == [30]
        assert not list(poller.poll())
        home.call(9, 40)
        home.log.rename(home.log.with_name("agent.log.1"))
        home.call(12, 50)
        assert outputs() == [40, 50]


def test_an_old_tree_is_left_out_until_it_is_resumed(home):
    home.call(5, 30)
    home.session("child", "root", _delegate_from="root")
    with closing(home.provider.poller(home.store, START + 100)) as poller:
        assert not list(poller.poll())
        home.message(200, "user")
        events = list(poller.poll())
    assert {"root", "child"} <= {event.id for event in events}
    assert any(isinstance(event, Call) and event.usage and event.usage.output for event in events)
