"""Each call counts once, whatever the sources and their order."""

from itertools import permutations
from random import Random

import pytest

from tests.support.events import LITE, T0, Model, call, flying
from treetop.api import Agent, Call, Tool, Usage
from treetop.model.nodes import MAX_DEPTH
from treetop.reports.snapshot import snapshot_json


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
        ({"origin": "wire", "at": 30}, 2),
        ({"origin": "wire", "output": 1501}, 2),
        ({}, 2),
    ],
)
def test_without_a_shared_id_equal_size_and_time_join_only_different_kinds_of_source(other, calls):
    assert [model.totals().calls for model in in_every_order([call()], [call(**other)])] == [
        calls
    ] * 2


def test_twenty_equal_calls_on_the_wire_and_in_files_are_twenty():
    files = [call(f"w{n}", at=n / 100) for n in range(20)]
    wire = [
        e
        for n in range(20)
        for e in (Agent(id=f"x{n}", provisional=True), call(f"x{n}", n / 100, origin="wire"))
    ]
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


def random_sources(random):
    """Three sources that revise, repeat and share calls; and each agent's true output."""
    parents = {f"a{n}": f"a{random.randrange(n)}" if n else None for n in range(8)}
    sources, outputs = [[], [], []], dict.fromkeys(parents, 0)
    for name, parent in parents.items():
        random.choice(sources).append(Agent(id=name, parent=parent, state="done", at=T0 + 900))
    for number in range(40):
        agent, output, at = random.choice(list(parents)), 1000 + number, random.randrange(500)
        outputs[agent] += output
        for events in random.sample(sources[:2], random.randint(1, 2)):
            events += [flying(agent, at, id=f"c{number}")] * random.randint(0, 1)
            events += [
                call(agent, at, id=f"c{number}", output=1, basis="lower_bound")
            ] * random.randint(0, 1)
            events.append(call(agent, at, id=f"c{number}", output=output, requested_model=LITE))
        sources[2] += [
            call(agent, at, id=f"wire{number}", output=output, origin="wire")
        ] * random.randint(0, 1)
        random.choice(sources).append(
            Tool(id=f"t{number}", agent=agent, started=T0 + at, ended=T0 + at + 1)
        )
    return sources, parents, outputs


@pytest.mark.parametrize("seed", range(25))
def test_roll_ups_equal_a_plain_sum_under_any_interleaving_and_rereading(seed):
    random = Random(seed)
    sources, parents, outputs = random_sources(random)
    model, at_once, read = Model(), Model(), [0, 0, 0]
    while unfinished := [n for n in range(3) if read[n] < len(sources[n])]:
        number = random.choice(unfinished)
        if random.random() < 0.05:
            read[number] = 0
            if random.random() < 0.5:
                model.forest.drop_source(str(number))
        batch = sources[number][read[number] :][: random.randint(1, 12)]
        read[number] += len(batch)
        model.add(*batch, source=str(number)).view(1000)

    def subtree(name):
        return outputs[name] + sum(
            subtree(child) for child, parent in parents.items() if parent == name
        )

    assert {agent.id: agent.total.output for agent in model.view(1000).walk()} == {
        n: subtree(n) for n in parents
    }
    for number, events in enumerate(sources):
        at_once.add(*events, source=str(number))
    got, wanted = (snapshot_json(each.view(1000)) for each in (model, at_once))
    assert sorted(got["agents"], key=str) == sorted(wanted["agents"], key=str)
    assert (got["totals"]["calls"], got["totals"]["tool_calls"]) == (40, 40)
