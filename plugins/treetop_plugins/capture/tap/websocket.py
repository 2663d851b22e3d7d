"""Carries a WebSocket's bytes in both directions, without reading them."""

import asyncio
from collections.abc import Mapping
from typing import Protocol

import httpx
from starlette.types import Send

from treetop_plugins.capture.tap.tasks import run_until_first_ends
from treetop_plugins.capture.tap.workarounds import client_connection

UPGRADE_HEADERS = [(b"connection", b"Upgrade"), (b"upgrade", b"websocket")]
UNREAD_NOTICE = "a WebSocket passed unread, so its calls are neither counted nor braked."
_CHUNK_BYTES = 65_536


class _UpstreamSocket(Protocol):
    """What httpx offers of a connection that has been upgraded."""

    async def read(self, max_bytes: int) -> bytes: ...

    async def write(self, buffer: bytes) -> None: ...


def asks_for_websocket(headers: Mapping[str, str]) -> bool:
    """Say whether a request with these headers wants to become a WebSocket."""
    return "websocket" in headers.get("upgrade", "").lower()


def should_use_http(headers: Mapping[str, str]) -> bool:
    """Say whether this request for a WebSocket gets status 426 in place of a tunnel.

    Codex falls back to HTTP on that status, where its calls are counted. Other clients fail, so
    theirs is carried, unless the handshake lacks its key and could not succeed.
    """
    if not asks_for_websocket(headers):
        return False
    program = headers.get("originator") or headers.get("user-agent", "")
    is_codex = program.lower().startswith("codex") or "x-codex-window-id" in headers
    return is_codex or "sec-websocket-key" not in headers


async def tunnel(response: httpx.Response, send: Send) -> None:
    """Pass on the upstream's 101 response, and then all bytes until either side closes."""
    upstream: _UpstreamSocket = response.extensions["network_stream"]
    async with client_connection(send) as (reader, writer):
        writer.write(b"HTTP/1.1 101 Switching Protocols\r\n")
        writer.writelines(b"%s: %s\r\n" % header for header in response.headers.raw)
        writer.write(b"\r\n")
        await run_until_first_ends(_to_upstream(reader, upstream), _to_client(upstream, writer))
        # This comes first, since the client's hang-up cancels whatever is still running.
        await response.aclose()


async def _to_upstream(reader: asyncio.StreamReader, upstream: _UpstreamSocket) -> None:
    while chunk := await reader.read(_CHUNK_BYTES):
        await upstream.write(chunk)


async def _to_client(upstream: _UpstreamSocket, writer: asyncio.StreamWriter) -> None:
    while chunk := await upstream.read(_CHUNK_BYTES):
        writer.write(chunk)
        await writer.drain()
