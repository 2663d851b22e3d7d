"""Relays a request and its response with their bodies untouched, and shows both to the recorder."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

import httpx
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Send

from treetop_plugins.capture.faults import log_fault
from treetop_plugins.capture.recording.observer import observe
from treetop_plugins.capture.recording.recorder import Recorder
from treetop_plugins.capture.tap import websocket
from treetop_plugins.capture.tap.headers import end_to_end_headers, upstream_headers
from treetop_plugins.capture.tap.network import Network
from treetop_plugins.capture.tap.tasks import run_until_first_ends
from treetop_plugins.capture.tap.workarounds import keep_early_responses

logger = logging.getLogger(__name__)


class Relay:
    """Carries one request upstream and its response back. It runs in the server's event loop.

    It ends with the response, when the client hangs up, or when the brake cancels the call. The
    observer sees each chunk of the response after the client has been sent it.
    """

    def __init__(
        self,
        request: Request,
        url: httpx.URL,
        send: Send,
        network: Network,
        recorder: Recorder,
        on_websocket: Callable[[], None],
    ) -> None:
        self._request = request
        self._url = url
        self._send = send
        self._network = network
        self._on_websocket = on_websocket
        self._loop = asyncio.get_running_loop()
        self._body_read = asyncio.Event()
        self._cancelled = asyncio.Event()
        self._response_began = False
        self._observer = observe(
            recorder, request.method, url.path, request.headers, cancel=self._cancel
        )

    async def run(self) -> None:
        """Relay the request, and return when nothing is left to send to the client."""
        try:
            await run_until_first_ends(
                self._forward(), self._wait_for_hang_up(), self._cancelled.wait()
            )
        finally:
            # This has no effect on a call that has ended already.
            self._observer.end(cancelled=True)
        if self._cancelled.is_set() and not self._response_began:
            # SDKs would retry after a bare hang-up, and they do not after a 402.
            await answer_with_error(self._request, self._send, 402, "this call was stopped")

    def _cancel(self) -> None:
        """Hang up on the upstream. Any thread may call this."""
        with suppress(RuntimeError):  # The server's loop has closed, and the call with it.
            self._loop.call_soon_threadsafe(self._cancelled.set)

    async def _wait_for_hang_up(self) -> None:
        # The body comes through `receive` too, so listening any earlier would steal parts of it.
        await self._body_read.wait()
        while True:
            message = await self._request.receive()
            if message["type"] == "http.disconnect":
                return

    async def _forward(self) -> None:
        body = self._request_body()
        try:
            if self._observer.may_be_refused:
                # The body can tell whose call this is, so the brake must see it all first.
                body = _replayed([chunk async for chunk in body])
                if await self._refuse_if_braked():
                    return
            response = await self._send_upstream(body)
        except ClientDisconnect:
            return
        if response is None:
            return
        try:
            await self._pass_back(response)
        finally:
            await response.aclose()

    async def _request_body(self) -> AsyncIterator[bytes]:
        async for chunk in self._request.stream():
            self._observer.request_chunk(chunk)
            yield chunk
        self._observer.request_ended()
        self._body_read.set()

    async def _refuse_if_braked(self) -> bool:
        """Answer in the upstream's place if the brake refuses this call, and say whether it did."""
        refusal = self._observer.refusal()
        if refusal is None:
            return False
        self._response_began = True
        response = Response(refusal.body, refusal.status, refusal.headers)
        await response(self._request.scope, self._request.receive, self._send)
        return True

    async def _send_upstream(self, body: AsyncIterator[bytes]) -> httpx.Response | None:
        """Return the upstream's response. If there is none, answer the client with the cause."""
        try:
            request = await self._upstream_request(body)
            return await self._network.client.send(request, stream=True)
        except httpx.HTTPError as error:
            log_fault(logger, "The upstream could not be reached.", error, logging.INFO)
            cause = self._network.describe_failure(error)
        await _read_to_end(body)  # It tells whose call this was.
        self._observer.end(error="502")
        self._response_began = True
        message = f"it cannot reach {self._url.netloc.decode()} ({cause})"
        await answer_with_error(self._request, self._send, 502, message)
        return None

    async def _upstream_request(self, body: AsyncIterator[bytes]) -> httpx.Request:
        client_headers = self._request.headers
        headers = upstream_headers(client_headers.raw)
        if websocket.asks_for_websocket(client_headers):
            headers += websocket.UPGRADE_HEADERS
        has_body = "content-length" in client_headers or "transfer-encoding" in client_headers
        if not has_body:
            await _read_to_end(body)
        return httpx.Request(
            self._request.method,
            self._url,
            headers=headers,
            content=body if has_body else None,
            extensions={"trace": keep_early_responses},
        )

    async def _pass_back(self, response: httpx.Response) -> None:
        self._response_began = True
        if response.status_code == httpx.codes.SWITCHING_PROTOCOLS:
            self._on_websocket()
            await websocket.tunnel(response, self._send)
            return
        try:
            await self._stream_back(response)
        except httpx.HTTPError as error:
            # The response is left unfinished, so that the client sees the break as well.
            log_fault(logger, "The upstream's response broke off.", error, logging.INFO)
            self._observer.end(error="broken stream")
            return
        self._observer.end()
        # The connection goes back to the pool first, so that the client's next call can use it.
        await response.aclose()
        await self._send({"type": "http.response.body"})

    async def _stream_back(self, response: httpx.Response) -> None:
        status = response.status_code
        headers = end_to_end_headers(response.headers.raw)
        await self._send({"type": "http.response.start", "status": status, "headers": headers})
        self._observer.response_began(status, response.headers)
        assert isinstance(response.stream, httpx.AsyncByteStream)
        async for chunk in response.stream:
            await self._send({"type": "http.response.body", "body": chunk, "more_body": True})
            self._observer.response_chunk(chunk)


async def answer_with_error(request: Request, send: Send, status: int, message: str) -> None:
    """Answer with an error, in a shape that the clients of all the protocols show."""
    error = {"type": "treetop_tap_error", "code": status, "message": f"treetop tap: {message}"}
    response = JSONResponse({"type": "error", "error": error}, status)
    await response(request.scope, request.receive, send)


async def _replayed(chunks: list[bytes]) -> AsyncIterator[bytes]:
    for chunk in chunks:
        yield chunk


async def _read_to_end(body: AsyncIterator[bytes]) -> None:
    async for _ in body:
        pass
