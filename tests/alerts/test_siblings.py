"""The rules that compare a worker with its siblings: straggler, odd_one_out and runaway."""

import pytest

from tests.support.events import LITE, SPARK, T0, Model, call, fan_out, flying
from treetop.api import Agent, Call, Tool, Usage


def tool_with_id(agent, vendor_id):
    return Tool(id=f"{agent}::{vendor_id}", agent=agent, name="bash", started=T0, ended=T0 + 1)


def test_a_healthy_fan_out_under_a_dearer_orchestrator_raises_nothing():
    events = [*fan_out(calls=5, cache_read=20_000), call("root", model=SPARK, took=30)]
    assert Model(*events).alerts(10_000) == []


def test_a_worker_that_takes_three_times_as_long_for_the_same_work_straggles():
    alert = Model(*fan_out(4, calls=2, odd={"took": 6})).alert()
    assert alert.kind == "straggler"
    assert alert.message.startswith("w1 takes 6.0s a call, 3.0× the 2.0s of its 3 siblings,")


@pytest.mark.parametrize(("width", "took"), [(3, 15), (20, 5.9)])
def test_no_straggler_among_few_or_below_three_times(width, took):
    assert Model(*fan_out(width, calls=2, odd={"took": took})).alerts() == []


@pytest.mark.parametrize(("took", "alerts"), [(9, []), (40, [("straggler", "w1")])])
def test_a_single_slow_call_counts_only_if_it_held_the_others_up(took, alerts):
    assert Model(*fan_out(4, odd={"took": took})).alerts() == alerts


@pytest.mark.parametrize(
    "reason",
    [{"output": 12_000}, {"input": 900_000}, {"output": 3, "basis": "lower_bound"}],
    ids=["long answers", "long prompts", "unknown output"],
)
def test_a_worker_that_may_do_more_work_is_no_straggler(reason):
    assert Model(*fan_out(4, calls=2, odd={"took": 16, **reason})).alerts() == []


def test_short_answers_at_the_usual_latency_are_no_straggling():
    assert Model(*fan_out(4, calls=2, odd={"output": 20})).alerts() == []


@pytest.mark.parametrize("difference", [{"took": 18}, {"model": SPARK}])
def test_a_worker_that_ran_after_the_others_is_not_compared_with_them(difference):
    late = [call("late", at=at, **difference) for at in (100, 120)]
    model = Model(*fan_out(4, calls=2), Agent(id="late", parent="root"), *late)
    assert model.alerts(200) == []


@pytest.mark.parametrize("difference", [{"took": 18}, {"model": SPARK}])
@pytest.mark.parametrize("role", [{"role": "planner"}, {"tags": ("planner",)}, {"minor": True}])
def test_another_role_and_housekeeping_are_not_compared(difference, role):
    events = fan_out(5, calls=2, odd=difference)
    assert len(Model(*events).alerts()) == 1
    assert Model(*events, Agent(id="w1", **role)).alerts() == []


def test_a_wide_fan_outs_sibling_rules_wait_a_second_at_most():
    model = Model(*fan_out(40))
    model.view(10)
    model.add(*(call("w1", at=1, took=60) for _ in range(3))).view(10.1)
    assert model.alerts(11.1) == [("straggler", "w1")]


def test_another_model_is_stated_as_seen():
    alert = Model(*fan_out(4, odd={"model": SPARK})).alert()
    assert (alert.kind, alert.basis) == ("odd_one_out", "reported")
    assert "it ran on muse-spark-1.2 and its" in alert.message


def test_another_shape_of_id_only_looks_odd():
    metas = [tool_with_id(f"w{n}", "call_01a0be42619f74c28401493410f6e90b") for n in (2, 3, 4)]
    openais = tool_with_id("w1", "call_AbCdEfGhIjKlMnOpQrStUvW1")
    alert = Model(*fan_out(4), *metas, openais).alert()
    assert (alert.basis, alert.agent) == ("estimated", "w1")
    assert "its ids look like OpenAI's; its siblings' look like Meta's" in alert.message


def test_a_worker_with_a_job_and_a_model_of_its_own_is_no_oddity():
    events = fan_out(4, requested_model=LITE, odd={"model": SPARK, "requested_model": SPARK})
    assert Model(*events, Agent(id="w1", label="judge")).alerts() == []


def streaming(output):
    return flying("w1", at=10, usage=Usage(output=output), basis="estimated")


def test_a_counted_response_far_beyond_its_siblings_is_a_runaway_until_it_ends():
    model = Model(*fan_out(5), streaming(17_000))
    alert = model.alert(11)
    assert (alert.kind, alert.agent, alert.basis) == ("runaway", "w1", "estimated")
    assert (
        "~17k tokens into one response, and none from its 4 siblings passed 1.5k" in alert.message
    )
    assert model.add(Call(id="flying", ended=T0 + 12, stop="end")).alerts(13) == []


@pytest.mark.parametrize(
    "events",
    [
        [*fan_out(5), streaming(16_000)],
        [*fan_out(4), streaming(17_000)],
        [*fan_out(5), call("w2", output=3500), streaming(17_000)],
        [*fan_out(5, output=3, basis="lower_bound"), streaming(17_000)],
        [*fan_out(5), flying("w1", at=10)],
    ],
    ids=["under a quarter", "three siblings", "under five times", "unknown sizes", "projected"],
)
def test_what_is_no_runaway(events):
    assert Model(*events).alerts(70) == []
