"""Shows exchanges to the recorder, and its events to the model, with no sockets."""

import json
from functools import cache

from tests.support.events import T0, Model
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop_plugins.capture.recording.caller import Ending
from treetop_plugins.capture.recording.observer import observe
from treetop_plugins.capture.recording.recorder import Recorder


@cache
def _default_runtime():
    """Loading the plugins and prices would take longer than most exchanges do."""
    return Runtime(Config())


class Wire:
    """Owns a recorder, the events that it has published, their model, and the clock.

    A fault in the recorder fails the test, unless `allow_faults` is set.
    """

    def __init__(self, allow_faults=False, brake=None):
        self.model = Model(runtime=_default_runtime())
        self.events = []
        self._elapsed_s = 0.0
        recorder_class = Recorder if allow_faults else _StrictRecorder
        self.recorder = recorder_class(
            self._publish, "tap", clock=lambda: T0 + self._elapsed_s, brake=brake
        )

    def ask(self, exchange, headers=None, **options):
        """Send only the request, and return the observer. `options` are those of `observe`."""
        path = exchange.path.partition("?")[0]
        observer = observe(self.recorder, "POST", path, headers or {}, **options)
        observer.request_chunk(json.dumps(exchange.request).encode())
        observer.request_ended()
        return observer

    def begin(self, exchange, *, status=200, request_headers=None, response_headers=None):
        """Send the request and start the response. The test sends the rest to the observer."""
        observer = self.ask(exchange, request_headers)
        observer.response_began(status, response_headers or {})
        return observer

    def call(self, exchange, chunks=None, **options):
        """Make a whole call, which takes a second. `chunks` replaces the exchange's response."""
        observer = self.begin(exchange, **options)
        if chunks is None:
            chunks = exchange.chunks
        for chunk in chunks:
            observer.response_chunk(chunk)
        self.after(1)
        observer.end()
        return self

    def request(self, method, path, body, status=200):
        """Make a request that starts no call, and answer it with this body."""
        observer = observe(self.recorder, method, path, {})
        observer.request_ended()
        observer.response_began(status, {})
        observer.response_chunk(body if isinstance(body, bytes) else json.dumps(body).encode())
        observer.end()
        return self

    def close(self, state="done", error=None):
        """Close the recorder, as when its program exits."""
        with self.recorder:
            self.recorder.ending = Ending(state, error, self.recorder.clock())
        return self

    def after(self, seconds):
        """Move the clock on, and return the view."""
        self._elapsed_s += seconds
        self.recorder.publish_progress()
        return self.model.view(self._elapsed_s)

    def calls(self):
        """Return every call as the model has it."""
        return [call.event for agent in self.after(0).walk() for call in agent.calls]

    def _publish(self, events):
        self.events += events
        self.model.add(*events)


class _StrictRecorder(Recorder):
    def report_fault(self, error):
        raise error
