"""The figures depend on what the sources say, and not on how or when it was read."""

from contextlib import ExitStack
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.model.scenarios import STEPS
from tests.support.events import T0
from treetop.api import Figures
from treetop.api._sums import sorted_difference
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.model import agent_calls, agent_tools, changes, siblings
from treetop.model.forest import Forest

NOW = T0 + 70


@pytest.fixture
def new_forest():
    catalogue = Runtime(Config()).catalogue
    return lambda: Forest(catalogue, stall_s=600)


@pytest.fixture
def running_sums():
    """Makes even the smallest agent keep running sums and search its tuples, as long ones do."""
    with ExitStack() as stack:
        for module in (agent_calls, agent_tools, siblings):
            stack.enter_context(patch.object(module, "KEEP_SUMS_ABOVE", 0))
        stack.enter_context(patch.object(changes, "_ITEMS_PER_SEARCH", 1))
        yield


def play(forest, steps):
    for source, event in steps:
        if event is None:
            forest.drop_source(source)
        else:
            forest.apply(source, [event], provider="test", written_at=NOW)
    return forest


def agents_of(forest):
    return {agent.id: agent for tree in forest.trees(NOW) for agent in tree.walk()}


def outcome(forest):
    """All that must not depend on the reading. Rows keep their place, so their order may."""
    return {
        name: {
            "parent": agent.parent,
            "calls": agent.calls,
            "tools": agent.tools,
            "own": agent.own,
            "total": agent.total,
            "size": agent.size,
        }
        for name, agent in agents_of(forest).items()
    }


@given(steps=STEPS)
def test_after_each_event_the_figures_equal_those_of_a_fresh_read(new_forest, running_sums, steps):
    live = new_forest()
    for count, step in enumerate(steps, start=1):
        play(live, [step])
        assert outcome(live) == outcome(play(new_forest(), steps[:count]))


@given(steps=STEPS, random=st.randoms(use_true_random=True))
def test_sources_can_be_read_in_any_order(new_forest, running_sums, steps, random):
    turns = [source for source, _ in steps]
    random.shuffle(turns)
    unread = {source: [step for step in steps if step[0] == source] for source in turns}
    shuffled = new_forest()
    for source in turns:
        play(shuffled, [unread[source].pop(0)])
        if random.random() < 0.3:
            shuffled.trees(NOW)
    assert outcome(shuffled) == outcome(play(new_forest(), steps))


@given(steps=STEPS)
def test_running_sums_equal_the_public_ones(new_forest, running_sums, steps):
    forest = new_forest()
    for step in steps:
        play(forest, [step]).trees(NOW)
    for agent in agents_of(forest).values():
        partial = bool(agent.event.partial)
        assert agent.own == Figures.of_calls(agent.calls[::-1], agent.tools[::-1], partial=partial)
        assert agent.total == Figures.sum([agent.own, *(child.total for child in agent.children)])


@given(steps=STEPS)
def test_what_has_not_changed_stays_the_same_object(new_forest, running_sums, steps):
    forest = new_forest()
    before = {}
    for step in steps:
        after = agents_of(play(forest, [step]))
        for name in before.keys() & after.keys():
            old_items = before[name].calls + before[name].tools
            for item in after[name].calls + after[name].tools:
                assert all(item is old for old in old_items if item == old)
        before = after


@given(st.lists(st.integers(0, 9)), st.lists(st.integers(0, 9)))
def test_the_difference_of_sorted_lists_leaves_out_exactly_what_they_share(old, new):
    only_old, only_new = sorted_difference(sorted(old), sorted(new))
    assert sorted(old + only_new) == sorted(new + only_old)
    assert set(only_old).isdisjoint(only_new)
