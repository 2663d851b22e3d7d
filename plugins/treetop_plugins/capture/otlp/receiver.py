"""The HTTP side of OTLP: takes export requests, and passes them on to the user's own collector."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterable

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from treetop.api import Event
from treetop_plugins.capture.faults import log_fault
from treetop_plugins.capture.otlp import bodies
from treetop_plugins.capture.otlp.collectors import Collectors
from treetop_plugins.capture.otlp.decoding import spans_in
from treetop_plugins.capture.otlp.exporter_settings import SIGNALS
from treetop_plugins.capture.otlp.refusal import JSON, PROTOBUF, Refusal
from treetop_plugins.capture.otlp.traces import Traces

logger = logging.getLogger(__name__)

TRACES_PATH = "/v1/traces"
_SIGNAL_PATHS = tuple(f"/v1/{signal}" for signal in SIGNALS)


class Receiver:
    """An ASGI app that owns the recent traces, and publishes the events that new spans give.

    It runs in the server's thread, and decodes bodies in worker threads, one body at a time.
    If the user has a collector, that collector gets every request, whether or not treetop can read
    it, and the sender gets the collector's answer.
    """

    def __init__(
        self, publish: Callable[[Iterable[Event]], None], collectors: Collectors | None = None
    ) -> None:
        self.unread_reason: str | None = None
        """Why the latest batch of spans that could not be read was left out."""
        self._publish = publish
        self._collectors = collectors
        self._traces = Traces()
        self._lock = threading.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        stream = request.stream()
        head = await bodies.read_head(stream)
        # The collector does not have to wait while treetop decodes its own copy.
        own_answer = asyncio.create_task(self._own_answer(request, head))
        response = None
        if self._collectors is not None:
            is_whole = len(head) <= bodies.MAX_BODY_BYTES
            body = head if is_whole else bodies.rejoined(head, stream)
            try:
                response = await self._collectors.pass_on(request, body)
            except Refusal as refusal:
                response = _refused(request, refusal)
        # A client that is still sending would miss the answer.
        async for _ in stream:
            pass
        own_response = await own_answer
        await (response or own_response)(scope, receive, send)

    async def _own_answer(self, request: Request, body: bytes) -> Response:
        """Record the request's spans, and return the answer for a sender with no collector."""
        try:
            return await self._accept(request, body)
        except Refusal as error:
            refusal = error
        except Exception as error:
            log_fault(logger, "An export request failed.", error, logging.ERROR)
            refusal = Refusal(500, f"treetop failed on the body ({type(error).__name__})")
        if request.method == "POST" and request.scope["path"] == TRACES_PATH:
            self.unread_reason = refusal.message
        return _refused(request, refusal)

    async def _accept(self, request: Request, body: bytes) -> Response:
        path = request.scope["path"]
        media_type = _media_type(request)
        if path not in _SIGNAL_PATHS:
            raise Refusal(404, f"spans go to {TRACES_PATH}")
        if request.method != "POST":
            raise Refusal(405, "OTLP is sent with POST")
        if media_type not in (JSON, PROTOBUF):
            raise Refusal(415, f"the content type must be {PROTOBUF} or {JSON}")
        if path == TRACES_PATH:
            encoding = request.headers.get("content-encoding", "").strip().lower()
            await run_in_threadpool(self._record, body, encoding, media_type)
        empty_message = b"{}" if media_type == JSON else b""
        return Response(empty_message, media_type=media_type)

    def _record(self, body: bytes, encoding: str, media_type: str) -> None:
        # Decoding is inside the lock too, since one body at a time bounds the memory.
        with self._lock:
            data = bodies.decompressed(body, encoding)
            try:
                spans = spans_in(data, is_json=media_type == JSON)
            except ValueError as error:
                raise Refusal(400, "the body is no ExportTraceServiceRequest") from error
            self._publish(self._traces.add(spans))


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _refused(request: Request, refusal: Refusal) -> Response:
    log_fault(logger, f"Refused: {refusal.message}.", refusal.__cause__ or refusal)
    return refusal.response(_media_type(request))
