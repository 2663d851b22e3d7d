"""The events that `treetop events --follow` writes, which is also what crosses an ssh link."""

import sys

from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from tests.support.events import T0, Model, call
from treetop.api import Agent, Call, Tool
from treetop.reports.export import Exporter


def tool(name, agent="w", at=0.0, **fields):
    return Tool(id=name, agent=agent, started=T0 + at, **fields)


def test_tools_are_exported_while_their_agent_has_no_calls():
    model = Model(Agent(id="w", at=T0))
    exporter = Exporter()
    exporter.changes(model.view())

    model.add(tool("t"))
    assert exporter.changes(model.view()) == [tool("t")]

    model.add(Tool(id="t", ended=T0 + 1))
    assert exporter.changes(model.view()) == [tool("t", ended=T0 + 1)]


def test_only_what_changed_is_exported():
    model = Model(call(id="old"), call(id="kept", at=10), call(id="gone", at=20))
    exporter = Exporter()
    exporter.changes(model.view())

    model.add(call(id="old", output=7), Call(id="gone", withdrawn=True), call(id="new", at=30))
    changes = [(event.id, event.withdrawn) for event in exporter.changes(model.view())]
    assert changes == [("gone", True), ("old", None), ("new", None)]
    assert exporter.changes(model.view()) == []


def test_a_fact_that_goes_away_here_goes_away_for_the_reader():
    question = {"waits": True, "waiting_for": "question"}
    model = Model(Agent(id="w", at=T0, compacted_at=T0), call(id="c"), tool("t"))
    guesses = [Agent(id="w", error="429"), Call(id="c", agent="w", failure="refusal")]
    model.add(*guesses, tool("t", **question), source="other")
    exporter = Exporter()
    reader = Model(*exporter.changes(model.view()))
    assert reader.agent("w").tools == (tool("t", **question),)

    model.forest.drop_source("other")
    agent = reader.add(*exporter.changes(model.view())).agent("w")
    assert (agent.event.error, agent.event.compacted_at) == (None, T0)
    assert [each.event.failure for each in agent.calls] == [None]
    assert agent.tools == (tool("t"),)


def contents(model):
    """Return the output of each call and the start of each tool, under its agent and its id."""
    found = {}
    for agent in model.view().walk():
        found |= {(agent.id, each.event.id): each.output for each in agent.calls}
        found |= {(agent.id, each.id): each.started for each in agent.tools}
    return found


AGENTS = st.sampled_from(["a", "b"])
TIMES = st.integers(0, 9)
CALL_IDS = st.sampled_from(["c1", "c2", "c3"])
TOOL_IDS = st.sampled_from(["t1", "t2"])
EVENTS = st.one_of(
    st.builds(call, AGENTS, TIMES, id=CALL_IDS, output=st.integers(1, 3)),
    st.builds(tool, TOOL_IDS, AGENTS, TIMES),
    CALL_IDS.map(lambda name: Call(id=name, withdrawn=True)),
    TOOL_IDS.map(lambda name: Tool(id=name, withdrawn=True)),
)


@given(st.lists(EVENTS, max_size=15))
def test_a_follower_always_holds_the_same_calls_and_tools(events):
    source = Model(Agent(id="a", at=T0), Agent(id="b", at=T0))
    follower = Model()
    exporter = Exporter()
    for event in events:
        source.add(event)
        follower.add(*exporter.changes(source.view()))
        assert contents(follower) == contents(source)


def lines_run_by(function):
    """Count the lines of Python that a function runs."""
    lines = 0

    def trace(frame, event, argument):
        nonlocal lines
        if event == "line":
            lines += 1
        return trace

    previous_trace = sys.gettrace()
    sys.settrace(trace)
    try:
        function()
    finally:
        sys.settrace(previous_trace)
    return lines


def work_to_export_one_more_call(history):
    calls = [call(at=index) for index in range(history + 1)]
    tools = [tool(f"t{index}", at=index) for index in range(history + 1)]
    after = Model(*calls, *tools).view()
    (agent,) = after.trees
    earlier_agent = structs.replace(agent, calls=agent.calls[:-1], tools=agent.tools[:-1])
    exporter = Exporter()
    exporter.changes(structs.replace(after, trees=(earlier_agent,)))
    return lines_run_by(lambda: exporter.changes(after))


def test_the_work_for_an_appended_call_does_not_grow_with_the_history():
    assert work_to_export_one_more_call(history=500) == work_to_export_one_more_call(history=5)
