"""Follows one connection from a shim, which carries the copy of one call."""

import logging
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

import msgspec

from treetop_plugins.capture.faults import log_fault
from treetop_plugins.capture.recording.observer import Observer, observe
from treetop_plugins.capture.recording.recorder import Recorder
from treetop_plugins.capture.shim_server.protocol import (
    Begin,
    End,
    FromShim,
    NotWrapped,
    ResponseHead,
    ToShim,
    Unseen,
    encode_frame,
    take_frame,
)

logger = logging.getLogger(__name__)

# This is more than a socket holds, so that one read empties it.
_READ_BYTES = 2**19


class Connection:
    """Owns one socket, its unfinished frame, and the observer of its call.

    The server's thread calls it, except that the recorder cancels a call from any thread.
    """

    def __init__(
        self,
        peer: socket.socket,
        recorder: Recorder,
        on_complaint: Callable[[NotWrapped | Unseen], None],
    ) -> None:
        self._socket = peer
        self._recorder = recorder
        self._on_complaint = on_complaint
        self._socket_lock = threading.Lock()
        self._buffer = bytearray()
        self._has_begun = False
        self._observer = Observer()

    def read(self) -> bool:
        """Handle all that has arrived, without waiting. Returns whether more can follow."""
        try:
            received = self._socket.recv(_READ_BYTES)
        except BlockingIOError:
            return True
        except OSError:
            return False
        self._buffer += received
        try:
            while frame := take_frame(self._buffer):
                self._handle(*frame)
        except (ValueError, RecursionError) as error:
            log_fault(logger, "A shim sent something that is not in the protocol.", error)
            return False
        return bool(received)

    def close(self) -> None:
        """Close the socket. A call that has not ended by now was cancelled."""
        self._observer.end(cancelled=True)
        with self._socket_lock:
            self._socket.close()

    def _handle(self, kind: bytes, payload: bytes) -> None:
        match kind:
            case FromShim.RESPONSE_BYTES:
                self._observer.response_chunk(payload)
            case FromShim.REQUEST_BYTES:
                self._observer.request_chunk(payload)
            case FromShim.BEGIN if not self._has_begun:
                self._has_begun = True
                self._observer = self._observe(msgspec.json.decode(payload, type=Begin))
            case FromShim.REQUEST_ENDED:
                self._observer.request_ended()
                self._allow_or_refuse()
            case FromShim.RESPONSE_HEAD:
                head = msgspec.json.decode(payload, type=ResponseHead)
                self._observer.response_began(head.status, head.headers)
            case FromShim.END:
                end = msgspec.json.decode(payload, type=End)
                self._observer.end(cancelled=end.cancelled, error=end.error)
            case FromShim.NOT_WRAPPED:
                self._on_complaint(msgspec.json.decode(payload, type=NotWrapped))
            case FromShim.UNSEEN:
                self._on_complaint(msgspec.json.decode(payload, type=Unseen))

    def _observe(self, begin: Begin) -> Observer:
        return observe(
            self._recorder,
            begin.method,
            begin.path,
            begin.headers,
            name=begin.name,
            cancel=self._cancel,
        )

    def _allow_or_refuse(self) -> None:
        # A shim that has sent more is not waiting for the answer: its request has left already.
        is_waiting = not self._buffer
        refusal = self._observer.refusal() if is_waiting else None
        if refusal is None:
            self._send(ToShim.GO)
        else:
            self._send(ToShim.REFUSE, msgspec.json.encode(refusal._asdict()))

    def _cancel(self) -> None:
        self._send(ToShim.CANCEL)

    def _send(self, kind: ToShim, payload: bytes = b"") -> None:
        # The program may have exited, and what it sent before that must still be read.
        with self._socket_lock, suppress(OSError):
            self._socket.sendall(encode_frame(kind, payload))
