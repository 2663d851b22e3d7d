import pytest

from tests.support.events import T0, Model, call, fan_out
from treetop.api import Agent, Tool


def prompt(at, cache_read, **fields):
    return call(at=at, input=10_000, cache_read=cache_read, **fields)


def test_a_worker_that_misses_the_cache_among_siblings_that_hit_it():
    alert = Model(*fan_out(4, calls=5, cache_read=20_000, odd={"cache_read": 0})).alert()
    assert alert.message.startswith(
        "w1 hits the cache on 0% of its input and its siblings on 80%, about $0.022 extra."
    )


def test_a_small_prompt_that_was_wholly_cached_is_no_miss():
    events = fan_out(4, calls=5, cache_read=20_000, odd={"cache_read": 0})
    small = call("w1", at=99, input=1024, cache_read=1024)
    assert "about $0.022 extra" in Model(*events, small).alert(200).message


def test_no_cache_miss_where_nobody_has_a_cache():
    assert Model(*fan_out(calls=5, cache_read=0)).alerts() == []


@pytest.mark.parametrize(
    ("reads", "alerts"), [([9, 9, 0, 0, 0], [("cache_miss", "w")]), ([0, 9, 0, 9, 9], [])]
)
def test_hits_that_collapse(reads, alerts):
    calls = [prompt(number * 10, read * 1000) for number, read in enumerate(reads)]
    assert Model(*calls).alerts() == alerts


def test_a_user_who_returns_every_ten_minutes_is_no_collapse():
    late = [prompt(at, 0) for at in (600, 1200, 1800, 2400)]
    assert Model(prompt(0, 9000), prompt(10, 9000), *late).alerts(3000) == []


def test_an_idle_child_that_gets_a_new_task_is_not_at_fault():
    events = [Agent(id="w", parent="root"), prompt(0, 9000), prompt(10, 9000), prompt(900, 0)]
    assert Model(*events).alerts(1000) == []


@pytest.mark.parametrize(
    ("tool", "gap_s", "alerts"),
    [
        ({}, 400, [("cache_miss", "w")]),
        ({"waits": True}, 400, [("cache_miss", "w")]),
        ({"may_ask": True, "running_since": T0 + 13}, 400, [("cache_miss", "w")]),
        ({"may_ask": True, "running_since": T0 + 395}, 400, []),
        ({"may_ask": True}, 400, []),
        ({"waits": True, "waiting_for": "question"}, 400, []),
        ({}, 30_000, []),
    ],
    ids=["a command", "children", "approved at once", "approved late", "unsure", "asked", "slept"],
)
def test_an_expiry_is_told_only_if_the_agents_own_step_outlasted_the_cache(tool, gap_s, alerts):
    model = Model(
        prompt(0, 9000),
        prompt(10, 9000, stop="tool"),
        Tool(id="t", agent="w", started=T0 + 12, ended=T0 + gap_s, **tool),
        prompt(gap_s, 0),
    )
    assert model.alerts(gap_s + 10) == alerts


@pytest.mark.parametrize(
    ("tool", "alerts"),
    [
        ({}, [("cache_miss", "w")]),
        ({"may_ask": True, "quick": True}, []),
        ({"may_ask": True, "running_since": T0 + 385}, []),
        ({"waits": True, "waiting_for": "question"}, []),
    ],
    ids=["a command", "a permission", "approved late", "a question"],
)
def test_a_child_that_waited_for_the_user_is_no_slow_step_of_its_parent(tool, alerts):
    model = Model(
        prompt(0, 9000),
        prompt(10, 9000, stop="tool"),
        Tool(id="spawn", agent="w", started=T0 + 12, ended=T0 + 400, waits=True),
        Agent(id="child", parent="w", state="done", at=T0 + 399),
        Tool(id="t", agent="child", started=T0 + 20, ended=T0 + 390, **tool),
        prompt(400, 0),
    )
    assert model.alerts(410) == alerts
