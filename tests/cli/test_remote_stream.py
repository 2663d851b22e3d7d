"""What is made of the bytes that another host sends."""

import json

import pytest

from tests.support.events import T0
from treetop.ingest.remote_stream import RemoteStream

HEADER = {"type": "header", "schema": 1, "ids": "global"}
SYNC = {"type": "sync", "at": T0, "loaded": True}
CALL = {"type": "call", "id": "c", "agent": "w", "usage": {"input": 900, "output": 70}}


def feed(stream, *lines):
    """Send records as treetop writes them, and text as it is. Returns the events."""
    text = ""
    for line in lines:
        text += line if isinstance(line, str) else json.dumps(line, separators=(",", ":"))
        text += "\n"
    return list(stream.feed(text.encode(), T0))


def test_a_skewed_clock_does_not_distort_elapsed_time():
    an_hour_ahead = SYNC | {"at": T0 + 3600}
    (event,) = feed(RemoteStream("far"), HEADER, an_hour_ahead, CALL | {"started": T0 + 3590})
    assert event.started == T0 - 10


@pytest.mark.parametrize("field", ["stop", "basis", "origin", "cost_usd"])
def test_a_call_with_an_unknown_value_keeps_its_tokens(field):
    stream = RemoteStream("far")
    (event,) = feed(stream, HEADER, CALL | {field: "novel"}, SYNC)
    assert event.usage.output == 70
    (problem,) = stream.problems()
    assert str(problem).startswith(f"host far: `{field}` is 'novel'")


def test_an_agent_with_an_unknown_state_keeps_its_parent():
    agent = {"type": "agent", "id": "w", "parent": "lead", "state": "novel"}
    (event,) = feed(RemoteStream("far"), HEADER, agent)
    assert event.parent == "lead"
    assert event.state is None


@pytest.mark.parametrize(
    "line", ["not JSON", '{"type":"call","id"', CALL | {"usage": 7}, SYNC | {"at": "noon"}]
)
def test_a_line_that_cannot_be_read_stays_named_and_the_next_is_read(line):
    stream = RemoteStream("far")
    assert len(feed(stream, HEADER, line, CALL, SYNC)) == 1
    (problem,) = stream.problems()
    assert str(problem).startswith("host far: skipped a line: ")


def test_many_unreadable_lines_are_counted_and_a_new_link_starts_afresh():
    stream = RemoteStream("far")
    feed(stream, HEADER, *["not JSON"] * 100)
    assert len(stream.problems()) == 6
    assert sum(problem.count for problem in stream.problems()) == 100
    stream.restart()
    assert stream.problems() == []


def test_a_banner_a_blank_line_and_a_later_releases_additions_are_no_problems():
    stream = RemoteStream("far")
    additions = [{"type": "novel"}, CALL | {"novel": 1}, SYNC | {"novel": 1}]
    assert len(feed(stream, "Welcome!", HEADER, "", *additions)) == 1
    assert stream.in_sync
    assert stream.problems() == []
