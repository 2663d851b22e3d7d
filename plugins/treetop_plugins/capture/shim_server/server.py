"""Listens on a private Unix socket for the shims' connections."""

import selectors
import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from typing import Self

import msgspec

from treetop_plugins.capture.file_limit import make_room_for
from treetop_plugins.capture.recording.observer import OBSERVED_HEADERS
from treetop_plugins.capture.recording.recorder import Recorder
from treetop_plugins.capture.shim_server.connection import Connection
from treetop_plugins.capture.shim_server.protocol import (
    HEADERS_VARIABLE,
    MODEL_PATHS,
    PATHS_VARIABLE,
    SOCKET_VARIABLE,
    FromShim,
    NotWrapped,
    Unseen,
    encode_frame,
)
from treetop_plugins.capture.socket_folder import socket_folder

_BACKLOG = 4096
_ACCEPT_RETRY_S = 0.01
# A process that outlives the command could go on sending for ever.
_MAX_DRAIN_S = 5.0
_MAX_COMPLAINTS = 20
_MAX_LIBRARY_NAME_LENGTH = 60
_UNSEEN_SENTENCES = {
    "files": (
        "a program was short of open files, so some of its calls were not counted or braked. "
        "Raise its limit with `ulimit -n`."
    ),
    "nested": (
        "another `treetop capture` runs inside this one, and its calls are not counted or braked "
        "by this one."
    ),
}


class ShimServer:
    """Owns the socket, the folder that keeps it private, and the open connections.

    Inside a `with` block, its own thread reads the connections and feeds the recorder. Leaving the
    block reads what is still in the sockets, so leave it before closing the recorder.

    `complaints` has a sentence for each client library that a shim left alone because it has
    changed, and for each other cause of unseen calls.
    `on_complaint` is told each new sentence, on the server's thread.
    """

    def __init__(
        self, recorder: Recorder, on_complaint: Callable[[str], None] | None = None
    ) -> None:
        self.path = ""
        self.complaints: list[str] = []
        self._recorder = recorder
        self._on_complaint = on_complaint
        self._connections: dict[socket.socket, Connection] = {}
        self._thread = threading.Thread(target=self._run, name="shim-server", daemon=True)

    def __enter__(self) -> Self:
        with ExitStack() as resources:
            folder = resources.enter_context(socket_folder())
            self.path = str(folder / "calls")
            self._listener = resources.enter_context(socket.socket(socket.AF_UNIX))
            self._listener.bind(self.path)
            self._listener.listen(_BACKLOG)
            self._listener.setblocking(False)
            self._stop_reader, self._stop_writer = socket.socketpair()
            resources.enter_context(self._stop_reader)
            resources.enter_context(self._stop_writer)
            self._selector = resources.enter_context(selectors.DefaultSelector())
            self._selector.register(self._listener, selectors.EVENT_READ)
            self._selector.register(self._stop_reader, selectors.EVENT_READ)
            self._thread.start()
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_writer.send(b"\0")
        self._thread.join()
        self._resources.close()

    def environment(self) -> dict[str, str]:
        """Return the variables that tell a shim where to send its copies, and what to copy."""
        return {
            SOCKET_VARIABLE: self.path,
            PATHS_VARIABLE: MODEL_PATHS,
            HEADERS_VARIABLE: ",".join(OBSERVED_HEADERS),
        }

    def _run(self) -> None:
        while self._stop_reader not in (ready := self._ready_sockets(timeout=None)):
            self._serve(ready)
        self._drain()
        for peer in list(self._connections):
            self._close(peer)

    def _drain(self) -> None:
        """Read the last calls of a command that has exited, even those not yet accepted."""
        self._selector.unregister(self._stop_reader)
        deadline = time.monotonic() + _MAX_DRAIN_S
        while time.monotonic() < deadline and (ready := self._ready_sockets(timeout=0)):
            self._serve(ready)

    def _ready_sockets(self, timeout: float | None) -> set[object]:
        return {key.fileobj for key, _ in self._selector.select(timeout)}

    def _serve(self, ready: set[object]) -> None:
        # Older connections go first, so that a call's cost is known when the next call is judged.
        for peer in [peer for peer in self._connections if peer in ready]:
            self._read(peer)
        if self._listener in ready:
            self._accept_waiting()

    def _read(self, peer: socket.socket) -> None:
        try:
            is_open = self._connections[peer].read()
        except Exception as error:
            self._recorder.report_fault(error)
            is_open = False
        if not is_open:
            self._close(peer)

    def _close(self, peer: socket.socket) -> None:
        self._selector.unregister(peer)
        self._connections.pop(peer).close()

    def _accept_waiting(self) -> None:
        while True:
            try:
                peer, _ = self._listener.accept()
            except BlockingIOError:
                return
            except OSError:
                # No file is free. The connection waits in the backlog until another one closes.
                time.sleep(_ACCEPT_RETRY_S)
                return
            peer.setblocking(False)
            self._connections[peer] = Connection(peer, self._recorder, self._note_complaint)
            self._selector.register(peer, selectors.EVENT_READ)
            make_room_for(len(self._connections))

    def _note_complaint(self, complaint: NotWrapped | Unseen) -> None:
        sentence = _sentence_for(complaint)
        if sentence in self.complaints or len(self.complaints) >= _MAX_COMPLAINTS:
            return
        self.complaints.append(sentence)
        if self._on_complaint is not None:
            self._on_complaint(sentence)


def tell_outer_capture(env: Mapping[str, str]) -> None:
    """Tell the capture that this process runs under, if any, that it will miss our calls."""
    if path := env.get(SOCKET_VARIABLE):
        with suppress(OSError), socket.socket(socket.AF_UNIX) as outer:
            outer.setblocking(False)
            outer.connect(path)
            outer.send(encode_frame(FromShim.UNSEEN, msgspec.json.encode(Unseen("nested"))))


def _sentence_for(complaint: NotWrapped | Unseen) -> str:
    if isinstance(complaint, Unseen):
        return _UNSEEN_SENTENCES[complaint.cause]
    library = " ".join(filter(None, (complaint.library, complaint.version)))
    name = "".join(filter(str.isprintable, library[:_MAX_LIBRARY_NAME_LENGTH]))
    return f"{name} is not built as the shim expects, so its calls are not seen or braked."
