"""Reaches an upstream as the watched program would: through its proxy, with its certificates."""

import ipaddress
import logging
import ssl
import sys
import urllib.request
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import certifi
import httpx
import truststore

logger = logging.getLogger(__name__)

_CA_VARIABLES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "CODEX_CA_CERTIFICATE",
    "AWS_CA_BUNDLE",
)
# A model can think for many minutes, so only connecting has a limit.
_TIMEOUT = httpx.Timeout(None, connect=30.0)


class Network:
    """Owns the connections to one upstream. Only that upstream's server thread calls it.

    A variable that cannot be used never keeps a tap from starting. It is named in the error of
    each request that it makes fail.
    """

    def __init__(self, upstream: httpx.URL, env: Mapping[str, str]) -> None:
        self._env = env
        self._upstream = upstream
        self._unreadable_ca_variables: list[str] = []

    @cached_property
    def client(self) -> httpx.AsyncClient:
        """The client for the upstream. This raises `httpx.ProxyError` if its proxy is unusable."""
        transport = httpx.AsyncHTTPTransport(
            verify=self._trust,
            proxy=self._proxy(),
            # A fan-out can be of any width.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=100),
        )
        return httpx.AsyncClient(transport=transport, timeout=_TIMEOUT, trust_env=False)

    def describe_failure(self, error: httpx.HTTPError) -> str:
        """Say why an upstream could not be reached, without quoting a URL or a header."""
        if isinstance(error, httpx.ProxyError):
            return f"ProxyError: {error}"
        tls_error = _tls_cause(error)
        if tls_error is None:
            return type(error).__name__
        if not isinstance(tls_error, ssl.SSLCertVerificationError):
            reason = getattr(tls_error, "reason", None) or type(tls_error).__name__
            return f"the TLS handshake failed: {reason}"
        reason = getattr(tls_error, "verify_message", None) or "verification failed"
        advice = "name a private certificate authority in SSL_CERT_FILE"
        if self._unreadable_ca_variables:
            advice = f"{' and '.join(self._unreadable_ca_variables)} could not be read"
        return f"its TLS certificate is not trusted: {reason.rstrip('.')}; {advice}"

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        """The authorities of the system, of Python's clients, and of every CA variable."""
        context = _system_trust()
        context.load_verify_locations(certifi.where())
        for name in _CA_VARIABLES:
            if location := self._env.get(name):
                try:
                    _load_authorities(context, location)
                except OSError:
                    logger.info("%s could not be read.", name, exc_info=True)
                    self._unreadable_ca_variables.append(name)
        return context

    def _proxy(self) -> httpx.Proxy | None:
        upstream = self._upstream
        address = self._proxy_setting(upstream.scheme) or self._proxy_setting("all")
        if not address or _is_exempt(upstream, self._proxy_setting("no")):
            return None
        if "://" not in address:
            address = f"http://{address}"
        # GNOME writes a SOCKS 5 proxy in this way.
        address = address.replace("socks://", "socks5://", 1)
        trust = self._trust if address.startswith("https:") else None
        try:
            return httpx.Proxy(address, ssl_context=trust)
        except (ValueError, httpx.InvalidURL):
            # The library's message would quote the proxy's address.
            raise httpx.ProxyError(
                f"{upstream.scheme.upper()}_PROXY or ALL_PROXY is no http, https or socks5 URL"
            ) from None

    def _proxy_setting(self, kind: str) -> str:
        """Return a variable such as `https_proxy`, or else the system's setting, as on macOS."""
        for name in (f"{kind}_proxy", f"{kind.upper()}_PROXY"):
            if name in self._env:
                return self._env[name].strip()
        return urllib.request.getproxies().get(kind, "")


def _system_trust() -> ssl.SSLContext:
    if sys.platform == "linux" and ssl.get_default_verify_paths().cafile:
        # truststore would read this same file again for each connection, which takes 23 ms.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.set_default_verify_paths()
        return context
    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _load_authorities(context: ssl.SSLContext, location: str) -> None:
    if Path(location).is_file():
        context.load_verify_locations(cafile=location)
    elif Path(location.partition(":")[0]).is_dir():
        context.load_verify_locations(capath=location)
    else:
        raise FileNotFoundError(location)


def _is_exempt(upstream: httpx.URL, no_proxy: str) -> bool:
    """Say whether any entry of a `NO_PROXY` list covers the upstream."""
    port = upstream.port or (443 if upstream.scheme == "https" else 80)
    entries = no_proxy.lower().replace(",", " ").split()
    return any(_covers(entry, upstream.host, port) for entry in entries)


def _covers(entry: str, host: str, port: int) -> bool:
    """An entry is `*`, a domain, an address or a range of addresses, and may name a port."""
    if entry == "*":
        return True
    name = entry.rpartition("://")[2].removesuffix(f":{port}").strip("[]")
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(name, strict=False)
    except ValueError:
        domain = name.lstrip("*.")
        return host == domain or host.endswith(f".{domain}")


def _tls_cause(error: BaseException | None) -> ssl.SSLError | None:
    """Find the TLS error among those that led to this one."""
    while error is not None:
        # The two "want" errors are ordinary steps of a connection that is waiting for data.
        is_waiting = isinstance(error, ssl.SSLWantReadError | ssl.SSLWantWriteError)
        if isinstance(error, ssl.SSLError) and not is_waiting:
            return error
        error = error.__cause__ or error.__context__
    return None
