"""The connections over which copies of calls reach treetop, and its orders come back.

The thread that makes a call writes to the socket itself, and never waits for it. One background
thread, which runs only while a connection is open, reads orders and sends what did not fit.
"""

from __future__ import annotations

import atexit
import fcntl
import os
import resource
import select
import socket
import struct
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from . import _frames

_FRAME_HEAD = struct.Struct(">cI")
_MAX_BACKLOG_BYTES = 64 * 2**20
_SEND_BUFFER_BYTES = 4 * 2**20
_READ_BYTES = 2**16
_EXIT_PATIENCE_S = 2.0
_EXIT_POLL_S = 0.005
_BATCH_POLL_MS = 5
# The links may take one in this many of the files that the process is allowed to open.
_FILES_PER_LINK = 32
# Where the hard limit leaves no room above the soft one, they may take this larger share.
_FILES_PER_LINK_WITHOUT_ROOM = 4
_SHORTAGE = b'{"cause": "files"}'
# A program may have restored SIGPIPE's default, which would kill it when treetop has gone.
_SEND_FLAGS = getattr(socket, "MSG_NOSIGNAL", 0)


class Link:
    """Owns one connection to treetop, and the bytes that wait to be sent on it.

    Any thread may call `send` and `finish`, and neither waits nor raises. The courier's thread
    calls `on_frame` with each frame from treetop, and with `LINK_CLOSED` when the link closes.
    """

    def __init__(self, path: str, on_frame: Callable[[bytes, bytes], None]) -> None:
        """Connects, or raises OSError."""
        self.backlog = bytearray()
        self.is_finished = False
        self._on_frame = on_frame
        self._received = b""
        # The garbage collector can finish a link in a thread that already holds the lock.
        self._lock = threading.RLock()
        self._courier = _courier
        try:
            self.socket = self._courier.new_socket()
        except OSError:
            self._courier.report_shortage(path)
            raise
        try:
            self.socket.setblocking(False)
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
            self.socket.connect(path)
            self._courier.add(self)
        except BaseException:
            self.socket.close()
            raise

    def send(self, kind: bytes, payload: bytes = b"") -> None:
        """Sends a frame, or keeps it for later. The link is given up if too much is waiting."""
        if self.is_finished:
            return
        with self._lock:
            was_waiting = bool(self.backlog)
            self.backlog += _FRAME_HEAD.pack(kind, len(payload)) + payload
            self.flush()
            if not self.backlog:
                return
        if self._courier.backlog_bytes() > _MAX_BACKLOG_BYTES:
            self.abandon()
        elif not was_waiting:
            self._courier.wake()

    def finish(self) -> None:
        """Has the connection closed as soon as everything has been sent."""
        if not self.is_finished:
            self.is_finished = True
            self._courier.wake()

    def abandon(self) -> None:
        """Has the connection closed, and drops whatever was not sent."""
        with self._lock:
            self.is_finished = True
            self.backlog.clear()
        self._courier.wake()

    def flush(self) -> None:
        """Sends as much of the backlog as the socket takes at once."""
        with self._lock:
            try:
                sent = self.socket.send(self.backlog, _SEND_FLAGS)
                del self.backlog[:sent]
            except BlockingIOError:
                pass
            except OSError:
                self.abandon()

    def receive(self) -> None:
        """Reads what treetop has sent. Only the courier calls this."""
        try:
            data = self.socket.recv(_READ_BYTES)
        except BlockingIOError:
            return
        if not data:
            self.abandon()
        self._received += data
        while len(self._received) >= _FRAME_HEAD.size:
            kind, length = _FRAME_HEAD.unpack_from(self._received)
            end = _FRAME_HEAD.size + length
            if len(self._received) < end:
                return
            payload = self._received[_FRAME_HEAD.size : end]
            self._received = self._received[end:]
            self._on_frame(kind, payload)

    def close(self) -> None:
        """Closes the socket. Only the courier calls this, since it may be polling the socket."""
        with self._lock:
            self.socket.close()
        self._on_frame(_frames.LINK_CLOSED, b"")


class _Courier:
    """Owns one process's open links, and the thread that serves them. Any thread may call it."""

    def __init__(self) -> None:
        self.links: set[Link] = set()
        self._lock = threading.RLock()
        self._bell: tuple[socket.socket, socket.socket] | None = None
        """While the thread runs, a byte that is sent into this pair of sockets wakes it."""
        self._drains_at_exit = False
        self._has_reported_shortage = False

    def new_socket(self) -> socket.socket:
        """Returns a socket for a link that does not crowd the program, or raises OSError."""
        # Without the lock, a thread could take the limit that another has lifted for the real one.
        with self._lock:
            soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
            link_count = len(self.links) + 1
            if soft == resource.RLIM_INFINITY or link_count * _FILES_PER_LINK <= soft:
                return socket.socket(socket.AF_UNIX)
            try:
                return _socket_beyond_limit(soft, hard, link_count)
            except OSError:
                if link_count * _FILES_PER_LINK_WITHOUT_ROOM > soft:
                    raise
                return socket.socket(socket.AF_UNIX)

    def report_shortage(self, path: str) -> None:
        """Tells treetop, once, that a call was not copied for want of a file."""
        if self._has_reported_shortage:
            return
        with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
            connection.setblocking(False)
            connection.connect(path)
            connection.send(
                _FRAME_HEAD.pack(_frames.UNSEEN, len(_SHORTAGE)) + _SHORTAGE, _SEND_FLAGS
            )
            self._has_reported_shortage = True

    def add(self, link: Link) -> None:
        """Serves a link until it is finished."""
        with self._lock:
            if self._bell is None:
                self._start()
            self.links.add(link)
        self.wake()

    def wake(self) -> None:
        """Makes the thread look at every link again."""
        with self._lock, suppress(OSError):
            if self._bell is not None:
                self._bell[1].send(b".", _SEND_FLAGS)

    def backlog_bytes(self) -> int:
        """Returns how much is waiting to be sent, on all links together."""
        return sum(len(link.backlog) for link in list(self.links))

    def drain(self) -> None:
        """Gives treetop a moment to take what is still waiting, as the process exits."""
        deadline = time.monotonic() + _EXIT_PATIENCE_S
        while self.backlog_bytes() and time.monotonic() < deadline:
            time.sleep(_EXIT_POLL_S)

    def disown(self) -> None:
        """Closes a forked child's copies of the sockets. It takes no lock, as any may be held."""
        for link in self.links:
            link.is_finished = True
            link.backlog = bytearray()
            link.socket.close()
        self._close_bell()

    def _start(self) -> None:
        bell = socket.socketpair()
        bell[1].setblocking(False)
        self._bell = bell
        try:
            threading.Thread(target=self._run, args=bell[:1], name="treetop", daemon=True).start()
        except RuntimeError:
            # Python 3.12 starts no thread while it exits. The call is copied, but takes no orders.
            self._close_bell()
        if not self._drains_at_exit:
            self._drains_at_exit = True
            atexit.register(self.drain)
            # A child of `multiprocessing` skips `atexit`, but runs that module's finalizers.
            if util := sys.modules.get("multiprocessing.util"):
                util.Finalize(None, self.drain, exitpriority=0)

    def _run(self, bell: socket.socket) -> None:
        while True:
            with self._lock:
                if not self.links:
                    self._close_bell()
                    return
                links = list(self.links)
                limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
            done = [link for link in links if link.is_finished and not link.backlog]
            for link in done:
                self.links.discard(link)
                with suppress(Exception):
                    link.close()
            if not done:
                _serve_once(links, bell, limit)

    def _close_bell(self) -> None:
        ends = self._bell or ()
        self._bell = None
        for end in ends:
            end.close()


def drain() -> None:
    """Gives treetop a moment to take everything that has been copied."""
    _courier.drain()


def _serve_once(links: list[Link], bell: socket.socket, limit: int) -> None:
    """Waits until a link can be read or written, or the bell rings, and does what is due."""
    wanted = [(bell, select.POLLIN)]
    for link in links:
        events = select.POLLIN | select.POLLOUT if link.backlog else select.POLLIN
        wanted.append((link.socket, events))
    ready = _poll(wanted, limit)
    if bell.fileno() in ready:
        bell.recv(_READ_BYTES)
    for link in links:
        if link.socket.fileno() not in ready:
            continue
        try:
            link.receive()
            if link.backlog:
                link.flush()
        except Exception:
            link.abandon()


def _poll(wanted: list[tuple[socket.socket, int]], limit: int) -> dict[int, int]:
    """Waits for these events, and returns those that have come, by file descriptor."""
    # One `poll` takes no more sockets than `limit`, that on open files, so any more take turns.
    batch_size = len(wanted) if limit == resource.RLIM_INFINITY else limit
    timeout_ms = None if len(wanted) <= batch_size else _BATCH_POLL_MS
    ready: dict[int, int] = {}
    for start in range(0, len(wanted), batch_size):
        poller = select.poll()
        for each, events in wanted[start : start + batch_size]:
            poller.register(each, events)
        ready.update(poller.poll(0 if ready else timeout_ms))
    return ready


def _socket_beyond_limit(soft: int, hard: int, link_count: int) -> socket.socket:
    """Returns a socket whose descriptor lies above the program's own limit, or raises OSError.

    The limit is lifted only while the descriptor is made, which stays valid afterwards.
    """
    lifted = 2 * soft + link_count
    if hard != resource.RLIM_INFINITY:
        lifted = min(lifted, hard)
    with socket.socket(socket.AF_UNIX) as original:
        resource.setrlimit(resource.RLIMIT_NOFILE, (lifted, hard))
        try:
            descriptor = fcntl.fcntl(original, fcntl.F_DUPFD_CLOEXEC, soft)
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    return socket.socket(socket.AF_UNIX, fileno=descriptor)


def _reset_after_fork() -> None:
    global _courier
    _courier.disown()
    _courier = _Courier()


_courier = _Courier()
os.register_at_fork(after_in_child=_reset_after_fork)
