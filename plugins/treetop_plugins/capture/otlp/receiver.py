"""The HTTP side of OTLP: takes export requests, and passes them on to the user's own collector."""

import logging
import threading
import zlib
from collections.abc import Callable, Iterable, Mapping

import httpx
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from treetop.api import Event
from treetop_plugins.capture.faults import log_fault
from treetop_plugins.capture.otlp.decoding import spans_in
from treetop_plugins.capture.otlp.traces import Traces

logger = logging.getLogger(__name__)

TRACES_PATH = "/v1/traces"
SIGNAL_PATHS = (TRACES_PATH, "/v1/logs", "/v1/metrics")
_MAX_BODY_BYTES = 64 * 2**20
_TOO_LARGE = f"the body is over {_MAX_BODY_BYTES // 2**20} MB; send smaller batches"
_JSON = "application/json"
_PROTOBUF = "application/x-protobuf"
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_HEADERS_NOT_PASSED_ON = (
    b"host",
    b"connection",
    b"content-length",
    b"transfer-encoding",
    b"expect",
)
_HEADERS_PASSED_BACK = ("content-type", "retry-after")
_COLLECTOR_TIMEOUT_S = 10.0


class _Refusal(Exception):
    """Ends a request with an HTTP status, and a message for the sender."""

    def __init__(self, status: int, message: str) -> None:
        self.status = status
        self.message = message

    def response(self, media_type: str) -> Response:
        """Return the message as a google.rpc.Status, in the encoding of the request."""
        if media_type != _PROTOBUF:
            return JSONResponse({"message": self.message}, self.status)
        # The message is field 2, whose tag is 0x12. Ours are short enough for a one-byte length.
        text = self.message.encode()
        return Response(bytes([0x12, len(text)]) + text, self.status, media_type=_PROTOBUF)


class Receiver:
    """An ASGI app that owns the recent traces, and publishes the events that new spans give.

    It runs in the server's thread, and decodes bodies in worker threads, one body at a time.
    `collectors` maps a signal's path to the URL of the user's own collector. That collector gets
    a copy of each request, and the sender gets its answer.
    """

    def __init__(
        self,
        publish: Callable[[Iterable[Event]], None],
        collectors: Mapping[str, str] | None = None,
    ) -> None:
        self._publish = publish
        self._collectors = collectors or {}
        self._traces = Traces()
        self._lock = threading.Lock()
        self._client = httpx.AsyncClient(timeout=_COLLECTOR_TIMEOUT_S) if collectors else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        content_type = request.headers.get("content-type", "")
        media_type = content_type.partition(";")[0].strip().lower()
        try:
            response = await self._answer(request, scope["path"], media_type)
        except _Refusal as refusal:
            log_fault(logger, f"Refused: {refusal.message}.", refusal.__cause__ or refusal)
            response = refusal.response(media_type)
        except Exception as error:
            # The server answers with a 500, but it logs nothing.
            log_fault(logger, "An export request failed.", error, logging.ERROR)
            raise
        await response(scope, receive, send)

    async def _answer(self, request: Request, path: str, media_type: str) -> Response:
        body = await _read_body(request)
        if path not in SIGNAL_PATHS:
            raise _Refusal(404, f"spans go to {TRACES_PATH}")
        if request.method != "POST":
            raise _Refusal(405, "OTLP is sent with POST")
        if media_type not in (_JSON, _PROTOBUF):
            raise _Refusal(415, f"the content type must be {_PROTOBUF} or {_JSON}")
        if path == TRACES_PATH:
            encoding = request.headers.get("content-encoding", "").strip().lower()
            await run_in_threadpool(self._record, body, encoding, media_type)
        if self._client is not None and path in self._collectors:
            return await _pass_on(self._client, self._collectors[path], request, body)
        empty_message = b"{}" if media_type == _JSON else b""
        return Response(empty_message, media_type=media_type)

    def _record(self, body: bytes, encoding: str, media_type: str) -> None:
        # Decoding is inside the lock too, since one body at a time bounds the memory.
        with self._lock:
            data = _decompressed(body, encoding)
            try:
                spans = spans_in(data, is_json=media_type == _JSON)
            except ValueError as error:
                raise _Refusal(400, "the body is no ExportTraceServiceRequest") from error
            self._publish(self._traces.add(spans))


async def _read_body(request: Request) -> bytes:
    body = bytearray()
    size = 0
    # Reading goes on past the limit, since a client that is still sending would miss the answer.
    async for chunk in request.stream():
        size += len(chunk)
        if size <= _MAX_BODY_BYTES:
            body += chunk
    if size > _MAX_BODY_BYTES:
        raise _Refusal(413, _TOO_LARGE)
    return bytes(body)


def _decompressed(body: bytes, encoding: str) -> bytes:
    if encoding in ("", "identity") or not body:
        return body
    if encoding not in ("gzip", "deflate"):
        raise _Refusal(415, "the only compression is gzip")
    damaged = _Refusal(400, "the body is no whole gzip stream")
    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        data = inflater.decompress(body, _MAX_BODY_BYTES + 1)
    except zlib.error as error:
        raise damaged from error
    if len(data) > _MAX_BODY_BYTES:
        raise _Refusal(413, _TOO_LARGE)
    if not inflater.eof:
        raise damaged
    return data


async def _pass_on(client: httpx.AsyncClient, url: str, request: Request, body: bytes) -> Response:
    """Send a copy of the request to the user's collector, and return its answer."""
    headers = [
        (name, value) for name, value in request.headers.raw if name not in _HEADERS_NOT_PASSED_ON
    ]
    try:
        answer = await client.post(url, headers=headers, content=body)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        message = f"treetop cannot reach your own collector ({type(error).__name__})"
        raise _Refusal(502, message) from error
    kept = {name: answer.headers[name] for name in _HEADERS_PASSED_BACK if name in answer.headers}
    return Response(answer.content, answer.status_code, kept)
