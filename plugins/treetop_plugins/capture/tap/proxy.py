"""Relays requests and responses untouched, and shows each chunk to an observer after it has been sent on."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterable

import httpx
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from treetop_plugins.capture.tap.recorder import Recorder, Watch

Headers = Iterable[tuple[bytes, bytes]]

_HOP_BY_HOP = {
    *(
        b"connection",
        b"keep-alive",
        b"proxy-authenticate",
        b"proxy-authorization",
        b"proxy-connection",
    ),
    *(b"te", b"trailer", b"transfer-encoding", b"upgrade"),
}
_NOT_FORWARDED = {b"host", b"expect", b"accept-encoding", b"x-treetop-agent", b"x-treetop-parent"}
_READABLE_ENCODING = re.compile(rb"\s*(gzip|deflate|identity)\b")


def upstream_url(text: str) -> httpx.URL:
    """Raises ValueError, which does not repeat the text: a URL can hold a key."""
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise ValueError("it must be an http or https URL, such as https://api.openai.com")
    return url


def _patient_client() -> httpx.AsyncClient:
    """A model can think for many minutes, and a fan-out can be of any width."""
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=100)
    return httpx.AsyncClient(timeout=httpx.Timeout(None, connect=30.0), limits=limits)


def end_to_end(headers: Headers) -> list[tuple[bytes, bytes]]:
    """Without those that concern only one connection."""
    lowered = [(name.lower(), value) for name, value in headers]
    named = {
        word.strip().lower()
        for name, value in lowered
        if name == b"connection"
        for word in value.split(b",")
    }
    return [
        (name, value) for name, value in lowered if name not in _HOP_BY_HOP and name not in named
    ]


class Proxy:
    def __init__(self, upstream: httpx.URL, recorder: Recorder) -> None:
        self._upstream, self._recorder = upstream, recorder
        self._client = _patient_client()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if "websocket" in request.headers.get("upgrade", "").lower():
            await _refusal(426, "it does not carry WebSockets; use HTTP")(scope, receive, send)
        elif (url := self._url_for(scope)) is None:
            await _refusal(400, "it forwards only paths, to its one upstream")(scope, receive, send)
        else:
            await self._relay_until_cancelled(request, url, send)

    def _url_for(self, scope: Scope) -> httpx.URL | None:
        prefix, _, own_query = self._upstream.raw_path.partition(b"?")
        query = b"&".join(filter(None, (own_query, scope["query_string"])))
        try:
            url = self._upstream.copy_with(
                raw_path=prefix.rstrip(b"/") + scope["raw_path"] + b"?" * bool(query) + query
            )
        except (httpx.InvalidURL, UnicodeError):
            return None
        return url if scope["raw_path"].startswith(b"/") else None

    async def _relay_until_cancelled(self, request: Request, url: httpx.URL, send: Send) -> None:
        watch, body_sent = (
            self._recorder.watch(request.method, url.path, request.headers),
            asyncio.Event(),
        )

        async def body() -> AsyncIterator[bytes]:
            async for chunk in request.stream():
                watch.request_chunk(chunk)
                yield chunk
            watch.requested()
            body_sent.set()

        async def hang_up() -> None:
            await body_sent.wait()
            while (await request.receive())["type"] != "http.disconnect":
                pass

        has_body = "content-length" in request.headers or "transfer-encoding" in request.headers
        if not has_body:
            body_sent.set()
        headers = _forwarded(request.headers.raw)
        outgoing = httpx.Request(
            request.method, url, headers=headers, content=body() if has_body else None
        )
        tasks = (
            asyncio.create_task(self._relay(request, outgoing, watch, send)),
            asyncio.create_task(hang_up()),
        )
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            watch.end(cancelled=True)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _relay(
        self, request: Request, outgoing: httpx.Request, watch: Watch, send: Send
    ) -> None:
        try:
            response = await self._client.send(outgoing, stream=True)
        except ClientDisconnect:
            return
        except httpx.HTTPError as error:
            if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
                watch.request_chunk(await request.body())
            watch.end(error="502")
            message = f"it cannot reach {self._upstream.netloc.decode()} ({type(error).__name__})"
            await _refusal(502, message)(request.scope, request.receive, send)
            return
        try:
            headers = end_to_end(response.headers.raw)
            await send(
                {"type": "http.response.start", "status": response.status_code, "headers": headers}
            )
            watch.response(response.status_code, response.headers)
            async for chunk in response.stream:  # type: ignore[union-attr]
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
                watch.response_chunk(chunk)
        except httpx.HTTPError:
            # The response is left unfinished, so that the client sees the break as well.
            watch.end(error="broken stream")
            return
        else:
            watch.end()
        finally:
            await response.aclose()
        await send({"type": "http.response.body"})


def _forwarded(headers: Headers) -> list[tuple[bytes, bytes]]:
    """The client's, offering only the compression that the tap can read."""
    kept = end_to_end(headers)
    offers = [
        offer for name, value in kept if name == b"accept-encoding" for offer in value.split(b",")
    ]
    readable = b",".join(filter(_READABLE_ENCODING.match, offers)).strip() or b"identity"
    return [pair for pair in kept if pair[0] not in _NOT_FORWARDED] + [
        (b"accept-encoding", readable)
    ] * bool(offers)


def _refusal(status: int, message: str) -> JSONResponse:
    """In a shape that all four vendors' clients show."""
    error = {"type": "treetop_tap_error", "code": status, "message": f"treetop tap: {message}"}
    return JSONResponse({"type": "error", "error": error}, status)
