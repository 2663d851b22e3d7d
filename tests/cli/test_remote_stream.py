"""What is made of the bytes that another host sends."""

import json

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
