"""Stands in for treetop at the far end of the Python shim's socket."""

import json
import os
import socket
import struct
import subprocess
import sys
import tempfile
import textwrap
import threading
from contextlib import ExitStack, contextmanager, suppress

import treetop_capture
from tests.support.cli import eventually
from treetop_plugins.capture.recording.observer import OBSERVED_HEADERS

# Set this variable to try the shim in another Python, which needs httpx and aiohttp.
PYTHON = os.environ.get("PYTHON_UNDER_SHIM", sys.executable)


class Copy:
    """Owns one connection from the shim, and the frames that its own thread has read from it."""

    def __init__(self, connection):
        self.connection = connection
        self.frames = []
        self.is_closed = False

    def joined(self, kind):
        """Return the payloads of all frames of this kind."""
        return b"".join(payload for letter, payload in self.frames if letter == kind)

    def json(self, kind):
        return json.loads(self.joined(kind))

    def send(self, kind, document=None):
        payload = b"" if document is None else json.dumps(document).encode()
        with suppress(OSError):
            self.connection.sendall(struct.pack(">cI", kind, len(payload)) + payload)


class ScriptedTreetop:
    """Lists the shim's connections in `copies`, and calls `judge` with each whole request."""

    def __init__(self):
        self.copies = []
        self.judge = lambda copy: copy.send(b"G")
        self.reads = threading.Event()
        """While this is clear, no new connection is read."""
        self.reads.set()

    def __enter__(self):
        self._resources = ExitStack()
        folder = self._resources.enter_context(tempfile.TemporaryDirectory())
        self.path = os.path.join(folder, "calls")
        self._listener = self._resources.enter_context(socket.socket(socket.AF_UNIX))
        self._listener.bind(self.path)
        self._listener.listen(1024)
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *error):
        self.reads.set()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._resources.close()

    def environment(self, **variables):
        """Return the environment of a program that loads the shim."""
        env = dict(os.environ, **variables)
        env.update(TREETOP_CAPTURE_SOCKET=self.path, TREETOP_CAPTURE_PATHS="/completions$")
        env["TREETOP_CAPTURE_HEADERS"] = ",".join(OBSERVED_HEADERS)
        return env | treetop_capture.environment(env)

    @contextmanager
    def started(self, source, *arguments, **variables):
        """Start a Python program under the shim, and check that it ends well and quietly."""
        with open("program.py", "w") as program:
            program.write(textwrap.dedent(source))
        command = [PYTHON, "-W", "error::ResourceWarning", "program.py", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=self.environment(**variables), **pipes) as process:
            try:
                yield process
                process.output, errors = process.communicate(timeout=120)
            finally:
                process.kill()
        assert (process.returncode, errors) == (0, ""), errors

    def run(self, source, *arguments, **variables):
        """Run a Python program under the shim, and return the lines that it prints."""
        with self.started(source, *arguments, **variables) as process:
            pass
        return process.output.splitlines()

    def finished(self, count):
        """Wait until this many connections have closed, and return them."""
        eventually(lambda: sum(copy.is_closed for copy in self.copies) >= count)
        assert len(self.copies) == count
        return self.copies

    def _accept(self):
        with suppress(OSError):
            while True:
                copy = Copy(self._listener.accept()[0])
                self.copies.append(copy)
                threading.Thread(target=self._read, args=(copy,), daemon=True).start()

    def _read(self, copy):
        self.reads.wait()
        with copy.connection, copy.connection.makefile("rb") as stream, suppress(OSError):
            while head := stream.read(5):
                kind, length = struct.unpack(">cI", head)
                copy.frames.append((kind, stream.read(length)))
                if kind == b"E":
                    self.judge(copy)
        copy.is_closed = True
