"""Reads and decompresses a request's body, up to a limit."""

import zlib
from collections.abc import AsyncIterator

import zstandard

from treetop_plugins.capture.otlp.refusal import Refusal, too_large

_MAX_MB = 64
MAX_BODY_BYTES = _MAX_MB * 2**20
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


async def read_head(stream: AsyncIterator[bytes]) -> bytes:
    """Return the whole body, or stop as soon as more than the limit has been read."""
    head = bytearray()
    async for chunk in stream:
        head += chunk
        if len(head) > MAX_BODY_BYTES:
            break
    return bytes(head)


async def rejoined(head: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Yield all of a body of which `read_head` has taken the start."""
    yield head
    async for chunk in rest:
        yield chunk


def decompressed(body: bytes, encoding: str) -> bytes:
    """Undo a content encoding. Raises Refusal if the body is damaged or too large."""
    _check_size(body)
    if encoding in ("", "identity") or not body:
        return body
    if encoding in ("gzip", "deflate"):
        return _inflated(body)
    if encoding == "zstd":
        return _from_zstd(body)
    raise Refusal(415, "the compression must be gzip, deflate or zstd")


def _inflated(body: bytes) -> bytes:
    damaged = Refusal(400, "the body is no whole gzip stream")
    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        data = inflater.decompress(body, MAX_BODY_BYTES + 1)
    except zlib.error as error:
        raise damaged from error
    _check_size(data)
    if not inflater.eof or inflater.unused_data:
        raise damaged
    return data


def _from_zstd(body: bytes) -> bytes:
    reader = zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True)
    try:
        data = reader.read(MAX_BODY_BYTES + 1)
    except zstandard.ZstdError as error:
        raise Refusal(400, "the body is no zstd stream") from error
    _check_size(data)
    return data


def _check_size(data: bytes) -> None:
    if len(data) > MAX_BODY_BYTES:
        raise too_large(f"{_MAX_MB} MB")
