"""`treetop timeline`."""

import pytest

from tests.support.cli import as_json, pick, run
from tests.support.events import T0, call, fan_out, write
from treetop.api import Agent, Tool


@pytest.fixture
def tree(log):
    """Three workers, of which w1 takes longest; and later two more, of which y does."""
    write(log, *fan_out(3, first_token=T0 + 1, odd={"took": 10}))
    write(log, Tool(id="t", agent="w2", started=T0 + 2, ended=T0 + 4))
    write(log, Agent(id="x", parent="root"), call("x", at=20, took=5))
    write(log, Agent(id="y", parent="root"), call("y", at=20, took=9))
    (only_tree,) = as_json("timeline", log)["trees"]
    return only_tree


def test_the_critical_path_takes_the_slowest_worker_of_each_fan_out(tree):
    assert tree["critical_path"] == ["root", "w1", "y"]


def test_workers_whose_lives_overlap_are_one_fan_out(tree, log):
    first, second = tree["fan_outs"]
    assert pick(first, "width", "wall_s", "waited_for") == (3, 10, "w1")
    assert pick(second, "width", "wall_s", "waited_for") == (2, 9, "y")
    assert "waited for w1" in run("timeline", log).stdout


def test_a_finished_fan_out_is_priced_as_if_it_ran_back_to_back(tree):
    first = tree["fan_outs"][0]
    assert first["usd_per_hour"] == pytest.approx(12.15)
    assert first["usd_per_year"] == pytest.approx(12.15 * 24 * 365)


def stretches_of(log):
    """The phases of the only agent, with times counted from T0."""
    (lane,) = as_json("timeline", log)["trees"][0]["lanes"]
    return [(each["phase"], each["start"] - T0, each["end"] - T0) for each in lane["stretches"]]


@pytest.mark.parametrize(
    ("facts", "drawn"),
    [
        ({}, [("tool", 0, 300)]),
        ({"may_ask": True, "running_since": T0 + 290}, [("tool", 290, 300)]),
        ({"may_ask": True, "quick": True}, []),
        ({"waits": True, "waiting_for": "question"}, []),
    ],
)
def test_a_wait_for_a_person_is_no_tool_time(facts, drawn, log):
    write(log, Tool(id="t", agent="w", started=T0, ended=T0 + 300, **facts))
    assert stretches_of(log) == drawn


def test_a_call_that_the_machine_slept_through_is_no_model_time(log):
    write(log, call(), call(at=10, took=8 * 3600, output=200))
    assert stretches_of(log) == [("generating", 0, 2)]


def test_a_lane_holds_its_phases_in_order(tree):
    lane = next(lane for lane in tree["lanes"] if lane["agent"] == "w2")
    phases = [stretch["phase"] for stretch in lane["stretches"]]
    assert phases == ["first_token", "generating", "tool"]
