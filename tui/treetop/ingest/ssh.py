"""Follows another host by running `treetop events --follow` there, over the user's own ssh."""

import logging
import os
import selectors
import subprocess
import time
from collections.abc import Iterator, Sequence

from treetop.api import Event, Poller, Problem
from treetop.ingest.remote_stream import VIEWER_GREETING, RemoteStream, VersionGap
from treetop.ingest.remote_treetop import NO_SSH, Failure, RemoteTreetop, explain_failed_start

logger = logging.getLogger(__name__)

_FIRST_RETRY_S = 0.5
_LONGEST_RETRY_S = 30.0
# The remote end writes every two seconds, even when nothing happens.
_MAX_SILENCE_S = 25.0
# A poll waits this long for output, or else for the time to connect again.
_AWAIT_OUTPUT_S = 0.2
_AWAIT_RETRY_S = 0.1
_READ_BYTES = 2**20
_KEPT_STDERR_BYTES = 4096


class SshHost(Poller):
    """Owns the ssh process for one host, and starts another when it ends or falls silent.

    Only its poller's thread calls it. Other threads read `status`.
    """

    # `poll` itself waits for data.
    interval_s = 0.0
    timeout_s = 30.0

    def __init__(self, remote: RemoteTreetop) -> None:
        self.name = remote.host
        self.status = "connecting"
        self.caught_up = False
        self._command = remote.command(["events", "--follow"])
        self._stream = RemoteStream(remote.host)
        self._process: subprocess.Popen[bytes] | None = None
        self._open_pipes = selectors.DefaultSelector()
        self._stderr = b""
        self._failure: Failure | None = None
        self._last_output_at = 0.0
        self._retry_at = 0.0
        self._retry_delay_s = _FIRST_RETRY_S

    def poll(self) -> Iterator[Event | Problem]:
        if self._process is None and time.monotonic() >= self._retry_at:
            self._connect()
        if self._process is None:
            time.sleep(_AWAIT_RETRY_S)
        else:
            yield from self._receive(self._process)
            if self._process is None:
                yield from self._stream.link_lost()

        if self._failure is not None:
            yield Problem(self._failure.advice, f"host {self.name}")
        else:
            yield from self._stream.problems()

    def close(self) -> None:
        process = self._process
        self._process = None
        for key in list(self._open_pipes.get_map().values()):
            self._open_pipes.unregister(key.fileobj)
        if process is not None:
            # Leaving the block closes the pipes and reaps the process.
            with process:
                process.kill()

    def _connect(self) -> None:
        logger.debug("Connecting to %s.", self.name)
        try:
            self._process = _start_with_greeting(self._command)
        except OSError:
            logger.exception("ssh could not be started.")
            self._fail(NO_SSH)
            return
        for pipe in (self._process.stdout, self._process.stderr):
            assert pipe is not None
            self._open_pipes.register(pipe, selectors.EVENT_READ)
        self._stderr = b""
        self._last_output_at = time.monotonic()
        self._stream.restart()

    def _receive(self, process: subprocess.Popen[bytes]) -> Iterator[Event]:
        """Yield the events that arrive in the next moment, and update the link's status."""
        output = self._read_pipes(process)
        try:
            yield from self._stream.feed(output, time.time())
        except VersionGap as gap:
            self._fail(Failure("version gap", str(gap)))
            return

        if self._stream.in_sync:
            self._mark_connected()
        if not self._open_pipes.get_map():
            self._fail(self._explain_exit(process.wait()))
        elif time.monotonic() - self._last_output_at > _MAX_SILENCE_S:
            advice = f"nothing has come for {_MAX_SILENCE_S:g} s; reconnecting"
            self._fail(Failure("reconnecting", advice, retry_soon=True))

    def _read_pipes(self, process: subprocess.Popen[bytes]) -> bytes:
        """Return what ssh has written to standard output, and keep the end of its errors."""
        output = b""
        for key, _ in self._open_pipes.select(timeout=_AWAIT_OUTPUT_S):
            data = os.read(key.fd, _READ_BYTES)
            if not data:
                self._open_pipes.unregister(key.fileobj)
            elif key.fileobj is process.stderr:
                self._stderr = (self._stderr + data)[-_KEPT_STDERR_BYTES:]
            else:
                self._last_output_at = time.monotonic()
                output = data
        return output

    def _mark_connected(self) -> None:
        self.status = "connected"
        self.caught_up = True
        self._failure = None
        self._retry_delay_s = _FIRST_RETRY_S

    def _fail(self, failure: Failure) -> None:
        """End the link, and set the time of the next attempt."""
        logger.warning("Host %s: %s", self.name, failure.advice)
        self.close()
        self.status = failure.status
        self._failure = failure
        # A command that reads once must not wait for this host any longer.
        self.caught_up = True
        delay_s = self._retry_delay_s if failure.retry_soon else _LONGEST_RETRY_S
        self._retry_at = time.monotonic() + delay_s
        self._retry_delay_s = min(_LONGEST_RETRY_S, self._retry_delay_s * 2)

    def _explain_exit(self, exit_status: int) -> Failure:
        if self._stream.in_sync:
            advice = "the link dropped, so its figures stand still; reconnecting"
            return Failure("reconnecting", advice, retry_soon=True)
        return explain_failed_start(self.name, exit_status, self._stderr.decode(errors="replace"))


def _start_with_greeting(command: Sequence[str]) -> subprocess.Popen[bytes]:
    """Start ssh with the viewer's greeting, and nothing more, on its standard input."""
    # The pipe is filled first, so that the write cannot fail if ssh ends at once.
    read_end, write_end = os.pipe()
    with open(write_end, "wb") as pipe:
        pipe.write(VIEWER_GREETING)
    with open(read_end, "rb") as greeting:
        return subprocess.Popen(
            command,
            stdin=greeting,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # In a session of its own, ssh cannot prompt on the terminal that we draw on.
            start_new_session=True,
        )
