"""The recorder obeys orders to stop or interrupt an agent, and leaves all others alone."""

import socket
import stat
import tempfile
from pathlib import Path

import pytest

from tests.support.exchanges import exchange
from tests.support.wire import Wire
from treetop_plugins.capture.brake.control import (
    Order,
    Reply,
    control_socket,
    send_order,
    socket_links,
)
from treetop_plugins.capture.recording.callers import QUIET_S, CallerName

LEAD = CallerName("1", "lead")
WORKER = CallerName("2", "worker", "1", "lead")
HELPER = CallerName("3", "helper", "2", "worker")
SIBLING = CallerName("4", "sibling", "1", "lead")


class Program:
    """Makes calls under names, and lists those on which the recorder hangs up."""

    def __init__(self):
        self.wire = Wire()
        self.hung_up = []

    def ask(self, name):
        def hang_up():
            self.hung_up.append(name.label)
            observer.end(error="ReadError")

        observer = self.wire.ask(exchange("chat"), name=name, cancel=hang_up)
        return observer

    def agent(self, label):
        (agent,) = [agent for agent in self.wire.after(0).walk() if agent.label == label]
        return agent

    def order(self, action, label):
        return self.wire.recorder.obey(Order(action, frozenset([self.agent(label).event.id])))


@pytest.fixture
def program():
    program = Program()
    for name in (WORKER, HELPER, SIBLING):
        program.ask(name)
    return program


def test_a_shims_names_make_one_tree_and_the_headers_win(program):
    program.ask(LEAD)
    program.wire.ask(exchange("chat"), {"x-treetop-agent": "chosen"}, name=WORKER)
    view = program.wire.after(0)
    children = {agent.label: {child.label for child in agent.children} for agent in view.walk()}
    assert children["tap"] == {"lead"}
    assert children["lead"] == {"worker", "sibling"}
    assert children["worker"] == {"helper"}
    assert len(program.agent("chosen").flights) == 1


def test_stop_cancels_and_refuses_an_agent_and_its_descendants(program):
    assert program.order("stop", "worker") == Reply(is_known=True, cancelled_calls=2)
    assert program.hung_up == ["worker", "helper"]
    worker = program.agent("worker")
    assert [call.event.stop for call in worker.calls] == ["cancelled"]
    assert (worker.activity.doing, worker.activity.error) == ("failed", "cancelled")

    program.wire.after(2 * QUIET_S)
    for name in (WORKER, HELPER, CallerName("5", "newcomer", "3")):
        assert "stopped this agent" in program.ask(name).refusal().body
    assert program.ask(SIBLING).refusal() is None


def test_interrupt_lets_the_next_call_pass(program):
    assert program.order("interrupt", "helper").cancelled_calls == 1
    assert program.hung_up == ["helper"]
    assert program.ask(HELPER).refusal() is None


def test_finding_an_agent_or_naming_an_unknown_one_changes_nothing(program):
    assert program.order("find", "worker").is_known
    assert not program.wire.recorder.obey(Order("stop", frozenset(["nobody"]))).is_known
    assert program.hung_up == []
    assert not program.ask(WORKER).may_be_refused


def test_stopping_the_top_row_refuses_new_agents(program):
    assert program.order("stop", "tap").cancelled_calls == 3
    program.wire.after(2 * QUIET_S)
    assert program.ask(CallerName("9")).refusal() is not None
    assert program.wire.ask(exchange("chat")).refusal() is not None


def test_a_request_that_slipped_past_the_stop_is_cancelled(program):
    program.order("stop", "sibling")
    program.ask(SIBLING).response_began(200, {})
    program.wire.after(1)
    assert program.hung_up == ["sibling", "sibling"]


def test_an_agent_that_another_source_names_is_found_by_its_calls(program):
    (flight,) = program.agent("sibling").flights
    order = Order("stop", frozenset(["id in a trace"]), frozenset([flight.call.event.id]))
    assert program.wire.recorder.obey(order).cancelled_calls == 1
    assert program.hung_up == ["sibling"]


def test_a_stopped_conversation_is_known_by_its_messages():
    program = Program()
    runaway = program.wire.ask(exchange("chat", prompt="runaway"))
    program.order("stop", "model-x #1")
    runaway.end(cancelled=True)
    program.wire.after(2 * QUIET_S)
    assert program.wire.ask(exchange("chat", prompt="runaway")).refusal() is not None
    assert program.wire.ask(exchange("chat", prompt="other")).refusal() is None


def test_the_control_socket_is_private_and_works_from_a_deep_folder(tmp_path):
    folder = tmp_path / ("deep" * 40)
    with control_socket(folder, lambda order: Reply(True, len(order.agent_ids))) as link:
        socket_folder = link.readlink().parent
        assert stat.S_IMODE(socket_folder.stat().st_mode) == 0o700
        with socket.socket(socket.AF_UNIX) as confused:
            confused.connect(str(link.readlink()))
            confused.sendall(b"not JSON\n")
        assert send_order(link, Order("find", frozenset("ab"))) == Reply(True, 2)
    assert socket_links(folder) == []
    assert not socket_folder.exists()


def test_what_a_killed_recorder_has_left_is_removed(tmp_path):
    path = Path(tempfile.mkdtemp(dir="/tmp"), "control")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
    link = tmp_path / "dead.sock"
    link.symlink_to(path)
    assert send_order(link, Order("find", frozenset())) is None
    assert socket_links(tmp_path) == []
    assert not path.parent.exists()
