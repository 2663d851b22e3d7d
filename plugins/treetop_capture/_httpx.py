"""Copies the calls of httpx and httpx2, which have the same interface.

The patched method sends one request through whichever transport the client has. Authentication
and redirects happen around it, so it sees each request as it leaves.
"""

from __future__ import annotations

import functools
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from ._call import STOPPED_MESSAGE, Call, Refusal, call_being_sent, should_copy

if TYPE_CHECKING:
    from ._asynchronous import Stopper


def patch_httpx(httpx: Any) -> None:
    """Makes the library's two clients copy their model calls."""
    _patch_client(httpx)
    _patch_async_client(httpx)


def patch_httpcore(httpcore: Any) -> None:
    """Lets a stop close the socket on which a thread is waiting, even before any response.

    An HTTP/2 connection is left alone, since other calls share it.
    """
    # By this step, the connection is the call's own.
    original = httpcore.HTTP11Connection._send_request_headers

    @functools.wraps(original)
    def send_headers(connection: Any, *args: Any, **kwargs: Any) -> Any:
        if call := call_being_sent():
            call.on_stop(lambda: _shut_down(connection))
        return original(connection, *args, **kwargs)

    httpcore.HTTP11Connection._send_request_headers = send_headers


def _shut_down(connection: Any) -> None:
    # A TLS socket's own `shutdown` would discard state that the reading thread is using.
    socket.socket.shutdown(connection._network_stream.get_extra_info("socket"), socket.SHUT_RDWR)


def _patch_client(httpx: Any) -> None:
    original = httpx.Client._send_single_request
    stream_class = type("CopiedStream", (_CopiedStream, httpx.SyncByteStream), {})

    @functools.wraps(original)
    def send(client: Any, *args: Any, **kwargs: Any) -> Any:
        call = _begin(httpx, args)
        if call is None:
            return original(client, *args, **kwargs)
        try:
            call.wait_for_verdict()
            if refusal := call.take_verdict():
                return _refused(httpx, refusal, args[0])
            with call.sending():
                response = original(client, *args, **kwargs)
        except BaseException as error:
            call.fail(error)
            if call.is_stopped and isinstance(error, Exception):
                raise httpx.ReadError(STOPPED_MESSAGE, request=args[0]) from None
            raise
        _follow(call, response, lambda stream: stream_class(stream, call, httpx.ReadError))
        return response

    httpx.Client._send_single_request = send


def _patch_async_client(httpx: Any) -> None:
    original = httpx.AsyncClient._send_single_request
    stream_class = type("CopiedStream", (_CopiedAsyncStream, httpx.AsyncByteStream), {})

    @functools.wraps(original)
    async def send(client: Any, *args: Any, **kwargs: Any) -> Any:
        # A program without async code must not pay for importing asyncio.
        from ._asynchronous import Stopper, verdict

        call = _begin(httpx, args)
        if call is None:
            return await original(client, *args, **kwargs)
        try:
            if refusal := await verdict(call):
                return _refused(httpx, refusal, args[0])
            stopper = Stopper(call, functools.partial(httpx.ReadError, request=args[0]))
            with call.sending():
                response = await stopper.wait_for(lambda: original(client, *args, **kwargs))
        except BaseException as error:
            call.fail(error)
            raise
        _follow(call, response, lambda stream: stream_class(stream, call, stopper))
        return response

    httpx.AsyncClient._send_single_request = send


def _begin(httpx: Any, arguments: tuple[Any, ...]) -> Call | None:
    """Returns the copy of a model call, or None for other requests and on any fault."""
    with suppress(Exception):
        request = arguments[0]
        if should_copy(request.method, request.url.path):
            # Any other kind of body can be read only once. The response is enough to count a call.
            is_in_memory = isinstance(request.stream, httpx.ByteStream)
            body = b"".join(request.stream) if is_in_memory else b""
            return Call(request.method, request.url.path, request.headers.raw, body)
    return None


def _refused(httpx: Any, refusal: Refusal, request: Any) -> Any:
    stream = httpx.ByteStream(refusal.body)
    response = httpx.Response(
        refusal.status, headers=refusal.headers, stream=stream, request=request
    )
    # SDKs read this, and it raises if it was never set.
    response.elapsed = timedelta()
    return response


def _follow(call: Call, response: Any, copying: Callable[[Any], object]) -> None:
    """Reports the response's head, and wraps its stream with `copying`."""
    try:
        # A custom transport can return a response that it has read already.
        is_read = response.is_closed
        call.response_began(response.status_code, response.headers.raw, is_decoded=is_read)
        if is_read:
            call.response_chunk(response.content)
            call.end()
        else:
            response.stream = copying(response.stream)
    except Exception:
        call.end(cancelled=True)


class _StreamWrapper:
    """Owns a response's own stream, and the call to which its chunks are copied.

    It is used by the thread or task that reads the response.
    """

    def __init__(self, stream: Any, call: Call) -> None:
        self._inner = stream
        self._call = call

    def __getattr__(self, name: str) -> Any:
        # httpx2 keeps a response's elapsed time on its stream.
        return getattr(object.__getattribute__(self, "_inner"), name)

    def __del__(self) -> None:
        # A response that the program drops without closing it must not stay in flight.
        with suppress(Exception):
            self._call.end(cancelled=True)


class _CopiedStream(_StreamWrapper):
    """The stream of a blocking client's response."""

    def __init__(self, stream: Any, call: Call, error_class: type[Exception]) -> None:
        super().__init__(stream, call)
        self._error_class = error_class

    def __iter__(self) -> Iterator[bytes]:
        call = self._call
        try:
            for chunk in self._inner:
                call.response_chunk(chunk)
                if call.is_stopped:
                    break
                yield chunk
        except BaseException as error:
            call.fail(error)
            if not call.is_stopped or not isinstance(error, Exception):
                raise
        if call.is_stopped:
            self.close()
            raise self._error_class(STOPPED_MESSAGE)
        call.end()

    def close(self) -> None:
        self._call.end(cancelled=True)
        self._inner.close()


class _CopiedAsyncStream(_StreamWrapper):
    """The stream of an async client's response."""

    def __init__(self, stream: Any, call: Call, stopper: Stopper) -> None:
        super().__init__(stream, call)
        self._stopper = stopper

    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = self._inner.__aiter__()
        try:
            while True:
                chunk = await self._stopper.wait_for(chunks.__anext__)
                self._call.response_chunk(chunk)
                yield chunk
        except StopAsyncIteration:
            self._call.end()
        except BaseException as error:
            self._call.fail(error)
            if self._call.is_stopped:
                await self._inner.aclose()
            raise
        finally:
            if hasattr(chunks, "aclose"):
                await chunks.aclose()

    async def aclose(self) -> None:
        self._call.end(cancelled=True)
        await self._inner.aclose()
