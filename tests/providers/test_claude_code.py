"""What Claude Code's transcripts show while they grow, beyond the recordings."""

import pytest

from tests.support.cli import pick
from tests.support.events import T0, settle
from tests.support.transcripts import SONNET, answer, claude, prompt, stamp
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.reports.snapshot import agent_json

BASH = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "toolu_1"}
REQUEST = {
    "type": "api-request",
    "id": "r",
    "timestamp": stamp(0),
    "params": {"model": "opus", "max_tokens": 9000},
}


def user(*blocks):
    return prompt(3) | {"message": {"role": "user", "content": list(blocks)}}


@pytest.mark.parametrize(
    ("records", "doing", "in_flight"),
    [
        ([], "model", 1),
        ([REQUEST, REQUEST], "model", 1),
        ([answer("m", stop="tool_use", content=[BASH])], "tool", 0),
        ([answer("m", stop="tool_use", content=[BASH]), user(RESULT)], "model", 1),
        (
            [
                answer("m", stop="tool_use", content=[BASH]),
                user(RESULT, {"type": "text", "text": "[Request interrupted]"}),
            ],
            "failed",
            0,
        ),
        ([REQUEST, answer("m")], "done", 0),
        (
            [REQUEST, answer("e", model="<synthetic>", line={"isApiErrorMessage": True})],
            "failed",
            0,
        ),
    ],
)
def test_a_subagents_state_as_its_lines_arrive(records, doing, in_flight, home):
    monitor = Runtime(Config()).monitor([claude(home, prompt(), agent="a1")])
    monitor.clock = lambda: T0 + 10
    for record in records:
        settle(monitor)
        claude(home, record, agent="a1")
    (agent,) = settle(monitor).trees[0].children
    assert pick(agent_json(agent), "doing", "in_flight") == (doing, in_flight)


def follow(path):
    """A monitor of the session, ten seconds after its first line."""
    monitor = Runtime(Config()).monitor([path])
    monitor.clock = lambda: T0 + 10
    return monitor


@pytest.mark.parametrize(
    ("version", "model", "cap"),
    [
        ("2.1.29", SONNET, 32_000),
        ("2.1.221", SONNET, 32_000),
        ("2.1.222", SONNET, 64_000),
        ("2.1.222", "claude-haiku-4-5", 32_000),
        ("2.1.357", SONNET, 64_000),
        ("2.1.358", "claude-opus-5-6", 128_000),
        ("2.2.0", "claude-haiku-5-5", 128_000),
        ("unknown", SONNET, None),
    ],
)
def test_with_no_logged_request_the_cap_is_that_of_the_version(version, model, cap, home):
    lines = [prompt(), answer("m", model=model), prompt(3)]
    path = claude(home, *(line | {"version": version} for line in lines))
    (root,) = settle(follow(path)).trees
    (flight,) = root.flights
    assert root.calls[0].event.default_cap == cap
    assert flight.call.event.default_cap == cap


def test_a_retry_replaces_its_request_and_the_response_keeps_the_count(home):
    attempts = [REQUEST | {"id": name, "requestDigest": "d"} for name in ("r1", "r2", "r3")]
    monitor = follow(claude(home, prompt()))
    for line in [*attempts, answer("m", line={"requestRef": "r3"})]:
        settle(monitor)
        claude(home, line)
    (call,) = settle(monitor).trees[0].calls
    assert (call.event.retries, call.event.cap, call.event.stop) == (2, 9000, "end")


def test_a_live_call_does_not_keep_the_model_of_the_call_before(home):
    monitor = follow(claude(home, prompt(), answer("m1"), prompt(3)))
    settle(monitor)
    claude(home, answer("m2", at=5, model="claude-opus-4-6"))
    view = settle(monitor)
    assert [call.event.requested_model for call in view.trees[0].calls] == [None, None]
    assert not view.alerts


def test_a_response_that_repeats_an_id_still_ends_the_turn(home):
    path = claude(home, prompt(), answer("m"), prompt(3), answer("m", at=5))
    (root,) = settle(follow(path)).trees
    assert pick(agent_json(root), "state", "in_flight") == ("waiting", 0)


@pytest.mark.parametrize("order", [("outer", "inner"), ("inner", "outer")])
def test_without_a_sidecar_a_child_hangs_under_the_agent_that_spawned_it(order, home):
    spawn = BASH | {"name": "Task", "input": {"description": "Search"}}
    result = user(RESULT) | {"toolUseResult": {"agentId": "inner"}}
    lines = {
        "outer": [prompt(), answer("m1", stop="tool_use", content=[spawn]), result],
        "inner": [prompt(1), answer("m2", at=2)],
    }
    monitor = follow(claude(home, prompt()).parent)
    for agent in order:
        claude(home, *lines[agent], agent=agent)
        settle(monitor)
    (inner,) = (agent for agent in monitor.read_once().walk() if agent.id == "inner")
    assert (inner.parent, inner.label) == ("outer", "Search")


def test_a_call_keeps_the_id_that_it_had_in_flight_so_that_its_alert_fires_once(home):
    first_id = "msg_01F8kFEx1m2wuMIrf7whOGuu"
    monitor = follow(claude(home, prompt(), answer(first_id), prompt(3)))
    (flight,) = settle(monitor).trees[0].flights
    claude(home, answer("m2", at=5))
    assert [call.event.id for call in settle(monitor).trees[0].calls] == [
        first_id,
        flight.call.event.id,
    ]
