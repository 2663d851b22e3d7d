"""Goose's traps and states. Its recordings are checked in `test_recordings.py`."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.cli import snapshot
from tests.support.truth import copy_of
from treetop.api import Agent, Call, Problem, Tool
from treetop_plugins.providers.goose.poller import GoosePoller
from treetop_plugins.providers.goose.probe import GooseProbe

STORE = ".local/share/goose/sessions/sessions.db"
ROOT = "20261226_1"
LATER = 1798270000


@pytest.fixture
def fanout(tmp_path):
    return copy_of("goose/fanout", tmp_path / "logs") / STORE


@pytest.fixture
def lifecycle(tmp_path):
    return copy_of("goose/lifecycle", tmp_path / "logs") / STORE


def write(store, script):
    with closing(sqlite3.connect(store)) as writer:
        writer.executescript(script)


def add_message(store, role, text, session=ROOT):
    content = json.dumps([{"type": "text", "text": text}])
    write(
        store,
        f"""insert into messages (message_id, session_id, role, content_json, created_timestamp)
            values ('new-{role}', '{session}', '{role}', '{content}', {LATER})""",
    )


def of_type(kind, events):
    return {event.id: event for event in events if isinstance(event, kind)}


def read(store, kind, since=None):
    with closing(GoosePoller(store, since)) as poller:
        return of_type(kind, poller.poll())


def test_the_states_after_a_whole_run(fanout):
    states = [(agent.state, agent.error) for _, agent in sorted(read(fanout, Agent).items())]
    done = ("done", None)
    assert states == [("waiting", None), done, ("failed", "max_output_tokens"), done, done]


def test_labels_quote_no_task(fanout):
    agents = read(fanout, Agent)
    assert agents[ROOT].label == "shop: Parallel shop review"
    assert agents[ROOT].cwd == "/home/dev/shop"
    assert agents["20261226_2"].label == "subagent 20261226_2"


def test_a_call_does_not_include_the_time_of_its_tools(fanout):
    call = read(fanout, Call)["usage-12"]
    assert call.ended - call.started == pytest.approx(2.4, abs=1)
    assert call.first_token - call.started == pytest.approx(0.94)
    assert (call.stop, call.cap) == ("tool", 32000)
    waits = [tool.ended - tool.started for tool in read(fanout, Tool).values() if tool.waits]
    assert waits == pytest.approx([14] * 4, abs=1)


def test_only_a_cost_that_the_provider_reported_is_taken(fanout):
    write(fanout, "update usage_ledger set cost_source = 'provider_reported' where id = 3")
    costs = {call.id: call.cost_usd for call in read(fanout, Call).values() if call.cost_usd}
    assert costs == {"usage-3": 0.001113}


def test_a_cap_that_a_resume_has_lowered_is_not_given_to_larger_responses(fanout):
    write(fanout, "update sessions set model_config_json = replace(model_config_json, 32000, 500)")
    assert read(fanout, Call)["usage-10"].cap is None


def test_a_compaction_is_a_call_on_the_side(lifecycle):
    assert read(lifecycle, Call)["usage-3"].context_tokens == 0
    assert read(lifecycle, Agent)["20261231_1"].compacted_at == 1798676029


def test_messages_that_are_inserted_again_give_nothing_new(fanout):
    columns = "message_id, session_id, role, content_json, created_timestamp, metadata_json"
    with closing(GoosePoller(fanout, None)) as poller:
        assert list(poller.poll())
        write(
            fanout,
            f"""insert into messages ({columns}) select {columns} from messages;
                delete from messages where id <= 39""",
        )
        assert list(poller.poll()) == []


def test_a_fork_does_not_inherit_the_tools_of_a_deleted_source(lifecycle):
    write(
        lifecycle,
        """delete from messages where session_id = '20261231_1';
           delete from sessions where id = '20261231_1'""",
    )
    tools = [tool.name for tool in read(lifecycle, Tool).values() if tool.agent == "20261231_2"]
    assert tools == ["delegate", "delegate"]


def test_a_fork_within_the_same_second_is_known_by_its_message_ids(lifecycle):
    write(lifecycle, "update sessions set created_at = '2026-12-31 00:13:46'")
    assert sum(tool.agent == "20261231_2" for tool in read(lifecycle, Tool).values()) == 2


def test_a_subagent_that_gave_up_fails_with_the_status_in_its_parents_result(lifecycle):
    child = read(lifecycle, Agent)["20261231_3"]
    assert (child.state, child.error) == ("failed", "400")


def test_a_subagent_in_the_background_outlasts_its_parents_result(lifecycle):
    write(
        lifecycle,
        """update messages
           set content_json = replace(content_json, '"instructions"', '"async":true,"task"')""",
    )
    assert read(lifecycle, Agent)["20261231_3"].state == "running"


def test_a_parent_lacks_the_call_that_started_its_running_subagent(lifecycle):
    partial = [agent.id for agent in read(lifecycle, Agent).values() if agent.partial]
    assert partial == ["20261231_5"]


def test_a_prompt_gives_one_event_and_no_call_in_flight(fanout):
    with closing(GoosePoller(fanout, None)) as poller:
        assert list(poller.poll())
        add_message(fanout, "user", "Go on.")
        [agent] = poller.poll()
        assert (agent.id, agent.state, agent.at) == (ROOT, "running", LATER)
        add_message(fanout, "assistant", "Ran into this error: Server error (503): secret")
        [agent] = poller.poll()
        assert (agent.state, agent.error) == ("failed", "503")


def test_a_subagent_can_get_its_parent_late(fanout):
    adopt = """update sessions set parent_session_id = {}, updated_at = '2026-12-27 00:00:00'
               where id = '20261226_2'"""
    write(fanout, adopt.format("null"))
    with closing(GoosePoller(fanout, None)) as poller:
        assert list(poller.poll())
        write(fanout, adopt.format(repr(ROOT)))
        assert of_type(Agent, poller.poll())["20261226_2"].parent == ROOT


def test_an_old_tree_comes_back_whole_when_it_is_resumed(fanout):
    with closing(GoosePoller(fanout, LATER)) as poller:
        assert list(poller.poll()) == []
        write(fanout, f"update sessions set updated_at = '2026-12-27 00:00:00' where id = '{ROOT}'")
        assert len(of_type(Call, poller.poll())) == 13


def test_a_store_without_a_ledger_gives_sums(fanout):
    write(fanout, "drop table usage_ledger")
    call = read(fanout, Call)[f"{ROOT}/sum"]
    assert (call.usage.input, call.usage.output, call.responses) == (63235, 2901, None)


def test_a_sum_that_is_carried_forward_counts_once(fanout):
    write(fanout, "delete from usage_ledger")
    with closing(GoosePoller(fanout, None)) as poller:
        assert list(poller.poll())
        write(
            fanout,
            f"""insert into usage_ledger
                (session_id, created_timestamp, input_tokens, output_tokens, cost_source)
                values ('{ROOT}', {LATER}, 63235, 2901, 'carried_forward')""",
        )
        carried, remainder = of_type(Call, poller.poll()).values()
    assert (carried.usage.input, carried.responses, carried.model) == (63235, None, None)
    assert carried.ended < LATER
    assert remainder.withdrawn


def test_a_broken_message_is_listed_and_costs_no_tokens(fanout):
    write(fanout, "update messages set content_json = '[{' where id = 39")
    with closing(GoosePoller(fanout, None)) as poller:
        events = list(poller.poll())
    [problem] = [event for event in events if isinstance(event, Problem)]
    assert problem.message.startswith("skipped messages 39")
    assert of_type(Call, events)["usage-13"].usage.output == 1172


@pytest.mark.parametrize(
    ("variable", "folder"), [("XDG_DATA_HOME", "goose"), ("GOOSE_PATH_ROOT", "data")]
)
def test_a_variable_moves_the_store(variable, folder, fanout, tmp_path, monkeypatch):
    fanout.parents[1].rename(tmp_path / folder)
    monkeypatch.setenv(variable, str(tmp_path))
    assert len(snapshot("--since", "all")["agents"]) == 5


def test_another_programs_store_of_the_same_name_is_left_alone(fanout, tmp_path):
    write(tmp_path / "logs/sessions.db", "create table sessions (session_id, agent_id)")
    result = snapshot(tmp_path / "logs")
    assert (len(result["agents"]), result["problems"]) == (5, [])


@pytest.mark.parametrize(
    ("command", "is_session"),
    [("", True), ("s -r", True), ("run -t x", True), ("session list", False), ("up", False)],
)
def test_which_commands_run_a_session(command, is_session):
    assert GooseProbe([]).is_session(command.split()) == is_session
