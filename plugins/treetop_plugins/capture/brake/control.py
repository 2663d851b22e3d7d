"""The private sockets through which `treetop stop` reaches the live recorders.

A socket's path can have only about 100 bytes, and the state folder may be deeper than that. Each
socket therefore lies in a temporary folder of its own, and the state folder holds a link to it. A
connection carries one order and one reply, each a line of JSON.
"""

import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec

from treetop.api import Context
from treetop_plugins.capture.faults import log_fault
from treetop_plugins.capture.socket_folder import socket_folder

logger = logging.getLogger(__name__)

_TIMEOUT_S = 3.0
_MAX_LINE_BYTES = 16 * 2**20


class Order(msgspec.Struct, frozen=True):
    """What to do about some agents and their descendants. `find` changes nothing."""

    action: Literal["find", "interrupt", "stop"]
    agent_ids: frozenset[str]
    call_ids: frozenset[str] = frozenset()
    """Their latest calls, which identify the agents if the recorder knows them by other ids."""


class Reply(msgspec.Struct, frozen=True):
    """Whether the recorder knows any of the agents, and the calls that it has cancelled."""

    is_known: bool
    cancelled_calls: int = 0


def live_folder(context: Context) -> Path:
    """Return the folder in which this machine's recorders meet. A home folder can be shared."""
    return context.state_dir / "live" / socket.gethostname()


def socket_links(folder: Path) -> list[Path]:
    """Return the link to each recorder's socket. A recorder that was killed leaves its link."""
    return sorted(folder.glob("*.sock"))


def send_order(link: Path, order: Order) -> Reply | None:
    """Return a recorder's reply, or None if it has gone. Raises OSError if it does not answer."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_TIMEOUT_S)
        if not _connect(connection, link):
            return None
        connection.sendall(msgspec.json.encode(order) + b"\n")
        try:
            return msgspec.json.decode(_read_line(connection), type=Reply)
        except msgspec.DecodeError as error:
            raise ConnectionError("its reply could not be read") from error


@contextmanager
def control_socket(folder: Path, obey: Callable[[Order], Reply]) -> Iterator[Path]:
    """Listen for orders on a thread, and yield the link that has been put in `folder`."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    _remove_stale_links(folder)
    with ExitStack() as stack:
        path = stack.enter_context(socket_folder()) / "control"
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(path))
        listener.listen()
        link = folder / f"{path.parent.name}.sock"
        link.symlink_to(path)
        stack.callback(link.unlink, missing_ok=True)

        closing = threading.Event()
        arguments = (listener, obey, closing)
        threading.Thread(target=_serve, args=arguments, name="control", daemon=True).start()
        try:
            yield link
        finally:
            closing.set()
            _knock(link)  # This wakes the thread.


def _serve(
    listener: socket.socket, obey: Callable[[Order], Reply], closing: threading.Event
) -> None:
    while not closing.is_set():
        try:
            connection, _ = listener.accept()
        except OSError:
            # The process may be out of file descriptors for a while.
            closing.wait(1)
            continue
        with connection:
            try:
                _answer(connection, obey)
            except Exception as error:
                log_fault(logger, "An order could not be carried out.", error, logging.WARNING)


def _answer(connection: socket.socket, obey: Callable[[Order], Reply]) -> None:
    connection.settimeout(_TIMEOUT_S)
    if line := _read_line(connection):
        reply = obey(msgspec.json.decode(line, type=Order))
        connection.sendall(msgspec.json.encode(reply) + b"\n")


def _read_line(connection: socket.socket) -> bytes:
    with connection.makefile("rb") as stream:
        return stream.readline(_MAX_LINE_BYTES)


def _remove_stale_links(folder: Path) -> None:
    for link in socket_links(folder):
        _knock(link)


def _knock(link: Path) -> None:
    """Connect and hang up, without waiting for a recorder that is frozen."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.setblocking(False)
        _connect(connection, link)


def _connect(connection: socket.socket, link: Path) -> bool:
    """Say whether the recorder is alive. If it is not, remove what it has left behind."""
    try:
        connection.connect(str(link.readlink()))
    except (FileNotFoundError, ConnectionRefusedError):
        _remove_leftovers(link)
        return False
    return True


def _remove_leftovers(link: Path) -> None:
    with suppress(OSError):
        path = link.readlink()
        link.unlink()
        if path.is_socket():
            path.unlink()
            path.parent.rmdir()
