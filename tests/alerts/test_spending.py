"""The rules about wasted or excessive spending: loop, orphan, budget and context."""

import pytest

from tests.support.events import T0, Model, call, fan_out, flying
from treetop.api import Agent, AlertSettings, Tool

LOOP = [("loop", "w")]
CONTEXT = [("context", "w")]


def tools(digests, results=None, **fields):
    return [
        Tool(
            id=f"t{number}",
            agent="w",
            name="bash",
            started=T0 + number,
            ended=T0 + number + 0.5,
            digest=digest,
            result_digest=results[number] if results else None,
            **fields,
        )
        for number, digest in enumerate(digests)
    ]


@pytest.mark.parametrize(
    ("digests", "alerts"),
    [("aaaaa", LOOP), ("ababababab", LOOP), ("aaaabaaaa", []), ([None] * 9, [])],
)
def test_the_same_tool_call_again_and_again(digests, alerts):
    assert Model(call(), *tools(digests)).alerts() == alerts


@pytest.mark.parametrize(("results", "alerts"), [("xxxxxx", LOOP), ("xxyyzz", [])])
def test_new_results_are_progress(results, alerts):
    assert Model(call(), *tools("aaaaaa", results)).alerts() == alerts


def test_polling_is_no_loop():
    assert Model(call(), *tools("a" * 20, polls=True)).alerts() == []


@pytest.mark.parametrize("wait", [{"polls": True}, {"waits": True}])
def test_looking_again_after_each_wait_is_no_loop(wait):
    events = tools("ab" * 8)
    events[1::2] = tools("ab" * 8, **wait)[1::2]
    assert Model(call(), *events).alerts() == []


@pytest.mark.parametrize(
    ("name", "alerts"),
    [
        ("mcp__ci__wait_for_job", []),
        ("getJobStatus", []),
        ("BashOutput", []),
        ("mcp__monitor__search", LOOP),
        ("find_waiter", LOOP),
    ],
)
def test_a_tool_can_be_named_for_polling(name, alerts):
    events = tools("a" * 8)
    for tool in events:
        tool.name = name
    assert Model(call(), *events).alerts() == alerts


@pytest.mark.parametrize("stops", [("tool", "end"), (None, None)])
def test_the_same_call_once_in_each_turn_is_no_loop(stops):
    asking = [call(at=number - 0.25, took=0.25, stop=stops[0]) for number in range(6)]
    answers = [call(at=number + 0.5, took=0.25, stop=stops[1]) for number in range(6)]
    assert Model(*asking, *tools("aaaaaa")).alerts() == LOOP
    assert Model(*asking, *answers, *tools("aaaaaa")).alerts() == []


def test_truncations_that_repeat():
    calls = [call(at=number, output=65_536, stop="length") for number in range(3)]
    (loop,) = [alert for alert in Model(*calls).view().alerts if alert.kind == "loop"]
    assert loop.message.startswith("w has been cut off 3 times; those calls cost $0.51.")


def child_of(parent, **first_call):
    return Model(parent, Agent(id="w", parent="root"), call(at=5, **first_call), call(at=30))


@pytest.mark.parametrize(
    ("ending", "verb"),
    [({"state": "done"}, "ended"), ({"state": "failed", "error": "cancelled"}, "was stopped")],
)
def test_a_child_that_spends_after_its_parent_has_ended_is_an_orphan(ending, verb):
    alert = child_of(Agent(id="root", at=T0, **ending)).alert()
    assert alert.kind == "orphan"
    assert f"2 calls, costing $0.022, since its parent root {verb}." in alert.message


@pytest.mark.parametrize(("ended_at", "alerts"), [(2, []), (3, [("orphan", "w")])])
def test_an_end_that_the_wire_dates_by_the_last_call_makes_no_orphan(ended_at, alerts):
    model = child_of(Agent(id="root", origin="wire", state="done", at=T0 + ended_at))
    assert model.add(call("root", took=2)).alerts() == alerts


@pytest.mark.parametrize(
    ("basis", "mark"), [("reported", ""), ("estimated", "~"), ("lower_bound", "≥")]
)
def test_a_cost_in_a_message_has_the_mark_of_its_calls(basis, mark):
    model = child_of(Agent(id="root", state="done", at=T0), basis=basis)
    assert f"costing {mark}$0.022," in model.alert().message


def test_a_budget_for_cost():
    assert Model(*fan_out(), alerts=AlertSettings(budget_usd=0.3)).alerts() == []
    alert = Model(*fan_out(), alerts=AlertSettings(budget_usd=0.2)).alert()
    assert "over its budget of $0.20" in alert.message


def test_a_budget_for_burn():
    alert = Model(*fan_out(), alerts=AlertSettings(budget_usd_per_hour=10)).alert(10)
    assert "$13.50/h" in alert.message


def prompt(size, at=0):
    return call(at=at, model="claude-haiku-4-5", input=size)


@pytest.mark.parametrize(("size", "alerts"), [(178_000, []), (178_500, CONTEXT)])
def test_context_begins_at_90_percent(size, alerts):
    assert Model(prompt(size), flying(at=5)).alerts(6) == alerts


@pytest.mark.parametrize("relief", [Agent(id="w", compacted_at=T0 + 9), prompt(20_000, at=9)])
def test_context_goes_after_a_compaction(relief):
    model = Model(prompt(190_000))
    assert model.alerts(5) == CONTEXT
    assert model.add(relief).alerts(20) == []


def test_an_alert_stays_listed_after_its_agent_ends():
    model = Model(call(output=60_000), flying(at=5))
    model.view(6)
    assert model.add(Agent(id="w", state="done", at=T0 + 7)).alerts(5000) == [("near_cap", "w")]
    assert len(model.fired) == 1


def test_a_borrowed_window_is_marked():
    alert = Model(call(model="claude-opus-5-6", input=940_000)).alert()
    assert "~94% of its context window: 941,500 of ~1,000,000 tokens" in alert.message
    assert alert.basis == "estimated"
