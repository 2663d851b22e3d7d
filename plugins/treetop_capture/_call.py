"""The copy of one call, whichever client library makes it."""

from __future__ import annotations

import json
import os
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import NamedTuple

from . import _frames, _hooks
from ._link import Link
from ._names import caller_name

STOPPED_MESSAGE = "treetop stopped this call."
_VERDICT_PATIENCE_S = 0.5
_NO_WAITING_S = 30.0
_MAX_FRAME_BYTES = 2**20

RawHeaders = Iterable[tuple[bytes, bytes]]

_sending: ContextVar[Call | None] = ContextVar("treetop_sending", default=None)


class Refusal(NamedTuple):
    """The response that the program gets in place of sending its request."""

    status: int
    headers: dict[str, str]
    body: bytes


def should_copy(method: str, path: str) -> bool:
    """Says whether a request may be a model call that is not being copied already."""
    destination = _hooks.destination
    if destination is None or method not in ("GET", "POST"):
        return False
    # One client can be the transport of another, as aiohttp can be for httpx.
    if call_being_sent() is not None:
        return False
    return re.search(destination.model_paths, path) is not None


def call_being_sent() -> Call | None:
    """Returns the call whose request the running code is sending, if there is one."""
    call = _sending.get()
    # A task that was started during the sending keeps the variable's value afterwards.
    return call if call is not None and call.is_sending else None


class Call:
    """Owns the link of one call, and what treetop has ordered for it.

    The program's thread reports the call's steps, and none of those raises. The link's thread
    delivers the orders.
    """

    _no_waiting_until = 0.0
    """After treetop has failed to answer in time, no call waits for it until this moment."""

    def __init__(self, method: str, path: str, headers: RawHeaders, body: bytes) -> None:
        """Sends a copy of the request. This raises if treetop cannot be reached."""
        self.is_sending = False
        self.is_stopped = False
        self._refusal: Refusal | None = None
        self._has_left = False
        self._has_verdict = threading.Event()
        self._on_verdict: Callable[[], object] | None = None
        self._hang_up: Callable[[], object] | None = None
        self._lock = threading.RLock()
        beginning = {
            "method": method,
            "path": path,
            "headers": _allowed(headers),
            "pid": os.getpid(),
            "name": caller_name(),
        }
        assert _hooks.destination is not None
        self._link = Link(_hooks.destination.socket_path, self._obey)
        self._send_json(_frames.BEGIN, beginning)
        self._send_bytes(_frames.REQUEST_BYTES, body)
        self._link.send(_frames.REQUEST_ENDED)

    def patience_s(self) -> float:
        """Returns how long to wait for treetop's verdict on the request."""
        if self._has_verdict.is_set() or time.monotonic() < Call._no_waiting_until:
            return 0.0
        return _VERDICT_PATIENCE_S

    def wait_for_verdict(self) -> None:
        """Blocks until treetop has allowed or refused the request, or has taken too long."""
        self._has_verdict.wait(self.patience_s())

    def on_verdict(self, callback: Callable[[], object]) -> None:
        """Has the link's thread call this when the verdict comes, unless it is already here."""
        self._on_verdict = callback

    def take_verdict(self) -> Refusal | None:
        """Returns the refusal, if there is one. A refusal that comes after this stops the call."""
        with self._lock:
            self._has_left = True
            if self.patience_s():
                Call._no_waiting_until = time.monotonic() + _NO_WAITING_S
        if self._refusal is not None:
            self._link.finish()
        return self._refusal

    def on_stop(self, hang_up: Callable[[], object] | None) -> None:
        """Sets what any thread can call to hang up. It is called at once if the call is stopped."""
        with self._lock:
            self._hang_up = hang_up
            if self.is_stopped:
                self._stop()

    @contextmanager
    def sending(self) -> Iterator[None]:
        """Marks the code that sends the request and awaits the response's headers."""
        token = _sending.set(self)
        self.is_sending = True
        try:
            yield
        finally:
            self.is_sending = False
            # The garbage collector closes an abandoned coroutine in another context.
            with suppress(ValueError):
                _sending.reset(token)

    def response_began(self, status: int, headers: RawHeaders, *, is_decoded: bool) -> None:
        """Reports the status and headers, and whether the chunks will come decompressed."""
        allowed = _allowed(headers)
        if is_decoded:
            allowed.pop("content-encoding", None)
        self._send_json(_frames.RESPONSE_HEAD, {"status": status, "headers": allowed})

    def response_chunk(self, chunk: bytes) -> None:
        """Reports a piece of the response's body."""
        self._send_bytes(_frames.RESPONSE_BYTES, chunk)

    def end(self, *, cancelled: bool = False, error: str | None = None) -> None:
        """Reports that the call is over. Only the first report counts."""
        if self._link.is_finished:
            return
        # The connection may go back to its pool, where it must not be hung up.
        self.on_stop(None)
        self._send_json(_frames.END, {"cancelled": cancelled, "error": error})
        self._link.finish()

    def fail(self, error: BaseException) -> None:
        """Reports that an exception ended the call."""
        if self.is_stopped or not isinstance(error, Exception):
            self.end(cancelled=True)
        else:
            self.end(error=type(error).__name__)

    def _send_json(self, kind: bytes, document: object) -> None:
        self._link.send(kind, json.dumps(document).encode())

    def _send_bytes(self, kind: bytes, data: bytes) -> None:
        for start in range(0, len(data), _MAX_FRAME_BYTES):
            self._link.send(kind, data[start : start + _MAX_FRAME_BYTES])

    def _obey(self, kind: bytes, payload: bytes) -> None:
        if kind not in (_frames.GO, _frames.REFUSE, _frames.CANCEL, _frames.LINK_CLOSED):
            return
        if kind != _frames.LINK_CLOSED:
            Call._no_waiting_until = 0.0
        with self._lock:
            if kind == _frames.REFUSE and not self._has_left:
                fields = json.loads(payload)
                self._refusal = Refusal(
                    fields["status"], fields["headers"], fields["body"].encode()
                )
            elif kind in (_frames.REFUSE, _frames.CANCEL):
                self._stop()
            self._has_verdict.set()
        if self._on_verdict is not None:
            self._on_verdict()
            self._on_verdict = None

    def _stop(self) -> None:
        self.is_stopped = True
        if self._hang_up is not None:
            # The connection or its event loop may have closed already.
            with suppress(Exception):
                self._hang_up()


def _allowed(headers: RawHeaders) -> dict[str, str]:
    decoded = ((name.decode("latin-1").lower(), value) for name, value in headers)
    return {
        name: value.decode("latin-1") for name, value in decoded if name in _hooks.copied_headers
    }
