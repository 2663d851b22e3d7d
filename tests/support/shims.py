"""A shim server with a recorder behind it, for the tests of the server and of the Node shim."""

from contextlib import contextmanager

from tests.support.wire import Wire
from treetop_plugins.capture.shim_server import ShimServer


class Listening:
    """Owns a running shim server, and the recorder that it feeds."""

    def __init__(self, server, wire):
        self.server = server
        self.wire = wire

    def calls(self):
        """Return every call so far. The lock keeps the server's thread from changing the model."""
        with self.wire.recorder.lock:
            view = self.wire.model.view(0)
        return [call.event for agent in view.walk() for call in agent.calls]

    def ended_calls(self):
        return [call for call in self.calls() if call.stop is not None]


@contextmanager
def listening():
    """Run a server. Once the block has ended, all that was sent to it has been recorded."""
    wire = Wire()
    with ShimServer(wire.recorder) as server:
        yield Listening(server, wire)
