"""Shows exchanges to the tap's recorder, and its events to the model."""

import json

from tests.support.events import T0, Model
from treetop_plugins.capture.tap.recorder import Recorder


class Wire:
    def __init__(self):
        self.model, self.events, self._after_s = Model(), [], 0.0
        self._recorder = Recorder(self._publish, "tap", lambda: T0 + self._after_s)

    def begin(self, exchange, headers=None, status=200, sent=None):
        watch = self._recorder.watch("POST", exchange.path.partition("?")[0], sent or {})
        watch.request_chunk(json.dumps(exchange.request).encode())
        watch.requested()
        watch.response(status, headers or {})
        return watch

    def call(self, exchange, chunks=None, headers=None, **options):
        watch = self.begin(exchange, headers, **options)
        for chunk in exchange.chunks if chunks is None else chunks:
            watch.response_chunk(chunk)
        self.after(1)
        watch.end()
        assert not watch.lost
        return self

    def after(self, seconds):
        self._after_s += seconds
        self._recorder.tick()
        return self.model.view(self._after_s)

    def calls(self):
        return [call.event for agent in self.after(0).walk() for call in agent.calls]

    def _publish(self, events):
        self.events += events
        self.model.add(*events)
