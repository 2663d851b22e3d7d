"""Observes the tap's traffic and publishes it. No fault in here reaches a request."""

import secrets
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import wraps
from typing import Concatenate, ParamSpec, Self

import httpx

from treetop.api import Event, State, Tool
from treetop_plugins.capture.response_ids import ResponseIds
from treetop_plugins.capture.tap.callers import Caller, Callers
from treetop_plugins.capture.tap.estimate import Scales
from treetop_plugins.capture.tap.exchange import Exchange
from treetop_plugins.capture.tap.framing import MAX_DOCUMENT_BYTES
from treetop_plugins.capture.tap.protocols import reply_for
from treetop_plugins.capture.tap.protocols.reply import Reply

P = ParamSpec("P")
PUBLISH_EVERY_S = 0.25


class Recorder:
    def __init__(
        self,
        publish: Callable[[Iterable[Event]], None],
        label: str,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.clock, self.lock = clock, threading.Lock()
        self.last_state: State = "waiting"
        """What callers are left as when the recorder closes."""
        self._publish, self._callers = publish, Callers(label)
        self._scales, self._ids = Scales(), ResponseIds()
        self._flying: dict[Exchange, Caller] = {}
        self._complaints: set[str] = set()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="tap recorder", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()
        with self.lock:
            for exchange in list(self._flying):
                self.end(exchange, cancelled=True)
            self._publish(list(self._callers.release(self.clock(), self.last_state)))

    def watch(self, method: str, path: str, headers: Mapping[str, str]) -> "Watch":
        return Watch(self, reply_for(path) if method == "POST" else None, headers)

    def begin(self, reply: Reply, headers: Mapping[str, str], started: float) -> Exchange:
        caller, above = self._callers.identify(headers, reply.asked, started)
        name = f"wire-{secrets.token_hex(8)}"
        exchange = Exchange(name, caller.agent.id, reply, started, self._scales, self._ids)
        events = [*above, *caller.begin(reply.asked, started)]
        exchange.retries, self._flying[exchange] = caller.failures, caller
        self._publish([*events, *exchange.progress()])
        return exchange

    def end(self, exchange: Exchange, *, cancelled: bool = False, error: str | None = None) -> None:
        if (caller := self._flying.pop(exchange, None)) is None:
            return
        now, reply = self.clock(), exchange.reply
        stop, events = exchange.finish(now, cancelled=cancelled, error=error)
        caller.open_tools += [event.id for event in events if isinstance(event, Tool)]
        if stop in ("end", "tool"):
            caller.gave = frozenset(
                filter(None, (reply.id, *(tool.id for tool in reply.tools.values())))
            )
        self._publish([*events, caller.end(stop, now)])

    def tick(self) -> None:
        for exchange in list(self._flying):
            with self.lock:  # one at a time, so that no chunk waits for all of them
                if exchange in self._flying and (events := list(exchange.progress())):
                    self._publish(events)
        with self.lock:
            if released := list(self._callers.release(self.clock())):
                self._publish(released)

    def complain(self, error: Exception) -> None:
        """Once for each kind of fault, and without its text, which could quote the traffic."""
        if (kind := type(error).__name__) not in self._complaints:
            self._complaints.add(kind)
            with suppress(OSError):
                print(
                    f"treetop: a call could not be followed ({kind}); traffic goes on.",
                    file=sys.stderr,
                )

    def _run(self) -> None:
        while not self._closing.wait(PUBLISH_EVERY_S):
            try:
                self.tick()
            except Exception as error:
                self.complain(error)


def _harmless(
    method: "Callable[Concatenate[Watch, P], None]",
) -> "Callable[Concatenate[Watch, P], None]":
    @wraps(method)
    def guarded(watch: "Watch", /, *arguments: P.args, **options: P.kwargs) -> None:
        if watch.reply is not None:
            try:
                with watch.recorder.lock:
                    method(watch, *arguments, **options)
            except Exception as error:
                watch.lost = True
                watch.recorder.complain(error)

    return guarded


class Watch:
    """The proxy's view of one request. It does nothing for one that calls no model."""

    def __init__(self, recorder: Recorder, reply: Reply | None, headers: Mapping[str, str]) -> None:
        self.recorder, self.reply, self.lost = recorder, reply, False
        self._headers, self._started = headers, recorder.clock()
        self._body = bytearray()
        self._exchange: Exchange | None = None

    @_harmless
    def request_chunk(self, chunk: bytes) -> None:
        if self._exchange is None and len(self._body) < MAX_DOCUMENT_BYTES:
            self._body += chunk

    @_harmless
    def requested(self) -> None:
        self._begin()

    @_harmless
    def response(self, status: int, headers: Mapping[str, str]) -> None:
        self._begin().begin_response(status, headers)

    @_harmless
    def response_chunk(self, chunk: bytes) -> None:
        if not self.lost:
            self._begin().feed(chunk, self.recorder.clock())

    @_harmless
    def end(self, *, cancelled: bool = False, error: str | None = None) -> None:
        if self._exchange is not None or error:
            self.recorder.end(self._begin(), cancelled=cancelled, error=error)

    def _begin(self) -> Exchange:
        assert self.reply is not None
        if self._exchange is None:
            encoding = {"content-encoding": self._headers.get("content-encoding", "identity")}
            with suppress(
                ValueError, TypeError, RecursionError, httpx.DecodingError
            ):  # the response still tells
                self.reply.read_request(
                    httpx.Response(200, headers=encoding, content=bytes(self._body)).content
                )
            self._body.clear()
            self._exchange = self.recorder.begin(self.reply, self._headers, self._started)
        return self._exchange
