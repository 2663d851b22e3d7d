"""Passes export requests on to the collectors that would have got them without treetop."""

import ssl
from collections.abc import AsyncIterator, Mapping
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import httpx
import truststore
from starlette.requests import Request
from starlette.responses import Response

from treetop_plugins.capture.otlp.exporter_settings import (
    DEFAULT_HTTP_PORT,
    SIGNALS,
    ExporterSettings,
    is_port_in_use,
)
from treetop_plugins.capture.otlp.refusal import Refusal

_DEFAULT_ENDPOINT = f"http://localhost:{DEFAULT_HTTP_PORT}"
_HEADERS_NOT_PASSED_ON = (b"host", b"connection", b"keep-alive", b"transfer-encoding", b"expect")
_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
# The exporter decides how long to wait. This limit only frees the connections to a hung collector.
_TIMEOUT_S = 300.0


class Collectors:
    """Owns the connections to the user's collectors. It is called in the server's thread.

    It raises OSError, ValueError or httpx.InvalidURL if `env` has a setting that cannot be used.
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
        except (httpx.HTTPError, OSError) as error:
            # Exporters retry on this status, as they do when they cannot connect.
            message = f"treetop cannot reach your own collector ({type(error).__name__})"
            raise Refusal(502, message) from error


class _Collector:
    """Where one signal goes, and the client that takes it there."""

    def __init__(self, env: Mapping[str, str], signal: str) -> None:
        settings = ExporterSettings(env, signal)
        self._is_named = settings.get("ENDPOINT") is not None
        # A signal's own endpoint is a whole URL, while the shared one gets the request's path.
        self._is_whole_url = settings.own("ENDPOINT") is not None
        self._url = httpx.URL(settings.get("ENDPOINT") or _DEFAULT_ENDPOINT)
        self._client = httpx.AsyncClient(
            verify=_tls_context(env, settings),
            proxy=_proxy_for(self._url, env),
            trust_env=False,
            timeout=_TIMEOUT_S,
            limits=httpx.Limits(max_connections=None),
        )

    def exists(self) -> bool:
        """Ask for each request, since a collector on the default port can start at any time."""
        return self._is_named or is_port_in_use(DEFAULT_HTTP_PORT)

    async def send(self, request: Request, body: bytes | AsyncIterator[bytes]) -> Response:
        """Send the exporter's own headers and bytes, and return those of the collector."""
        url = self._url_for(request)
        headers = _end_to_end(request.headers.raw)
        # A request that the client itself builds would get the client's default headers too.
        copy = httpx.Request(request.method, url, headers=headers, content=body)
        answer = await self._client.send(copy, stream=True)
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


def _tls_context(env: Mapping[str, str], settings: ExporterSettings) -> ssl.SSLContext:
    """Trust what the exporter trusts, and show the collector the exporter's own certificate."""
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not (settings.get("ENDPOINT") or "").lower().startswith("https://"):
        return context
    for ca_file in (settings.get("CERTIFICATE"), *map(env.get, _CA_VARIABLES)):
        if ca_file:
            context.load_verify_locations(ca_file)
    if client_certificate := settings.get("CLIENT_CERTIFICATE"):
        context.load_cert_chain(client_certificate, settings.get("CLIENT_KEY"), password="")
    return context


def _proxy_for(url: httpx.URL, env: Mapping[str, str]) -> str | None:
    """Return the proxy that the variables name for this URL."""

    def variable(name: str) -> str:
        return env.get(name) or env.get(name.upper()) or ""

    proxy = variable(f"{url.scheme}_proxy") or variable("all_proxy")
    is_exempt = proxy_bypass_environment(url.netloc.decode(), {"no": variable("no_proxy")})
    if not proxy or is_exempt or url.host in ("localhost", "127.0.0.1", "::1"):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
