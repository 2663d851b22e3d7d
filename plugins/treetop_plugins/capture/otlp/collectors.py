"""Passes export requests on to the collectors that would have got them without treetop."""

from collections.abc import AsyncIterator, Mapping

import httpx
from starlette.requests import Request
from starlette.responses import Response

from treetop_plugins.capture.otlp.exporter_settings import (
    DEFAULT_HTTP_PORT,
    SIGNALS,
    ExporterSettings,
    is_port_in_use,
)
from treetop_plugins.capture.otlp.refusal import Refusal
from treetop_plugins.capture.tap.network import Network

_DEFAULT_ENDPOINT = f"http://localhost:{DEFAULT_HTTP_PORT}"
_HEADERS_NOT_PASSED_ON = (b"host", b"connection", b"keep-alive", b"transfer-encoding", b"expect")


class Collectors:
    """Owns the connections to the user's collectors. It is called in the server's thread.

    It raises httpx.InvalidURL if `env` names an endpoint that is no URL.
    """

    def __init__(self, env: Mapping[str, str]) -> None:
        self._by_path = {f"/v1/{signal}": _Collector(env, signal) for signal in SIGNALS}
        # Profiles, and any signals to come, go where the shared variables say.
        self._for_other_paths = _Collector(env, "profiles")

    async def pass_on(
        self, request: Request, body: bytes | AsyncIterator[bytes]
    ) -> Response | None:
        """Return the collector's answer to the request, or None if there is no collector."""
        collector = self._by_path.get(request.scope["path"], self._for_other_paths)
        if not collector.exists():
            return None
        try:
            return await collector.send(request, body)
        except httpx.HTTPError as error:
            cause = collector.network.describe_failure(error)
            # Exporters retry on this status, as they do when they cannot connect.
            raise Refusal(502, f"treetop cannot reach your own collector ({cause})") from error


class _Collector:
    """Where one signal goes, and the client that takes it there."""

    def __init__(self, env: Mapping[str, str], signal: str) -> None:
        settings = ExporterSettings(env, signal)
        self._is_named = settings.get("ENDPOINT") is not None
        # A signal's own endpoint is a whole URL, while the shared one gets the request's path.
        self._is_whole_url = settings.own("ENDPOINT") is not None
        self._url = httpx.URL(settings.get("ENDPOINT") or _DEFAULT_ENDPOINT)
        self.network = Network(self._url, _network_env(env, settings, self._url))

    def exists(self) -> bool:
        """Ask for each request, since a collector on the default port can start at any time."""
        return self._is_named or is_port_in_use(DEFAULT_HTTP_PORT)

    async def send(self, request: Request, body: bytes | AsyncIterator[bytes]) -> Response:
        """Send the exporter's own headers and bytes, and return those of the collector."""
        url = self._url_for(request)
        headers = _end_to_end(request.headers.raw)
        # A request that the client itself builds would get the client's default headers too.
        copy = httpx.Request(request.method, url, headers=headers, content=body)
        answer = await self.network.client.send(copy, stream=True)
        try:
            content = b"".join([chunk async for chunk in answer.aiter_raw()])
        finally:
            await answer.aclose()
        if answer.has_redirect_location:
            answer.headers["location"] = str(url.join(answer.headers["location"]))
        answer.headers["content-length"] = str(len(content))
        response = Response(content, answer.status_code)
        response.raw_headers = _end_to_end(answer.headers.raw)
        return response

    def _url_for(self, request: Request) -> httpx.URL:
        url = self._url
        if not self._is_whole_url:
            url = url.copy_with(path=url.path.rstrip("/") + request.scope["path"])
        if query := request.scope["query_string"]:
            url = url.copy_with(query=query)
        return url


def _end_to_end(headers: list[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in headers if name.lower() not in _HEADERS_NOT_PASSED_ON]


def _network_env(
    env: Mapping[str, str], settings: ExporterSettings, url: httpx.URL
) -> dict[str, str]:
    """Return the variables with which to reach the collector as its exporter would."""
    network_env = dict(env)
    if ca_file := settings.get("CERTIFICATE"):
        network_env["SSL_CERT_FILE"] = ca_file
    if url.host in ("localhost", "127.0.0.1", "::1"):
        network_env["no_proxy"] = "*"
    return network_env
