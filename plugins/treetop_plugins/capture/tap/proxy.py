"""The app that takes each request of a client, and decides how it goes on to the upstream."""

import logging
import re
from collections.abc import Callable, Mapping

import httpx
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from treetop_plugins.capture.faults import log_fault
from treetop_plugins.capture.recording.recorder import Recorder
from treetop_plugins.capture.tap import websocket
from treetop_plugins.capture.tap.network import Network
from treetop_plugins.capture.tap.relay import Relay, answer_with_error

logger = logging.getLogger(__name__)

_MAX_PORT = 65535
_ANTHROPIC_HOST = "api.anthropic.com"
_ANTHROPIC_ENDPOINT = re.compile(rb"/(messages|models|files|skills)(/|$)")


def upstream_url(text: str) -> httpx.URL:
    """Parse an upstream's URL. The ValueError does not repeat the text, which can hold a key."""
    advice = "it must be an http or https URL, such as https://api.openai.com"
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        raise ValueError(advice) from None
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > _MAX_PORT:
        raise ValueError(advice)
    return url


class Proxy:
    """An ASGI app in front of one upstream. It runs in the server's thread.

    `env` names the proxy and the certificate authorities with which it reaches the upstream.
    `on_websocket` is called for each WebSocket that it carries, whose messages pass unread.
    """

    def __init__(
        self,
        upstream: httpx.URL,
        recorder: Recorder,
        env: Mapping[str, str],
        on_websocket: Callable[[], None],
    ) -> None:
        self._upstream = upstream
        self._recorder = recorder
        self._network = Network(upstream, env)
        self._on_websocket = on_websocket

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        url = self._url_for(scope["raw_path"], scope["query_string"])
        if url is None:
            message = "it forwards only paths, to its one upstream"
            await answer_with_error(request, send, 400, message)
        elif websocket.should_use_http(request.headers):
            await answer_with_error(request, send, 426, "use HTTP, whose calls it can count")
        else:
            relay = Relay(request, url, send, self._network, self._recorder, self._on_websocket)
            await relay.run()

    def _url_for(self, path: bytes, query: bytes) -> httpx.URL | None:
        """Append a request's path and query to the upstream's. None means that it is no path."""
        if not path.startswith(b"/"):
            return None
        base_path, _, base_query = self._upstream.raw_path.partition(b"?")
        target = base_path.rstrip(b"/") + path
        if self._upstream.host == _ANTHROPIC_HOST and _ANTHROPIC_ENDPOINT.match(target):
            # The Vercel AI SDK, and so OpenCode, adds the version only for the vendor's own host.
            target = b"/v1" + target
        if queries := [part for part in (base_query, query) if part]:
            target += b"?" + b"&".join(queries)
        try:
            return self._upstream.copy_with(raw_path=target)
        except (httpx.InvalidURL, UnicodeError) as error:
            log_fault(logger, "A request's path was refused.", error)
            return None
