"""Runs an ASGI app on loopback, in a thread of its own."""

import os
import signal
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from treetop.api import UserError
from treetop.api.loopback import foreign_header

_LOOPBACK = "127.0.0.1"
# Clients keep idle connections for up to 90 s, and a request fails if it is sent just as the
# server closes its connection.
_KEEP_ALIVE_S = 300
_GRACE_S = 2
_HOW_TO_ALLOW = "To allow it, add the name to allowed_hosts under [plugins.COMMAND] in the config."


@contextmanager
def serving(
    app: ASGIApp, port: int = 0, allowed_hosts: Sequence[str] = (), *, grace_s: int = _GRACE_S
) -> Iterator[str]:
    """Serve the app while the block runs, and yield its URL. Port 0 means any free port.

    A request gets status 403 if its `Host` or `Origin` is neither this machine nor allowed.
    When the block ends, requests that are under way get `grace_s` to finish.
    """
    with _listen(port) as listener:
        url = f"http://{_LOOPBACK}:{listener.getsockname()[1]}"
        server = uvicorn.Server(_config(_guarded(app, allowed_hosts), grace_s))
        thread = threading.Thread(target=server.run, args=([listener],), name="server", daemon=True)
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join(grace_s + _GRACE_S)


def announce_and_wait(announcement: str) -> None:
    """Say on standard error that the server is ready, and wait for Ctrl-C or SIGTERM."""
    with suppress(KeyboardInterrupt):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(OSError):  # Standard error may be closed, or lie on a full disk.
            os.write(2, os.fsencode(announcement + "\n"))
        threading.Event().wait()


def _guarded(app: ASGIApp, allowed_hosts: Sequence[str]) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        reason = foreign_header(headers.get("host"), headers.get("origin"), allowed_hosts)
        if reason is None:
            await app(scope, receive, send)
            return
        message = f"{reason} {_HOW_TO_ALLOW}"
        # The models' SDKs show `error.message`, and OTLP's exporters show `message`.
        body = {"error": {"type": "permission_error", "message": message}, "message": message}
        await JSONResponse(body, 403)(scope, receive, send)

    return guard


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((_LOOPBACK, port), backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise UserError(
            f"Cannot listen on port {port}: {cause}; choose another with --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _config(app: ASGIApp, grace_s: int) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        interface="asgi3",
        # With uvloop, 5,000 chunks a second take less than a whole core.
        loop="uvloop",
        # httptools loses the body of a request that offers HTTP/2, as Java's client does.
        http="h11",
        lifespan="off",
        ws="none",
        # uvicorn's messages quote URLs, which can hold a key.
        log_config=None,
        log_level="critical",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=_KEEP_ALIVE_S,
        timeout_graceful_shutdown=grace_s,
    )
