import pytest

from tests.support.events import LITE, SPARK, T0, Model, call, fan_out, flying
from treetop.api import Agent, AlertSettings, Tool


def tools(agent, digests, vendor_id="x"):
    return [
        Tool(
            id=f"{agent}{n}::{vendor_id}",
            agent=agent,
            name="bash",
            started=T0 + n,
            ended=T0 + n + 0.5,
            digest=digest,
        )
        for n, digest in enumerate(digests)
    ]


def test_a_healthy_fan_out_under_a_dearer_orchestrator_raises_nothing():
    events = [
        *fan_out(calls=5, cache_read=20_000),
        call("root", model=SPARK, took=30),
        *tools("w1", "abcdefgh"),
    ]
    assert Model(*events).alerts(10_000) == []


def test_straggler():
    alert = Model(*fan_out(4, odd={"took": 6})).alert()
    assert (alert.kind, alert.message) == (
        "straggler",
        "w1 takes 6.0s a call, 3.0× the 2.0s of its 3 siblings",
    )


@pytest.mark.parametrize(("width", "took"), [(3, 60), (20, 5.9)])
def test_no_straggler_among_few_or_below_three_times(width, took):
    assert Model(*fan_out(width, odd={"took": took})).alerts() == []


def test_only_the_silent_child_is_stalled_and_not_the_parent_that_waits():
    root = [
        Agent(id="root", state="running", at=T0),
        Tool(id="t", agent="root", started=T0, waits=True),
    ]
    model = Model(*root, Agent(id="w", parent="root", state="running", at=T0))
    assert (model.alerts(599), model.alerts(601)) == ([], [("stalled", "w")])
    assert model.add(call(at=700)).alerts(703) == []


def test_waiting_for_the_user_is_no_stall():
    question = Tool(id="t", agent="w", name="ask", started=T0, waits=True)
    assert Model(Agent(id="w", state="running", at=T0), question).alerts(10_000) == []


def test_a_worker_that_misses_the_cache_among_siblings_that_hit_it():
    alert = Model(*fan_out(4, calls=5, cache_read=20_000, odd={"cache_read": 0})).alert()
    assert (
        alert.message
        == "w1 hits the cache on 0% of its input and its siblings on 80%, about $0.022 extra"
    )


def test_no_cache_miss_where_nobody_has_a_cache():
    assert Model(*fan_out(calls=5, cache_read=0)).alerts() == []


@pytest.mark.parametrize(("reads", "alerts"), [([9, 9, 0, 0, 0], 1), ([0, 9, 0, 9, 9], 0)])
def test_hits_that_collapse(reads, alerts):
    calls = [call(at=n * 10, input=10_000, cache_read=read * 1000) for n, read in enumerate(reads)]
    assert Model(*calls).alerts() == [("cache_miss", "w")] * alerts


@pytest.mark.parametrize(
    ("digests", "alerts"), [("aaaaa", 1), ("ababababab", 1), ("aaaabaaaa", 0), ([None] * 9, 0)]
)
def test_the_same_tool_call_again_and_again(digests, alerts):
    assert Model(call(), *tools("w", digests)).alerts() == [("loop", "w")] * alerts


def test_truncations_that_repeat():
    alerts = Model(*(call(at=n, output=65_536, stop="length") for n in range(3))).view().alerts
    assert [alert.message for alert in alerts if alert.kind == "loop"] == [
        "w has been cut off 3 times; those calls cost $0.51"
    ]


@pytest.mark.parametrize(("state", "alerts"), [("failed", 1), ("done", 1), ("waiting", 0)])
def test_orphan(state, alerts):
    model = Model(
        Agent(id="root", state=state, at=T0), Agent(id="w", parent="root"), call(at=5), call(at=30)
    )
    assert model.alerts() == [("orphan", "w")] * alerts
    assert all("2 calls, costing $0.022," in alert.message for alert in model.view().alerts)


def test_budget_for_cost_and_for_burn():
    assert Model(*fan_out(), alerts=AlertSettings(budget_usd=0.3)).alerts() == []
    assert (
        "over its budget of $0.20"
        in Model(*fan_out(), alerts=AlertSettings(budget_usd=0.2)).alert().message
    )
    assert (
        "$13.50/h"
        in Model(*fan_out(), alerts=AlertSettings(budget_usd_per_hour=10)).alert(10).message
    )


@pytest.mark.parametrize(("size", "alerts"), [(179_000, 0), (180_000, 1)])
def test_context(size, alerts):
    assert Model(call(model="claude-haiku-4-5", input=size)).alerts() == [("context", "w")] * alerts


def test_odd_one_out_keeps_what_is_seen_apart_from_what_is_inferred():
    assert (
        "it ran on muse-spark-1.2 and its"
        in Model(*fan_out(4, odd={"model": SPARK})).alert().message
    )
    meta = [
        tool
        for n in (2, 3, 4)
        for tool in tools(f"w{n}", "a", "call_01a0be42619f74c28401493410f6e90b")
    ]
    alert = Model(*fan_out(4), *meta, *tools("w1", "a", "call_AbCdEfGhIjKlMnOpQrStUvW1")).alert()
    assert (alert.basis, alert.agent) == ("estimated", "w1")
    assert alert.message.endswith("its ids look like OpenAI's; its siblings' look like Meta's")


def test_a_worker_with_a_job_and_a_model_of_its_own_is_no_oddity():
    events = fan_out(4, requested_model=LITE, odd={"model": SPARK, "requested_model": SPARK})
    assert Model(*events, Agent(id="w1", label="judge")).alerts() == []


def test_an_alert_stays_listed_after_its_agent_ends():
    model = Model(call(output=60_000), flying(at=5))
    model.view(6)
    assert model.add(Agent(id="w", state="done", at=T0 + 7)).alerts(5000) == [("near_cap", "w")]
    assert len(model.fired) == 1


def test_a_wide_fan_outs_sibling_rules_wait_a_second_at_most():
    model = Model(*fan_out(40))
    model.view(10)
    model.add(*(call("w1", at=5, took=60) for _ in range(3))).view(10.1)
    assert model.alerts(11.1) == [("straggler", "w1")]


def test_a_small_prompt_that_was_wholly_cached_is_no_miss():
    events = fan_out(4, calls=5, cache_read=20_000, odd={"cache_read": 0})
    small = call("w1", at=99, input=1024, cache_read=1024)
    assert Model(*events, small).alert(200).message.endswith("about $0.022 extra")


@pytest.mark.parametrize(
    ("basis", "mark"), [("reported", ""), ("estimated", "~"), ("lower_bound", "≥")]
)
def test_a_cost_in_a_message_has_the_mark_of_its_calls(basis, mark):
    model = Model(
        Agent(id="root", state="done", at=T0),
        Agent(id="w", parent="root"),
        call(at=5, basis=basis),
        call(at=30),
    )
    assert f"costing {mark}$0.022," in model.alert().message
