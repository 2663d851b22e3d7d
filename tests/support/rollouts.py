"""Builds Codex rollouts, line by line."""

import json

from tests.support.events import append
from tests.support.transcripts import stamp


def counts(input_tokens, output_tokens):
    return {"input_tokens": input_tokens, "cached_input_tokens": 0, "output_tokens": output_tokens}


class RolloutFile:
    """The rollout of one thread. Each method appends lines, `at` seconds after T0."""

    def __init__(self, home, thread="root", at=0, **meta):
        self.path = home / f"sessions/2026/10/06/rollout-{thread}.jsonl"
        defaults = {"id": thread, "cwd": "/src/api", "cli_version": "0.130.0", "source": "cli"}
        self.line(at, "session_meta", defaults | meta)

    def line(self, at, kind, payload):
        append(self.path, {"timestamp": stamp(at), "type": kind, "payload": payload})

    def event(self, at, kind, /, **fields):
        self.line(at, "event_msg", {"type": kind} | fields)

    def item(self, at, kind, **fields):
        self.line(at, "response_item", {"type": kind} | fields)

    def start(self, at, **context):
        self.event(at, "task_started", turn_id=f"turn-{at}")
        self.line(at, "turn_context", {"model": "gpt-5.5", "approval_policy": "never"} | context)

    def answer(self, at):
        self.item(at, "message", role="assistant")

    def call(self, at, name, call_id="call", **arguments):
        self.item(at, "function_call", name=name, call_id=call_id, arguments=json.dumps(arguments))

    def output(self, at, text, call_id="call"):
        self.item(at, "function_call_output", call_id=call_id, output=text)

    def count(self, at, total, last=None):
        info = {"total_token_usage": counts(*total), "last_token_usage": last and counts(*last)}
        self.event(at, "token_count", info=info)
