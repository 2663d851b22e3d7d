"""Cuts a response body into JSON documents, however its bytes are split into chunks."""

import base64
import codecs
import json
import re
import struct
from collections.abc import Iterator
from typing import Protocol

from treetop_plugins.capture.recording.compression import MAX_DOCUMENT_BYTES, decompressor_for

_ESCAPE_QUOTE_OR_BRACE = re.compile(rb'\\.|["{}]', re.DOTALL)
_DATA_FIELD = b"data:"
_IGNORED_FIELDS = (b":", b"event:", b"id:", b"retry:")
# A frame of an AWS event stream begins with its length, its headers' length and a checksum.
_AWS_PRELUDE = struct.Struct(">III")
_AWS_CHECKSUM_BYTES = 4
# A header is its name, the byte 7 for a string, two bytes of length, and then the string.
_AWS_ERROR_HEADER = re.compile(rb":(?:exception-type|error-code)\x07..([A-Za-z]+)", re.DOTALL)
_AWS_CHUNK = re.compile(rb'"bytes"\s*:\s*"([^"]*)"')


class Framer:
    """Holds the unfinished part of one body, and returns each document once it is whole.

    A body holds server-sent events, an AWS event stream, one JSON array or one JSON object. Its
    first byte tells which, since the Content-Type header can be missing.
    """

    def __init__(self, content_encoding: str = "") -> None:
        self._decompressor = decompressor_for(content_encoding)
        self._buffer = bytearray()
        self._splitter: _Splitter | None = None

    @property
    def is_stream(self) -> bool:
        """Whether the body may hold more than one document."""
        return not isinstance(self._splitter, _ObjectSplitter)

    def feed(self, chunk: bytes) -> list[bytes]:
        """Return the documents that this chunk completes.

        Raises ValueError for a body that cannot be followed any further.
        """
        self._buffer += self._decompressor.feed(chunk)
        self._check_size()
        if self._splitter is None:
            self._choose_splitter()
        if self._splitter is None:
            return []
        return list(self._splitter.take(self._buffer))

    def finish(self) -> list[bytes]:
        """Return the documents that the end of the body completes."""
        if self._splitter is None:
            return []
        return list(self._splitter.finish(self._buffer))

    def _check_size(self) -> None:
        size = len(self._buffer)
        if isinstance(self._splitter, _EventSplitter):
            size += self._splitter.held_bytes
        if size >= MAX_DOCUMENT_BYTES:
            raise ValueError(f"an event of over {MAX_DOCUMENT_BYTES // 2**20} MB")

    def _choose_splitter(self) -> None:
        self._buffer = self._buffer.removeprefix(codecs.BOM_UTF8).lstrip()
        if codecs.BOM_UTF8.startswith(self._buffer):
            return  # Nothing has come yet, or only a part of a byte order mark.
        if self._buffer.startswith(b"{"):
            self._splitter = _ObjectSplitter()
        elif self._buffer.startswith(b"["):
            self._splitter = _ArraySplitter()
        elif self._buffer.startswith(b"\0"):
            self._splitter = _AwsFrameSplitter()
        else:
            self._splitter = _EventSplitter()


class _Splitter(Protocol):
    """Finds the documents in one kind of body."""

    def take(self, buffer: bytearray) -> Iterator[bytes]:
        """Remove whole documents from the front of the buffer, and yield them."""

    def finish(self, buffer: bytearray) -> Iterator[bytes]:
        """Yield what is left once the body has ended."""


class _ObjectSplitter:
    """Reads an unstreamed body, which is a single document."""

    def take(self, buffer: bytearray) -> Iterator[bytes]:
        return iter(())

    def finish(self, buffer: bytearray) -> Iterator[bytes]:
        yield bytes(buffer)


class _ArraySplitter:
    """Reads the objects of a JSON array, which is how Gemini streams without `alt=sse`."""

    def __init__(self) -> None:
        self._scanned = 0
        self._depth = 0
        self._is_in_string = False

    def take(self, buffer: bytearray) -> Iterator[bytes]:
        while match := _ESCAPE_QUOTE_OR_BRACE.search(buffer, self._scanned):
            self._scanned = match.end()
            if self._closes_an_element(match[0]):
                start = buffer.find(b"{")
                yield bytes(buffer[start : self._scanned])
                del buffer[: self._scanned]
                self._scanned = 0
        # The last byte is scanned again, since it may be the backslash that begins an escape.
        self._scanned = max(self._scanned, len(buffer) - 1)

    def finish(self, buffer: bytearray) -> Iterator[bytes]:
        return iter(())

    def _closes_an_element(self, token: bytes) -> bool:
        """Follow the nesting past this token, and say whether it is back at the top."""
        if token == b'"':
            self._is_in_string = not self._is_in_string
        if self._is_in_string or token not in (b"{", b"}"):
            return False
        self._depth += 1 if token == b"{" else -1
        return self._depth == 0


class _AwsFrameSplitter:
    """Reads the binary frames in which Bedrock streams. Each holds a document in base64."""

    def take(self, buffer: bytearray) -> Iterator[bytes]:
        while len(buffer) >= _AWS_PRELUDE.size:
            frame_length, headers_length, _checksum = _AWS_PRELUDE.unpack_from(buffer)
            payload_start = _AWS_PRELUDE.size + headers_length
            payload_end = frame_length - _AWS_CHECKSUM_BYTES
            if payload_end < payload_start:
                raise ValueError("a frame that is shorter than its headers")
            if len(buffer) < frame_length:
                return
            headers = bytes(buffer[_AWS_PRELUDE.size : payload_start])
            payload = bytes(buffer[payload_start:payload_end])
            del buffer[:frame_length]
            if error := _AWS_ERROR_HEADER.search(headers):
                yield json.dumps({"error": {"type": error[1].decode()}}).encode()
            elif chunk := _AWS_CHUNK.search(payload):
                yield base64.b64decode(chunk[1])

    def finish(self, buffer: bytearray) -> Iterator[bytes]:
        return iter(())


class _EventSplitter:
    """Reads server-sent events, and holds the lines of the event that is not yet whole."""

    def __init__(self) -> None:
        self._scanned = 0
        self._data = bytearray()
        # Gemini writes an error as bare JSON between the events.
        self._bare_lines = bytearray()

    @property
    def held_bytes(self) -> int:
        return len(self._data) + len(self._bare_lines)

    def take(self, buffer: bytearray) -> Iterator[bytes]:
        end = buffer.rfind(b"\n", self._scanned) + 1
        lines = bytes(buffer[:end]).splitlines()
        del buffer[:end]
        self._scanned = len(buffer)
        for line in lines:
            if line.startswith(_DATA_FIELD):
                self._data += line.removeprefix(_DATA_FIELD)
            elif not line:
                if self._data or self._bare_lines:
                    yield from self._end_event()
            elif not line.startswith(_IGNORED_FIELDS):
                self._bare_lines += line

    def finish(self, buffer: bytearray) -> Iterator[bytes]:
        buffer += b"\n\n"
        return self.take(buffer)

    def _end_event(self) -> Iterator[bytes]:
        for text in (self._data, self._bare_lines):
            if text.lstrip().startswith(b"{"):
                yield bytes(text)
            text.clear()
