"""Cuts a response body into JSON documents, however its bytes are split."""

import codecs
import re
import zlib
from collections.abc import Iterator

MAX_DOCUMENT_BYTES = 64 * 2**20
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_STRUCTURE = re.compile(rb'\\.|["{}]', re.DOTALL)
_OTHER_FIELDS = (b":", b"event:", b"id:", b"retry:")


class Framing:
    """Reads server-sent events, one JSON array, or plain JSON. The bytes tell which: Content-Type can be missing."""

    def __init__(self, content_encoding: str = "") -> None:
        compressed = content_encoding.strip().lower() not in ("", "identity")
        self._inflater = zlib.decompressobj(_GZIP_OR_ZLIB) if compressed else None
        self._buffer = bytearray()
        self._first: bytes | None = None
        self._scanned = 0
        self._data, self._stray = bytearray(), bytearray()
        self._depth, self._in_string = 0, False

    @property
    def is_stream(self) -> bool:
        return self._first != b"{"

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """Raises ValueError for a body that cannot be followed any further."""
        self._buffer += chunk if self._inflater is None else self._inflate(chunk)
        if len(self._buffer) + len(self._data) + len(self._stray) >= MAX_DOCUMENT_BYTES:
            raise ValueError(f"an event of over {MAX_DOCUMENT_BYTES >> 20} MB")
        if self._first is None:
            self._buffer = self._buffer.removeprefix(codecs.BOM_UTF8).lstrip()
            if codecs.BOM_UTF8.startswith(self._buffer):
                return
            self._first = bytes(self._buffer[:1])
        if self._first == b"[":
            yield from self._elements()
        elif self._first != b"{":
            yield from self._events()

    def finish(self) -> Iterator[bytes]:
        if self._first == b"{":
            yield bytes(self._buffer)
        elif self._first != b"[":
            self._buffer += b"\n\n"
            yield from self._events()

    def _inflate(self, chunk: bytes) -> bytes:
        data = b""
        while chunk and self._inflater is not None and len(data) < MAX_DOCUMENT_BYTES:
            if self._inflater.eof:  # some servers compress each event by itself
                self._inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
            try:
                data += self._inflater.decompress(chunk, MAX_DOCUMENT_BYTES)
            except zlib.error:
                raise ValueError("compression that is neither gzip nor deflate") from None
            chunk = self._inflater.unused_data
        return data

    def _events(self) -> Iterator[bytes]:
        end = self._buffer.rfind(b"\n", self._scanned) + 1
        lines = self._buffer[:end].splitlines()
        del self._buffer[:end]
        self._scanned = len(self._buffer)
        for line in lines:
            if line.startswith(b"data:"):
                self._data += line[5:]
            elif not line:
                # Gemini's errors come bare, between the events.
                yield from (
                    bytes(each)
                    for each in (self._data, self._stray)
                    if each.lstrip().startswith(b"{")
                )
                self._data, self._stray = bytearray(), bytearray()
            elif not line.startswith(_OTHER_FIELDS):
                self._stray += line

    def _elements(self) -> Iterator[bytes]:
        while (match := _STRUCTURE.search(self._buffer, self._scanned)) is not None:
            mark, self._scanned = match[0], match.end()
            if mark == b'"':
                self._in_string = not self._in_string
            elif not self._in_string and mark in (b"{", b"}"):
                self._depth += 1 if mark == b"{" else -1
                if not self._depth:
                    yield bytes(self._buffer[self._buffer.find(b"{") : self._scanned])
                    del self._buffer[: self._scanned]
                    self._scanned = 0
        self._scanned = max(
            self._scanned, len(self._buffer) - 1
        )  # the last byte may begin an escape
