"""Ids when several logs use the same one."""

from hypothesis import given
from hypothesis import strategies as st

from tests.support.events import T0, Model, call
from treetop.api import Agent
from treetop.ingest.batch import admit, scope_of


def add_run(model, name, at, written_at=T0 + 900):
    """A lead with one worker, from a log whose ids are kept apart from other logs'."""
    run = [Agent(id="lead"), Agent(id="w1", parent="lead"), call("w1", at, id="c", output=at)]
    events, _ = admit(run, scope_of(name), written_at)
    model.forest.apply(name, events, provider="test", written_at=written_at)
    return model.view(1000)


def workers(view):
    """Each worker's id and parent, by its output, which is also the time at which its run began."""
    return {agent.own.output: (agent.id, agent.parent) for agent in view.walk() if agent.calls}


def scoped(name):
    return f"{scope_of(name)}w1", f"{scope_of(name)}lead"


@given(
    runs=st.permutations([("first", 1), ("second", 100), ("third", 200)]),
    file_times=st.permutations([T0 + 300, T0 + 400, T0 + 500]),
)
def test_the_earliest_run_keeps_its_ids_whatever_the_order_and_the_file_times(runs, file_times):
    model = Model()
    for (name, at), written_at in zip(runs, file_times, strict=True):
        view = add_run(model, name, at, written_at)
    assert workers(view) == {1: ("w1", "lead"), 100: scoped("second"), 200: scoped("third")}
    assert {agent.label for agent in view.walk()} == {"lead", "w1"}


def test_an_id_without_a_scope_is_never_taken_by_another():
    model = Model(call("w1", 500, output=500))
    assert workers(add_run(model, "first", 1)) == {
        1: (scoped("first")[0], "lead"),
        500: ("w1", None),
    }


def test_an_id_passes_on_when_its_log_is_taken_back():
    model = Model()
    add_run(model, "first", 1)
    add_run(model, "second", 100)
    model.forest.drop_source("first")
    assert workers(model.view(1000)) == {100: ("w1", "lead")}


def test_forgetting_an_old_run_renames_no_other():
    model = Model()
    add_run(model, "first", 1, written_at=T0 + 5)
    add_run(model, "second", 100, written_at=T0 + 105)
    model.forest.forget_before(T0 + 50)
    assert workers(model.view(1000)) == {100: scoped("second")}
    model.forest.forget_before(T0 + 150)
    model.view(1000)
    assert workers(add_run(model, "third", 200)) == {200: ("w1", "lead")}
