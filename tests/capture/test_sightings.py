"""A call that two recorders see counts once, and two different calls never do."""

import pytest

from tests.support.events import Model
from tests.support.exchanges import exchange
from tests.support.wire import Wire
from treetop_plugins.capture.recording.sightings import Position, Sightings

OUTER = Position(10, (1,))
INNER = Position(20, (10, 1))
OTHER_INNER = Position(21, (10, 1))
TAP = Position(30, (1,), serves_anyone=True)
LONG_ID = "9fKq27LmZx81RbTw44Ya"


@pytest.fixture
def wire_at(tmp_path):
    def make(position):
        link = tmp_path / f"{position.pid}.sock"
        link.touch()
        wire = Wire()
        wire.recorder.sightings = Sightings(link, position)
        return wire

    return make


def agents_seen_by(*wires):
    model = Model()
    for number, wire in enumerate(wires):
        model.add(*wire.events, source=f"log {number}")
    return list(model.view(100).walk())


def count_calls(*wires):
    return sum(len(agent.calls) for agent in agents_seen_by(*wires))


@pytest.mark.parametrize("response_id", ["1", LONG_ID])
@pytest.mark.parametrize("positions", [(OUTER, INNER), (TAP, INNER), (TAP, OUTER, INNER)])
def test_calls_failed_attempts_and_tools_count_once(wire_at, positions, response_id):
    wires = [wire_at(position) for position in positions]
    made = exchange("chat", id=response_id, tool=True)
    for status, chunks in [(429, []), (429, []), (200, made.chunks)]:
        for wire in wires:
            wire.call(made, chunks, status=status)
    agents = agents_seen_by(*wires)
    stops = [call.event.stop for agent in agents for call in agent.calls]
    assert stops == ["error", "error", "tool"]
    assert sum(len(agent.tools) for agent in agents) == 1


@pytest.mark.parametrize("response_id", ["1", LONG_ID])
def test_identical_calls_at_once_with_a_repeated_id_stay_apart(wire_at, response_id):
    wires = [wire_at(OUTER), wire_at(INNER)]
    made = exchange("chat", id=response_id)
    observers = [wire.begin(made) for _ in range(20) for wire in wires]
    for observer in observers:
        observer.response_chunk(made.body)
        observer.end()
    assert count_calls(wires[0]) == 20
    assert count_calls(*wires) == 20


def test_runs_side_by_side_share_no_call(wire_at):
    wires = [wire_at(INNER), wire_at(OTHER_INNER)]
    for wire in wires:
        wire.call(exchange("chat"))
    assert count_calls(*wires) == 2


def test_another_request_or_another_time_is_another_call(wire_at):
    tap = wire_at(TAP)
    inner = wire_at(INNER)
    tap.call(exchange("chat"))
    inner.call(exchange("chat", prompt="other"))
    inner.after(5)
    inner.call(exchange("chat"))
    assert count_calls(tap, inner) == 3
