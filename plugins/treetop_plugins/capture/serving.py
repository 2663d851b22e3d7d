"""Runs an ASGI app on loopback, in a thread."""

import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn
from starlette.types import ASGIApp

from treetop.api import UserError

# Clients keep idle connections for up to 90 s, and a request that crosses a close fails.
_KEEP_ALIVE_S = 300
_LAST_REQUESTS_S = 2


@contextmanager
def serving(app: ASGIApp, port: int = 0) -> Iterator[str]:
    """Gives the app's URL. Port 0 is any free one."""
    try:
        listener = socket.create_server(("127.0.0.1", port), backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise UserError(
            f"Cannot listen on port {port}: {cause}; choose another with --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        app,
        interface="asgi3",
        loop="uvloop",  # it keeps 5,000 chunks a second clear of a whole core
        http="h11",  # httptools loses the body of a request that offers HTTP/2, as Java's client does
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="critical",  # a URL can hold a key
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=_KEEP_ALIVE_S,
        timeout_graceful_shutdown=_LAST_REQUESTS_S,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="server", daemon=True)
    with listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join(2 * _LAST_REQUESTS_S)


def until_stopped(announcement: str) -> None:
    """Say that the server is ready, and wait for Ctrl-C or SIGTERM."""
    with suppress(KeyboardInterrupt):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(OSError):
            os.write(2, os.fsencode(announcement + "\n"))
        threading.Event().wait()
