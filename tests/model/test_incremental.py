"""The work for one new line does not grow with what has been read before."""

import sys

import pytest

from tests.support.events import T0, Model, call, fan_out
from treetop.api import Agent, Call, Figures, Tool


def tool(agent, at):
    return Tool(id=f"{agent} {at}", agent=agent, started=T0 + at + 2, ended=T0 + at + 3)


def turn(agent, at, **fields):
    return [call(agent, at, took=1 + at % 7 / 10, **fields), tool(agent, at)]


def trees(model):
    return model.forest.trees(T0 + 10**6)


def long_agent(size):
    return [event for n in range(size) for event in turn("w1", 10 * n, output=1500 + n)]


def wide_parent(size):
    return fan_out(size)


def many_trees(size):
    return [event for n in range(size) for event in turn(f"w{n}", n)]


def also_on_the_wire(size):
    """Equal calls that a log and the wire both saw, without a shared id."""
    events = [Agent(id="guess", provisional=True)]
    for n in range(size):
        events += [call("w1", 10 * n), call("guess", 10 * n, origin="wire")]
    return events


def append_a_turn(model):
    model.add(*turn("w1", 50_000))
    model.add(call("guess", 50_000, took=1.6, origin="wire"), source="tap")


def redirect_a_new_guess(model):
    model.add(call("w2", 50_000))
    guess = [Agent(id="x", provisional=True), call("x", 50_000, origin="wire"), call("x", 50_009)]
    model.add(*guess, source="tap")


def revise_the_oldest_call(model):
    oldest = next(agent for tree in trees(model) for agent in tree.walk() if agent.id == "w1")
    model.add(Call(id=oldest.calls[0].event.id, ended=T0 + 1.5))


def drop_a_small_source(model):
    model.add(call("w1", 50_000), source="small")
    trees(model)
    model.forest.drop_source("small")


def lines_run(function):
    """Count the lines of Python that a function runs, which no load on the machine can change."""
    lines = 0

    def trace(frame, event, argument):
        nonlocal lines
        lines += 1
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        function()
    finally:
        sys.settrace(previous)
    return lines


def work_for(change, history):
    model = Model(*history).add(call("unrelated", origin="wire", output=1))
    trees(model)
    change(model)
    return lines_run(lambda: trees(model))


@pytest.mark.parametrize("history", [long_agent, wide_parent, many_trees, also_on_the_wire])
@pytest.mark.parametrize("change", [append_a_turn, revise_the_oldest_call, drop_a_small_source])
def test_ten_times_the_history_takes_hardly_more_work(history, change):
    assert work_for(change, history(1000)) < 1.5 * work_for(change, history(100))


def test_a_new_redirect_does_not_go_through_all_calls():
    few = work_for(redirect_a_new_guess, also_on_the_wire(100))
    assert work_for(redirect_a_new_guess, also_on_the_wire(1000)) < 1.5 * few


def test_dropping_a_source_does_not_go_through_the_others():
    model = Model(*long_agent(1000)).add(call(), source="small")
    assert lines_run(lambda: model.forest.drop_source("small")) < 200


def test_most_of_a_long_history_can_be_withdrawn_at_once():
    history = long_agent(600)
    model = Model(*fan_out(60, calls=0), *history[:200]).add(*history[200:], source="later")
    trees(model)
    model.forest.drop_source("later")
    (expected,) = trees(Model(*fan_out(60, calls=0), *history[:200]))
    assert trees(model)[0].total == expected.total
    assert expected.total.calls == 100


def test_an_append_leaves_the_other_calls_tools_and_siblings_as_they_were():
    model = Model(*fan_out(3, calls=2), tool("w1", 0))
    (before,) = trees(model)
    (after,) = trees(model.add(*turn("w1", 100)))
    assert after.children[0].calls[0] is before.children[0].calls[0]
    assert after.children[0].tools[0] is before.children[0].tools[0]
    assert after.children[1] is before.children[1]


def test_reading_a_source_again_changes_no_view():
    events = [*fan_out(3, calls=2), tool("w1", 0)]
    model = Model(*events)
    before = trees(model)
    model.forest.drop_source("log")
    assert trees(model.add(*events)) is before


def test_a_withdrawn_call_takes_its_peak_and_its_learned_cap_with_it():
    model = Model(*long_agent(100), call("w1", 5, id="cut", output=8000, stop="length"))
    assert trees(model)[0].calls[0].terms.cap.tokens == 8000
    (agent,) = trees(model.add(Call(id="cut", withdrawn=True)))
    assert agent.calls[0].terms.cap.tokens == 65_536
    assert (agent.own.peak_output, agent.own.truncated) == (1599, 0)
    assert agent.own == Figures.of_calls(agent.calls, agent.tools)
