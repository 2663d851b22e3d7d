"""Where Kilo's store differs from OpenCode's."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.cli import snapshot
from tests.support.facts import facts_in
from tests.support.truth import copy_of
from treetop_plugins.providers.kilo.poller import KiloPoller

LATE_MS = 1_900_000_000_000


@pytest.fixture
def store(home):
    return next(copy_of("kilo/fanout", home).rglob("kilo.db"))


def change(store, statement, *parameters):
    with closing(sqlite3.connect(store, isolation_level=None)) as writer:
        writer.execute(statement, parameters)


def read(store):
    with closing(KiloPoller(store, since=None)) as poller:
        return facts_in(poller.poll())


def spawning_call(store):
    return next(call for call in read(store).calls if call.usage.input == 9210)


def providers(*arguments):
    seen = snapshot(*arguments)
    assert seen["problems"] == []
    return {agent["provider"] for agent in seen["agents"]}


def test_a_call_has_neither_the_cost_nor_the_time_of_its_subagents(store):
    call = spawning_call(store)
    children = [each for each in read(store).calls if each.agent != call.agent]
    assert call.cost_usd == pytest.approx(0.0094, abs=0.0001)
    assert call.ended < min(child.ended for child in children)


@pytest.mark.parametrize("mark", ["synthetic", "ignored"])
def test_kilos_own_notes_are_not_the_model_writing(mark, store):
    call = spawning_call(store)
    note = json.dumps({"type": "text", mark: True, "time": {"start": LATE_MS, "end": LATE_MS}})
    message_id = call.id.partition("/")[0]
    change(store, "insert into part values ('prt_0', ?, ?, 1, 1, ?)", message_id, call.agent, note)
    assert spawning_call(store) == call


def test_the_subagents_that_a_fork_copied_have_no_rows(store):
    change(store, "update session set time_created = ? where parent_id is not null", LATE_MS)
    facts = read(store)
    assert (len(facts.agents), len(facts.calls), len(facts.tools)) == (1, 3, 5)


def test_an_early_version_of_kilo_is_not_taken_for_an_early_opencode(store):
    change(store, "update session set version = '1.0.20'")
    change(store, "update part set data = json_remove(data, '$.tokens.total')")
    change(store, "update part set data = json_replace(data, '$.tokens.reasoning', 12)")
    assert spawning_call(store).usage.output == 400


def test_a_routed_call_names_the_model_that_answered(store):
    route = json.dumps({"providerID": "kilo", "modelID": "gpt-5"})
    change(store, "update part set data = json_set(data, '$.model', json(?))", route)
    call = spawning_call(store)
    assert (call.model, call.requested_model) == ("gpt-5", None)


@pytest.mark.parametrize("name", ["kilo-beta.db", "opencode-beta.db"])
def test_the_store_of_another_channel_is_kilos_wherever_it_lies(name, store, tmp_path):
    store = store.rename(store.with_name(name))
    assert providers("--since", "all") == {"kilo"}
    (tmp_path / "saved").mkdir()
    store.rename(tmp_path / "saved" / name)
    assert providers(tmp_path / "saved") == {"kilo"}


def test_a_variable_names_the_store(store, monkeypatch):
    store.rename(store.with_name("work.sqlite"))
    monkeypatch.setenv("KILO_DB", "work.sqlite")
    assert providers("--since", "all") == {"kilo"}


def test_it_leaves_opencodes_channels_alone(home):
    store = next(copy_of("opencode/fanout", home).rglob("opencode.db"))
    store.rename(store.with_name("opencode-beta.db"))
    assert providers(home / ".local/share") == {"opencode"}
