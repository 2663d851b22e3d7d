"""Each call counts once, whatever the sources and their order."""

from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.events import T0, Model, call, flying
from treetop.api import Agent, Call, Usage
from treetop.model.nodes import MAX_DEPTH


def in_every_order(*sources):
    for order in permutations(enumerate(sources)):
        model = Model()
        for number, events in order:
            model.add(*events, source=f"source {number}").view()
        yield model


def owners(model):
    return {agent.id: agent.own.output for agent in model.view().walk()}


def test_a_later_event_revises_only_the_fields_that_it_carries():
    model = Model(
        flying(id="c", cap=8000), Call(id="c", ended=T0 + 3, usage=Usage(input=10, output=5))
    )
    model.add(Call(id="c", usage=Usage(output=9)))
    (seen,) = model.agent("w").calls
    assert (seen.event.usage, seen.latency_s, seen.terms.cap.tokens) == (
        Usage(input=10, output=9),
        3,
        8000,
    )


def test_reported_outranks_estimated_and_then_the_wire_outranks_a_file():
    guess = call(id="c", output=70, basis="estimated", origin="wire")
    floor = call(id="c", output=1, basis="lower_bound")
    for model in in_every_order([guess], [floor]):
        assert (model.totals().output, model.totals().exact) == (70, False)
    for model in in_every_order(
        [guess], [floor], [call(id="c", output=80)], [call(id="c", output=90, origin="wire")]
    ):
        assert (model.totals().calls, model.totals().output, model.totals().exact) == (1, 90, True)


def test_calls_join_through_their_aliases():
    sources = (
        [flying(id="request")],
        [call(id="message", aliases=("request",))],
        [call(id="x", aliases=("message",))],
    )
    for model in in_every_order(*sources):
        assert (model.totals().calls, model.agent("w").flights) == (1, ())


@pytest.mark.parametrize(
    ("other", "calls"),
    [
        ({"origin": "wire", "at": 0.3}, 1),
        ({"origin": "trace"}, 1),
        ({"origin": "wire", "at": 2.4}, 1),
        ({"origin": "wire", "at": -2.4}, 1),
        ({"origin": "wire", "at": 2.6}, 2),
        ({"origin": "wire", "at": -2.6}, 2),
        ({"origin": "wire", "output": 1501}, 2),
        ({}, 2),
    ],
)
def test_without_a_shared_id_equal_size_and_time_join_only_different_kinds_of_source(other, calls):
    for model in in_every_order([call()], [call(**other)]):
        assert model.totals().calls == calls


def test_twenty_equal_calls_on_the_wire_and_in_files_are_twenty():
    files = [call(f"w{n}", at=n / 100) for n in range(20)]
    wire = [Agent(id=f"x{n}", provisional=True) for n in range(20)]
    wire += [call(f"x{n}", n / 100, origin="wire") for n in range(20)]
    for model in in_every_order(files, wire):
        assert owners(model) == {f"w{n}": 1500 for n in range(20)}


def test_a_call_that_only_the_wire_saw_follows_its_conversation_to_the_agent_in_the_files():
    wire = [
        Agent(id="guess", provisional=True),
        call("guess", origin="wire"),
        call("guess", 9, output=7, origin="wire"),
    ]
    for model in in_every_order([call("w")], wire):
        assert owners(model) == {"w": 1507}


def test_a_claim_outranks_the_file_and_the_emptied_agent_is_hidden():
    for model in in_every_order(
        [Agent(id="thread"), call("thread", id="c")], [call("step", id="c", claim=True)]
    ):
        assert owners(model) == {"step": 1500}


def test_an_unmarked_copy_belongs_to_the_older_session():
    sessions = (
        [Agent(id=name, started=T0 + at), call(name, id="c")]
        for name, at in (("b-old", 0), ("a-new", 50))
    )
    for model in in_every_order(*sessions):
        assert owners(model) == {"b-old": 1500}


def test_a_withdrawal_takes_back_only_what_its_own_source_said():
    model = Model(call(id="stand-in"), call(id="shared", output=7)).add(
        call(id="shared", output=7), source="other"
    )
    model.add(Call(id="stand-in", withdrawn=True), Call(id="shared", withdrawn=True))
    assert model.totals().output == 7


def test_a_log_that_writes_each_block_does_not_end_a_response_that_the_wire_sees_streaming():
    block = call(id="message", stop=None, output=1, basis="lower_bound")
    wire = flying(
        aliases=("message",), origin="wire", usage=Usage(output=60_000), basis="estimated"
    )
    for model in in_every_order([block], [wire]):
        assert [flight.call.output for flight in model.agent("w", 1).flights] == [60_000]


def test_attempts_that_the_wire_saw_fail_are_not_counted_again_as_retries():
    failures = [call(at=at, origin="wire", stop="error", usage=None) for at in (0, 3)]
    for model in in_every_order(failures, [call(at=6, retries=2)]):
        assert (model.totals().calls, model.totals().failed_attempts) == (1, 2)


def test_a_parent_that_comes_late_takes_its_subtree():
    model = Model(call("leaf"), Agent(id="leaf", parent="middle"))
    model.view()
    (tree,) = model.add(Agent(id="middle", parent="root")).view().trees
    assert (tree.id, tree.size, tree.total.output) == ("root", 3, 1500)


def test_a_cycle_of_parents_is_cut_and_named():
    model = Model(
        Agent(id="a", parent="b"),
        Agent(id="b", parent="a"),
        Agent(id="c", parent="c"),
        call("a"),
        call("b"),
    )
    assert (model.totals().calls, len(model.view().trees)) == (2, 2)
    assert "its own ancestor" in model.forest.problems()[0].message


def test_a_tree_past_the_depth_limit_is_flattened_there_and_named():
    model = Model(*(Agent(id=f"a{n + 1}", parent=f"a{n}") for n in range(3000)), call("a3000"))
    assert (model.view().trees[0].size, model.totals().calls) == (3001, 1)
    assert f"more than {MAX_DEPTH} levels" in model.forest.problems()[0].message


def test_a_time_in_the_future_does_not_keep_an_agent_busy():
    model = Model(Agent(id="w", state="running"), flying(at=10**8))
    assert model.agent("w", 10).state == "running"
    assert model.agent("w", 10_000).state == "silent"


@st.composite
def interleaved_sources(draw):
    """Three sources that revise, repeat and share calls, and each agent's parent and output."""
    random = draw(st.randoms(use_true_random=True))
    parents = {f"a{n}": f"a{random.randrange(n)}" if n else None for n in range(8)}
    outputs = dict.fromkeys(parents, 0)
    sources = {"log": [], "copy": [], "tap": []}
    for name, parent in parents.items():
        sources[random.choice(list(sources))].append(Agent(id=name, parent=parent))
    for number in range(40):
        agent = random.choice(list(parents))
        output = 1000 + number
        at = random.randrange(500)
        outputs[agent] += output
        stages = [
            flying(agent, at, id=f"c{number}"),
            call(agent, at, id=f"c{number}", output=1, basis="lower_bound"),
            call(agent, at, id=f"c{number}", output=output),
        ]
        for log in random.sample(["log", "copy"], random.randint(1, 2)):
            sources[log] += stages[random.randrange(3) :]
        if random.random() < 0.5:
            sources["tap"].append(call(agent, at, output=output, origin="wire"))
    return sources, parents, outputs


@given(scenario=interleaved_sources(), random=st.randoms(use_true_random=True))
def test_roll_ups_equal_a_plain_sum_under_any_interleaving_and_rereading(scenario, random):
    sources, parents, outputs = scenario
    model = Model()
    read = dict.fromkeys(sources, 0)
    while unfinished := [name for name in sources if read[name] < len(sources[name])]:
        name = random.choice(unfinished)
        if random.random() < 0.05:
            read[name] = 0
            if random.random() < 0.5:
                model.forest.drop_source(name)
        batch = sources[name][read[name] :][: random.randint(1, 12)]
        read[name] += len(batch)
        model.add(*batch, source=name).forest.trees(T0 + 1000)

    def subtree_output(name):
        children = [child for child, parent in parents.items() if parent == name]
        return outputs[name] + sum(map(subtree_output, children))

    view = model.view(1000)
    assert view.totals().calls == 40
    for agent in view.walk():
        assert agent.total.output == subtree_output(agent.id)
