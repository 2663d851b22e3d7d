"""What Gemini CLI's older files show while they are rewritten, beyond the recordings."""

import json

from tests.support.cli import pick
from tests.support.events import T0, settle
from tests.support.transcripts import stamp
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.reports.snapshot import agent_json


def test_a_rewritten_document_ends_the_call_that_was_in_flight(tmp_path):
    path = tmp_path / "shop/chats/session-1.json"
    path.parent.mkdir(parents=True)
    header = {"sessionId": "s", "projectHash": "h", "startTime": stamp(0)}
    question = {"id": "u", "type": "user", "timestamp": stamp(1), "content": "go"}
    answer = {"id": "g", "type": "gemini", "timestamp": stamp(4), "tokens": {"output": 7}}
    path.write_text(json.dumps(header | {"messages": [question]}))
    monitor = Runtime(Config()).monitor([tmp_path])
    monitor.clock = lambda: T0 + 10
    (root,) = settle(monitor).trees
    assert pick(agent_json(root), "label", "state", "in_flight") == ("shop", "running", 1)

    path.write_text(json.dumps(header | {"messages": [question, answer]}))
    (root,) = settle(monitor).trees
    assert pick(agent_json(root), "state", "in_flight", "calls", "output") == ("waiting", 0, 1, 7)
