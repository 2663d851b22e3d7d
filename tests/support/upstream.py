"""A scripted HTTP server on loopback."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_SHUTDOWN_POLL_S = 0.02


@dataclass
class Answer:
    """A scripted response.

    `chunks` may be a generator, which can wait between chunks, or raise ConnectionAbortedError to
    break the connection.
    """

    chunks: object = ()
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class SeenRequest:
    """A request as the server got it, with its header names in lower case."""

    method: str
    path: str
    headers: dict
    body: bytes

    def json(self):
        return json.loads(self.body)


class Upstream:
    """Gives the answers in `queue` in turn, and then whatever `answer(request)` returns.

    It lists what it was sent in `requests`, and sets `hung_up` when a client leaves in mid-answer.
    """

    def __init__(self, answer=lambda request: Answer()):
        self.answer = answer
        self.queue = []
        self.requests = []
        self.hung_up = threading.Event()
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        serve = self._server.serve_forever
        threading.Thread(target=serve, args=(_SHUTDOWN_POLL_S,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def use_tls(self, context):
        """Serve HTTPS with this `ssl.SSLContext`. Call it before the first request."""
        self._server.tls = context
        self.url = self.url.replace("http:", "https:")

    def refuse_early(self, status, body):
        """Give every request this answer without reading its body, and close the connection."""
        self._server.early_refusal = (status, body)

    def next_answer(self, request):
        self.requests.append(request)
        if self.queue:
            return self.queue.pop(0)
        return self.answer(request)


class _Server(ThreadingHTTPServer):
    request_queue_size = 512
    tls = None
    early_refusal = None

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = upstream

    def get_request(self):
        connection, address = super().get_request()
        if self.tls:
            connection = self.tls.wrap_socket(
                connection, server_side=True, do_handshake_on_connect=False
            )
        return connection, address

    def handle_error(self, request, client_address):
        """Stay quiet, since the tests break connections on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self._serve()

    def do_POST(self):
        self._serve()

    def do_PUT(self):
        self._serve()

    def log_message(self, *arguments):
        """Stay quiet."""

    def _refuse(self, status, body):
        self.send_response_only(status)
        self.send_header("content-length", len(body))
        self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def _serve(self):
        if self.server.early_refusal:
            self._refuse(*self.server.early_refusal)
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        request = SeenRequest(self.command, self.path, headers, body)
        answer = self.server.upstream.next_answer(request)
        self.send_response_only(answer.status)
        for name, value in answer.headers.items():
            self.send_header(name, value)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        try:
            self._send_body(answer.chunks)
        except (BrokenPipeError, ConnectionResetError):
            self.server.upstream.hung_up.set()
            raise

    def _send_body(self, chunks):
        for chunk in chunks:
            if chunk:  # An empty chunk would end the body.
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")
