"""Relays requests and responses with their bodies untouched, and shows them to the recorder."""

import asyncio
import logging
from collections.abc import AsyncIterator

import httpx
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from treetop_plugins.capture.faults import log_fault
from treetop_plugins.capture.recording.observer import Observer, observe
from treetop_plugins.capture.recording.recorder import Recorder
from treetop_plugins.capture.tap.headers import end_to_end_headers, upstream_headers

logger = logging.getLogger(__name__)

_MAX_PORT = 65535


def upstream_url(text: str) -> httpx.URL:
    """Parse an upstream's URL. The ValueError does not repeat the text, which can hold a key."""
    advice = "it must be an http or https URL, such as https://api.openai.com"
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        raise ValueError(advice) from None
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > _MAX_PORT:
        raise ValueError(advice)
    return url


class Proxy:
    """An ASGI app that owns the connections to one upstream. It runs in the server's thread."""

    def __init__(self, upstream: httpx.URL, recorder: Recorder) -> None:
        self._upstream = upstream
        self._recorder = recorder
        # A model can think for many minutes, and a fan-out can be of any width.
        self._client = httpx.AsyncClient(
            timeout=httpx.Timeout(None, connect=30.0),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=100),
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if "websocket" in request.headers.get("upgrade", "").lower():
            await _refuse(request, send, 426, "it does not carry WebSockets; use HTTP")
            return
        url = self._url_for(scope["raw_path"], scope["query_string"])
        if url is None:
            await _refuse(request, send, 400, "it forwards only paths, to its one upstream")
            return
        observer = observe(self._recorder, request.method, url.path, request.headers)
        await _Relay(self._client, request, url, send, observer).run()

    def _url_for(self, path: bytes, query: bytes) -> httpx.URL | None:
        """Append a request's path and query to the upstream's. None means that it is no path."""
        if not path.startswith(b"/"):
            return None
        base_path, _, base_query = self._upstream.raw_path.partition(b"?")
        target = base_path.rstrip(b"/") + path
        if queries := [part for part in (base_query, query) if part]:
            target += b"?" + b"&".join(queries)
        try:
            return self._upstream.copy_with(raw_path=target)
        except (httpx.InvalidURL, UnicodeError) as error:
            log_fault(logger, "A request's path was refused.", error)
            return None


class _Relay:
    """Carries one request upstream and its response back, until that ends or the client hangs up.

    The observer sees each chunk of the response after the client has been sent it.
    """

    def __init__(
        self,
        client: httpx.AsyncClient,
        request: Request,
        url: httpx.URL,
        send: Send,
        observer: Observer,
    ) -> None:
        self._client = client
        self._request = request
        self._url = url
        self._send = send
        self._observer = observer
        self._body_sent = asyncio.Event()

    async def run(self) -> None:
        tasks = [
            asyncio.create_task(self._forward(self._upstream_request())),
            asyncio.create_task(self._wait_for_hang_up()),
        ]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            # This has no effect on a call that has ended already.
            self._observer.end(cancelled=True)
            for task in tasks:
                task.cancel()
            for result in await asyncio.gather(*tasks, return_exceptions=True):
                if isinstance(result, Exception):
                    log_fault(logger, "A request could not be relayed.", result, logging.ERROR)

    def _upstream_request(self) -> httpx.Request:
        headers = self._request.headers
        body = None
        if "content-length" in headers or "transfer-encoding" in headers:
            body = self._request_body()
        else:
            self._body_sent.set()
        return httpx.Request(
            self._request.method, self._url, headers=upstream_headers(headers.raw), content=body
        )

    async def _request_body(self) -> AsyncIterator[bytes]:
        async for chunk in self._request.stream():
            self._observer.request_chunk(chunk)
            yield chunk
        self._observer.request_ended()
        self._body_sent.set()

    async def _wait_for_hang_up(self) -> None:
        # The body comes through `receive` too, so listening any earlier would steal parts of it.
        await self._body_sent.wait()
        while True:
            message = await self._request.receive()
            if message["type"] == "http.disconnect":
                return

    async def _forward(self, upstream_request: httpx.Request) -> None:
        try:
            response = await self._client.send(upstream_request, stream=True)
        except ClientDisconnect:
            return
        except httpx.HTTPError as error:
            await self._answer_unreachable(error)
            return
        try:
            await self._pass_back(response)
        except httpx.HTTPError as error:
            # The response is left unfinished, so that the client sees the break as well.
            log_fault(logger, "The upstream's response broke off.", error, logging.INFO)
            self._observer.end(error="broken stream")
            return
        finally:
            await response.aclose()
        await self._send({"type": "http.response.body"})

    async def _pass_back(self, response: httpx.Response) -> None:
        status = response.status_code
        headers = end_to_end_headers(response.headers.raw)
        await self._send({"type": "http.response.start", "status": status, "headers": headers})
        self._observer.response_began(status, response.headers)
        assert isinstance(response.stream, httpx.AsyncByteStream)
        async for chunk in response.stream:
            await self._send({"type": "http.response.body", "body": chunk, "more_body": True})
            self._observer.response_chunk(chunk)
        self._observer.end()

    async def _answer_unreachable(self, error: httpx.HTTPError) -> None:
        log_fault(logger, "The upstream could not be reached.", error, logging.INFO)
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
            # Nothing has read the body yet, and it tells whose call this was.
            self._observer.request_chunk(await self._request.body())
        self._observer.end(error="502")
        message = f"it cannot reach {self._url.netloc.decode()} ({type(error).__name__})"
        await _refuse(self._request, self._send, 502, message)


async def _refuse(request: Request, send: Send, status: int, message: str) -> None:
    """Answer with an error, in a shape that the clients of all the protocols show."""
    error = {"type": "treetop_tap_error", "code": status, "message": f"treetop tap: {message}"}
    response = JSONResponse({"type": "error", "error": error}, status)
    await response(request.scope, request.receive, send)
