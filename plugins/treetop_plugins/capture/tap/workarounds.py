"""The two places where the tap reaches into its libraries, which offer no public way to do this."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from anyio.abc import ByteSendStream, SocketAttribute, SocketStream
from anyio.streams.stapled import StapledByteStream
from starlette.types import Send


async def keep_early_responses(event: str, details: Mapping[str, Any]) -> None:
    """An httpx `trace` callback that keeps a connection readable after a write has failed.

    A gateway may refuse a large request and close without reading it. asyncio drops a socket when
    a write fails, and with it the refusal that is waiting there to be read.
    """
    if event.endswith(".connect_tcp.complete"):
        connection = details["return_value"]
        stream = connection._stream
        connection._stream = StapledByteStream(_DirectWriter(stream), stream)


class _DirectWriter(ByteSendStream):
    """Writes to a stream's socket without asyncio's transport. Reading reports any failure."""

    def __init__(self, stream: SocketStream) -> None:
        self._stream = stream

    async def send(self, item: bytes) -> None:
        try:
            # The event loop refuses to wait on a descriptor that a transport owns.
            with self._stream.extra(SocketAttribute.raw_socket).dup() as duplicate:
                await asyncio.get_running_loop().sock_sendall(duplicate, item)
        except ConnectionError:
            return  # The upstream has closed, so the rest of the request is dropped.
        except OSError:
            await self._stream.aclose()

    async def aclose(self) -> None:
        """Do nothing, since the reading side closes the socket."""


@asynccontextmanager
async def client_connection(
    send: Send,
) -> AsyncIterator[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
    """Take a request's connection over from uvicorn, and close it at the end of the block.

    ASGI offers only a WebSocket's decoded messages, and a tunnel needs its bytes.
    """
    transport: asyncio.Transport = send.__self__.transport  # type: ignore[attr-defined]
    http_protocol = transport.get_protocol()
    reader = asyncio.StreamReader()
    protocol = asyncio.StreamReaderProtocol(reader)
    transport.set_protocol(protocol)
    protocol.connection_made(transport)
    transport.resume_reading()
    writer = asyncio.StreamWriter(transport, protocol, reader, asyncio.get_running_loop())
    try:
        yield reader, writer
    finally:
        writer.close()
        http_protocol.connection_lost(None)
