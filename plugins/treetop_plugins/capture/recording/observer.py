"""The interface through which a source of traffic shows its requests to the recorder.

It takes only strings, bytes and mappings. Header names are looked up in lower case, and header
values are decoded as Latin-1. No fault in the recorder is raised to the source.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import httpx

from treetop_plugins.capture.faults import log_fault
from treetop_plugins.capture.recording.exchange import Exchange
from treetop_plugins.capture.recording.framing import MAX_DOCUMENT_BYTES, Framer
from treetop_plugins.capture.recording.protocols import parser_for, polled_response_id
from treetop_plugins.capture.recording.protocols.base import CallParser
from treetop_plugins.capture.recording.recorder import Recorder

logger = logging.getLogger(__name__)


class Observer:
    """Is told of each step of one request, in the order of the methods below.

    This base class ignores them all, which is right for a request that calls no model.
    """

    def request_chunk(self, chunk: bytes) -> None:
        """Take in a piece of the request's body, as it was sent."""

    def request_ended(self) -> None:
        """Take note that the whole request has been sent."""

    def response_began(self, status: int, headers: Mapping[str, str]) -> None:
        """Take in the response's status and headers."""

    def response_chunk(self, chunk: bytes) -> None:
        """Take in a piece of the response's body, still compressed if it came so."""

    def end(self, *, cancelled: bool = False, error: str | None = None) -> None:
        """Take note that the request is over. This may come at any step, and only the first counts.

        `cancelled` says that the client hung up. `error` names a failure of the connection.
        """


def observe(recorder: Recorder, method: str, path: str, headers: Mapping[str, str]) -> Observer:
    """Return the observer for a request that is just beginning. `path` has no query string."""
    if response_id := polled_response_id(method, path):
        return _PollObserver(recorder, response_id)
    if method != "POST":
        return Observer()
    if parser := parser_for(path):
        return _CallObserver(recorder, parser, headers)
    return _UnreadObserver(recorder, path)


class _RecordingObserver(Observer):
    """The base of the observers that use the recorder. Any thread may call one."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._has_failed = False

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Hold the recorder's lock, and report any fault in place of raising it."""
        try:
            with self._recorder.lock:
                yield
        except Exception as error:
            self._has_failed = True
            self._recorder.report_fault(error)


class _UnreadObserver(_RecordingObserver):
    """Takes note of a request that no parser reads, if the vendor accepts it."""

    def __init__(self, recorder: Recorder, path: str) -> None:
        super().__init__(recorder)
        self._path = path

    def response_began(self, status: int, headers: Mapping[str, str]) -> None:
        if httpx.codes.is_success(status):
            with self._guarded():
                self._recorder.unread.add(self._path)


class _PollObserver(_RecordingObserver):
    """Holds the unfinished part of the answer to a request for an earlier response."""

    def __init__(self, recorder: Recorder, response_id: str) -> None:
        super().__init__(recorder)
        self._response_id = response_id
        self._framer: Framer | None = None

    def response_began(self, status: int, headers: Mapping[str, str]) -> None:
        # A poll that fails says nothing about the response itself.
        if httpx.codes.is_success(status):
            self._framer = Framer(headers.get("content-encoding", ""))

    def response_chunk(self, chunk: bytes) -> None:
        with self._guarded():
            if self._framer is not None and not self._has_failed:
                self._recorder.read_poll(self._response_id, self._framer.feed(chunk))

    def end(self, *, cancelled: bool = False, error: str | None = None) -> None:
        with self._guarded():
            if self._framer is not None:
                self._recorder.read_poll(self._response_id, self._framer.finish())
                self._framer = None


class _CallObserver(_RecordingObserver):
    """Holds a model call's request until it is whole, and then feeds the call's exchange."""

    def __init__(self, recorder: Recorder, parser: CallParser, headers: Mapping[str, str]) -> None:
        super().__init__(recorder)
        self._parser = parser
        self._headers = headers
        self._started = recorder.clock()
        self._request_body = bytearray()
        self._exchange: Exchange | None = None
        self._has_ended = False

    def request_chunk(self, chunk: bytes) -> None:
        with self._guarded():
            if self._exchange is None and len(self._request_body) < MAX_DOCUMENT_BYTES:
                self._request_body += chunk

    def request_ended(self) -> None:
        with self._guarded():
            self._ensure_begun()

    def response_began(self, status: int, headers: Mapping[str, str]) -> None:
        with self._guarded():
            self._ensure_begun().begin_response(status, headers)

    def response_chunk(self, chunk: bytes) -> None:
        with self._guarded():
            if not self._has_failed:
                self._ensure_begun().feed(chunk, self._recorder.clock())

    def end(self, *, cancelled: bool = False, error: str | None = None) -> None:
        with self._guarded():
            if self._has_ended:
                return
            self._has_ended = True
            # A request that the client gave up before it was whole never became a call.
            if self._exchange is not None or error:
                self._recorder.end_call(self._ensure_begun(), cancelled=cancelled, error=error)

    def _ensure_begun(self) -> Exchange:
        """Return the exchange, and begin it if need be: a response can precede a request's end."""
        if self._exchange is None:
            self._read_request()
            self._exchange = self._recorder.begin_call(self._parser, self._headers, self._started)
        return self._exchange

    def _read_request(self) -> None:
        encoding = self._headers.get("content-encoding", "identity")
        try:
            self._parser.read_request(_decompressed(bytes(self._request_body), encoding))
        except (ValueError, TypeError, RecursionError, httpx.DecodingError) as error:
            # The response alone is enough to count the call.
            log_fault(logger, "A request could not be read.", error)
        self._request_body.clear()


def _decompressed(body: bytes, encoding: str) -> bytes:
    """httpx offers its decoders only through a response."""
    return httpx.Response(200, headers={"content-encoding": encoding}, content=body).content
