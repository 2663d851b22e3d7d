"""Keeps track of the calls in flight, and publishes their events."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Self

from treetop.api import Event, State
from treetop_plugins.capture.faults import log_fault, warn_user
from treetop_plugins.capture.recording.callers import Caller, Callers
from treetop_plugins.capture.recording.estimate import TokenScales
from treetop_plugins.capture.recording.exchange import Exchange
from treetop_plugins.capture.recording.protocols.base import CallParser
from treetop_plugins.capture.response_ids import ResponseIds

logger = logging.getLogger(__name__)

_PUBLISH_EVERY_S = 0.25


class Recorder:
    """Owns the calls in flight, their callers, and what has been learned from earlier calls.

    Sources of traffic reach it through `observer.observe`, from any thread. Inside a `with` block,
    its own thread publishes the progress of each call. `lock` guards all of its state, and is held
    while `publish` runs, so `publish` must not wait. `label` names the row that groups the
    conversations which no header names.
    """

    def __init__(
        self,
        publish: Callable[[Iterable[Event]], None],
        label: str,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.clock = clock
        self.lock = threading.Lock()
        self.final_state: State = "waiting"
        """The state in which callers are left when the recorder closes."""
        self._publish = publish
        self._callers = Callers(label)
        self._scales = TokenScales()
        self._response_ids = ResponseIds()
        self._in_flight: dict[Exchange, Caller] = {}
        self._reported_faults: set[str] = set()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()
        with self.lock:
            for exchange in list(self._in_flight):
                self.end_call(exchange, cancelled=True)
            self._publish(self._callers.release_all(self.final_state))

    def begin_call(
        self, parser: CallParser, headers: Mapping[str, str], started: float
    ) -> Exchange:
        """Publish a call whose request the parser has read. Call this with `lock` held."""
        caller, events = self._callers.identify(headers, parser.request, started)
        exchange = Exchange(
            parser,
            call_id=f"wire-{secrets.token_hex(8)}",
            agent_id=caller.agent.id,
            started=started,
            retries=caller.retries_of(parser.request),
            scales=self._scales,
            response_ids=self._response_ids,
        )
        self._in_flight[exchange] = caller
        events += caller.begin_call(parser.request, started)
        events += exchange.progress()
        self._publish(events)
        return exchange

    def end_call(
        self, exchange: Exchange, *, cancelled: bool = False, error: str | None = None
    ) -> None:
        """Publish the end of a call, unless it has ended already. Call this with `lock` held."""
        caller = self._in_flight.pop(exchange, None)
        if caller is None:
            return
        now = self.clock()
        outcome = exchange.finish(now, cancelled=cancelled, error=error)
        answer_ids = exchange.parser.answer_ids()
        caller_events = caller.end_call(outcome.stop, outcome.tools, answer_ids, now)
        self._publish(outcome.events + caller_events)

    def publish_progress(self) -> None:
        """Publish each call in flight that has changed, and release the callers that are quiet."""
        for exchange in list(self._in_flight):
            # The lock is taken for one call at a time, so that no chunk waits for all of them.
            with self.lock:
                if exchange in self._in_flight and (events := exchange.progress()):
                    self._publish(events)
        with self.lock:
            if released := self._callers.release_quiet(self.clock()):
                self._publish(released)

    def report_fault(self, error: Exception) -> None:
        """Log a fault, and tell the user about the first of each kind."""
        log_fault(logger, "A call could not be followed.", error, logging.ERROR)
        kind = type(error).__name__
        if kind not in self._reported_faults:
            self._reported_faults.add(kind)
            warn_user(f"a call could not be followed ({kind}); traffic goes on.")

    def _run(self) -> None:
        while not self._closing.wait(_PUBLISH_EVERY_S):
            try:
                self.publish_progress()
            except Exception as error:
                self.report_fault(error)
