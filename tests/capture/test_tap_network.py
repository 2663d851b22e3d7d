"""How the tap reaches its upstream: certificates, proxies, WebSockets and early refusals."""

import resource
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest
import trustme
import websockets.sync.client
import websockets.sync.server

from tests.support.cli import server
from tests.support.upstream import Answer, Upstream
from treetop_plugins.capture.recording.recorder import Recorder
from treetop_plugins.capture.serving import serving
from treetop_plugins.capture.tap.proxy import Proxy

# This only keeps a broken test from hanging.
PATIENCE_S = 30
HANDSHAKE = {"connection": "upgrade", "upgrade": "websocket", "sec-websocket-key": "a2V5"}


@pytest.fixture
def start_tap():
    """Return a function that starts a tap in this process, and gives its URL."""
    with ExitStack() as stack:
        recorder = stack.enter_context(Recorder(lambda events: None, "test"))

        def start(upstream_url, env=None, on_websocket=lambda: None):
            proxy = Proxy(httpx.URL(upstream_url), recorder, env or {}, on_websocket)
            return stack.enter_context(serving(proxy))

        yield start


@pytest.fixture
def private_ca(upstream, tmp_path):
    """Give the upstream a certificate from a private authority, and return that one's file."""
    authority = trustme.CA()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    upstream.use_tls(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return str(tmp_path / "ca.pem")


def error_of(response):
    assert response.status_code == 502
    return response.json()["error"]["message"]


@pytest.mark.parametrize("name", ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"])
def test_it_trusts_what_a_ca_variable_names(start_tap, upstream, private_ca, name):
    tap = start_tap(upstream.url, {name: private_ca, "CURL_CA_BUNDLE": "gone.pem"})
    assert httpx.get(tap).status_code == 200


def test_an_untrusted_certificate_is_named_with_the_variable_that_could_not_be_read(
    start_tap, upstream, private_ca
):
    message = error_of(httpx.get(start_tap(upstream.url, {"SSL_CERT_FILE": "gone.pem"})))
    assert "TLS certificate is not trusted" in message
    assert "SSL_CERT_FILE could not be read" in message


def test_an_upstream_that_speaks_no_tls_is_named(start_tap, upstream):
    tap = start_tap(upstream.url.replace("http:", "https:"))
    assert "TLS handshake failed" in error_of(httpx.get(tap))


@pytest.mark.parametrize(
    ("no_proxy", "is_exempt"),
    [
        ("localhost,[::1],fd00::/8", False),
        ("127.0.0.1:1", False),
        ("own.test, 127.0.0.0/8", True),
        ("127.0.0.1", True),
        ("*", True),
    ],
)
def test_it_uses_the_proxy_unless_the_upstream_is_exempt(start_tap, upstream, no_proxy, is_exempt):
    with Upstream() as company_proxy:
        env = {"ALL_PROXY": company_proxy.url.removeprefix("http://"), "NO_PROXY": no_proxy}
        assert httpx.get(start_tap(upstream.url, env)).status_code == 200

    assert bool(upstream.requests) == is_exempt
    assert bool(company_proxy.requests) != is_exempt


def test_an_unusable_proxy_is_named_without_its_password(start_tap, upstream):
    tap = start_tap(upstream.url, {"all_proxy": "socks4://me:SECRET@127.0.0.1:1"})
    message = error_of(httpx.get(tap))
    assert "ALL_PROXY" in message
    assert "SECRET" not in message
    assert upstream.requests == []


def test_the_version_is_restored_for_anthropics_own_host_alone(start_tap, upstream):
    # The mock stands in as the proxy, so no request leaves this machine.
    env = {"HTTP_PROXY": upstream.url}
    vendor = start_tap("http://api.anthropic.com", env)
    gateway = start_tap("http://gateway.test", env)

    for url in (vendor + "/messages", vendor + "/v1/messages", gateway + "/messages"):
        httpx.post(url, json={})

    assert [request.path for request in upstream.requests] == [
        "http://api.anthropic.com/v1/messages",
        "http://api.anthropic.com/v1/messages",
        "http://gateway.test/messages",
    ]


def assert_early_refusal_is_passed_on(tap, upstream):
    upstream.refuse_early(413, b"too large")
    for _ in range(3):
        response = httpx.post(tap + "/upload", content=b"x" * 8_000_000, timeout=PATIENCE_S)
        assert (response.status_code, response.text) == (413, "too large")


def test_an_early_refusal_is_passed_on(start_tap, upstream):
    assert_early_refusal_is_passed_on(start_tap(upstream.url), upstream)


def test_an_early_refusal_is_passed_on_over_tls(start_tap, upstream, private_ca):
    tap = start_tap(upstream.url, {"SSL_CERT_FILE": private_ca})
    assert_early_refusal_is_passed_on(tap, upstream)


def test_a_websocket_is_carried_both_ways_and_reported(start_tap):
    paths = []
    reported = threading.Event()

    def echo_twice_and_close(connection):
        paths.append(connection.request.path)
        connection.send(connection.recv())
        connection.send(connection.recv())
        connection.close(4000)

    with websockets.sync.server.serve(echo_twice_and_close, "127.0.0.1", 0) as echo:
        threading.Thread(target=echo.serve_forever, daemon=True).start()
        port = echo.socket.getsockname()[1]
        tap = start_tap(f"http://127.0.0.1:{port}/api", on_websocket=reported.set)
        url = tap.replace("http:", "ws:") + "/v1/responses"
        with websockets.sync.client.connect(url, compression=None) as client:
            for message in ("hello", b"x" * 900_000):
                client.send(message)
                assert client.recv(PATIENCE_S) == message
            with pytest.raises(websockets.ConnectionClosedError, match="4000"):
                client.recv(PATIENCE_S)

    assert paths == ["/api/v1/responses"]
    assert reported.is_set()


def test_a_client_that_drops_its_websocket_drops_the_upstreams_too(start_tap):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        tap = httpx.URL(start_tap(f"http://127.0.0.1:{listener.getsockname()[1]}"))
        with socket.create_connection((tap.host, tap.port), PATIENCE_S) as client:
            headers = "".join(f"{name}: {value}\r\n" for name, value in HANDSHAKE.items())
            client.sendall(f"GET / HTTP/1.1\r\nhost: localhost\r\n{headers}\r\n".encode())
            upstream_side, _ = listener.accept()
            upstream_side.settimeout(PATIENCE_S)
            upstream_side.recv(4096)
            upstream_side.sendall(b"HTTP/1.1 101 OK\r\nupgrade: websocket\r\n\r\n")
            assert client.recv(4096).startswith(b"HTTP/1.1 101")

        with upstream_side:
            assert upstream_side.recv(4096) == b""


def test_a_websocket_that_the_upstream_refuses_gets_that_answer(start_tap, upstream):
    upstream.queue.append(Answer([b"no key"], 401))
    response = httpx.get(start_tap(upstream.url), headers=HANDSHAKE)
    assert (response.status_code, response.text) == (401, "no key")


def test_codex_gets_426_on_which_it_falls_back_to_http(start_tap, upstream):
    headers = HANDSHAKE | {"originator": "codex_exec"}
    assert httpx.get(start_tap(upstream.url), headers=headers).status_code == 426
    assert upstream.requests == []


def test_a_low_limit_on_open_files_fails_no_call(upstream):
    width = 40
    everyone = threading.Barrier(width)

    def answer_when_all_have_asked(request):
        everyone.wait(PATIENCE_S)
        return Answer([b"ok"])

    def lower_limit():
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (width, hard))

    upstream.answer = answer_when_all_have_asked
    with (
        server("tap", "--upstream", upstream.url, preexec_fn=lower_limit) as (_, url),
        httpx.Client(timeout=2 * PATIENCE_S) as client,
        ThreadPoolExecutor(width) as pool,
    ):
        assert {response.text for response in pool.map(client.get, [url] * width)} == {"ok"}
