"""A scripted HTTP server on loopback."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Answer:
    """`chunks` may be a generator, which can wait between them or raise to break the connection."""

    chunks: object = ()
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Seen:
    method: str
    path: str
    headers: dict
    body: bytes

    def json(self):
        return json.loads(self.body)


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, request, client_address):
        """Clients hang up on purpose here."""


class Upstream:
    """Gives the queued answers in turn, and then what `answer(request)` returns."""

    def __init__(self, answer=lambda request: Answer()):
        self.answer, self.queue, self.requests = answer, [], []
        self.hung_up = threading.Event()
        upstream = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                upstream._serve(self)

            do_GET = do_PUT = do_DELETE = do_POST

            def log_message(self, *arguments):
                pass

        self._server = _Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def _serve(self, handler):
        body = handler.rfile.read(int(handler.headers.get("content-length", 0)))
        request = Seen(
            handler.command, handler.path, {k.lower(): v for k, v in handler.headers.items()}, body
        )
        self.requests.append(request)
        answer = self.queue.pop(0) if self.queue else self.answer(request)
        handler.send_response_only(answer.status)
        for name, value in {**answer.headers, "transfer-encoding": "chunked"}.items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.close_connection = True
        with suppress(ConnectionAbortedError):
            try:
                for chunk in filter(None, answer.chunks):
                    handler.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            except (BrokenPipeError, ConnectionResetError):
                self.hung_up.set()
                return
            handler.wfile.write(b"0\r\n\r\n")
            handler.close_connection = False
