"""Facts about waits, failures and compactions survive `events`, an ssh link and a replay."""

import msgspec
import pytest

from tests.support.cli import run
from tests.support.events import T0, Model, call, write
from treetop.api import Agent, EventDecoder, Tool
from treetop.api._event_log import header_line
from treetop.engine.replay_schedule import schedule
from treetop.ingest.remote_stream import RemoteStream, Sync

AGENT = Agent(
    id="w",
    state="failed",
    started=T0,
    at=T0 + 60,
    error="429",
    waiting_for="prompt",
    compacted_at=T0 + 50,
)
CALL = call(id="c", at=1, failure="refusal", region="us", retries=2)
TOOL = Tool(
    id="t",
    agent="w",
    started=T0 + 10,
    running_since=T0 + 30,
    ended=T0 + 40,
    waiting_for="permission",
    may_ask=True,
    quick=True,
    polls=True,
    result_digest="abc",
)
EVENTS = [AGENT, CALL, TOOL]


def facts(event):
    """The fields of an event, without the names that a reader may prefix."""
    fields = msgspec.to_builtins(event)
    return {name: value for name, value in fields.items() if name not in ("id", "agent")}


def test_events_writes_every_field(log):
    decoder = EventDecoder()
    lines = run("events", write(log, *EVENTS)).stdout_bytes.splitlines()
    _header, *exported = [decoder.decode(line) for line in lines]
    for original, event in zip(EVENTS, exported, strict=True):
        assert facts(original).items() <= facts(event).items()


def test_every_time_from_a_host_is_moved_to_this_clock():
    sent = msgspec.json.Encoder().encode_lines([Sync(T0, loaded=False), *EVENTS])
    stream = RemoteStream("far")
    agent, received_call, tool = stream.feed(header_line(global_ids=True) + sent, T0 + 3600)
    assert (agent.compacted_at, tool.running_since) == (T0 + 3650, T0 + 3630)
    assert (agent.error, received_call.failure, tool.may_ask) == ("429", "refusal", True)


def replayed_until(seconds, events=EVENTS):
    due = [item.event for item in schedule(events) if item.at <= T0 + seconds]
    return Model(*due).agent("w", seconds)


@pytest.mark.parametrize(
    ("seconds", "read"),
    [
        (3, lambda agent: agent.calls[0].event.failure),
        (30, lambda agent: agent.tools[0].running_since),
        (40, lambda agent: agent.tools[0].result_digest),
        (50, lambda agent: agent.event.compacted_at),
        (60, lambda agent: agent.event.error),
    ],
)
def test_a_replay_tells_each_fact_at_its_time(seconds, read):
    assert read(replayed_until(seconds - 1)) is None
    assert read(replayed_until(seconds)) == read(Model(*EVENTS).agent("w"))


def test_a_replay_shows_the_wait_of_a_tool_that_never_ended():
    events = [msgspec.structs.replace(TOOL, ended=None)]
    assert replayed_until(29, events).tools[0].running_since is None
    assert replayed_until(30, events).tools[0].running_since == T0 + 30
