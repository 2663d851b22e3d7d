import pytest

from tests.support.cli import pick
from tests.support.events import T0, settle
from tests.support.transcripts import answer, claude, prompt, stamp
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
