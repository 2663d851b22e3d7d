"""Decompresses the copy of a body, a chunk at a time, and gives up early on a bomb."""

import zlib
from typing import IO, cast

import brotli  # type: ignore[import-untyped]
import zstandard

MAX_DOCUMENT_BYTES = 64 * 2**20
# A body may grow to this size, plus this many times the compressed bytes that have come.
_FREE_BYTES = 4 * 2**20
_MAX_RATIO = 100
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


class DecompressionBombError(ValueError):
    """A body grows too much when it is decompressed."""


class Decompressor:
    """Owns the state of one compressed body. This base class passes a plain body through."""

    def feed(self, chunk: bytes) -> bytes:
        """Return what a chunk decompresses to. Raises ValueError for a damaged body or a bomb."""
        return chunk


def decompressor_for(content_encoding: str) -> Decompressor:
    """Return a new decompressor. An unknown encoding is tried as gzip, and fails if it is not."""
    match content_encoding.strip().lower():
        case "" | "identity":
            return Decompressor()
        case "br":
            return _Brotli()
        case "zstd":
            return _Zstd()
        case _:
            return _Zlib()


class _Bounded(Decompressor):
    """Collects the output that a subclass passes to `write`, for as long as there is room."""

    def __init__(self) -> None:
        self._allowance = _FREE_BYTES
        self._output = bytearray()

    def feed(self, chunk: bytes) -> bytes:
        self._allowance += _MAX_RATIO * len(chunk)
        try:
            self._decompress(chunk)
            return bytes(self._output)
        except (zlib.error, brotli.error, zstandard.ZstdError) as error:
            raise ValueError("a body that cannot be decompressed") from error
        finally:
            self._allowance -= len(self._output)
            self._output.clear()

    @property
    def _room(self) -> int:
        return min(self._allowance, MAX_DOCUMENT_BYTES) - len(self._output)

    def write(self, data: bytes) -> int:
        """Take in some output, as a file would."""
        if len(data) > self._room:
            raise DecompressionBombError
        self._output += data
        return len(data)

    def _decompress(self, chunk: bytes) -> None:
        raise NotImplementedError


class _Zlib(_Bounded):
    """Reads gzip and deflate."""

    def __init__(self) -> None:
        super().__init__()
        self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)

    def _decompress(self, chunk: bytes) -> None:
        while chunk:
            if self._stream.eof:  # Some servers compress each event by itself.
                self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
            self.write(self._stream.decompress(chunk, self._room + 1))
            chunk = self._stream.unused_data


class _Brotli(_Bounded):
    """Reads brotli."""

    def __init__(self) -> None:
        super().__init__()
        self._stream = brotli.Decompressor()

    def _decompress(self, chunk: bytes) -> None:
        while data := self._stream.process(chunk, output_buffer_limit=self._room + 1):
            self.write(data)
            chunk = b""


class _Zstd(_Bounded):
    """Reads zstd, in one frame or several."""

    def __init__(self) -> None:
        super().__init__()
        # Of zstandard's ways to take chunks, only a writer can be stopped in mid-output.
        self._stream = zstandard.ZstdDecompressor().stream_writer(cast(IO[bytes], self))

    def _decompress(self, chunk: bytes) -> None:
        self._stream.write(chunk)
