"""A collector of the user's gets all that it got without treetop."""

import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import httpx
import pytest
import trustme

from tests.support.cli import command_line, snapshot
from tests.support.spans import chat_span, request_of
from tests.support.upstream import Answer, Upstream
from treetop.testing import make_context
from treetop_plugins.capture.otlp import collectors, exporter_settings
from treetop_plugins.capture.otlp.bodies import MAX_BODY_BYTES
from treetop_plugins.capture.otlp.wrapped import receiving_spans

ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT"
TRACES_ENDPOINT = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"
PROTOBUF = {"content-type": "application/x-protobuf"}
BATCH = request_of(chat_span("01", None))
OWN_NETWORK = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && "$@"', "-"]

# It listens on the port in its first argument, runs the rest, and prints the paths that it is sent.
COLLECTOR = """
import http.server, subprocess, sys, threading

class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        print(self.path, self.headers["x-key"], flush=True)
        self.send_response(200)
        self.end_headers()

server = http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
sys.exit(subprocess.call(sys.argv[2:]))
"""
EXPORTER = """
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(headers={"x-key": "mine"})))
provider.get_tracer("app").start_span("chat", attributes={"gen_ai.usage.input_tokens": 7}).end()
"""


@pytest.fixture
def receiving(tmp_path, monkeypatch):
    """Start the receiver for an environment, as if nothing listened on the default ports."""
    monkeypatch.setattr(collectors, "is_port_in_use", lambda port: False)
    monkeypatch.setattr(exporter_settings, "is_port_in_use", lambda port: False)

    @contextmanager
    def start(env, command=("app",)):
        with receiving_spans(make_context(tmp_path, env=env), "otlp", command) as receiver:
            yield receiver.variables

    return start


def test_without_a_collector_the_receiver_answers(receiving):
    with receiving({}) as variables:
        assert httpx.post(variables[TRACES_ENDPOINT], json=BATCH).json() == {}

    assert variables == {
        ENDPOINT: variables[ENDPOINT],
        TRACES_ENDPOINT: variables[ENDPOINT] + "/v1/traces",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "OTEL_BSP_SCHEDULE_DELAY": "500",
        "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "10000",
    }


@pytest.mark.parametrize("path", ["/v1/traces", "/v1/logs", "/v1/metrics", "/v1development/new"])
def test_every_signal_goes_on_with_its_headers_and_gets_the_answer(receiving, upstream, path):
    upstream.queue.append(Answer([b"later"], 429, {"retry-after": "7"}))

    with receiving({ENDPOINT: upstream.url + "/base/"}) as variables:
        headers = PROTOBUF | {"authorization": "Bearer made-up"}
        answer = httpx.post(variables[ENDPOINT] + path, content=b"", headers=headers)

    (seen,) = upstream.requests
    assert seen.path == "/base" + path
    per_connection = {"host": "", "connection": ""}
    assert seen.headers | per_connection == dict(answer.request.headers) | per_connection
    assert (answer.status_code, answer.text, answer.headers["retry-after"]) == (429, "later", "7")


@pytest.mark.parametrize(
    ("size", "encoding", "reason"),
    [(9, "snappy", "compression"), (9, "gzip", "gzip"), (MAX_BODY_BYTES + 2**20, "", "64 MB")],
)
def test_what_treetop_cannot_read_goes_on_too(receiving, upstream, capsys, size, encoding, reason):
    with receiving({TRACES_ENDPOINT: upstream.url + "/spans?team=a"}) as variables:
        headers = PROTOBUF | {"content-encoding": encoding}
        url = variables[TRACES_ENDPOINT]
        answer = httpx.post(url, content=bytes(size), headers=headers, timeout=30)

    (seen,) = upstream.requests
    assert (answer.status_code, seen.path, len(seen.body)) == (200, "/spans?team=a", size)
    warning = capsys.readouterr().err
    assert "some spans are not counted" in warning
    assert reason in warning


def test_a_collector_in_the_dotenv_file_gets_its_spans(receiving, upstream, tmp_path):
    (tmp_path / ".env").write_text(
        f"{ENDPOINT}={upstream.url}\nOTEL_EXPORTER_OTLP_PROTOCOL=http/json"
    )

    with receiving({}) as variables:
        httpx.post(variables[TRACES_ENDPOINT], json=BATCH)

    assert upstream.requests[0].json() == BATCH
    assert "OTEL_EXPORTER_OTLP_PROTOCOL" not in variables


def test_a_collector_with_a_private_certificate(receiving, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    collector = Upstream()
    collector._server.socket = tls.wrap_socket(collector._server.socket, server_side=True)
    env = {
        ENDPOINT: collector.url.replace("http:", "https:"),
        "OTEL_EXPORTER_OTLP_CERTIFICATE": str(tmp_path / "ca.pem"),
    }

    with collector, receiving(env) as variables:
        assert httpx.post(variables[TRACES_ENDPOINT], json=BATCH).status_code == 200

    assert collector.requests[0].json() == BATCH


def test_a_slow_collector_keeps_its_connection_after_the_exporter_has_gone(receiving, upstream):
    answered = threading.Event()

    def answer_slowly(request):
        # This is longer than the other servers wait when they stop.
        answered.wait(2.5)
        answered.set()
        return Answer()

    upstream.answer = answer_slowly

    with receiving({ENDPOINT: upstream.url}) as variables, suppress(httpx.ReadTimeout):
        httpx.post(variables[TRACES_ENDPOINT], json=BATCH, timeout=httpx.Timeout(30, read=0.3))

    assert answered.is_set()
    assert upstream.requests[0].json() == BATCH


@pytest.mark.parametrize(
    "env",
    [
        {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"},
        {"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "grpc"},
        {ENDPOINT: "http://collector.test:4317/"},
        {TRACES_ENDPOINT: "collector.test:443"},
    ],
)
def test_a_grpc_collector_is_left_alone(receiving, capsys, env):
    with receiving(env) as variables:
        assert variables == {}
    assert "gRPC" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("env", "reason"),
    [
        ({"OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE": "me.pem"}, "client certificate"),
        ({ENDPOINT: "http://collector.test:port"}, "is no URL"),
    ],
)
def test_a_collector_that_cannot_be_served_is_left_alone(receiving, capsys, env, reason):
    with receiving(env) as variables:
        assert variables == {}
    assert reason in capsys.readouterr().err


def test_a_collector_in_a_file_that_may_not_be_loaded_is_left_alone(receiving, capsys, tmp_path):
    (tmp_path / ".env.local").write_text(f"{ENDPOINT}=http://collector.test")
    with receiving({}) as variables:
        assert variables == {}
    assert ".env.local" in capsys.readouterr().err


def test_metrics_that_go_by_grpc_keep_the_shared_variables(receiving):
    with receiving({"OTEL_EXPORTER_OTLP_METRICS_PROTOCOL": "grpc"}) as variables:
        exporter_variables = {name for name in variables if "EXPORTER" in name}
    assert exporter_variables == {TRACES_ENDPOINT, "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"}


def run_beside_collector(port, *command):
    """Run a command under `treetop run`, in a network that holds only a collector on this port."""
    try:
        subprocess.run([*OWN_NETWORK, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("Network namespaces are not available.")
    collector = [sys.executable, "-c", COLLECTOR, str(port)]
    words = [*OWN_NETWORK, *collector, *command_line("run", "--", *command)]
    return subprocess.run(words, capture_output=True, text=True, check=True)


def test_a_collector_on_the_default_port_gets_the_batch_that_is_sent_at_exit():
    result = run_beside_collector(4318, sys.executable, "-c", EXPORTER)

    assert result.stdout == "/v1/traces mine\n"
    assert snapshot()["totals"]["input"] == 7


def test_a_grpc_collector_on_the_default_port_is_left_alone():
    result = run_beside_collector(4317, "env")

    assert "OTEL_" not in result.stdout
    assert "gRPC" in result.stderr
