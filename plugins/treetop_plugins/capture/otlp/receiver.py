"""The HTTP side of OTLP."""

import threading
import zlib
from collections.abc import Callable, Iterable, Mapping

import httpx
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from treetop.api import Event
from treetop_plugins.capture.otlp.decoding import spans_in
from treetop_plugins.capture.otlp.traces import Traces

MAX_BODY_BYTES = 64 * 2**20
SIGNALS = ("/v1/traces", "/v1/logs", "/v1/metrics")
_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_NOT_PASSED_ON = ("host", "connection", "content-length", "transfer-encoding", "expect")


class _Refused(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message


class Receiver:
    def __init__(
        self, publish: Callable[[Iterable[Event]], None], onward: Mapping[str, str] | None = None
    ) -> None:
        """`onward` has, for a signal's path, the URL of a collector that gets a copy and gives the answer."""
        self._publish, self._onward = publish, onward or {}
        self._traces, self._lock = Traces(), threading.Lock()
        self._client = httpx.AsyncClient(timeout=10.0) if onward else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        try:
            response = await self._answer(request, scope["path"], media_type)
        except _Refused as refused:
            response = _status(refused.status, refused.message, media_type)
        await response(scope, receive, send)

    async def _answer(self, request: Request, path: str, media_type: str) -> Response:
        body = await _limited_body(request)
        if path not in SIGNALS:
            raise _Refused(404, "spans go to /v1/traces")
        if request.method != "POST":
            raise _Refused(405, "OTLP is sent with POST")
        if media_type not in (_JSON, _PROTOBUF):
            raise _Refused(415, f"the content type must be {_PROTOBUF} or {_JSON}")
        if path == "/v1/traces":
            await run_in_threadpool(
                self._take, body, request.headers.get("content-encoding", ""), media_type == _JSON
            )
        if self._client is not None and path in self._onward:
            return await _pass_on(self._client, self._onward[path], request, body)
        return Response(b"{}" if media_type == _JSON else b"", media_type=media_type)

    def _take(self, body: bytes, encoding: str, is_json: bool) -> None:
        with self._lock:  # one body at a time also bounds memory
            try:
                spans = spans_in(_inflated(body, encoding.strip().lower()), is_json=is_json)
            except ValueError:
                raise _Refused(400, "the body is no ExportTraceServiceRequest") from None
            self._publish(self._traces.add(spans))


async def _limited_body(request: Request) -> bytes:
    """Reads on past the limit, since a client that is still sending would miss the answer."""
    body, size = bytearray(), 0
    async for chunk in request.stream():
        size += len(chunk)
        body += chunk if size <= MAX_BODY_BYTES else b""
    if size > MAX_BODY_BYTES:
        raise _too_large()
    return bytes(body)


def _inflated(body: bytes, encoding: str) -> bytes:
    if encoding in ("", "identity") or not body:
        return body
    if encoding not in ("gzip", "deflate"):
        raise _Refused(415, "the only compression is gzip")
    inflater = zlib.decompressobj(32 + zlib.MAX_WBITS)
    try:
        data = inflater.decompress(body, MAX_BODY_BYTES + 1)
    except zlib.error:
        data = b""
    if len(data) > MAX_BODY_BYTES:
        raise _too_large()
    if not inflater.eof:
        raise _Refused(400, "the body is no whole gzip stream")
    return data


def _too_large() -> _Refused:
    return _Refused(413, f"the body is over {MAX_BODY_BYTES >> 20} MB; send smaller batches")


async def _pass_on(client: httpx.AsyncClient, url: str, request: Request, body: bytes) -> Response:
    headers = [
        (name, value) for name, value in request.headers.raw if name.decode() not in _NOT_PASSED_ON
    ]
    try:
        answer = await client.post(url, headers=headers, content=body)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise _Refused(
            502, f"treetop cannot reach your own collector ({type(error).__name__})"
        ) from None
    kept = {
        name: answer.headers[name]
        for name in ("content-type", "retry-after")
        if name in answer.headers
    }
    return Response(answer.content, answer.status_code, kept)


def _status(status: int, message: str, media_type: str) -> Response:
    """A google.rpc.Status, whose field 2 is the message. Ours are short enough for a length of one byte."""
    if media_type == _PROTOBUF:
        return Response(
            b"\x12%c%s" % (len(message), message.encode()), status, media_type=_PROTOBUF
        )
    return JSONResponse({"message": message}, status)
