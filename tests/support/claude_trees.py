"""Reads Claude Code logs both live and in one go, and builds the lines that link agents."""

import shutil

from tests.support.events import T0, append, settle
from tests.support.transcripts import (
    stamp,
    tool_result,
    tool_use,
)
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.reports.snapshot import snapshot_json

OTHER = "22222222-2222-4222-8222-222222222222"
REAL_ID = "msg_01F8kFEx1m2wuMIrf7whOGuu"
TEXT = [{"type": "text", "text": "Done."}]


def follow(folder, now):
    monitor = Runtime(Config()).monitor([folder])
    monitor.clock = lambda: T0 + now
    return monitor


def read(home, now=700):
    """Return the agents by id, after checking that no order of reading changes them."""
    view = follow(home / ".claude", now).read_once()
    assert not view.problems
    paths = sorted((home / ".claude").rglob("*.json*"))
    for order in (paths, paths[::-1]):
        assert read_line_by_line(home, order, now) == snapshot_json(view)["agents"]
    return {agent.id: agent for agent in view.walk()}


def read_line_by_line(home, paths, now):
    folder = home / "live"
    folder.mkdir()
    monitor = follow(folder, now)
    for path in paths:
        for line in path.read_bytes().splitlines(keepends=True):
            append(folder / path.relative_to(home / ".claude"), line)
            settle(monitor)
    agents = snapshot_json(monitor.read_once())["agents"]
    shutil.rmtree(folder)
    return agents


def progress(at, **data):
    return {"type": "progress", "timestamp": stamp(at), "parentToolUseID": "t1", "data": data}


def spawn(child, at, status="async_launched", **result):
    arguments = {"description": "Survey", "subagent_type": "Explore"}
    outcome = {"agentId": child, "status": status, **result}
    return [
        tool_use("Agent", at, tool_id=f"t-{child}", arguments=arguments),
        tool_result(at + 1, tool_id=f"t-{child}", toolUseResult=outcome),
    ]
