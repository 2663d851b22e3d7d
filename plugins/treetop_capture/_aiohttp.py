"""Copies the calls of aiohttp's client."""

from __future__ import annotations

import asyncio
import functools
import os
import tempfile
import weakref
from collections.abc import Collection, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from ._asynchronous import Stopper, verdict
from ._call import STOPPED_MESSAGE, Call, RawHeaders, Refusal, should_copy

_calls_by_reader: dict[object, Call] = {}


def patch_aiohttp(aiohttp: Any) -> None:
    """Makes every session copy its model calls."""
    original = aiohttp.ClientSession._request
    reader_class = _copying_reader_class(aiohttp)

    # google-genai reads this method's signature, which `wraps` keeps.
    @functools.wraps(original)
    async def request(session: Any, *args: Any, **options: Any) -> Any:
        call = _begin(session, args, options)
        if call is None:
            return await original(session, *args, **options)
        try:
            if refusal := await verdict(call):
                with call.sending():
                    return await _refused(aiohttp, refusal, session, args, options)
            stopper = Stopper(call, aiohttp.ClientConnectionError)
            with call.sending():
                response = await stopper.wait_for(lambda: original(session, *args, **options))
        except aiohttp.ClientResponseError as error:
            # With `raise_for_status`, an error response comes as an exception, without its body.
            call.response_began(error.status, _raw(error.headers or {}), is_decoded=True)
            call.end()
            raise
        except BaseException as error:
            call.fail(error)
            raise
        try:
            _report_head(call, response, session, options)
            _follow_body(aiohttp, call, response, reader_class)
        except Exception:
            call.end(cancelled=True)
        return response

    aiohttp.ClientSession._request = request


def _begin(session: Any, arguments: tuple[Any, ...], options: Mapping[str, Any]) -> Call | None:
    """Returns the copy of a model call, or None for other requests and on any fault."""
    with suppress(Exception):
        method = arguments[0].upper()
        path = session._build_url(arguments[1]).path
        if should_copy(method, path):
            headers = dict(session.headers)
            # Headers can also come from a generator, which must be left for aiohttp to read.
            if isinstance(options.get("headers"), Collection):
                headers.update(options["headers"])
            return Call(method, path, _raw(headers), _body(session, options))
    return None


def _raw(headers: Mapping[str, str]) -> RawHeaders:
    return [(name.encode(), str(value).encode(errors="replace")) for name, value in headers.items()]


def _body(session: Any, options: Mapping[str, Any]) -> bytes:
    """Returns the body if it is in memory. The response is enough to count any other call."""
    data = options.get("data")
    if options.get("json") is not None:
        data = session.json_serialize(options["json"])
    if isinstance(data, str):
        return data.encode()
    return bytes(data) if isinstance(data, (bytes, bytearray)) else b""


def _report_head(call: Call, response: Any, session: Any, options: Mapping[str, Any]) -> None:
    is_decoded = options.get("auto_decompress")
    if is_decoded is None:
        is_decoded = session.auto_decompress
    call.response_began(response.status, response.raw_headers, is_decoded=is_decoded)


def _follow_body(aiohttp: Any, call: Call, response: Any, reader_class: type) -> None:
    """Copies what has arrived with the headers, and has the rest copied as it arrives."""
    reader = response.content
    # A middleware may have read the body already. The reader of an empty body has no buffer.
    call.response_chunk(response._body or b"".join(getattr(reader, "_buffer", ())))
    if reader.is_eof():
        call.end()
        return
    if reader.exception() is not None:
        call.fail(reader.exception())
        return
    reader.__class__ = reader_class
    _calls_by_reader[reader] = call

    # aiohttp closes a response that the program drops, so this must not keep it alive.
    response_ref = weakref.ref(response)
    loop = asyncio.get_running_loop()

    def hang_up() -> None:
        live_response = response_ref()
        if live_response is not None and reader in _calls_by_reader:
            reader.set_exception(aiohttp.ClientPayloadError(STOPPED_MESSAGE))
            live_response.close()

    call.on_stop(lambda: loop.call_soon_threadsafe(hang_up))


def _copying_reader_class(aiohttp: Any) -> type:
    """Returns a subclass that a reader can be given while its connection is feeding it."""

    class CopyingReader(aiohttp.StreamReader):  # type: ignore[misc]
        """Copies what it is fed, in the thread of its loop."""

        # An object can change its class only for one with the same layout.
        __slots__ = ()

        def feed_data(self, data: bytes, *args: Any, **kwargs: Any) -> Any:
            if call := _calls_by_reader.get(self):
                call.response_chunk(data)
            return super().feed_data(data, *args, **kwargs)

        def feed_eof(self) -> None:
            super().feed_eof()
            if call := _calls_by_reader.pop(self, None):
                call.end()

        def set_exception(self, error: BaseException, *args: Any, **kwargs: Any) -> None:
            if call := _calls_by_reader.pop(self, None):
                # aiohttp sets this very class when the program closes the response.
                if type(error) is aiohttp.ClientConnectionError:
                    call.end(cancelled=True)
                else:
                    call.fail(error)
            super().set_exception(error, *args, **kwargs)

    return CopyingReader


async def _refused(
    aiohttp: Any, refusal: Refusal, session: Any, args: tuple[Any, ...], options: Mapping[str, Any]
) -> Any:
    """Returns the refusal as a real response, by fetching it from a private socket.

    aiohttp has no public way to make a response, and its constructor changes between releases.
    """

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await reader.readuntil(b"\r\n\r\n")
        writer.write(_as_http(refusal))
        writer.close()

    raise_for_status = options.get("raise_for_status")
    if raise_for_status is None:
        raise_for_status = session.raise_for_status
    url = session._build_url(args[1])
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "refusal")
        server = await asyncio.start_unix_server(answer, path)
        async with server, aiohttp.ClientSession(connector=aiohttp.UnixConnector(path)) as local:
            response = await local.request(args[0], url, raise_for_status=raise_for_status)
            await response.content.wait_eof()
            return response


def _as_http(refusal: Refusal) -> bytes:
    headers = {**refusal.headers, "content-length": len(refusal.body), "connection": "close"}
    lines = [f"HTTP/1.1 {refusal.status} {HTTPStatus(refusal.status).phrase}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    return "\r\n".join(lines).encode() + b"\r\n\r\n" + refusal.body
