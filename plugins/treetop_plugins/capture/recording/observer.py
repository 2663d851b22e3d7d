"""The interface through which a source of traffic shows its requests to the recorder.

It takes only strings, bytes and mappings. Header names are looked up in lower case, and header
values are decoded as Latin-1. No fault in the recorder is raised to the source.
"""

import logging
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from treetop_plugins.capture.faults import log_fault
from treetop_plugins.capture.recording.agent_headers import AGENT_HEADERS
from treetop_plugins.capture.recording.callers import CallerName
from treetop_plugins.capture.recording.compression import MAX_DOCUMENT_BYTES, decompressor_for
from treetop_plugins.capture.recording.exchange import SERVED_MODEL_HEADERS, Exchange, is_success
from treetop_plugins.capture.recording.framing import Framer
from treetop_plugins.capture.recording.protocols import parser_for, polled_response_id
from treetop_plugins.capture.recording.quota_headers import QUOTA_HEADERS
from treetop_plugins.capture.recording.recorder import Recorder, Request
from treetop_plugins.capture.recording.refusal import Refusal

__all__ = ["OBSERVED_HEADERS", "CallerName", "Observer", "Refusal", "observe"]

logger = logging.getLogger(__name__)

OBSERVED_HEADERS = ("content-encoding", *AGENT_HEADERS, *SERVED_MODEL_HEADERS, *QUOTA_HEADERS)
"""Every header of a request or a response that an observer reads. None is a credential."""


class Observer:
    """Is told of each step of one request, in the order of the methods below.

    This base class ignores them all, which is right for a request that calls no model.
    """

    @property
    def may_be_refused(self) -> bool:
        """Whether the request must wait for `refusal`. If not, it can stream on as it comes."""
        return False

    def request_chunk(self, chunk: bytes) -> None:
        """Take in a piece of the request's body, as it was sent."""

    def request_ended(self) -> None:
        """Take note that the whole request has been given."""

    def refusal(self) -> Refusal | None:
        """Return the response to give instead of sending the request, if the brake refuses it."""
        return None

    def response_began(self, status: int, headers: Mapping[str, str]) -> None:
        """Take in the response's status and headers."""

    def response_chunk(self, chunk: bytes) -> None:
        """Take in a piece of the response's body, still compressed if it came so."""

    def end(self, *, cancelled: bool = False, error: str | None = None) -> None:
        """Take note that the request is over. This may come at any step, and only the first counts.

        `cancelled` says that the client hung up. `error` names a failure of the connection.
        """


def observe(
    recorder: Recorder,
    method: str,
    path: str,
    headers: Mapping[str, str],
    *,
    name: CallerName | None = None,
    cancel: Callable[[], None] | None = None,
) -> Observer:
    """Return the observer for a request that is just beginning. `path` has no query string.

    `name` says who makes the call, unless the headers do. `cancel` hangs up on the upstream. The
    recorder may call it from any thread, and without its lock.
    """
    if response_id := polled_response_id(method, path):
        return _PollObserver(recorder, response_id)
    if method != "POST":
        return Observer()
    if parser := parser_for(path):
        return _CallObserver(recorder, Request(parser, headers, recorder.clock(), name, cancel))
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
        if is_success(status):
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
        if is_success(status):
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

    def __init__(self, recorder: Recorder, request: Request) -> None:
        super().__init__(recorder)
        self._request = request
        self._request_body = bytearray()
        self._is_request_read = False
        self._refusal: Refusal | None = None
        self._exchange: Exchange | None = None
        self._has_ended = False

    @property
    def may_be_refused(self) -> bool:
        with self._guarded():
            return self._exchange is None and self._recorder.may_refuse()
        return False

    def request_chunk(self, chunk: bytes) -> None:
        with self._guarded():
            if not self._is_request_read and len(self._request_body) < MAX_DOCUMENT_BYTES:
                self._request_body += chunk

    def request_ended(self) -> None:
        with self._guarded():
            self._read_request()
            # A refused request must leave no call behind, so it waits for `refusal`.
            if not self._has_ended and not self._recorder.may_refuse():
                self._ensure_begun()

    def refusal(self) -> Refusal | None:
        with self._guarded():
            if self._exchange is None and self._refusal is None and not self._has_ended:
                self._read_request()
                answer = self._recorder.admit_call(self._request)
                if isinstance(answer, Refusal):
                    self._refusal = answer
                else:
                    self._exchange = answer
        return self._refusal

    def response_began(self, status: int, headers: Mapping[str, str]) -> None:
        with self._guarded():
            # A shim that hears of a refusal too late has sent the request, so it counts.
            if not self._has_ended:
                self._recorder.begin_response(self._ensure_begun(), status, headers)

    def response_chunk(self, chunk: bytes) -> None:
        with self._guarded():
            if not self._has_failed and not self._has_ended:
                self._recorder.feed(self._ensure_begun(), chunk)

    def end(self, *, cancelled: bool = False, error: str | None = None) -> None:
        with self._guarded():
            if self._has_ended:
                return
            self._has_ended = True
            # A request that was refused, or given up before it was whole, never became a call.
            was_sent = self._refusal is None and (self._is_request_read or error is not None)
            if self._exchange is not None or was_sent:
                self._recorder.end_call(self._ensure_begun(), cancelled=cancelled, error=error)

    def _ensure_begun(self) -> Exchange:
        """Return the exchange, and begin it if need be: a response can precede a request's end."""
        if self._exchange is None:
            self._read_request()
            self._exchange = self._recorder.begin_call(self._request)
        return self._exchange

    def _read_request(self) -> None:
        if self._is_request_read:
            return
        self._is_request_read = True
        parser = self._request.parser
        decompressor = decompressor_for(self._request.headers.get("content-encoding", ""))
        try:
            body = decompressor.feed(bytes(self._request_body))
            parser.request.checksum = zlib.crc32(body)
            parser.read_request(body)
        except (ValueError, TypeError, RecursionError) as error:
            # The response alone is enough to count the call.
            log_fault(logger, "A request could not be read.", error)
        self._request_body.clear()
